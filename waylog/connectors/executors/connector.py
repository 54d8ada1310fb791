"""The connector that hands instructions to an executor, and reports back how they went.

It keeps no state that matters: each reading of the task state says what to do next. That state is the only
licence to move a robot. The `instructions` topic merely says when to read it.
"""

import logging
import math
import time
from collections.abc import Callable
from typing import NamedTuple
from uuid import uuid4

from waylog.connectors.executors.executor import (
    LOST_OUTCOME,
    Executor,
    ExecutorUnreachable,
    InProcessExecutor,
    SkillOutcome,
)
from waylog.connectors.executors.report_sender import ReportSender
from waylog.connectors.feed import AppendReceipt
from waylog.processors.listener import OutputListener
from waylog.processors.silence import Silence
from waylog.projections.views import RobotState, RunningSkill, Task
from waylog.replay.replica import Replica
from waylog.schemas.fields import to_note
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import InputEvent
from waylog.schemas.task_events import EXECUTOR_TICK, ReportStatus, SkillReported, TimePassed
from waylog.schemas.task_records import InstructionIssued
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log

HANDOVER_SECONDS = 0.02
BUSY_SECONDS = 0.2
IDLE_SECONDS = 2.0
SAME_CLOCK_SECONDS = 86_400.0
"""A task's time is by another clock than the connector's if it was further in the past when the task came."""
OVERDUE_REASON = (
    "the skill ran past task.timeout, and the executor has not confirmed that the robot has stopped"
)

logger = logging.getLogger(__name__)


class Alarm(NamedTuple):
    """A time at which a robot's tasks need a tick, if no event comes."""

    time: float
    is_by_own_clock: bool
    """Whether the connector's clock can tell when that is. It cannot tell a simulator's time."""


def make_report(
    instruction: InstructionIssued, status: ReportStatus, reason: str | None, now: float
) -> SkillReported:
    """Return the event that reports an instruction's status at the time `now`."""
    return SkillReported(
        instruction.task,
        instruction.goal,
        status,
        stationary=status not in ("started", "unreachable"),
        instruction=instruction.id,
        reason=reason and to_note(reason),
        time=now,
        robot=instruction.robot,
    )


class ExecutorConnector:
    """The worker that starts, supervises and cancels an executor's skills to match the task state.

    It serves one scope, and one robot or all. Of several connectors for the same, only one acts at a time.
    """

    def __init__(
        self,
        log: Log,
        replica: Replica,
        scope: str,
        robot: str | None,
        executor: Executor,
        append: Callable[[list[InputEvent]], list[AppendReceipt]],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._replica, self._scope, self._robot, self._executor = replica, scope, robot, executor
        self._sender, self._clock, self._partition = ReportSender(append), clock, log.partition_of(scope)
        self._reconcile_at = 0.0
        self._silence = Silence()
        self._simulated: dict[str, float] = {}
        """The present time of each robot that has an alarm by another clock than the connector's."""
        self._retried_at: dict[str, float] = {}
        """When each robot's skill was last given again. The wait before that is no part of its timeout."""
        self._tick_sender = ReportSender(append)
        """A sender of its own, so that a tick does not make the other forget the report that it has sent."""
        group = f"executor.{short_hash(scope, robot)}"
        self._listener = OutputListener(log, group, [Topic.INSTRUCTIONS], standby=True)

    def step(self) -> int:
        """Align the executor with the task state, if woken or due. Return how many records woke it."""
        arrived = self._listener.poll()
        if (records := arrived.get(self._partition)) is None:
            return 0
        if any(record.scope == self._scope for record in records) or time.monotonic() >= self._reconcile_at:
            self._reconcile_at = time.monotonic() + self._reconcile()
        self._listener.acknowledge(self._partition, len(records))
        self._listener.pending.clear()  # The rest are other scopes', which have their own connectors.
        return len(records)

    def close(self) -> None:
        self._listener.close()

    def _reconcile(self) -> float:
        """Bring the executor in line with the task state, and return the seconds until the next check."""
        with self._replica.view(self._scope) as view:
            tasks, timeout = view.tasks, view.settings.task_timeout
            robots = [robot for robot in tasks.robots.values() if self._robot in (None, robot.name)]
            live = {robot.name for robot in robots if tasks.named(robot.task).live}
            busy = [(robot.running, robot) for robot in robots if robot.running]
            live_skills = [(skill, robot) for skill, robot in busy if skill.instruction.live]
            running = [(skill, tasks.named(skill.instruction.task), robot) for skill, robot in live_skills]
            times = {robot.name: tasks.robot_time(robot.name) for robot in robots}
            alarms = {robot.name: self._alarms(robot, tasks.named) for robot in robots}
            self._sender.refresh(view, robots)
            self._tick_sender.refresh(view, robots)
        simulated = {name for name in alarms if not all(alarm.is_by_own_clock for alarm in alarms[name])}
        for robot in robots:
            if robot.name in live and robot.evidence_deadline is not None:
                alarms[robot.name].append(Alarm(robot.evidence_deadline, is_by_own_clock=False))
        present = self._silence.watch({name: times[name] for name in times if alarms[name]})
        self._simulated = {name: present[name] for name in simulated}
        waits = [self._advance(skill, task, robot, timeout) for skill, task, robot in running]
        waits += [self._await_alarms(name, alarms[name], now) for name, now in present.items()]
        return min(waits, default=IDLE_SECONDS)

    def _advance(self, running: RunningSkill, task: Task, robot: RobotState, timeout: float) -> float:
        """Start, supervise or report one running skill, and return the seconds until the next check."""
        try:
            if (outcome := self._outcome(running)) is None:
                return self._begin(running, task, robot)
            if not outcome.has_stopped:
                self._supervise(running, timeout)
            elif self._report(running, outcome.status, outcome.reason) and outcome is LOST_OUTCOME:
                logger.warning("The executor has lost %r, which costs an attempt.", running.instruction.text)
        except ExecutorUnreachable as error:
            if self._report(running, "unreachable", f"the executor is unreachable: {error}"):
                logger.warning("The executor is unreachable, and will be tried again. %s", error)
            return 5 * BUSY_SECONDS
        return BUSY_SECONDS

    def _outcome(self, running: RunningSkill) -> SkillOutcome | None:
        """Return how the skill stands, or None if the executor has yet to be given it."""
        executor, id = self._executor, running.instruction.id
        outcome = executor.outcome(id)
        if outcome is None and running.started is not None and isinstance(executor, InProcessExecutor):
            return None if executor.was_offered(id) else LOST_OUTCOME
        return outcome

    def _supervise(self, running: RunningSkill, timeout: float) -> None:
        """Cancel a skill under way if it should stop, and keep the task's reason true."""
        began = max(running.started or math.inf, self._retried_at.get(running.instruction.robot, 0.0))
        is_overdue = time.time() > began + timeout
        if running.stopping or is_overdue:
            self._executor.cancel(running.instruction.id)
        if is_overdue:
            if self._report(running, "unreachable", OVERDUE_REASON):
                logger.warning("%r ran past task.timeout, and is cancelled.", running.instruction.text)
        elif running.started is None or running.problem:
            self._report(running, "started")

    def _begin(self, running: RunningSkill, task: Task, robot: RobotState) -> float:
        """Hand over an instruction that the executor lacks, unless it is expired, unwanted or paused.

        Returns the seconds until the next check.
        """
        instruction, goal = running.instruction, task.goals[running.skill.goal]
        if time.time() > instruction.expires:
            self._report(running, "expired")
        elif running.stopping or robot.task != task.name or not running.serves(goal) or goal.waiting:
            self._report(running, "dropped", "it was no longer wanted before it had begun")
        elif task.outdated or task.status == "paused":
            return IDLE_SECONDS
        else:
            return self._hand_over(running)
        return BUSY_SECONDS

    def _hand_over(self, running: RunningSkill) -> float:
        """Report the skill as started, and start it on the executor once that report is folded.

        Returns the seconds until the next check.
        """
        instruction = running.instruction
        self._executor.check(instruction)
        # A start that was turned away is tried again without a report, or each try would log two.
        is_retry = running.started is not None and running.problem is not None
        is_reported = not is_retry and self._report(running, "started")
        if is_reported or not self._sender.is_folded(instruction.robot):
            # Logged before the robot moves. Once this is folded, a cancel waits for the robot to stop, and a
            # cancel or report that was already on its way has ended the skill.
            return HANDOVER_SECONDS
        if running.started is None:  # The fold left the report out, so a cancel would not wait.
            return BUSY_SECONDS
        details = {"robot": instruction.robot, "text": instruction.text}
        logger.log(
            logging.DEBUG if is_retry else logging.INFO, "Instruction for %(robot)s: %(text)r", details
        )
        if is_retry:
            self._retried_at[instruction.robot] = time.time()
        self._executor.start(instruction)
        return BUSY_SECONDS

    def _report(self, running: RunningSkill, status: ReportStatus, reason: str | None = None) -> bool:
        """Report the skill's status unless this connector has just done so, and return whether it was sent.

        A report that repeats after a restart is stale.
        """
        instruction = running.instruction
        if status == "started":
            took_effect = running.started is not None and not running.problem
        else:  # Any report but these two would have ended the skill.
            took_effect = status == "unreachable" and running.problem is not None
        key = instruction.id, status, reason == OVERDUE_REASON
        report = make_report(
            instruction, status, reason, self._simulated.get(instruction.robot, self._clock())
        )
        return self._sender.send(instruction.robot, key, report, took_effect=took_effect)

    def _alarms(self, robot: RobotState, task_named: Callable[[str], Task]) -> list[Alarm]:
        """Return the next deadline, run or repair window of each of a robot's live tasks."""
        shift = self._clock() - time.time()
        return [
            Alarm(due, is_by_own_clock=due >= task.received + shift - SAME_CLOCK_SECONDS)
            for name, due in robot.alarms.items()
            if (task := task_named(name)).live
        ]

    def _await_alarms(self, robot: str, alarms: list[Alarm], present: float) -> float:
        """Send a tick once one of a robot's alarms has come, and return the seconds until the next check.

        The fold has no clock, so if no event takes it past an alarm, a tick must. `present` is what the
        robot's clock would read, had it run on since its last event.
        """
        now, waits, ticks = self._clock(), [IDLE_SECONDS], []
        for due, is_by_own_clock in alarms:
            if is_by_own_clock and now >= due:
                ticks.append((now, due))  # After an outage, a repair window may have shut again.
            elif present >= due:
                ticks.append((due, due))
            else:
                waits.append(due - (max(now, present) if is_by_own_clock else present))
        if ticks:
            stamp, due = max(ticks)
            tick = TimePassed(time=stamp, robot=robot, id=EXECUTOR_TICK + uuid4().hex)
            self._tick_sender.send(robot, due, tick, took_effect=False)
        return BUSY_SECONDS if ticks else min(waits)
