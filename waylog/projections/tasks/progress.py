"""Keeping a task's goals in step with the facts: which are reached, which are lost, and whose turn it is."""

from collections.abc import Mapping

from msgspec.structs import replace

from waylog.projections.tasks.entities import EntityTable, Evidence
from waylog.projections.tasks.feasibility import contradiction_among
from waylog.projections.tasks.ordering import GoalOrder
from waylog.projections.tasks.tasks import Goal, RobotState, Task, TaskTable


class TaskProgress:
    """The rules that set the statuses of one task's goals.

    Only evidence satisfies a goal, and a goal that must still hold is withdrawn once it is not believed to.
    """

    def __init__(self, entities: EntityTable, task: Task, robot: RobotState) -> None:
        self._entities, self._task, self._order = entities, task, GoalOrder(task.goals.values())
        self._in_hand = robot.goal_in_hand(task)
        self._running = self._in_hand if robot.running_for(task) else None

    def update(self) -> list[Goal]:
        """Set each goal's status from the facts, and return the goals that this has withdrawn."""
        goals = self._order.goals
        satisfied = [goal for goal in goals if goal.status == "satisfied"]
        # What is reached comes first: one observation may reach a goal and undo the step that led to it.
        self._reach()
        for goal in reversed(goals):
            self._review(goal)
        for goal in goals:  # Any of them may have come to be owed since it was reviewed.
            if goal.is_owed:
                self._review(goal)
        return [goal for goal in satisfied if goal.status == "withdrawn"]

    def mark_waiting(self, giving_way: Mapping[str, str]) -> None:
        """Note what each goal waits for. `giving_way` has the tasks to which goals give way, by goal."""
        goals = self._task.goals
        for goal in self._order.goals:
            goal.waiting = None
            if earlier := [name for name in goal.after if goals[name].waiting or not goals[name].is_met]:
                goal.waiting = f"waits for {', '.join(earlier)}"
            elif goal.name in giving_way and not goal.is_met:
                goal.waiting = f"gives way to task {giving_way[goal.name]!r}"

    def fail_contradicted(self) -> None:
        """Fail the unmet goals that contradict kept ones, as they can when an entity becomes a place."""
        lasting = [goal for goal in self._task.goals.values() if not goal.once]
        kept = [goal for goal in lasting if goal.is_kept]
        if contradiction_among(self._entities, [goal for goal in lasting if goal.is_kept or goal.is_wanted]):
            for goal in lasting:
                if goal.is_wanted and (reason := contradiction_among(self._entities, [*kept, goal])):
                    goal.status, goal.reason = "failed", reason

    def _reach(self) -> None:
        """Satisfy each goal that holds, if it is its turn or it has had its turn."""
        unmet: set[str] = set()
        for goal in self._order.goals:
            is_turn = unmet.isdisjoint(goal.after)
            # Until it has had a skill, a step is reached only when the planner comes to it.
            counts = is_turn and (not goal.once or goal.fruitless > 0)
            has_had_turn = goal.is_reached or goal is self._in_hand or goal.status == "satisfied"
            if (counts or has_had_turn) and self._holds(goal):
                goal.status, goal.reason = "satisfied", None
                if not (goal.once and goal is self._running):  # A step has to hold when its skill ends.
                    goal.is_reached, goal.fruitless = True, 0
                    goal.is_owed &= not is_turn
            if not (is_turn and goal.is_met):
                unmet.add(goal.name)

    def _review(self, goal: Goal) -> None:
        """Release a step that has served, and withdraw any other goal that has stopped holding."""
        goal.has_served = goal.once and goal.is_reached and not self._is_needed(goal)
        if goal.has_served:
            goal.status, goal.reason = "satisfied", None
        elif goal.status == "satisfied" and not self._holds(goal):
            goal.status = "withdrawn" if goal.is_reached else "pending"

    def _is_needed(self, step: Goal) -> bool:
        """Return whether a step that was reached must hold, for a goal that comes directly after it.

        It must until that goal is reached. If the task itself undoes the step afterwards, as when it shuts
        the door that it opened, a repair of that goal needs it again, and owes what undid it.
        """
        is_needed = step.is_owed
        for goal in self._order.next(step):
            if goal.status == "failed" or (goal is self._in_hand and goal.moves_on_from(step)):
                continue
            undoers = self._undoers(step, goal) if goal.is_reached and goal.is_wanted else []
            for undoer in undoers:
                undoer.is_owed = True
            is_needed = is_needed or bool(undoers) or not goal.is_reached
        return is_needed

    def _undoers(self, step: Goal, goal: Goal) -> list[Goal]:
        """Return the goals after `goal` that undo the step before it, or none if `goal` itself does."""
        if contradiction_among(self._entities, [step, goal]):
            return []
        later = (other for other in self._order.goals if self._order.precedes(goal, other))
        undoers = (other for other in later if contradiction_among(self._entities, [step, other]))
        return [undoer for undoer in undoers if not undoer.cancelled]

    def _holds(self, goal: Goal) -> bool:
        return is_shown(self._entities, self._task, goal)


def is_shown(entities: EntityTable, task: Task, goal: Goal) -> bool:
    """Return whether a goal is believed to hold, on evidence that is not left over from an earlier run."""
    if (stale_until := task.stale_until.get(goal.name)) is None:
        return entities.holds(goal.fact, goal.value)
    supports = (belief.support for belief in entities.grounds(goal.fact, goal.value))
    return any(
        support.time > stale_until or (isinstance(support, Evidence) and support.is_standing)
        for support in supports
    )


def shelve(entities: EntityTable, task: Task) -> None:
    """Stop following a task's goals, and note what `catch_up` will need."""
    task.is_shelved, task.protected = True, []
    for goal in task.goals.values() if task.follows_facts else ():
        goal.last_began = entities.last_began(goal.fact)


def up_to_date(entities: EntityTable, tasks: TaskTable, task: Task) -> Task:
    """Return a task as it is shown: itself, or a copy that has caught up if it is shelved."""
    if task.is_shelved and task.follows_facts:
        task = replace(task, goals={name: replace(goal) for name, goal in task.goals.items()})
        catch_up(entities, task, tasks.robots[task.robot])
    return task


def catch_up(entities: EntityTable, task: Task, robot: RobotState) -> None:
    """Give a shelved task's goals the statuses that they would have if the fold had followed them."""
    task.is_shelved = False
    if not task.follows_facts:
        return
    for goal in task.goals.values():
        is_plain = goal.value and not (goal.once or goal.waiting)
        if is_plain and entities.last_began(goal.fact) != goal.last_began:  # It has held meanwhile.
            goal.status, goal.reason, goal.fruitless, goal.is_reached = "satisfied", None, 0, True
    progress = TaskProgress(entities, task, robot)
    progress.update()
    if any(goal.after for goal in task.goals.values()):
        progress.mark_waiting({})
