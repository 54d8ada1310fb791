"""Noticing that odometry has started again from zero, as it does when its driver or its robot restarts."""

import math
from collections import deque

from waylog.connectors.ros2.messages.transforms import TransformValues
from waylog.perception.transform import RigidTransform
from waylog.schemas.events import PoseMeasured

ORIGIN_POSE = PoseMeasured(0.0, 0.0, time=0.0)
ORIGIN_TOLERANCE, MIN_JUMP = 0.25, 0.5
"""In metres, and in radians."""
JUMP_FACTOR = 3


def is_pose_jump(one: PoseMeasured, other: PoseMeasured) -> bool:
    """Return whether two poses differ by more than `MIN_JUMP`, in position or in heading."""
    return max(_displacement(one, other)) > MIN_JUMP


class OdometryResetDetector:
    """A detector of odometry that has restarted, which shows as a sudden jump to the zero pose.

    A robot may drive back to zero. A reset gets there in one stride, far longer than the last.
    """

    def __init__(self, last: PoseMeasured | None = None) -> None:
        self._last, self._stride = last, (0.0, 0.0)
        self.lost_at: PoseMeasured | None = None
        """The last pose before the reset."""

    def has_reset(self, pose: PoseMeasured) -> bool:
        """Take the next pose, and return whether a reset has happened, at this pose or earlier."""
        if self._last and self._last != pose and not self.lost_at:
            stride = _displacement(self._last, pose)
            is_jump = any(
                new > MIN_JUMP + JUMP_FACTOR * old for new, old in zip(stride, self._stride, strict=True)
            )
            if is_jump and max(_displacement(ORIGIN_POSE, pose)) < ORIGIN_TOLERANCE:
                self.lost_at = self._last
            self._stride = stride
        self._last = pose
        return self.lost_at is not None


class OdometryJoiner:
    """A filter on one stream of odometry that carries it on across resets, as if the robot had stood still.

    It is `inverted` if the stream gives the odometry frame's pose in the robot's. If it `only_watches`, it
    notes the resets and changes nothing, as a localiser makes up for them.
    """

    def __init__(self, *, inverted: bool, only_watches: bool = False) -> None:
        self.only_watches = only_watches
        self._inverted, self._recent = inverted, deque[tuple[float, TransformValues]](maxlen=3)
        self._origin: RigidTransform | None = None
        self._undo: tuple[PoseMeasured, RigidTransform | None] | None = None
        self.resets: list[PoseMeasured] = []
        """The last pose before each reset, in the coordinate frame of the first run."""

    def joined(self, time: float, values: TransformValues) -> TransformValues:
        """Take the stream's next sample, and return it in the coordinate frame of the first run."""
        self._recent.append((time, values))
        if self._undo or math.hypot(values[0], values[1]) < ORIGIN_TOLERANCE:
            self._check()
        if self._origin is None or self.only_watches:
            return values
        pose = self._origin @ self._robot_pose(values)
        return tuple((pose.inverse if self._inverted else pose).placement)

    def _robot_pose(self, values: TransformValues) -> RigidTransform:
        pose = RigidTransform.of(values)
        return pose.inverse if self._inverted else pose

    def _check(self) -> None:
        """Move the origin if the newest sample is a reset, or back if the last reset was only a glitch."""
        if len(self._recent) < 2 or math.dist(self._recent[-2][1], self._recent[-1][1]) < MIN_JUMP / 4:
            return
        placed = [(time, self._robot_pose(values)) for time, values in self._recent]
        poses = [_on_floor(pose, time) for time, pose in placed]
        undo, self._undo = self._undo, None
        if undo and is_pose_jump(*poses[-2:]) and not is_pose_jump(undo[0], poses[-1]):
            self._origin = undo[1]
            self.resets.pop()
            return
        detector = OdometryResetDetector()
        if [detector.has_reset(pose) for pose in poses][-2:] == [False, True]:
            last, self._undo = poses[-2], (poses[-2], self._origin)
            step = RigidTransform.planar(last.x, last.y, last.yaw)
            step.translation[2] = placed[-2][1].translation[2] - placed[-1][1].translation[2]
            self._origin = origin = self._origin @ step if self._origin else step
            self.resets.append(_on_floor(origin, last.time))


def _on_floor(pose: RigidTransform, time: float) -> PoseMeasured:
    return PoseMeasured(float(pose.translation[0]), float(pose.translation[1]), yaw=pose.yaw, time=time)


def _displacement(one: PoseMeasured, other: PoseMeasured) -> tuple[float, float]:
    """Return the distance in metres and the turn in radians between two poses."""
    return math.dist((one.x, one.y), (other.x, other.y)), abs(math.remainder(one.yaw - other.yaw, math.tau))
