"""One time line from header stamps, which may be zero, a simulator's, or from a clock that is set back."""

import logging
from typing import Any, NamedTuple

JUMP_SECONDS = 1.0
"""Less than this is only messages out of order."""

logger = logging.getLogger(__name__)


def stamp_of(message: Any) -> float:
    """Return the stamp in a message's header, in seconds."""
    stamp = message.header.stamp
    return float(stamp.sec + stamp.nanosec / 1e9)


class StreamTiming(NamedTuple):
    """The last two stamps of one stream of messages, and the shift that puts them on the time line."""

    last: float
    before: float
    shift: float


class StampClock:
    """A mapping from header stamps to one time line that does not run backwards.

    After a jump back, time goes on from where it was. Otherwise new poses would lie among the old.
    """

    def __init__(self) -> None:
        self._streams: dict[str, StreamTiming] = {}
        self._shift = 0.0
        self._lag = 0.0
        """The offset in seconds from the time line to the clock by which messages are received."""

    def expect(self, stamp: float, received: float) -> None:
        """Set the clock's offset from a message yet to come, for the sake of unstamped ones before it."""
        if stamp:
            self._lag = received - stamp

    def now(self, received: float) -> float:
        """Return the time on the time line that corresponds to a time of receipt."""
        return round(received - self._lag, 6)

    def time(self, stream: str, stamp: float, received: float) -> float:
        """Return a message's time on the time line, from its stamp, or from its receipt if the stamp is 0.

        A `stream` is a topic or a tf link, whose stamps should rise.
        """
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
            warning = "The clock went back from %.3f to %.3f. Later times are moved on by %.3f s."
            logger.warning(warning, last, stamp, shift)
            last = stamp
        self._streams[stream], self._lag = StreamTiming(stamp, last, shift), received - stamp - shift
        return round(stamp + shift, 6)
