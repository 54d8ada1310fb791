"""The clock by which age is measured: a scope's ledger, cut into periods of about a minute.

Age is the time that has passed in the scope since a record entered it, and never the record's own date. So
a recording from last year is new, and a robot whose clock is wrong cannot make anything old at a stroke.
"""

import msgspec

from waylog.projections.clocks import NEVER
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import LabelsSeen
from waylog.schemas.ledger import Entry

PERIOD_SECONDS, MAX_PERIOD_OBSERVATIONS = 60, 200
GAP_SHARE = 4
"""A gap, or a jump of a clock, counts for at most one part in so many of an age."""


class Period(msgspec.Struct, array_like=True):
    """A stretch of a scope's ledger, with what is needed to find its records again."""

    number: int = 0
    time: float = NEVER
    """The scope's ledger time at its end, or while it is open, at its start."""
    received: float | None = None
    """The sequencer's clock at the same moment."""
    lead: int = 0
    """The seconds that the sequencer's clock has counted, and the robots' clocks have yet to."""
    input_ends: dict[str, int] = {}
    """By topic, the offset after the last input that the scope's ledger has taken."""
    observations: list[tuple[str, float, int]] = []
    """The robot, time and offset of each."""
    seconds: int = 0
    end: int = 0
    """The ledger offset after its last record."""
    sightings: int = 0
    """How many sightings the scope had at its end."""

    def seconds_towards(self, age: int) -> int:
        """Return how much older the period makes all that came before it, where that is kept for `age`."""
        return min(self.seconds, max(age // GAP_SHARE, 2 * PERIOD_SECONDS))


class Horizon(msgspec.Struct, array_like=True):
    """How many of the periods are older than an age."""

    age: int
    periods: int = 0
    seconds: int = 0
    """The age of the first period that is not."""


class Periods:
    """The periods of one scope. They are noted with or without retention, which may be asked for later."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._closed = store.archive(scope, "periods", Period)
        self._open = store.table(scope, "open period", Period)

    def __getitem__(self, number: int) -> Period:
        return self._closed[number,]

    def add(self, entry: Entry, offset: int) -> Period:
        """Add a ledger record to the open period, and return that."""
        period, event = self._open.get() or Period(), entry.event
        if ref := entry.input:
            period.input_ends[ref.topic] = max(ref.offset + 1, period.input_ends.get(ref.topic, 0))
        if isinstance(event, LabelsSeen):
            period.observations.append((event.robot, event.time, offset))
        if period.received is None:
            period.received = entry.received
        self._open.put((), period)
        return period

    def close_if_due(self, period: Period, entry: Entry, time: float, *, at_once: bool) -> bool:
        """End the open period at a ledger time, if it is long enough, and return whether it was.

        Live input also counts by the sequencer's clock, since the robots' may stand still or have run ahead.
        """
        if period.time == NEVER:
            period.time = time
        sensed = int(time) - int(period.time)
        waited = int(entry.received) - int(period.received or 0) if entry.event.is_live else 0
        is_full = len(period.observations) >= MAX_PERIOD_OBSERVATIONS
        if not (at_once or is_full or max(sensed, waited) >= PERIOD_SECONDS):
            return False
        period.seconds = max(sensed - period.lead, waited, 0)
        period.time, period.received, lead = time, entry.received, period.lead + period.seconds - sensed
        self._closed.put((period.number,), period)
        self._open.put((), Period(period.number + 1, time, entry.received, lead, dict(period.input_ends)))
        return True

    def horizon(self, age: int, count: int) -> Horizon:
        """Return the horizon of an age among the first `count` periods, reading back only as far as it."""
        seconds = 0
        for period in self._closed.scan((), (count - 1,), reverse=True):
            if seconds >= age:
                return Horizon(age, period.number + 1, seconds - self._seconds(period.number + 1, count, age))
            seconds += period.seconds_towards(age)
        return Horizon(age, 0, seconds - self._seconds(0, count, age))

    def advance(self, horizon: Horizon, closed: Period) -> None:
        """Move a horizon on for a period that has just been closed."""
        if horizon.periods < closed.number:
            horizon.seconds += closed.seconds_towards(horizon.age)
        while horizon.periods <= closed.number and horizon.seconds >= horizon.age:
            horizon.periods += 1
            horizon.seconds -= self._seconds(horizon.periods, closed.number + 1, horizon.age)

    def take_observations(self, number: int) -> list[tuple[str, float, int]]:
        """Return a period's list of observations, and drop it from the store."""
        period = self[number]
        observations, period.observations = period.observations, []
        self._closed.put((number,), period)
        return observations

    def _seconds(self, number: int, count: int, age: int) -> int:
        """Return what a period counts towards an age, or 0 if it is not among the first `count`."""
        return self[number].seconds_towards(age) if number < count else 0
