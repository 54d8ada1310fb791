"""Marks along a scope's ledger, by which a search for a time skips the records that are all earlier."""

import math
from bisect import bisect_left
from collections.abc import Callable

from waylog.projections.store.tables import TableStore
from waylog.schemas.fields import Value
from waylog.schemas.ledger import CLOCK_EVENTS, Entry
from waylog.schemas.settings import Settings

MARK_RECORDS = 128
CLOCK_LEAD = Settings().clock_lead
"""The default of `clock.lead`: the seconds by which an event may be dated ahead of its receipt."""


class TimeMark(Value, frozen=True, array_like=True):
    """The latest times in a scope's ledger, up to and including the record at `offset`."""

    records: int = 0
    offset: int = 0
    received: float = -math.inf
    time: float = -math.inf
    """Of the events that move the clocks, and are not far ahead."""
    ahead: tuple[float, float] = (math.inf, -math.inf)
    """Of those that are, the first time of receipt and the latest timestamp."""

    def may_be_after(self, time: float) -> bool:
        """Return whether `is_after` may hold for one of the records."""
        return self.time > time or self.ahead[0] < time < self.ahead[1]


class Timeline:
    """A mark for every `MARK_RECORDS` records of one scope."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._marks = store.archive(scope, "time marks", TimeMark)
        self._latest = store.table(scope, "latest times", TimeMark)

    def add(self, entry: Entry, offset: int) -> None:
        """Take in the scope's next ledger record."""
        old, event = self._latest.get() or TimeMark(), entry.event
        time, ahead = old.time, old.ahead
        if is_far_ahead(entry):
            ahead = min(ahead[0], entry.received), max(ahead[1], event.time)
        elif event.time > time and isinstance(event, CLOCK_EVENTS):
            time = event.time
        mark = TimeMark(old.records + 1, offset, max(old.received, entry.received), time, ahead)
        self._latest.put((), mark)
        if mark.records % MARK_RECORDS == 0:
            self._marks.put((mark.records // MARK_RECORDS,), mark)

    def last_offset_before(self, is_past: Callable[[TimeMark], bool]) -> int:
        """Return the offset of the last mark before the first that `is_past`, or else 0."""
        numbers = range(1, (self._latest.get() or TimeMark()).records // MARK_RECORDS + 1)
        count = bisect_left(numbers, True, key=lambda number: is_past(self._marks[number,]))
        return self._marks[count,].offset if count else 0


def is_far_ahead(entry: Entry) -> bool:
    """Return whether an event is dated further ahead of its receipt than `clock.lead` allows by default."""
    return entry.event.time > entry.received + CLOCK_LEAD and isinstance(entry.event, CLOCK_EVENTS)


def is_after(time: float, entry: Entry) -> bool:
    """Return whether a ledger entry moves the scope's clock past a time."""
    is_believable = not is_far_ahead(entry) or entry.received < time
    return isinstance(entry.event, CLOCK_EVENTS) and entry.event.time > time and is_believable
