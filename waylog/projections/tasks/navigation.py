"""Drives: navigation tasks of one goal. Every motion is thus an instruction, and is audited like the rest."""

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


def make_navigation_task(name: str, template: Task, target: str, drive: NavigationTask) -> Task:
    """Return a task whose one goal is to arrive at the drive's destination.

    `template` gives its id, its robot, and whether it is live.
    """
    x, y, _ = drive.destination
    fact = "near", template.robot, target_entity_name(target)
    goal = Goal(ARRIVAL_GOAL, fact, f"Go to the {target}, by driving to ({x:z.2f}, {y:z.2f}).")
    id, robot, live, recording = template.id, template.robot, template.live, template.recording
    return Task(name, id, robot, {ARRIVAL_GOAL: goal}, live, recording, template.rules_version, drive=drive)


def target_entity_name(target: str) -> str:
    """Return a drive's target as an entity's name, which is shorter than a label may be, and never empty."""
    return target[:MAX_NAME_LENGTH] or "destination"


def task_to_interrupt(tasks: TaskTable, robot: RobotState | None) -> str | None:
    """Return the name of the task that a new drive would interrupt. One drive replaces another."""
    if robot is None:
        return None
    drive = tasks[robot.task].drive
    return drive.interrupts if drive else robot.task


def approach_task(
    entities: EntityTable, tasks: TaskTable, position_of: PositionLookup, task: Task, settings: Settings
) -> Task | None:
    """Return a drive to the entity that the task's next repair must fetch, or None if none is needed.

    One is needed if the robot is more than `task.reach` from where it last saw the entity.
    """
    goal, entity = task.goals[task.queue[0].goal], entity_to_fetch(entities, task.queue[0])
    if goal.is_approached or not (entity and entity.last_seen and (viewpoint := entity.last_seen.viewpoint)):
        return None
    position = position_of(task.robot)
    if position is None or is_within(position, viewpoint, settings.task_reach):
        return None
    names = (f"goto-{short_hash(task.name, goal.name, n)[:8]}" for n in count())
    name = next(name for name in names if name not in tasks)
    return make_navigation_task(name, task, entity.name, NavigationTask(viewpoint, task.name, goal.name))


def task_reached_by(tasks: TaskTable, pose: PoseMeasured, settings: Settings) -> Task | None:
    """Return the robot's drive, if this pose is within `task.arrival` of its destination.

    Only a pose that comes after a drive has begun can end it: an older one may be out of date.
    """
    robot = tasks.robots.get(pose.robot)
    if robot and (drive := (task := tasks[robot.task]).drive) and task.goals[ARRIVAL_GOAL].is_wanted:
        return task if is_within((pose.x, pose.y), drive.destination, settings.task_arrival) else None
    return None


def is_under_way(task: Task) -> bool:
    """Return whether a drive has yet to arrive, fail or be cancelled."""
    return task.goals[ARRIVAL_GOAL].is_wanted and task.status != "cancelled"


def is_obsolete(task: Task, interrupted: Task) -> bool:
    """Return whether a drive serves a repair that the interrupted task no longer wants."""
    served = _served_goal(task, interrupted)
    if not served or task.status == "cancelled":
        return False
    return interrupted.status == "cancelled" or not served.is_wanted


def resume_interrupted_task(task: Task, interrupted: Task, robot: RobotState) -> None:
    """Put the robot back on the task that a drive interrupted.

    If the drive failed, so does the repair that it was to bring the robot to.
    """
    robot.task, robot.settling = interrupted.name, None
    arrival, served = task.goals[ARRIVAL_GOAL], _served_goal(task, interrupted)
    if served and served.is_wanted and arrival.status == "failed":
        served.status, served.reason = "failed", f"the robot did not get to the {arrival.fact[2]}"
    if served and not served.is_wanted:
        served.is_approached = False


def _served_goal(task: Task, interrupted: Task) -> Goal | None:
    """Return the interrupted task's goal for whose repair the drive was made, or None."""
    return interrupted.goals[task.drive.serves] if task.drive and task.drive.serves else None


def is_within(a: Sequence[float], b: Sequence[float], metres: float) -> bool:
    """Return whether two points are at most so many metres apart on the floor plan."""
    dx, dy = a[0] - b[0], a[1] - b[1]
    return dx * dx + dy * dy <= metres * metres
