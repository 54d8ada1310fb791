"""What a corrected trajectory does to a point that hung on a pose between two keyframes."""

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
    def is_nothing(self) -> bool:
        return abs(self.turn) < MOTION_EPSILON and all(
            abs(a - b) < MOTION_EPSILON for a, b in zip(self.start, self.end, strict=True)
        )

    def __call__(self, point: Sequence[float]) -> Position:
        x, y, z = rotate_about_z([a - b for a, b in zip(point, self.start, strict=True)], self.turn)
        return self.end[0] + x, self.end[1] + y, self.end[2] + z


class TrajectoryCorrection:
    """Measured from the poses as they are now, so the same correction moves nothing a second time."""

    def __init__(self, correction: CorrectTrajectory, trajectories: TrajectoryTable, gap: float) -> None:
        self._robot, self._trajectories, self._gap, self.shifts = correction.robot, trajectories, gap, []
        for time, new in sorted({each.time: each for each in correction.poses}.items()):
            if old := trajectories.at(correction.robot, time, gap):
                turn = 0.0 if new.yaw is None else math.remainder(new.yaw - old.yaw, math.tau)
                end = new.x, new.y, old.position[2] if new.z is None else new.z
                self.shifts.append(KeyframeCorrection(time, old.position, end, turn))
        if not self.shifts:
            raise EventRefused(f"no pose of robot {correction.robot!r} covers any of the corrected times")
        self._times = [shift.time for shift in self.shifts]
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
        if not self.since <= time <= self.until:
            return False
        before, after, share = self._around(time)
        return not (before.is_nothing and (after.is_nothing or share == 0))

    def point(self, time: float, point: Sequence[float]) -> Position:
        before, after, share = self._around(time)
        x, y, z = (_rounded(a + share * (b - a)) for a, b in zip(before(point), after(point), strict=True))
        return x, y, z

    def yaw(self, time: float, yaw: float) -> float:
        return _rounded(math.remainder(yaw + self._turn(time), math.tau))

    def direction(self, time: float, direction: Position) -> Position:
        x, y, z = (round(each, 9) + 0.0 for each in rotate_about_z(direction, self._turn(time)))
        return x, y, z

    def placement(self, time: float, placement: Sequence[float]) -> list[float]:
        x, y, z, w = placement[3:]
        cos, sin = math.cos(self._turn(time) / 2), math.sin(self._turn(time) / 2)
        turn = cos * x - sin * y, cos * y + sin * x, cos * z + sin * w, cos * w - sin * z
        return [*self.point(time, placement[:3]), *map(_rounded, turn)]

    def _turn(self, time: float) -> float:
        before, after, share = self._around(time)
        return before.turn + share * math.remainder(after.turn - before.turn, math.tau)

    def _around(self, time: float) -> tuple[KeyframeCorrection, KeyframeCorrection, float]:
        index = bisect_right(self._times, time)
        before, after = self.shifts[index - 1], self.shifts[min(index, len(self.shifts) - 1)]
        return before, after, 0.0 if before is after else (time - before.time) / (after.time - before.time)


def rotate_about_z(vector: Sequence[float], angle: float) -> Position:
    (x, y, z), cos, sin = vector, math.cos(angle), math.sin(angle)
    return cos * x - sin * y, sin * x + cos * y, z


def _rounded(value: float) -> float:
    """Sines differ between machines in the last bit."""
    return round(value, 6) + 0.0
