"""Which tasks one ledger record has touched, by what rules, and so what it emits."""

from collections.abc import Iterator

from waylog.projections.outputs import Cause
from waylog.projections.tasks.tasks import RobotState, Task, TaskTable
from waylog.schemas.records import Output
from waylog.schemas.task_records import GoalChanged, GoalState, PlanChanged, PlanState


class TaskJournal:
    """A record of the tasks that one ledger record changes, from which their mutations are made."""

    def __init__(self, tasks: TaskTable, cause: Cause) -> None:
        self.tasks, self.cause = tasks, cause
        self._before: dict[str, tuple[PlanState | None, dict[str, GoalState]]] = {}
        self._rules: dict[str, list[str]] = {}
        self._issued: list[Output] = []

    def open(self, task: Task, rule: str | None = None) -> RobotState:
        """Note a task's state before it or its robot is changed, and return the robot's state.

        Call it before any such change. `rule` is named in the mutation of the task's plan.
        """
        is_new = task.name not in self.tasks
        robot = self.tasks.robots.get(task.robot) or RobotState(task.robot, task.name)
        if task.name not in self._before:
            goals = {goal.goal: goal for goal in task.goal_states()}
            self._before[task.name] = (None, {}) if is_new else (task.plan(robot), goals)
        self._rules.setdefault(task.name, []).extend([rule] if rule else [])
        self.tasks.save(task, robot)
        return robot

    def opened(self) -> list[Task]:
        """Return the tasks that have been opened, in that order."""
        return [self.tasks[name] for name in self._before]

    def outputs(self) -> list[Output]:
        """Return the mutations of every opened task, and then the new repairs and instructions."""
        return [*(change for task in self.opened() for change in self._changes(task)), *self._issued]

    def _changes(self, task: Task) -> Iterator[Output]:
        """Yield a mutation for each change to the task's goals and plan since it was opened."""
        plan, goals = self._before[task.name]
        for goal in task.goal_states():
            if goal != goals.get(goal.goal):
                yield GoalChanged(goals.get(goal.goal), goal, **self.cause.mutation(f"goal.{goal.status}"))
        if (after := task.plan(self.tasks.robots[task.robot])) != plan:
            rule = ", ".join(dict.fromkeys(self._rules[task.name])) or "skill.recompile"
            yield PlanChanged(plan, after, **self.cause.mutation(rule))
