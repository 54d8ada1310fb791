"""Passes repairs to the executor as notices, apart from the connector so that a slow one delays no cancel."""

from waylog.connectors.executors.executor import Executor
from waylog.connectors.notifier import Notifier
from waylog.replay.replica import Replica
from waylog.schemas.codec import codec
from waylog.schemas.identity import short_hash
from waylog.schemas.task_records import RepairQueued
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log, Record


class RepairNotifier(Notifier):
    """The worker that tells the executor of each repair that is queued.

    Each notice comes at least once, and only for a live task that its robot is still on.
    """

    outage_message = "The executor did not take a notice, which will be sent again."

    def __init__(self, log: Log, replica: Replica, scope: str, robot: str | None, executor: Executor) -> None:
        super().__init__(log, f"notices.{short_hash(scope, robot)}", Topic.REPAIRS)
        self._replica, self._scope, self._robot, self._executor = replica, scope, robot, executor

    def deliver(self, record: Record) -> None:
        repair = codec.decode(record.value, RepairQueued)
        if record.scope != self._scope or not repair.live or self._robot not in (None, repair.robot):
            return
        with self._replica.view(self._scope) as view:
            tasks = view.tasks
            is_current = tasks.is_current(tasks.named(repair.task))
        if is_current:
            self._executor.notice(repair)
