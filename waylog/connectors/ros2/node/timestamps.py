"""The time of a message that has no stamp. It is that of the robot's last pose before it."""

from collections import deque
from typing import NamedTuple

FRESH_SECONDS = 2.0
HOLD_SECONDS = 3.0
"""Until a later pose has come, earlier ones may be held up behind one that is being sent again."""


class ReceiptTime(NamedTuple):
    """When a message was received, by the wall clock and by the node's clock."""

    arrived: float
    """By the wall clock, when the middleware got the message."""
    received: float
    """The same by the node's clock, which may be a simulator's."""


class PoseArrival(NamedTuple):
    """A pose's wall time of arrival, and its own time."""

    arrived: float
    time: float


class TimestampEstimator:
    """An estimator of the times of unstamped messages, from the poses that arrived around them.

    Going by poses and not by a clock is right for a bag at any rate, and for a player that skips.
    """

    def __init__(self) -> None:
        self._recent: deque[PoseArrival] = deque(maxlen=5000)
        self.new_arrivals: list[PoseArrival] = []
        """The poses that the converter has yet to sample."""

    @property
    def last(self) -> PoseArrival | None:
        return self._recent[-1] if self._recent else None

    def add(self, arrived: float, time: float) -> None:
        """Record that the pose of this time arrived, unless it repeats the last."""
        if not self._recent or time != self._recent[-1].time:
            self._recent.append(PoseArrival(arrived, time))
            self.new_arrivals.append(self._recent[-1])

    def can_tell(self, arrived: float, now: float) -> bool:
        """Return whether a message's time can be told yet: a later pose has come, or the wait is over."""
        return bool(self.last and self.last.arrived > arrived) or now - arrived >= HOLD_SECONDS

    def time_of(self, arrived: float) -> float | None:
        """Return the estimated time of a message that arrived then, or None if long before the first pose."""
        before = after = None
        for pose in reversed(self._recent):
            if pose.arrived <= arrived:
                before = pose
                break
            after = pose
        for near in (before, after):
            if near and abs(near.arrived - arrived) <= FRESH_SECONDS:
                return near.time
        return round(before.time + arrived - before.arrived, 6) if before else None
