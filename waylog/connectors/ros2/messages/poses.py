"""Which coordinate frames are the robot and its world, and which of its poses are worth keeping."""

import math
import re
from typing import NamedTuple

from waylog.connectors.ros2.messages.frame_ids import MAP_FRAME_NAMES, is_fixed_frame, is_map_frame
from waylog.connectors.ros2.messages.transforms import TransformBuffer, TransformChain, TransformLink
from waylog.perception.transform import RigidTransform, rounded
from waylog.schemas.events import PoseMeasured

BASE_FRAME_NAMES = ("base_link", "base_footprint", "base", "body", "trunk", "pelvis", "chassis")
NOT_A_ROBOT = re.compile(r"cam|zed|oak|arm|grip|hand|lidar|laser|imu|gps|sensor|mount|gimbal|ptz|wheel|dock")
MIN_TRANSLATION, MIN_ROTATION, HEARTBEAT_SECONDS = 0.1, 0.1, 1.0


def base_prefix(frame: str) -> str | None:
    """Return what precedes the usual name of a robot's base, as `r1` in `r1/base_link` and `r1_base_link`.

    It is None if the coordinate frame has no such name.
    """
    prefix, _, name = frame.rpartition("/")
    if name in BASE_FRAME_NAMES:
        return prefix
    found = re.fullmatch(r"(.+)_base_(link|footprint)", frame)
    return found[1] if found and not NOT_A_ROBOT.search(found[1]) else None


def find_base_frames(transforms: TransformBuffer) -> list[str]:
    """Return the coordinate frame of each robot, going by the usual names such as `base_link`.

    One that hangs from another, such as an arm's base, is part of that robot.
    """

    def rank(frame: str) -> tuple[int, int]:
        return next(n for n, name in enumerate(BASE_FRAME_NAMES) if frame.endswith(name)), len(frame)

    named = sorted((frame for frame in transforms.frames if base_prefix(frame) is not None), key=rank)
    best: dict[str | None, str] = {}
    for frame in named:
        best.setdefault(base_prefix(frame), frame)

    def is_carried(frame: str) -> bool:
        above = (other for other in named if base_prefix(other) != base_prefix(frame))
        paths = (transforms.paths(other).get(frame) for other in above)
        return any(
            path and all(down and not is_fixed_frame(link.child) for link, down in path) for path in paths
        )

    def is_bolted_to_another(frame: str) -> bool:
        paths = (transforms.paths(frame).get(other) for other in free)
        return any(
            path and all(link.is_static and not is_fixed_frame(link.parent) for link, _ in path)
            for path in paths
        )

    free = [frame for frame in best.values() if not is_carried(frame)]
    return sorted(frame for frame in free if not (base_prefix(frame) and is_bolted_to_another(frame)))


def find_base_frame(transforms: TransformBuffer) -> str | None:
    """Return the robot's coordinate frame, or None if tf shows no robot, or several with prefixes."""
    bases = find_base_frames(transforms)
    bases = [base for base in bases if not base_prefix(base)] or bases
    return bases[0] if len(bases) == 1 else None


def find_world_frame(transforms: TransformBuffer, frame: str) -> str | None:
    """Return the fixed coordinate frame in which to give the poses of `frame`, or None.

    That is the map if there is one. Otherwise it is an ancestor against which `frame` moves: an odometry
    frame by choice, and else the root of the tree. A legged robot's odometry frame may be a child instead.
    """
    paths = {other: path for other, path in transforms.paths(frame).items() if path}
    if maps := [other for other in paths if is_map_frame(other)]:
        return min(maps, key=lambda other: MAP_FRAME_NAMES.index(other.rpartition("/")[2]))
    # The last step to an ancestor goes up the tree.
    ancestors = [other for other, path in paths.items() if not path[-1][1]]
    if above := [other for other in ancestors if _has_moving_step_up(paths[other])]:
        return max(above, key=lambda other: ("odom" in other, len(paths[other])))
    below = [other for other, path in paths.items() if is_fixed_frame(other) and not path[-1][0].is_static]
    return max(below, key=lambda other: ("odom" in other, -len(other)), default=None)


def moving_link(path: TransformChain) -> TransformLink | None:
    """Return the link that moves the robot, on the path to it or its camera from the world."""
    moving = [link for link, _ in path if not (link.is_static or link.is_correction)]
    likely = (link for link in moving if "odom" in link.parent or base_prefix(link.child) is not None)
    return next(likely, moving[-1] if moving else None)


def _has_moving_step_up(path: TransformChain) -> bool:
    """Return whether the path goes from a child to its parent over a link that is not static."""
    return any(not (is_down or link.is_static) for link, is_down in path)


def is_moved(transforms: TransformBuffer, frame: str) -> bool:
    """Return whether a coordinate frame has a world frame, and is not bolted to it."""
    world = find_world_frame(transforms, frame)
    return world is not None and not all(link.is_static for link, _ in transforms.paths(world)[frame])


def has_persistent_origin(world: str, map_frame: str | None) -> bool:
    """Return whether the world frame's origin outlasts a restart. One that the user named is taken to."""
    return is_map_frame(world) or (map_frame is not None and "odom" not in world)


def pose_event(robot: str, time: float, pose: RigidTransform) -> PoseMeasured:
    """Return the robot's pose as an event, with its position and yaw rounded."""
    x, y, z, yaw = rounded([*pose.translation, pose.yaw])
    return PoseMeasured(x, y, z, yaw, time=time, robot=robot)


class PoseSampler:
    """A filter that keeps a pose when the robot has moved or turned enough, and else at a heartbeat."""

    def __init__(self) -> None:
        self._kept: PoseMeasured | None = None

    def keeps(self, pose: PoseMeasured) -> bool:
        """Return whether to keep the pose, and if so remember it as the last kept."""
        if (kept := self._kept) and (
            math.dist((pose.x, pose.y, pose.z), (kept.x, kept.y, kept.z)) < MIN_TRANSLATION
            and abs(math.remainder(pose.yaw - kept.yaw, math.tau)) < MIN_ROTATION
            and abs(pose.time - kept.time) < HEARTBEAT_SECONDS
        ):
            return False
        self._kept = pose
        return True


class FrameIds(NamedTuple):
    """The names of the fixed world's and the robot's coordinate frames, each None if it is unknown."""

    world: str | None
    base: str | None
