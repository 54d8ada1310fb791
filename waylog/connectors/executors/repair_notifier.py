"""Passes repairs to the executor as notices, apart from the connector so that a slow one delays no cancel."""

import logging
import time
from itertools import takewhile

from waylog.connectors.executors.executor import Executor, ExecutorUnreachable
from waylog.processors.listener import OutputListener
from waylog.replay.replica import Replica
from waylog.schemas.codec import codec
from waylog.schemas.identity import short_hash
from waylog.schemas.task_records import RepairQueued
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log, Record

RETRY_SECONDS = 2.0

logger = logging.getLogger(__name__)


class RepairNotifier:
    """The worker that tells the executor of each repair that is queued.

    Each notice comes at least once, and only for a live task that its robot is still on.
    """

    def __init__(self, log: Log, replica: Replica, scope: str, robot: str | None, executor: Executor) -> None:
        self._replica, self._scope, self._robot, self._executor = replica, scope, robot, executor
        group = f"notices.{short_hash(scope, robot)}"
        self._listener = OutputListener(log, group, [Topic.REPAIRS], standby=True)
        self._retry_at = 0.0

    def step(self) -> int:
        """Deliver the pending notices in order, and return the number of records dealt with."""
        self._listener.poll()
        handled = 0
        for partition, records in self._listener.pending.items():
            if records and time.monotonic() >= self._retry_at:
                count = len(list(takewhile(self._deliver, records)))
                self._listener.acknowledge(partition, count)
                handled += count
        return handled

    def close(self) -> None:
        self._listener.close()

    def _deliver(self, record: Record) -> bool:
        """Send the record's repair to the executor if it applies. Return False if it must be tried again."""
        repair = codec.decode(record.value, RepairQueued)
        if record.scope != self._scope or not repair.live or self._robot not in (None, repair.robot):
            return True
        with self._replica.view(self._scope) as view:
            tasks = view.tasks
            is_current = tasks.is_current(tasks.named(repair.task))
        try:
            if is_current:
                self._executor.notice(repair)
        except ExecutorUnreachable as error:
            if not self._retry_at:
                logger.warning("The executor did not take a notice, which will be sent again. %s", error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return False
        self._retry_at = 0.0
        return True
