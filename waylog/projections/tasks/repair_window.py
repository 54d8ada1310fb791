"""Which repairs wait for their task's window. None does that would leave a job half done."""

from waylog.projections.tasks.ordering import GoalOrder
from waylog.projections.tasks.tasks import Goal, RobotState, Skill, Task


def next_skill(task: Task, now: float) -> Skill | None:
    """Return the first of a task's queued skills that may begin at this time."""
    if not (task.queue and task.timing) or task.timing.allows_repairs(now):
        return next(iter(task.queue), None)
    order = GoalOrder(task.goals.values())
    unreached = [goal for goal in order.goals if goal.is_wanted and not goal.is_reached]
    for skill in task.queue:
        holds_up_work = any(order.precedes(task.goals[skill.goal], goal) for goal in unreached)
        if not skill.repair or skill.goal in task.repairing or holds_up_work:
            return skill
    return None


def begin_repair(task: Task, goal: Goal) -> None:
    """Let a goal's repair go on to its end, with the steps before the goal and the goals after it."""
    if task.timing and task.timing.repair_window:
        order = GoalOrder(task.goals.values())
        task.repairing = [
            other.name
            for other in order.goals
            if other.name in (goal.name, *task.repairing)
            or order.precedes(goal, other)
            or (other.once and order.precedes(other, goal))
        ]


def end_repair(task: Task, robot: RobotState) -> None:
    """Make repairs wait for the window again, if nothing is left to do of those that have begun."""
    goals = (task.goals[name] for name in task.repairing)
    if not any(goal.is_wanted or goal is robot.goal_in_hand(task) for goal in goals):
        task.repairing = []
