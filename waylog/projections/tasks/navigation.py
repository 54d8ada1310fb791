"""Driving somewhere, as a task of one goal. So every motion is an instruction, and audits like the rest."""

from collections.abc import Sequence
from itertools import count

from waylog.projections.step import PositionLookup
from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.skills import entity_to_fetch
from waylog.projections.tasks.tasks import Goal, NavigationTask, RobotState, Task, TaskTable
from waylog.schemas.events import PoseMeasured
from waylog.schemas.fields import MAX_NAME_LENGTH
from waylog.schemas.identity import short_hash
from waylog.schemas.settings import Settings

ARRIVAL_GOAL = "arrive"


def make_navigation_task(name: str, like: Task, target: str, errand: NavigationTask) -> Task:
    """`like` gives its id, its robot, and whether it is live."""
    x, y, _ = errand.destination
    goal = Goal(
        ARRIVAL_GOAL,
        ("near", like.robot, target_entity_name(target)),
        f"Go to the {target}, by driving to ({x:z.2f}, {y:z.2f}).",
    )
    return Task(
        name,
        like.id,
        like.robot,
        {ARRIVAL_GOAL: goal},
        like.live,
        like.recording,
        like.rules_version,
        errand=errand,
    )


def target_entity_name(target: str) -> str:
    """Return a drive's target as an entity's name, which is shorter than a label may be, and never empty."""
    return target[:MAX_NAME_LENGTH] or "destination"


def task_to_interrupt(tasks: TaskTable, robot: RobotState | None) -> str | None:
    """The task that a new errand would interrupt. One errand replaces another."""
    if robot is None:
        return None
    errand = tasks[robot.task].errand
    return errand.interrupts if errand else robot.task


def approach_task(
    things: EntityTable, tasks: TaskTable, position_of: PositionLookup, task: Task, settings: Settings
) -> Task | None:
    """An errand, if the task's next skill is a repair of a thing that was last seen far off."""
    goal, thing = task.goals[task.queue[0].goal], entity_to_fetch(things, task.queue[0])
    if goal.is_approached or not (thing and thing.last_seen and (viewpoint := thing.last_seen.viewpoint)):
        return None
    position = position_of(task.robot)
    if position is None or is_within(position, viewpoint, settings.task_reach):
        return None
    names = (f"goto-{short_hash(task.name, goal.name, n)[:8]}" for n in count())
    name = next(name for name in names if name not in tasks)
    return make_navigation_task(name, task, thing.name, NavigationTask(viewpoint, task.name, goal.name))


def task_reached_by(tasks: TaskTable, pose: PoseMeasured, settings: Settings) -> Task | None:
    """Only a pose that comes after an errand has begun can end it: an older one may be out of date."""
    robot = tasks.robots.get(pose.robot)
    if robot and (errand := (task := tasks[robot.task]).errand) and task.goals[ARRIVAL_GOAL].is_wanted:
        return task if is_within((pose.x, pose.y), errand.destination, settings.task_arrival) else None
    return None


def is_under_way(task: Task) -> bool:
    return task.goals[ARRIVAL_GOAL].is_wanted and task.status != "cancelled"


def is_obsolete(task: Task, waiting: Task) -> bool:
    """Whether it still serves a repair that is no longer wanted."""
    served = _served_goal(task, waiting)
    if not served or task.status == "cancelled":
        return False
    return waiting.status == "cancelled" or not served.is_wanted


def resume_interrupted_task(task: Task, waiting: Task, robot: RobotState) -> None:
    """A repair fails with the errand that was to bring the robot to it."""
    robot.task, robot.settling = waiting.name, None
    arrive, served = task.goals[ARRIVAL_GOAL], _served_goal(task, waiting)
    if served and served.is_wanted and arrive.status == "failed":
        served.status, served.reason = "failed", f"the robot did not get to the {arrive.fact[2]}"
    if served and not served.is_wanted:
        served.is_approached = False


def _served_goal(task: Task, waiting: Task) -> Goal | None:
    return waiting.goals[task.errand.serves] if task.errand and task.errand.serves else None


def is_within(a: Sequence[float], b: Sequence[float], metres: float) -> bool:
    dx, dy = a[0] - b[0], a[1] - b[1]
    return dx * dx + dy * dy <= metres * metres
