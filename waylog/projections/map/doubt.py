"""Misses: frames that looked at an object's position and did not report it, and what they cost it."""

import math
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from waylog.projections.map.depth_views import DepthView, is_in_clear_view, is_seen_empty
from waylog.projections.map.estimate import ZERO
from waylog.projections.map.existence import MAX_MISSES_IN_A_ROW
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.rays import add_scaled, distance, project_onto_ray
from waylog.projections.map.sightings import StoredSighting, relative_to
from waylog.projections.map.trajectories import Pose
from waylog.schemas.events import LabelsSeen
from waylog.schemas.records import Position, Ray, Sighting
from waylog.schemas.settings import Settings

REACH_FACTOR = 3.0
"""A detector should find an object from up to this many times the farthest that it has found it from."""
SAME_BEARING, SAME_RANGE = 0.15, 0.5
"""A frame has the same aim if the position lies where it last did in the field of view.

It may lie to the side, and nearer or farther, by these shares of its range.
"""
OTHER_AIM_WEIGHT = 0.375
"""What a miss counts from another aim, where depth shows the position. Things are easier from some sides."""


class DetectorFrame:
    """One frame of a detector, which tells the objects that it looked at from those that it could not see."""

    def __init__(self, frame: LabelsSeen, pose: Pose, view: DepthView | None, time: float) -> None:
        """`time` is the frame's ledger time."""
        self._frame, self._pose, self.view, self.time = frame, pose, view, time

    def miss_weight(self, node: ObjectNode) -> float:
        """Return what the frame counts against an object that it does not report, or 0 if it did not look.

        Only the detector that has reported an object can miss it.
        """
        frame, last = self._frame, node.last_detection
        if last is None or last.source != frame.source or self.time <= node.latest:
            return 0.0
        is_clear = False
        if self.view and node.estimate.source != "observer":
            is_clear = is_in_clear_view(node.estimate, self.view, REACH_FACTOR * (last.reach or math.inf))
            if last.aim.was_clear and not is_clear:
                return 0.0
        now = relative_to(frame, self._pose, last.aim.point or node.state.position)
        if last.robot == frame.robot and _is_same_aim(last.aim.relative, now):
            return 1.0
        return OTHER_AIM_WEIGHT if is_clear else 0.0

    def shows_departure(self, node: ObjectNode, sighting: Sighting) -> bool:
        """Return whether an object that is not reported may have gone on to where a sighting is.

        It has not, if it is out of sight and the camera has only swept on to the sighting. A robot that
        follows it looks through the spot where it was.
        """
        if self.miss_weight(node):
            return True
        frame, last = self._frame, node.last_detection
        if self.view or last is None or (last.robot, last.source) != (frame.robot, frame.source):
            return False
        here, there = node.motion.position if node.motion else node.state.position, sighting.position
        shift = distance(last.aim.relative, relative_to(frame, self._pose, there))
        return shift > distance(here, there) / 2 or _lies_between(self._pose.position, here, there)

    def has_held_still(self, last: StoredSighting, metres: float) -> bool:
        """Return whether the camera has moved so little that a sighting shifts by at most `metres`."""
        frame, seen = self._frame, last.sighting
        if not last.aim or last.aim.point or (seen.robot, seen.source) != (frame.robot, frame.source):
            return False
        return distance(last.aim.relative, relative_to(frame, self._pose, seen.position)) <= metres

    def count_misses(
        self, graph: ObjectGraph, unseen: Iterable[ObjectNode], settings: Settings
    ) -> Iterator[NodeChange]:
        """Count a miss against each node that the frame looked at, and yield those whose confidence falls.

        An established object whose position is seen empty gets no miss: it was there, and has gone.
        """
        for node in unseen:
            existence = node.existence
            is_exempt = node.is_trusted or existence.has_bare_label or node.state.status != "present"
            if is_exempt or existence.recent_misses >= MAX_MISSES_IN_A_ROW:
                continue
            if not (weight := self.miss_weight(node)):
                continue
            if (
                self.view
                and node.is_established(self.time, settings)
                and is_seen_empty(node.estimate, self.view, math.inf)
            ):
                continue
            existence = existence._replace(recent_misses=existence.recent_misses + weight)
            graph.rewrite(node, after := replace(node, existence=existence).assessed(settings))
            if after.state != node.state:
                yield NodeChange(node, after, "graph.doubt")


def _is_same_aim(before: Position, now: Position) -> bool:
    """Return whether two points, each relative to a camera, lie in the same part of its field of view."""
    metres, along, beside = _line_of_sight(ZERO, before, now)
    return beside <= SAME_BEARING * metres and abs(along - metres) <= SAME_RANGE * metres


def _lies_between(robot: Position, point: Position, target: Position) -> bool:
    """Return whether a point lies on a robot's line of sight to a target, whatever the robot's height."""
    metres, along, beside = _line_of_sight((robot[0], robot[1], target[2]), target, point)
    return 0 < along < metres and beside <= SAME_BEARING * metres


def _line_of_sight(eye: Position, target: Position, point: Position) -> tuple[float, float, float]:
    """Return the metres from an eye to a target, and how far along and beside that line a point lies."""
    metres = max(distance(eye, target), 1e-9)
    direction = add_scaled(ZERO, add_scaled(target, eye, -1), 1 / metres)
    return metres, *project_onto_ray(Ray(eye, direction, 0.0), point)
