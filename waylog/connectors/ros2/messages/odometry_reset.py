"""Noticing that odometry has started again from zero, as it does when its driver or its robot restarts."""

import math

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


def _displacement(one: PoseMeasured, other: PoseMeasured) -> tuple[float, float]:
    """Return the distance in metres and the turn in radians between two poses."""
    return math.dist((one.x, one.y), (other.x, other.y)), abs(math.remainder(one.yaw - other.yaw, math.tau))
