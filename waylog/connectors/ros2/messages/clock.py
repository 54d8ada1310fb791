"""One time line from header stamps, which may be zero, a simulator's, or from a clock that is set back."""

import logging
from typing import Any, NamedTuple

JUMP_SECONDS = 1.0
"""Less than this is only messages out of order."""

logger = logging.getLogger(__name__)


def stamp_of(message: Any) -> float:
    stamp = message.header.stamp
    return float(stamp.sec + stamp.nanosec / 1e9)


class StreamTiming(NamedTuple):
    last: float
    before: float
    shift: float


class StampClock:
    """After a jump back, time goes on from where it was. Otherwise new poses would lie among the old."""

    def __init__(self) -> None:
        self._streams: dict[str, StreamTiming] = {}
        self._shift = 0.0
        self._lag = 0.0
        """From the time line to the clock by which messages are received."""

    def expect(self, stamp: float, received: float) -> None:
        """Learn from a message that is yet to come, for the sake of unstamped ones before it."""
        if stamp:
            self._lag = received - stamp

    def now(self, received: float) -> float:
        return round(received - self._lag, 6)

    def time(self, stream: str, stamp: float, received: float) -> float:
        if not stamp:
            return self.now(received)
        last, before, shift = self._streams.get(stream) or (stamp, stamp, self._shift)
        went_back = stamp < min(last, before) - JUMP_SECONDS  # One wild stamp is no step of the clock.
        if shift != self._shift:
            now = received - self._lag
            if went_back or abs(stamp + self._shift - now) < abs(stamp + shift - now):
                shift, last = self._shift, stamp
        elif went_back:
            shift = self._shift = max(received - self._lag, last + shift + 1e-3) - stamp
            logger.warning(
                "The clock went back from %.3f to %.3f. Later times are moved on by %.3f s.",
                last,
                stamp,
                shift,
            )
            last = stamp
        self._streams[stream], self._lag = StreamTiming(stamp, last, shift), received - stamp - shift
        return round(stamp + shift, 6)
