"""Passes repairs to the executor as notices, apart from the connector so that a slow one delays no cancel."""

import logging
import time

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
    """Each notice comes at least once, and only for a live task that its robot is still on."""

    def __init__(self, log: Log, replica: Replica, scope: str, robot: str | None, executor: Executor) -> None:
        self._replica, self._scope, self._robot, self._executor = replica, scope, robot, executor
        self._listener = OutputListener(
            log, f"notices.{short_hash(scope, robot)}", [Topic.REPAIRS], standby=True
        )
        self._retry_at = 0.0

    def step(self) -> int:
        self._listener.poll()
        passed = 0
        for partition, records in self._listener.pending.items():
            if records and time.monotonic() >= self._retry_at:
                count = next(
                    (index for index, each in enumerate(records) if not self._pass(each)), len(records)
                )
                self._listener.acknowledge(partition, count)
                passed += count
        return passed

    def close(self) -> None:
        self._listener.close()

    def _pass(self, record: Record) -> bool:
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
