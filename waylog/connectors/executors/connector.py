"""The executor connector. It keeps nothing that matters: each look at the task state says what to do next.

That state is the only licence to move a robot. The `instructions` topic merely says when to look.
"""

import logging
import math
import time
from collections.abc import Callable

from waylog.connectors.executors.executor import Executor, Unreachable
from waylog.connectors.feed import Receipt
from waylog.processors.listener import Listener
from waylog.projections.tasks.tasks import Robot, Running, Task
from waylog.replay.replica import Replica
from waylog.schemas.fields import clipped
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import Input
from waylog.schemas.task_events import ReportStatus, SkillReported, TimePassed
from waylog.schemas.task_records import InstructionIssued
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log

HANDOVER_SECONDS = 0.02
BUSY_SECONDS = 0.2
IDLE_SECONDS = 2.0

logger = logging.getLogger(__name__)


def report_on(
    instruction: InstructionIssued, status: ReportStatus, reason: str | None, now: float
) -> SkillReported:
    return SkillReported(
        instruction.task,
        instruction.goal,
        status,
        stationary=status not in ("started", "unreachable"),
        instruction=instruction.id,
        reason=reason and clipped(reason),
        time=now,
        robot=instruction.robot,
    )


class Connector:
    """For one scope, and one robot or all. Of several connectors for the same, only one acts at a time."""

    def __init__(
        self,
        log: Log,
        replica: Replica,
        scope: str,
        robot: str | None,
        executor: Executor,
        append: Callable[[list[Input]], list[Receipt]],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._replica, self._scope, self._robot, self._executor = replica, scope, robot, executor
        self._append, self._clock, self._partition = append, clock, log.partition_of(scope)
        self._next_look = 0.0
        self._sent: Receipt | None = None
        self._last_report: dict[str, tuple[str, ReportStatus]] = {}
        self._settling: dict[tuple[str, float], float] = {}
        group = f"executor.{short_hash(scope, robot)}"
        self._listener = Listener(log, group, [Topic.INSTRUCTIONS], standby=True)

    def step(self) -> int:
        arrived = self._listener.poll()
        if (records := arrived.get(self._partition)) is None:
            return 0
        if any(record.scope == self._scope for record in records) or time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + self._look()
        self._listener.acknowledge(self._partition, len(records))
        self._listener.pending.clear()  # The rest are other scopes', which have their own connectors.
        return len(records)

    def close(self) -> None:
        self._listener.close()

    def _look(self) -> float:
        """Act on the task state. Returns the seconds until the next look."""
        with self._replica.view(self._scope) as projection:
            state, timeout = projection.tasks, projection.settings.task_timeout
            robots = [robot for robot in state.tasks.robots.values() if self._robot in (None, robot.name)]
            live = {robot.name for robot in robots if state.tasks[robot.task].live}
            running = [(r.running, state.tasks[r.running.instruction.task], r) for r in robots if r.running]
            now = {robot.name: state.clocks.task_time(robot.name) for robot in robots}
            is_heard = self._sent is None or self._sent.is_folded(projection)
        waits = [
            self._drive(skill, task, robot, timeout, is_heard)
            for skill, task, robot in running
            if skill.instruction.live
        ]
        waits += [self._await_evidence(robot, now[robot.name]) for robot in robots if robot.name in live]
        return min(waits, default=IDLE_SECONDS)

    def _drive(self, running: Running, task: Task, robot: Robot, timeout: float, is_heard: bool) -> float:
        instruction = running.instruction
        try:
            outcome = self._executor.outcome(instruction.id)
            if outcome is None:
                return self._begin(running, task, robot, is_heard)
            if outcome.has_stopped:
                self._report(running, outcome.status, outcome.reason)
            elif running.started is None or running.problem:
                self._report(running, "started")
            if not outcome.has_stopped and (
                running.stopping or time.time() > (running.started or math.inf) + timeout
            ):
                self._executor.cancel(instruction.id)
        except Unreachable as error:
            if self._report(running, "unreachable", f"the executor is unreachable: {error}"):
                logger.warning("The executor is unreachable, and will be tried again. %s", error)
            return 5 * BUSY_SECONDS
        return BUSY_SECONDS

    def _begin(self, running: Running, task: Task, robot: Robot, is_heard: bool) -> float:
        """The executor does not have the instruction. Give it, unless it should no longer be given."""
        instruction = running.instruction
        if time.time() > instruction.expires:
            self._report(running, "expired")
        elif running.stopping or robot.task != task.name or running.fact != task.goals[instruction.goal].fact:
            self._report(running, "dropped", "it was no longer wanted before it had begun")
        elif task.outdated:
            return IDLE_SECONDS
        else:
            return self._hand_over(running, is_heard)
        return BUSY_SECONDS

    def _hand_over(self, running: Running, is_heard: bool) -> float:
        instruction = running.instruction
        self._executor.check(instruction)
        if self._report(running, "started") or not is_heard:
            # Logged before the robot moves. Once this is folded, a cancel waits for the robot to stop, and a
            # cancel or report that was already on its way has ended the skill.
            return HANDOVER_SECONDS
        logger.info(
            "Instruction for %(robot)s: %(text)r", {"robot": instruction.robot, "text": instruction.text}
        )
        self._executor.start(instruction)
        return BUSY_SECONDS

    def _report(self, running: Running, status: ReportStatus, reason: str | None = None) -> bool:
        """Unless this connector has just said so. A report that repeats after a restart is stale."""
        instruction = running.instruction
        if self._last_report.get(instruction.robot) == (instruction.id, status):
            return False
        [self._sent] = self._append([report_on(instruction, status, reason, self._clock())])
        self._last_report[instruction.robot] = instruction.id, status
        return True

    def _await_evidence(self, robot: Robot, ledger_time: float) -> float:
        """The fold has no clock. If no event takes ledger time past the deadline, a tick must."""
        if robot.settles is None:
            self._settling = {key: due for key, due in self._settling.items() if key[0] != robot.name}
            return IDLE_SECONDS
        key = robot.name, robot.settles
        if time.monotonic() >= self._settling.setdefault(key, time.monotonic() + robot.settles - ledger_time):
            self._append([TimePassed(time=robot.settles, robot=robot.name)])
            self._settling[key] = math.inf
        return BUSY_SECONDS
