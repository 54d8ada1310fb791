"""Passes a scope's live alerts to a receiver, such as a webhook or a ROS topic."""

from collections.abc import Callable

import msgspec

from waylog.connectors.notifier import Notifier
from waylog.replay.purge import PurgeFilteredLog
from waylog.replay.replica import Replica
from waylog.schemas.alerts import AlertChanged
from waylog.schemas.codec import codec
from waylog.schemas.identity import short_hash
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log, Record


class AlertNotifier(Notifier):
    """The worker that gives `send` each alert that live input raised or cleared, as JSON with its `scope`.

    The log remembers how far each `receiver`, which is a name, has come.
    """

    outage_message = "An alert was not taken, and will be sent again."

    def __init__(
        self, log: Log, replica: Replica, scope: str, receiver: str, send: Callable[[bytes], None]
    ) -> None:
        super().__init__(log, f"alerts.{short_hash(scope, receiver)}", Topic.ALERTS)
        self._log, self._replica, self._scope, self._send = log, replica, scope, send

    def deliver(self, record: Record) -> None:
        if record.scope != self._scope or not (alert := codec.decode(record.value, AlertChanged)).live:
            return
        if not PurgeFilteredLog(self._log, self._replica, self._scope).hides(record):
            self._send(msgspec.json.encode({"scope": self._scope, **msgspec.to_builtins(alert)}))
