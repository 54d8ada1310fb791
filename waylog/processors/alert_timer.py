"""The timer that brings real time to the alerts of a scope whose robots have fallen silent."""

import time
from collections.abc import Callable, Iterator

from waylog.processors.silence import Silence
from waylog.projections.fold import Projection
from waylog.projections.store.tables import TableStore
from waylog.projections.views import scopes_with_alerts
from waylog.schemas.events import Origin
from waylog.schemas.task_events import TimePassed
from waylog.topics.log import OutgoingRecord

CHECK_SECONDS = 0.25
GRACE_SECONDS = 1.0
"""A robot that is only a little late still moves the clock itself."""
LIVE = Origin("alerts", live=True)


class AlertTimer:
    """A source of ticks. It sends one when a scope's clock has stood still until an alert would be due."""

    def __init__(self) -> None:
        self._checked_at, self._silence = time.monotonic(), Silence()

    def ticks(
        self, store: TableStore, projection_of: Callable[[str], Projection]
    ) -> Iterator[OutgoingRecord]:
        """Yield the ticks that are due in the scopes of a store."""
        if (now := time.monotonic()) < self._checked_at + CHECK_SECONDS:
            return
        self._checked_at = now
        alerts = {scope: projection_of(scope).alerts for scope in scopes_with_alerts(store)}
        due = {scope: at for scope in alerts if (at := alerts[scope].next_due()) is not None}
        for scope, present in self._silence.watch({scope: alerts[scope].clock.now for scope in due}).items():
            if present >= due[scope] + GRACE_SECONDS:
                self._silence.restart(scope)
                robot, stamp = alerts[scope].clock.stamp(due[scope])
                yield OutgoingRecord.of(scope, TimePassed(time=stamp, robot=robot, origin=LIVE))
