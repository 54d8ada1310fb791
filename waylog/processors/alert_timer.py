"""The timer that brings real time to the alerts of a scope whose robots have fallen silent."""

import time
from collections.abc import Callable, Iterator

from waylog.projections.fold import Projection
from waylog.projections.store.tables import TableStore
from waylog.projections.views import scopes_with_alerts
from waylog.schemas.task_events import TimePassed
from waylog.topics.log import OutgoingRecord

CHECK_SECONDS = 0.25
GRACE_SECONDS = 1.0
"""A robot that is only a little late still moves the clock itself."""
SENDER = "alerts"
"""The `robot` of the ticks. A real robot's tick would not count while its clock is out of step."""


class AlertTimer:
    """A source of ticks. It sends one when a scope's clock has stood still until an alert would be due.

    The wait begins anew whenever the clock moves, and after a restart, so a backlog never counts as silence.
    """

    def __init__(self) -> None:
        self._checked_at = time.monotonic()
        self._still_since: dict[str, tuple[float, float]] = {}
        """By scope, what its clock reads, and the monotonic time since which it has read that."""

    def ticks(
        self, store: TableStore, projection_of: Callable[[str], Projection]
    ) -> Iterator[OutgoingRecord]:
        """Yield the ticks that are due in the scopes of a store."""
        if (now := time.monotonic()) < self._checked_at + CHECK_SECONDS:
            return
        self._checked_at, earlier, self._still_since = now, self._still_since, {}
        for scope in scopes_with_alerts(store):
            projection = projection_of(scope)
            if (due := projection.alerts.next_due()) is None:
                continue
            clock = projection.clocks.latest
            old_clock, since = earlier.get(scope, (clock, now))
            since = since if old_clock == clock else now
            if now - since < due - clock + GRACE_SECONDS:
                self._still_since[scope] = clock, since
            else:
                yield OutgoingRecord.of(scope, TimePassed(time=due, robot=SENDER))
