"""What one ledger record does to the tasks: reports, dispatch at stationary boundaries, and the outputs."""

from waylog.projections.outputs import Cause
from waylog.projections.tasks.queueing import update_goals, update_queue
from waylog.projections.tasks.skills import compile_skill
from waylog.projections.tasks.tasks import Robot, Running, Task, Tasks
from waylog.projections.tasks.things import Things
from waylog.schemas.identity import short_hash
from waylog.schemas.records import Output
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import SkillReported
from waylog.schemas.task_records import (
    GoalChanged,
    GoalState,
    InstructionIssued,
    PlanChanged,
    PlanState,
    RepairQueued,
)


def plan_state(task: Task, robot: Robot) -> PlanState:
    running = robot.running_for(task)
    return PlanState(
        task.name, task.status, running.skill.state if running else None, [s.state for s in task.queue]
    )


class Planner:
    """`open` each task before changing it. `finish` then brings them all to rest, and says what changed."""

    def __init__(
        self, things: Things, tasks: Tasks, settings: Settings, cause: Cause, now: float, received: float
    ) -> None:
        self.things, self.tasks, self._settings = things, tasks, settings
        self._cause, self._now, self._received = cause, now, received
        self._before: dict[str, tuple[PlanState | None, dict[str, GoalState]]] = {}
        self._rules: dict[str, list[str]] = {}
        self._issued: list[Output] = []

    def open(self, task: Task, rule: str | None = None) -> Robot:
        is_new = task.name not in self.tasks
        robot = self.tasks.robots.get(task.robot) or Robot(task.robot, task.name)
        if task.name not in self._before:
            goals = {goal.goal: goal for goal in task.goal_states()}
            self._before[task.name] = (None, {}) if is_new else (plan_state(task, robot), goals)
        self._rules.setdefault(task.name, []).extend([rule] if rule else [])
        self.tasks.save(task, robot)
        return robot

    def report(self, report: SkillReported) -> None:
        """An executor's word ends a skill, and never satisfies a goal."""
        task = self.tasks[report.task]
        goal, running = task.goal(report.goal), self.tasks.robots[task.robot].running_for(task)
        if (
            not running
            or running.skill.goal != goal.name
            or report.instruction not in (None, running.instruction.id)
        ):
            return  # Stale.
        robot = self.open(task)
        running.problem = report.reason if report.status == "unreachable" else None
        if report.status == "started" and running.started is None:
            running.started = self._received
        elif report.status in ("finished", "failed") and report.stationary and not running.stopping:
            self.open(task, f"skill.{report.status}")
            self._end_skill(task, robot, running)
            if report.status == "finished" and goal.is_wanted and self.tasks.is_current(task):
                robot.settles = self._now + self._settings.task_settle
        elif report.status not in ("started", "unreachable") and report.stationary:
            self.withdraw_instruction(task)
            if report.status == "expired" and task.status == "open":
                task.status, task.reason = "paused", "an instruction expired before the executor began it"
        self.open(self.tasks[robot.task])

    def withdraw_instruction(self, task: Task) -> None:
        """End the active skill for a cause that is not the robot's, so that it costs its goal no attempt."""
        robot = self.open(task, "skill.withdraw")
        if running := robot.running_for(task):
            goal = task.goals[running.skill.goal]
            goal.fruitless = max(0, goal.fruitless - 1)
            self._end_skill(task, robot, running)

    def finish(self) -> list[Output]:
        for robot in self.tasks.robots.values():
            if robot.settles is not None and robot.settles <= self._now:
                self.open(self.tasks[robot.task])
        for name in self._before:
            self._advance(self.tasks[name])
        return [
            *(change for name in self._before for change in self._changes(self.tasks[name])),
            *self._issued,
        ]

    def _end_skill(self, task: Task, robot: Robot, running: Running) -> None:
        robot.running, goal = None, task.goals[running.skill.goal]
        if goal.is_wanted and self.tasks.is_current(task):
            queued = task.take(goal.name)
            repair = running.skill.repair or bool(queued and queued.repair)
            task.queue.insert(0, compile_skill(self.things, task, goal, repair=repair))

    def _advance(self, task: Task) -> None:
        robot = self.tasks.robots[task.robot]
        is_current = self.tasks.is_current(task)
        settling = task.goals[task.queue[0].goal] if robot.settles is not None and task.queue else None
        update_goals(self.things, task, is_current, self._settings)
        if not is_current:
            task.queue = []
            return
        if robot.settles is not None and (
            robot.settles <= self._now or not (settling and settling.is_wanted)
        ):
            robot.settles = None
        if robot.settles is None and not robot.running:
            for goal in task.goals.values():
                if goal.is_wanted and goal.fruitless >= self._settings.task_attempts:
                    goal.status, goal.reason = "failed", f"{goal.fruitless} attempts did not reach it"
        self._update_queue(task, robot)
        if robot.settles is None and not robot.running and task.status == "open":
            self._dispatch(task, robot)

    def _update_queue(self, task: Task, robot: Robot) -> None:
        for rule, skill in update_queue(self.things, task, robot):
            self._rules[task.name].append(rule)
            if rule == "repair.queue":
                fact = task.goals[skill.goal].fact
                self._issued.append(
                    RepairQueued(
                        task.robot, task.name, skill.goal, fact, skill.text, task.live, **self._cause.output()
                    )
                )

    def _dispatch(self, task: Task, robot: Robot) -> None:
        while task.queue and not task.goals[task.queue[0].goal].is_wanted:
            self._rules[task.name].append("skill.skip")
            del task.queue[0]
        if not task.queue:
            return
        skill = task.queue.pop(0)
        goal = task.goals[skill.goal]
        goal.attempts += 1
        goal.fruitless += 1
        instruction = InstructionIssued(
            id=short_hash(task.id, task.name, goal.name, goal.attempts),
            robot=robot.name,
            task=task.name,
            goal=goal.name,
            attempt=goal.attempts,
            text=skill.text,
            # A live event's own time may be a simulator's, or from a clock that was never set.
            expires=(self._received if task.live else self._now) + self._settings.task_expiry,
            steps=list(skill.steps),
            repair=skill.repair,
            live=task.live,
            **self._cause.output(),
        )
        robot.running = Running(skill, instruction, goal.fact)
        self._rules[task.name].append("skill.dispatch")
        self._issued.append(instruction)

    def _changes(self, task: Task) -> list[Output]:
        plan, goals = self._before[task.name]
        changes: list[Output] = [
            GoalChanged(goals.get(goal.goal), goal, **self._cause.mutation(f"goal.{goal.status}"))
            for goal in task.goal_states()
            if goal != goals.get(goal.goal)
        ]
        if (after := plan_state(task, self.tasks.robots[task.robot])) != plan:
            rule = ", ".join(dict.fromkeys(self._rules[task.name])) or "skill.recompile"
            changes.append(PlanChanged(plan, after, **self._cause.mutation(rule)))
        return changes
