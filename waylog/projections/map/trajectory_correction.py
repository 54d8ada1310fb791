"""How a corrected trajectory moves what was seen from it, by interpolation between keyframes."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from waylog.projections.map.trajectories import TrajectoryTable
from waylog.projections.outputs import EventRefused
from waylog.schemas.edits import CorrectTrajectory
from waylog.schemas.records import Caption, Position

MOTION_EPSILON = 1e-5


class KeyframeCorrection(NamedTuple):
    """The rigid motion that takes one pose to its correction."""

    time: float
    start: Position
    end: Position
    turn: float

    @property
    def is_identity(self) -> bool:
        """Whether it moves and turns the pose by less than `MOTION_EPSILON`."""
        shifts = (a - b for a, b in zip(self.start, self.end, strict=True))
        return all(abs(change) < MOTION_EPSILON for change in (self.turn, *shifts))

    def __call__(self, point: Sequence[float]) -> Position:
        """Return a point as moved by this rigid motion."""
        x, y, z = rotate_about_z([a - b for a, b in zip(point, self.start, strict=True)], self.turn)
        return self.end[0] + x, self.end[1] + y, self.end[2] + z


class TrajectoryCorrection:
    """A loop closure's rigid motion at each time, interpolated between its keyframes.

    It is measured from the poses as they are now, so the same correction moves nothing a second time.
    """

    def __init__(self, correction: CorrectTrajectory, trajectories: TrajectoryTable, gap: float) -> None:
        self._robot, self._trajectories, self._gap = correction.robot, trajectories, gap
        self.keyframes: list[KeyframeCorrection] = []
        for time, new in sorted({pose.time: pose for pose in correction.poses}.items()):
            if old := trajectories.at(correction.robot, time, gap):
                turn = 0.0 if new.yaw is None else math.remainder(new.yaw - old.yaw, math.tau)
                end = new.x, new.y, old.position[2] if new.z is None else new.z
                self.keyframes.append(KeyframeCorrection(time, old.position, end, turn))
        if not self.keyframes:
            raise EventRefused(f"no pose of robot {correction.robot!r} covers any of the corrected times")
        self._times = [keyframe.time for keyframe in self.keyframes]
        self.since, self.until = self._times[0], self._times[-1]

    def move_poses(self, offset: int) -> None:
        """Correct the stored trajectory. A keyframe between two poses becomes one, so it is met exactly."""
        robot, trajectories = self._robot, self._trajectories
        keyframes = filter(None, (trajectories.at(robot, time, self._gap) for time in self._times))
        for pose in [*trajectories.between(robot, self.since, self.until), *keyframes]:
            if self.moves(time := pose.time):
                trajectories.move(pose, self.point(time, pose.position), self.yaw(time, pose.yaw), offset)

    def caption(self, caption: Caption) -> Caption:
        """Return the caption at its corrected pose."""
        time = caption.time
        return replace(caption, position=self.point(time, caption.position), yaw=self.yaw(time, caption.yaw))

    def moves(self, time: float) -> bool:
        """Return whether the correction moves anything that was seen at this time."""
        if not self.since <= time <= self.until:
            return False
        before, after, share = self._keyframes_around(time)
        return not (before.is_identity and (after.is_identity or share == 0))

    def point(self, time: float, point: Sequence[float]) -> Position:
        """Return the corrected position of a point that was seen at this time."""
        before, after, share = self._keyframes_around(time)
        x, y, z = (_rounded(a + share * (b - a)) for a, b in zip(before(point), after(point), strict=True))
        return x, y, z

    def yaw(self, time: float, yaw: float) -> float:
        """Return the corrected value of a yaw at this time."""
        return _rounded(math.remainder(yaw + self._turn(time), math.tau))

    def direction(self, time: float, direction: Position) -> Position:
        """Return the corrected value of a direction vector at this time."""
        x, y, z = (round(component, 9) + 0.0 for component in rotate_about_z(direction, self._turn(time)))
        return x, y, z

    def extent(self, time: float, extent: Sequence[float]) -> list[float]:
        """Return the corrected value of a size along x, y and z at this time."""
        return turn_extent(extent, self._turn(time))

    def camera_pose(self, time: float, pose: Sequence[float]) -> list[float]:
        """Return the corrected value of a camera's position and quaternion at this time."""
        x, y, z, w = pose[3:]
        cos, sin = math.cos(self._turn(time) / 2), math.sin(self._turn(time) / 2)
        rotation = cos * x - sin * y, cos * y + sin * x, cos * z + sin * w, cos * w - sin * z
        return [*self.point(time, pose[:3]), *map(_rounded, rotation)]

    def _turn(self, time: float) -> float:
        """Return the correction's rotation about the vertical at this time, in radians."""
        before, after, share = self._keyframes_around(time)
        return before.turn + share * math.remainder(after.turn - before.turn, math.tau)

    def _keyframes_around(self, time: float) -> tuple[KeyframeCorrection, KeyframeCorrection, float]:
        """Return the keyframes before and after a time, and its share of the way between them."""
        index = bisect_right(self._times, time)
        before, after = self.keyframes[index - 1], self.keyframes[min(index, len(self.keyframes) - 1)]
        return before, after, 0.0 if before is after else (time - before.time) / (after.time - before.time)


def rotate_about_z(vector: Sequence[float], angle: float) -> Position:
    """Return a vector turned anticlockwise about the vertical by an angle in radians."""
    (x, y, z), cos, sin = vector, math.cos(angle), math.sin(angle)
    return cos * x - sin * y, sin * x + cos * y, z


def turn_extent(extent: Sequence[float], angle: float) -> list[float]:
    """Return a size along x, y and z after a turn about the vertical.

    The object is taken for an ellipse, which unlike a bounding box does not grow with each turn.
    """
    (x, y, z), cos, sin = extent, math.cos(angle), math.sin(angle)
    return [_rounded(math.hypot(cos * x, sin * y)), _rounded(math.hypot(sin * x, cos * y)), z]


def _rounded(value: float) -> float:
    """Round to six decimals, because sines differ between machines in the last bit."""
    return round(value, 6) + 0.0
