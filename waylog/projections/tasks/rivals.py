"""How the tasks that are in force for one robot bear on each other, when they are about the same things."""

from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.feasibility import contradiction_among
from waylog.projections.tasks.ordering import GoalOrder
from waylog.projections.tasks.tasks import Goal, Task, TaskTable


def neighbours(entities: EntityTable, tasks: TaskTable, task: Task) -> list[Task]:
    """Return the robot's other tasks in force that name the task's entities, or anything inside those."""
    robot = tasks.robots[task.robot]
    if task.drive or not robot.jobs or (robot.jobs == [task.name] and not robot.lead):
        return []
    names = {name for goal in task.goals.values() for name in goal.fact[1:] if name in entities}
    pending = sorted(names)
    while pending:
        holder = entities[pending.pop()]
        inside = [] if holder.is_place else [entity.name for entity in entities.contents(holder)]
        pending += [name for name in inside if name not in names]
        names.update(inside)
    # Tasks that only share a place have nothing to do with each other.
    subjects = {goal.fact[1] for goal in task.goals.values()}
    others = tasks.naming(name for name in names if name in subjects or not entities[name].is_place)
    return [
        other
        for other in others
        if other is not task and other.robot == task.robot and tasks.is_current(other) and not other.drive
    ]


def giving_way(entities: EntityTable, tasks: TaskTable, task: Task, others: list[Task]) -> dict[str, str]:
    """Return the task to which each goal gives way, for those that do. Without this, two would take turns.

    A lasting goal, with the steps that lead to it, gives way to those of a task that outranks its own. A
    repair and its steps give way to those that the task at work needs, such as the door that it has opened.
    """
    found: dict[str, str] = {}
    for other in others:
        rivals = [goal for goal in other.goals.values() if goal.status != "failed" and not goal.cancelled]
        lasting = [goal for goal in rivals if not goal.once and other.rank < task.rank]
        steps = [goal for goal in rivals if _is_step_in_use(goal)] if _is_at_work(tasks, other) else []
        for goal in task.goals.values():
            if not goal.once and _contradicts(entities, goal, lasting):
                yielding = _leading_to(task, goal)
            elif goal.is_reached and any(_contradicts(entities, goal, [step]) for step in steps):
                yielding = [earlier for earlier in _leading_to(task, goal) if earlier.once]
            else:
                continue
            found |= {own.name: other.name for own in (*yielding, goal)}
    return found


def _leading_to(task: Task, goal: Goal) -> list[Goal]:
    """Return the goals of a task that have to be reached before this one."""
    order = GoalOrder(task.goals.values())
    return [earlier for earlier in order.goals if order.precedes(earlier, goal)]


def _is_at_work(tasks: TaskTable, task: Task) -> bool:
    """Return whether the robot works on a task or drives for it, and the task has more for it to do."""
    robot = tasks.robots[task.robot]
    if task.name not in (robot.task, tasks[robot.task].interrupts):
        return False
    return bool(robot.goal_in_hand(task)) or any(goal.is_ready for goal in task.goals.values())


def _is_step_in_use(goal: Goal) -> bool:
    """Return whether a goal is a step that is being attempted, or that holds for the sake of a later goal."""
    return goal.once and (goal.is_kept or (goal.is_wanted and goal.fruitless > 0))


def _contradicts(entities: EntityTable, goal: Goal, rivals: list[Goal]) -> bool:
    """Return whether a goal cannot hold together with goals that can all hold without it."""
    if goal.cancelled or not rivals:
        return False
    return bool(contradiction_among(entities, [*rivals, goal])) and not contradiction_among(entities, rivals)
