"""Noticing that odometry has started again from zero, as it does when its driver or its robot restarts."""

import math

from waylog.schemas.events import PoseMeasured

ZERO = PoseMeasured(0.0, 0.0, time=0.0)
AT_ZERO, APART = 0.25, 0.5
"""In metres, and in radians."""
STRIDES = 3


def is_apart(one: PoseMeasured, other: PoseMeasured) -> bool:
    return max(_stride(one, other)) > APART


class Odometer:
    """A robot may drive back to zero. A reset gets there in one stride, far longer than the last."""

    def __init__(self, last: PoseMeasured | None = None) -> None:
        self._last, self._stride = last, (0.0, 0.0)
        self.lost_at: PoseMeasured | None = None
        """The last pose before the reset."""

    def has_reset(self, pose: PoseMeasured) -> bool:
        if self._last and self._last != pose and not self.lost_at:
            stride = _stride(self._last, pose)
            is_jump = any(new > APART + STRIDES * old for new, old in zip(stride, self._stride, strict=True))
            self.lost_at = self._last if is_jump and max(_stride(ZERO, pose)) < AT_ZERO else None
            self._stride = stride
        self._last = pose
        return self.lost_at is not None


def _stride(one: PoseMeasured, other: PoseMeasured) -> tuple[float, float]:
    return math.dist((one.x, one.y), (other.x, other.y)), abs(math.remainder(one.yaw - other.yaw, math.tau))
