"""How the tasks that are in force for one robot bear on each other, when they are about the same things."""

from collections.abc import Iterable, Sequence
from copy import copy

from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.feasibility import contradiction_among
from waylog.projections.tasks.ordering import GoalOrder
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.tasks import Goal, RobotState, Task, TaskTable
from waylog.schemas.task_events import Fact


class Rivals:
    """The tasks in force of one robot, for one round of planning.

    What it works out for an entity or a fact is kept for the round, as many tasks may share one.
    """

    def __init__(self, entities: EntityTable, tasks: TaskTable, robot: RobotState) -> None:
        self._entities, self._tasks, self._robot = entities, tasks, robot
        self._opponents: dict[tuple[Fact, bool], Task | None] = {}
        self._kept: dict[str, list[tuple[str, Goal]]] = {}
        self._cargo: dict[str, list[str]] = {}

    def neighbours(self, tasks: Sequence[Task]) -> list[Task]:
        """Return the tasks that name the entities of these, or anything inside those."""
        facts = [goal.fact for task in tasks if self._has_company(task) for goal in task.goals.values()]
        names = self._with_contents(name for fact in facts for name in fact[1:])
        # Tasks that only share a place have nothing to do with each other.
        subjects = {fact[1] for fact in facts}
        return self._naming(name for name in names if name in subjects or not self._entities[name].is_place)

    def protected(self, task: Task) -> list[Goal]:
        """Return the holds and places that are kept for other tasks, and that a task's skills could undo."""
        goals = list(filter(self._is_move, task.goals.values())) if self._has_company(task) else []
        if not any(goal.is_wanted for goal in goals):
            return []
        found: dict[tuple[Fact, bool], Goal] = {}
        names = dict.fromkeys(
            name for goal in goals for name in self._entities.predicates.entities(goal.fact)
        )
        pending = list(names)
        while pending:
            name = pending.pop(0)
            kept = [goal for owner, goal in self._kept_about(name) if owner != task.name]
            found |= {(goal.fact, goal.value): goal for goal in kept}
            holders = (goal.fact[2] for goal in kept if goal.value and self._entities.holder(goal.fact))
            pending += (more := [other for other in (*holders, *self._cargo_of(name)) if other not in names])
            names |= dict.fromkeys(more)
        return [copy(goal) for goal in found.values()]

    def giving_way(self, task: Task) -> dict[str, str]:
        """Return the task to which each goal gives way, for those that do, lest two take turns.

        A lasting goal, with the steps that lead to it, gives way to those of a task that outranks its own. A
        repair and its steps give way to those that the task at work needs, such as a door that it has opened.
        """
        if not self._has_company(task):
            return {}
        found: dict[str, str] = {}
        worker = self._task_at_work()
        steps = [goal for goal in worker.goals.values() if _is_step_in_use(goal)] if worker else []
        for goal in task.goals.values():
            if goal.cancelled:
                continue
            if not goal.once and (other := self._opponent(goal)) and other.rank < task.rank:
                found |= {own.name: other.name for own in (*_leading_to(task, goal), goal)}
            elif worker and worker is not task and goal.is_reached and self._undoes_any(goal, steps):
                own_steps = (earlier for earlier in _leading_to(task, goal) if earlier.once)
                found |= {own.name: worker.name for own in (*own_steps, goal)}
        return found

    def _has_company(self, task: Task) -> bool:
        """Return whether the robot may have another task in force than this one, which is no drive."""
        robot = self._robot
        return not task.drive and bool(robot.jobs) and (robot.jobs != [task.name] or bool(robot.lead))

    def _naming(self, names: Iterable[str]) -> list[Task]:
        """Return the robot's tasks in force that name any of these entities."""
        return [
            task
            for task in self._tasks.naming(names)
            if task.robot == self._robot.name and self._tasks.is_current(task) and not task.drive
        ]

    def _with_contents(self, names: Iterable[str]) -> list[str]:
        """Return those of the names that are entities, with all that moves when they do."""
        found = dict.fromkeys(name for name in names if name in self._entities)
        pending = list(found)
        while pending:
            holder = self._entities[pending.pop()]
            inside = [] if holder.is_place else [entity.name for entity in self._entities.contents(holder)]
            pending += [name for name in inside if name not in found]
            found |= dict.fromkeys(inside)
        return list(found)

    def _is_move(self, goal: Goal) -> bool:
        """Return whether a goal is about where its entity is. Only such a skill carries anything off."""
        return self._entities.predicates.kind(goal.fact) != "state"

    def _kept_about(self, name: str) -> list[tuple[str, Goal]]:
        """Return the kept goals that say where an entity is, each with the name of its task."""
        if name not in self._kept:
            self._kept[name] = [
                (task.name, goal)
                for task in self._naming([name])
                for goal in task.goals.values()
                if goal.fact[1] == name and goal.is_kept and self._is_move(goal)
            ]
        return self._kept[name]

    def _cargo_of(self, name: str) -> list[str]:
        """Return the entities that move with this one, and that are kept at a place or away from one."""
        if name not in self._cargo:
            self._cargo[name] = [
                other
                for other in self._with_contents([name])
                if any(goal.fact[0] == AT for _, goal in self._kept_about(other))
            ]
        return self._cargo[name]

    def _opponent(self, goal: Goal) -> Task | None:
        """Return the first task in rank whose lasting goals rule out a goal. It names the goal's entity."""
        if (key := (goal.fact, goal.value)) not in self._opponents:
            ranked = sorted(self._naming([goal.fact[1]]), key=lambda task: task.rank)
            opponents = (task for task in ranked if _contradicts(self._entities, goal, _lasting_goals(task)))
            self._opponents[key] = next(opponents, None)
        return self._opponents[key]

    def _undoes_any(self, goal: Goal, steps: list[Goal]) -> bool:
        """Return whether a goal cannot hold together with one of these steps."""
        return any(_contradicts(self._entities, goal, [step]) for step in steps)

    def _task_at_work(self) -> Task | None:
        """Return the task that the robot works on or drives for, if it has more for the robot to do."""
        task = self._tasks[self._tasks[self._robot.task].interrupts or self._robot.task]
        has_work = self._robot.goal_in_hand(task) or any(goal.is_ready for goal in task.goals.values())
        is_in_force = self._tasks.is_current(task) and task.status != "scheduled"
        return task if has_work and is_in_force and not task.drive else None


def _lasting_goals(task: Task) -> list[Goal]:
    """Return a task's lasting goals that have neither failed nor been cancelled."""
    return [
        goal for goal in task.goals.values() if not (goal.once or goal.cancelled or goal.status == "failed")
    ]


def _leading_to(task: Task, goal: Goal) -> list[Goal]:
    """Return the goals of a task that have to be reached before this one."""
    order = GoalOrder(task.goals.values())
    return [earlier for earlier in order.goals if order.precedes(earlier, goal)]


def _is_step_in_use(goal: Goal) -> bool:
    """Return whether a goal is a step that is being attempted, or that holds for the sake of a later goal."""
    return goal.once and (goal.is_kept or (goal.is_wanted and goal.fruitless > 0))


def _contradicts(entities: EntityTable, goal: Goal, rivals: list[Goal]) -> bool:
    """Return whether a goal cannot hold together with goals that can all hold without it."""
    if not rivals:
        return False
    return bool(contradiction_among(entities, [*rivals, goal])) and not contradiction_among(entities, rivals)
