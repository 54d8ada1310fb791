"""The named places that a task speaks of, and the refusal of one that the map lacks."""

from collections.abc import Iterable

from waylog.projections.outputs import EventRefused, UnknownName
from waylog.projections.task_map import TaskMap
from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.predicates import AT
from waylog.schemas.records import Place
from waylog.schemas.task_events import StartTask, Wanted


def named_place(map: TaskMap, name: str, where: str = "", advice: str = "") -> Place:
    """Return a named place, or refuse the event that names it."""
    if (place := map.place(name)) is None:
        raise UnknownName(f"unknown place {name!r}{where}; name it first with `waylog place`{advice}")
    return place


def map_names(map: TaskMap, robot: str, goals: Iterable[Wanted]) -> list[str]:
    """Return the names in `at` goals that need no declaring: the task's robot, and named places."""
    facts = [goal.fact for goal in goals if goal.fact[0] == AT and len(goal.fact) == 3]
    return [robot for fact in facts if fact[1] == robot] + [fact[2] for fact in facts if map.place(fact[2])]


def check_places(entities: EntityTable, map: TaskMap, command: StartTask) -> None:
    """Refuse a task that sends its robot or a described thing to a place that nothing has named.

    Any other entity's place may be a name that only `relation` events use. So may the robot's, in a task that
    is only a list of lasting goals. Any other task is also refused if it sends another robot somewhere.
    """
    described = {thing.name for thing in command.things}
    for thing in command.things:
        if thing.place:
            named_place(map, thing.place, f" for the thing {thing.name!r}")
    declared = {*described, *command.entities, *(name for watch in command.watch for name in watch.entities)}
    is_job = _is_job(command)
    placed = described | ({command.robot} if is_job else set())
    for goal in command.goals:
        subject = goal.fact[1]
        is_moved = goal.fact[0] == AT and is_job and subject not in (*declared, command.robot)
        if is_moved and map.robot_position(subject):
            raise EventRefused(
                f"goal {goal.goal!r} moves the robot {subject!r}, but the task is for {command.robot!r}; "
                f"make {subject!r} the task's `robot`, or list it in `entities` to have it carried"
            )
        targets = goal.fact[2:] if goal.fact[0] == AT and goal.fact[1] in placed else ()
        for target in (name for name in targets if name not in declared and name not in entities):
            named_place(map, target, f" in goal {goal.goal!r}", ", or list it in the task's `entities`")


def _is_job(command: StartTask) -> bool:
    """Return whether a task is more than a list of lasting goals: it has steps, things, a rank or a time."""
    has_steps = any(goal.once or goal.after or not goal.value for goal in command.goals)
    options = command.priority, command.deadline, command.schedule, command.repair_window
    return has_steps or bool(command.things) or any(option is not None for option in options)
