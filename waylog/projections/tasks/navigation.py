"""Drives: navigation tasks of one goal. Every motion is thus an instruction, and is audited like the rest."""

import math
from collections.abc import Sequence
from itertools import count

from waylog.projections.outputs import UnknownName
from waylog.projections.task_map import TaskMap
from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.places import named_place
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.skills import entity_to_fetch
from waylog.projections.tasks.tasks import Goal, NavigationTask, RobotState, Skill, Task, TaskTable
from waylog.schemas.events import PoseMeasured
from waylog.schemas.fields import MAX_NAME_LENGTH
from waylog.schemas.identity import short_hash
from waylog.schemas.positions import format_position
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import DEFAULT_TARGET, GoTo

ARRIVAL_GOAL = "arrive"


def make_navigation_task(name: str, template: Task, target: str, drive: NavigationTask) -> Task:
    """Return a task whose one goal is to arrive at the drive's destination.

    `template` gives its id, its robot, and whether it is live.
    """
    x, y, _ = drive.destination
    fact = "near", template.robot, target_entity_name(target)
    verb = f"Go to the {target}, by driving" if target else "Drive"
    goal = Goal(ARRIVAL_GOAL, fact, f"{verb} to ({format_position((x, y))}).")
    id, robot, live, recording = template.id, template.robot, template.live, template.recording
    return Task(name, id, robot, {ARRIVAL_GOAL: goal}, live, recording, template.rules_version, drive=drive)


def plan_drive(
    map: TaskMap, command: GoTo, interrupts: str | None, settings: Settings
) -> tuple[str, NavigationTask]:
    """Return what a `goto` calls its target, and the drive there. Refuses a target that the map lacks."""
    point: Sequence[float] | None = command.destination
    name, place = "", None
    if command.place:
        place = named_place(map, command.place)
        name, point = place.name, map.point_in(place)[:2]
    elif command.find and (found := map.nearest(command.find, command.robot, settings)):
        name, point = found.label, found.viewpoint or found.position[:2]
    if point is None:
        raise UnknownName(f"the map has no {command.find!r} to drive to")
    pose = list(point) if len(point) == 3 else facing_ahead(map.robot_position(command.robot), point)
    is_unnamed = command.target == DEFAULT_TARGET and len(command.destination or ()) != 3
    target = name if is_unnamed else command.target
    return target, NavigationTask(pose, interrupts, place=place)


def target_entity_name(target: str) -> str:
    """Return a drive's target as an entity's name, which is shorter than a label may be, and never empty."""
    return target[:MAX_NAME_LENGTH] or DEFAULT_TARGET


def task_to_interrupt(tasks: TaskTable, robot: RobotState | None) -> str | None:
    """Return the name of the task that a new drive would interrupt. One drive replaces another."""
    if robot is None:
        return None
    drive = tasks[robot.task].drive
    return drive.interrupts if drive else robot.task


def approach_task(
    entities: EntityTable, tasks: TaskTable, map: TaskMap, task: Task, settings: Settings
) -> Task | None:
    """Return a drive to the entity that the task's next repair must fetch, or None if none is needed.

    One is needed if the robot is more than `task.reach` from where it last saw the entity.
    """
    goal, entity = task.goals[task.queue[0].goal], entity_to_fetch(entities, task.queue[0])
    if goal.is_approached or not (entity and entity.last_seen and (viewpoint := entity.last_seen.viewpoint)):
        return None
    position = map.robot_position(task.robot)
    if position is None or is_within(position, viewpoint, settings.task_reach):
        return None
    names = (f"goto-{short_hash(task.name, goal.name, n)[:8]}" for n in count())
    name = next(name for name in names if name not in tasks)
    return make_navigation_task(name, task, entity.name, NavigationTask(viewpoint, task.name, goal.name))


def task_reached_by(tasks: TaskTable, pose: PoseMeasured, settings: Settings) -> Task | None:
    """Return the robot's drive, if this pose is within `task.arrival` of its destination, or in its place.

    Only a pose that comes after a drive has begun can end it: an older one may be out of date.
    """
    robot = tasks.robots.get(pose.robot)
    if robot and (drive := (task := tasks[robot.task]).drive) and task.goals[ARRIVAL_GOAL].is_wanted:
        is_inside = drive.place is not None and drive.place.contains((pose.x, pose.y, pose.z))
        if is_inside or is_within((pose.x, pose.y), drive.destination, settings.task_arrival):
            return task
    return None


def positions(entities: EntityTable, map: TaskMap, skill: Skill) -> dict[str, list[float]]:
    """Return the positions of the things and places in a skill's steps, where the map has them."""
    names = (name for step in (*skill.steps, *skill.undo) for name in entities.predicates.entities(step))
    return {name: [round(n, 3) + 0.0 for n in found] for name in names if (found := map.position(name))}


def destination(map: TaskMap, task: Task, skill: Skill) -> list[float] | None:
    """Return where to drive if that is all that a skill asks, as for `at(ROBOT, PLACE)`."""
    if task.drive:
        return task.drive.destination
    goal = task.goals[skill.goal]
    is_drive = goal.fact[:2] == (AT, task.robot) and skill.steps == (goal.fact,)
    place = map.place(goal.fact[2]) if is_drive else None
    return facing_ahead(map.robot_position(task.robot), map.point_in(place)) if place else None


def facing_ahead(start: Sequence[float] | None, end: Sequence[float]) -> list[float]:
    """Return x, y and yaw for a drive to a point, facing the way from its start if that is known."""
    yaw = math.atan2(end[1] - start[1], end[0] - start[0]) if start else 0.0
    return [end[0], end[1], round(yaw, 6) + 0.0]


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
