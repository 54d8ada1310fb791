"""How many robots a bag holds, and which of its topics are whose.

Robots are told apart by the namespaces of their tf topics, by the prefixes of their coordinate frames, or by
the namespaces of their odometry.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from waylog.connectors.bags.bag import Bag
from waylog.connectors.choices import Choice
from waylog.connectors.ros2.bag_tf import TfSample, is_static_topic
from waylog.connectors.ros2.messages import topics
from waylog.connectors.ros2.messages.frame_ids import child_frame_of, frame_of, is_fixed_frame
from waylog.connectors.ros2.messages.poses import (
    base_prefix,
    find_base_frame,
    find_base_frames,
    find_world_frame,
    is_moved,
)
from waylog.connectors.ros2.messages.transforms import TransformBuffer

POSE_SOURCE = re.compile(
    r"odom|visual|lidar|laser|gnss|filter|camera|t265|slam|rtabmap|amcl|controller|mavros|local|global|truth"
    r"|vicon|mocap|optitrack|gazebo|(?<![a-z])(wheels?|vio|lio|icp|gps|imu|ekf|ukf|zed|cam|drive|gt)(?![a-z])"
)
"""A namespace or a prefix that names where a robot's poses come from, and not a robot."""
MIN_SEPARATION = 0.3
"""Two robots are at least this many metres apart."""


@dataclass
class RobotTopics:
    """What tells one robot of a bag from the others."""

    name: str
    """Its namespace or prefix, which may be empty."""
    tf: list[str]
    base: str | None = None
    own_tf: list[str] = field(default_factory=list)
    """The tf topics in its own namespace."""
    poses: list[str] = field(default_factory=list)
    """Its topics of odometry and of stamped poses."""
    frames: set[str] = field(default_factory=set)
    """The coordinate frames that move with it."""
    prefers_odometry: bool = False
    """Whether tf cannot be trusted to move it, as several robots write the same link."""

    def is_named_in(self, topic: str) -> bool:
        return bool(self.name) and bool(re.search(f"/{re.escape(self.name)}[/_]", f"/{topic}"))


def carried_frames(tree: TransformBuffer, base: str) -> set[str]:
    """Return the coordinate frames that tf links to the base without passing through a fixed one."""
    world = find_world_frame(tree, base)
    found = {base}
    for frame, path in tree.paths(base).items():
        if path and frame != world and not is_fixed_frame(frame):
            link, is_down = path[-1]
            if (link.parent if is_down else link.child) in found:
                found.add(frame)
    return found


class BagRobots:
    """The robots of a bag, of which there is at least one. `poses` has a message of each pose topic."""

    def __init__(self, bag: Bag, tf: TfSample, poses: topics.MessageByTopic) -> None:
        self._bag, self._tf, self._poses = bag, tf, poses
        self.choices: list[Choice] = []
        self._shared = list(tf.topics)
        self.robots = self._from_tf()
        self._add_from_poses()
        if len(self.robots) < 2:
            base = self.robots[0].base if self.robots else None
            own = [topic for robot in self.robots for topic in robot.own_tf]
            self.robots = [RobotTopics("", [*self._shared, *own], base, poses=list(poses))]
            return
        for robot in self.robots:
            robot.frames = carried_frames(tf.tree(robot.tf), robot.base) if robot.base else set()
        for topic, message in poses.items():
            if owner := self.owner(topic, child_frame_of(message)):
                owner.poses.append(topic)

    def owner(self, topic: str, frame: str = "") -> RobotTopics | None:
        """Return the robot that a topic belongs to, by its name or by its coordinate frame."""
        robots = self.robots
        for found in (
            sorted((robot for robot in robots if robot.is_named_in(topic)), key=lambda r: len(r.name))[-1:],
            [robot for robot in robots if frame in robot.frames],
            [robot for robot in robots if robot.is_named_in(frame)],
            [robot for robot in robots if not robot.name],
        ):
            if len(found) == 1:
                return found[0]
        return None

    def _moved_bases(self, names: Collection[str]) -> list[str]:
        """Return the bases that these tf topics move."""
        tree = self._tf.tree(names)
        bases = [base for base in find_base_frames(tree) if is_moved(tree, base)]
        return [base for base in bases if not POSE_SOURCE.search(base_prefix(base) or "")] or bases[:1]

    def _from_tf(self) -> list[RobotTopics]:
        """Return the robots that tf shows, and take their own topics out of the shared ones."""
        spaces = defaultdict[str, list[str]](list)
        for topic in self._tf.topics:
            spaces[topic.strip("/").rpartition("/")[0]].append(topic)
        common = self._moved_bases(spaces.pop("", []))
        robots: list[RobotTopics] = []
        for name, own in spaces.items():
            tree = self._tf.tree(own)
            named = (base for base in find_base_frames(tree) if base_prefix(base) == name)
            base = next(named, None) or find_base_frame(tree)
            rivals = [topic for topic in self._tf.topics if topic not in own]
            if not base and (
                find_base_frames(tree) or self._tf.moved_frames(own).isdisjoint(self._tf.moved_frames(rivals))
            ):
                continue
            if base and base in common:
                if base_prefix(base) or not self._moved_bases(own):
                    continue  # It says more of a robot that is known.
                if POSE_SOURCE.search(name) or not (any(map(is_static_topic, own)) or self._has_images(name)):
                    self._shared = [topic for topic in self._shared if topic not in own]
                    why = f"as it moves {base}, which /tf does too"
                    self.choices += [Choice("poses", topic, why, used=False, option="--tf") for topic in own]
                    continue
            elif POSE_SOURCE.search(name) and not self._has_images(name):
                continue
            self._shared = [topic for topic in self._shared if topic not in own]
            robots.append(RobotTopics(name, own, base, own))
        for robot in robots:
            if self._tf.moved_frames(robot.own_tf).isdisjoint(self._tf.moved_frames(self._shared)):
                robot.tf = [*self._shared, *robot.own_tf]
        common = self._moved_bases(self._shared)
        return [RobotTopics(base_prefix(base) or "", self._shared, base) for base in common] + robots

    def _add_from_poses(self) -> None:
        """Add the robots that only their odometry, or their stamped poses, tell apart."""
        unclaimed = {
            topic: message
            for topic, message in self._poses.items()
            if not any(robot.is_named_in(topic) for robot in self.robots)
        }
        children = sorted(filter(None, map(child_frame_of, unclaimed.values())))
        bases = {base_prefix(child) or "": child for child in children}
        known = {base_prefix(robot.base or "") or "" for robot in self.robots}
        new = {name: base for name, base in bases.items() if name and not POSE_SOURCE.search(name)}
        if len((new.keys() | known) - {""}) > 1:
            self.robots += [RobotTopics(name, self._shared, new[name]) for name in sorted(new.keys() - known)]
        elif (mirrored := self._mirrored(unclaimed)) and not self._are_tracked_things(mirrored):
            is_in_tf = any(not robot.name for robot in self.robots)
            self.robots = [robot for robot in self.robots if robot.name]
            for name, message in mirrored.items():
                base = child_frame_of(message) or None
                self.robots.append(RobotTopics(name, self._shared, base, prefers_odometry=is_in_tf))

    def _are_tracked_things(self, names: Collection[str]) -> bool:
        """Return whether these namespaces have no camera, and the robot's poses come from elsewhere.

        They are then things that motion capture follows, or the robot's own hands or feet.
        """
        if any(map(self._has_images, names)):
            return False
        if base := next((robot.base for robot in self.robots if not robot.name), None):
            return not self._tf.has_rival_writers(self._shared, base)
        odometry = (topic.strip("/") for topic, first in self._poses.items() if child_frame_of(first))
        return any(not topic.startswith(tuple(f"{name}/" for name in names)) for topic in odometry)

    def _mirrored(self, poses: topics.MessageByTopic) -> dict[str, Any]:
        """Return a message for each namespace, if several have the same pose topic and are robots."""
        by_ending = defaultdict[str, dict[str, Any]](dict)
        for topic, message in poses.items():
            parts = topic.strip("/").split("/")
            length = next((n for n, part in enumerate(parts) if POSE_SOURCE.search(part)), len(parts) - 1)
            if length and base_prefix(child_frame_of(message) or "base") is not None:
                by_ending["/".join(parts[length:])]["/".join(parts[:length])] = message
        for ending, found in sorted(by_ending.items(), key=lambda item: -len(item[1])):
            if len(found) > 1:
                pairs = combinations(map(_position, found.values()), 2)
                is_apart = all(math.dist(*pair) > MIN_SEPARATION for pair in pairs)
                is_numbered = len({re.sub(r"\d+|(?<![a-z])[a-z]$", "", name) for name in found}) == 1
                if is_apart or is_numbered or all(map(self._has_images, found)):
                    return found
                names = " and ".join(f"/{name}/{ending}" for name in found)
                why = "which start at one place, are taken to be of one robot"
                self.choices.append(Choice("robot", names, why, option="--odometry", doubtful=True))
                break
        return {}

    def _has_images(self, namespace: str) -> bool:
        return any(
            topic.lstrip("/").startswith(f"{namespace}/") for topic in self._bag.topics(*topics.PICTURES)
        )


def _position(message: Any) -> tuple[float, float, float]:
    point = getattr(message.pose, "pose", message.pose).position
    return point.x, point.y, point.z


NOT_A_POSE = re.compile(
    r"goal|set_?point|target|initial|waypoint|command|cmd|desired|reference|clicked|look_?ahead|carrot|plan"
    r"|marker|aruco|(?<![a-z])(april)?tags?(?![a-z])|object|detect|person|dock|grasp|home|effector|tool"
    r"|(?<![a-z])(ee|eef|tcp|ref)(?![a-z])"
)
MIN_POSES = 3


def why_not_a_pose(topic: str, message: Any, count: int) -> str | None:
    """Return why a topic of stamped poses does not say where a robot is, or None if it may."""
    frame = frame_of(message)
    if NOT_A_POSE.search(topic.lower()):
        return "as its name is that of a goal, or of some other thing's pose"
    if base_prefix(frame) is not None or "optical" in frame or frame.endswith("_link"):
        return f"as it is given in {frame}, which moves with the robot"
    return "as it has too few messages" if count < MIN_POSES and "amcl" not in topic else None
