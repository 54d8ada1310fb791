"""Misses: frames that looked at an object's position and did not report it, and what they cost it."""

import math
from collections.abc import Callable, Iterable, Iterator

from waylog.projections.map.depth_views import Depth, DepthPicture, DepthView
from waylog.projections.map.estimate import ZERO
from waylog.projections.map.existence import MAX_MISSES_IN_A_ROW
from waylog.projections.map.graph import NodeChange, ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.rays import CameraFrame, add_scaled, distance, rounded
from waylog.projections.map.sightings import AIM_METRES, Aim, StoredSighting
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

Look = tuple[ObjectNode, Position, Depth | None]
"""A node, its position in a frame's field of view, and the depth there if the frame and the node have one."""


class DetectorFrame:
    """One frame of a detector, which tells the objects that it looked at from those that it could not see."""

    def __init__(self, frame: LabelsSeen, pose: Pose, view: DepthView | None, time: float) -> None:
        """`time` is the frame's ledger time."""
        self._frame, self._pose, self.view, self.time = frame, pose, view, time
        self.picture = DepthPicture(view) if view else None
        camera = self.picture.camera if self.picture else frame.camera_pose and CameraFrame(frame.camera_pose)
        self.relative: Callable[[Position], Position] = (camera or pose).relative
        """Return a point of the map in the coordinates of the camera, or else of the robot."""

    def aim_of(self, sighting: Sighting) -> Aim | None:
        """Return where one of the frame's sightings lay in the field of view, or None for a bare label."""
        picture = self.picture
        if sighting.position_source == "measured":
            relative = self.relative(sighting.position)
            was_clear = picture is not None and picture.depth_towards(relative, sighting.width) != "hidden"
            return Aim(_coarse(relative), None, was_clear)
        if sighting.is_bare:
            return None
        ray = sighting.ray or Ray(self._pose.position, self._pose.heading, 0.0)
        point = add_scaled(ray.origin, ray.direction, AIM_METRES)
        return Aim(_coarse(self.relative(point)), point, was_clear=picture is not None)

    def look_at(self, node: ObjectNode) -> Look:
        """Return where a node lies in the field of view, and what the depth view has there."""
        relative, estimate, picture = self.relative(node.state.position), node.estimate, self.picture
        has_depth = picture and estimate.source != "observer"
        return (
            node,
            relative,
            picture.depth_towards(relative, estimate.size) if picture and has_depth else None,
        )

    def miss_weight(self, look: Look) -> float:
        """Return what the frame counts against an object that it does not report, or 0 if it did not look.

        Only the detector that has reported an object can miss it.
        """
        (node, relative, depth), frame = look, self._frame
        if (last := node.last_detection) is None or last.source != frame.source or self.time <= node.latest:
            return 0.0
        is_clear = False
        if depth:
            is_clear = depth != "hidden" and distance(relative, ZERO) <= REACH_FACTOR * (
                last.reach or math.inf
            )
            if last.aim.was_clear and not is_clear:
                return 0.0
        now = self.relative(last.aim.point) if last.aim.point else relative
        if last.robot == frame.robot and _is_same_aim(last.aim.relative, now):
            return 1.0
        return OTHER_AIM_WEIGHT if is_clear else 0.0

    def shows_departure(self, node: ObjectNode, sighting: Sighting) -> bool:
        """Return whether an object that is not reported may have gone on to where a sighting is.

        It has not, if it is out of sight and the camera has only swept on to the sighting. A robot that
        follows it looks through the spot where it was.
        """
        if self.miss_weight(self.look_at(node)):
            return True
        frame, last = self._frame, node.last_detection
        if self.view or last is None or (last.robot, last.source) != (frame.robot, frame.source):
            return False
        here, there = node.motion.position if node.motion else node.state.position, sighting.position
        shift = distance(last.aim.relative, self.relative(there))
        return shift > distance(here, there) / 2 or _lies_between(self._pose.position, here, there)

    def has_held_still(self, last: StoredSighting, metres: float) -> bool:
        """Return whether the camera has moved so little that a sighting shifts by at most `metres`."""
        frame, seen = self._frame, last.sighting
        if not last.aim or last.aim.point or (seen.robot, seen.source) != (frame.robot, frame.source):
            return False
        return distance(last.aim.relative, self.relative(seen.position)) <= metres

    def count_misses(
        self, graph: ObjectGraph, unseen: Iterable[Look], settings: Settings
    ) -> Iterator[NodeChange]:
        """Count a miss against each present node that the frame looked at, and yield those that lose by it.

        An established object whose position is seen empty gets no miss: it was there, and has gone.
        """
        for look in unseen:
            (node, relative, depth), existence = look, look[0].existence
            is_exempt = node.is_trusted or existence.has_bare_label
            if (
                is_exempt
                or existence.recent_misses >= MAX_MISSES_IN_A_ROW
                or not (weight := self.miss_weight(look))
            ):
                continue
            if (
                self.picture
                and depth in ("behind", None)
                and node.is_established(self.time, settings)
                and self.picture.is_seen_empty(relative, node.estimate.size)
            ):
                continue
            graph.reassess(node, after := node.assessed(settings, weight))
            if after.state is not node.state:
                yield NodeChange(node, after, "graph.doubt")


def _is_same_aim(before: Position, now: Position) -> bool:
    """Return whether two points, each relative to a camera, lie in the same part of its field of view."""
    metres, along, beside = _line_of_sight(before, now)
    return beside <= SAME_BEARING * metres and abs(along - metres) <= SAME_RANGE * metres


def _lies_between(robot: Position, point: Position, target: Position) -> bool:
    """Return whether a point lies on a robot's line of sight to a target, whatever the robot's height."""
    eye = robot[0], robot[1], target[2]
    metres, along, beside = _line_of_sight(add_scaled(target, eye, -1), add_scaled(point, eye, -1))
    return 0 < along < metres and beside <= SAME_BEARING * metres


def _line_of_sight(target: Position, point: Position) -> tuple[float, float, float]:
    """Return the metres from the origin to a target, and how far along and beside that line a point lies."""
    (a, b, c), (x, y, z) = target, point
    metres = math.sqrt(a * a + b * b + c * c) or 1e-9
    along = (a * x + b * y + c * z) / metres
    return metres, along, math.sqrt(abs(x * x + y * y + z * z - along * along))


def _coarse(point: Position) -> Position:
    """Return a point to a quarter of a millimetre, in steps of a power of two, so that it compresses well."""
    x, y, z = point
    return rounded(x, 4096), rounded(y, 4096), rounded(z, 4096)
