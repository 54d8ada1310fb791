"""One time line from header stamps, which may be zero, a simulator's, or from a clock that is set back."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from waylog.connectors.choices import Choice
from waylog.connectors.ros2.messages.clock_offsets import ClockOffsets, StreamKind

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
    `mode` is the `clock` option, and `report` is told of each stream that seems to have another clock.
    """

    def __init__(self, mode: str | None = None, report: Callable[[Choice], None] = lambda _: None) -> None:
        self.offsets = ClockOffsets(mode, report)
        self._unstamped: set[str] = set()
        self._streams: dict[str, StreamTiming] = {}
        self._shift = 0.0
        self._lag = 0.0
        """The offset in seconds from the time line to the clock by which messages are received."""

    def expect(self, stamp: float, received: float) -> None:
        """Set the clock's offset from a message yet to come, for the sake of unstamped ones before it."""
        if stamp:
            self._lag = received - stamp - self.offsets.common

    def now(self, received: float) -> float:
        """Return the time on the time line that corresponds to a time of receipt."""
        return max(round(received - self._lag, 6), 0.0)

    def time(self, stream: str, stamp: float, received: float, kind: StreamKind = "derived") -> float:
        """Return a message's time on the time line, from its stamp, or from its receipt if the stamp is 0.

        A `stream` is a topic or a tf link, whose stamps should rise.
        """
        if not stamp:
            self._unstamped.add(stream)
            return self.now(received)
        if (timing := self._streams.get(stream)) is None:
            is_first = stream in self._unstamped and not self._streams
            if is_first and (behind := self._now_for(stream, received) - stamp) > JUMP_SECONDS:
                self._shift = behind  # Its earlier messages have been given later times.
            timing = StreamTiming(stamp, stamp, self._shift)
        last, before, shift = timing
        went_back = stamp < min(last, before) - JUMP_SECONDS  # One wild stamp is no step of the clock.
        if shift != self._shift:
            now = self._now_for(stream, received)
            if went_back or abs(stamp + self._shift - now) < abs(stamp + shift - now):
                shift, last = self._shift, stamp
        elif went_back:
            shift = self._shift = max(self._now_for(stream, received), last + shift + 1e-3) - stamp
            warning = "The clock went back from %.3f to %.3f. Later times are moved on by %.3f s."
            logger.warning(warning, last, stamp, shift)
            last = stamp
        self._streams[stream], offsets = StreamTiming(stamp, last, shift), self.offsets
        time = offsets.place(stream, kind, stamp + shift, received)
        if stream == offsets.anchor or not (kind == "correction" or offsets.has_anchor(received)):
            self._lag = received - time
        return round(time, 6)

    def _now_for(self, stream: str, received: float) -> float:
        """Return the shifted stamp that a message of this stream should have, if it was received then."""
        return received - self._lag - self.offsets.offset(stream)
