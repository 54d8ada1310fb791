"""Each robot's tasks, in the order in which it works on them."""

from msgspec.structs import asdict

from waylog.projections.views import ScopeView
from waylog.queries.tasks import TaskSummary, task_summary
from waylog.schemas.fields import Value


class TaskStanding(TaskSummary, frozen=True, kw_only=True):
    """A task's summary, with what an operator needs in order to know what can be done to it."""

    in_force: bool
    is_drive: bool
    is_stopping: bool
    """Whether the executor has been asked to stop its active skill."""


class RobotQueue(Value, frozen=True):
    robot: str
    tasks: list[TaskStanding]
    """The task whose skill the robot runs, and then its other tasks in force."""


def task_standing(view: ScopeView, name: str) -> TaskStanding:
    """Return a task as it stands. A drive that has arrived and come to rest shows as done."""
    task = view.tasks.up_to_date(view.tasks.named(name))
    running = view.tasks.robots[task.robot].running_for(task)
    fields, is_current = asdict(task_summary(view, task)), view.tasks.is_current(task)
    if task.drive and not running and all(goal.status == "satisfied" for goal in task.goals.values()):
        fields, is_current = fields | {"status": "done", "reason": None}, False
    is_stopping = bool(running and running.stopping)
    return TaskStanding(**fields, in_force=is_current, is_drive=bool(task.drive), is_stopping=is_stopping)


def robot_queue(view: ScopeView, robot: str) -> RobotQueue:
    """Return the queue of a robot that has had a task."""
    state = view.tasks.robots[robot]
    names = [state.running.instruction.task] if state.running else []
    names += (task.name for task in view.tasks.in_force(state))
    tasks = (task_standing(view, name) for name in dict.fromkeys(names))
    return RobotQueue(robot, [task for task in tasks if task.in_force or task.active])


def robot_names(view: ScopeView) -> list[str]:
    """Return the robots that have sent a pose or had a task, in order of name."""
    return sorted({*view.poses.robots(), *view.tasks.robots})
