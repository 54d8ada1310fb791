"""The checks on a new task, which change nothing, so that a draft can be put through them too."""

from collections.abc import Callable
from typing import NamedTuple

from waylog.projections.task_map import TaskMap
from waylog.projections.tasks import cues, things
from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.feasibility import check_goals
from waylog.projections.tasks.places import check_places, map_names
from waylog.projections.tasks.timing import Timing
from waylog.schemas.task_events import StartTask, Thing


class AdmittedTask(NamedTuple):
    """A task that may start, with what the checks have worked out."""

    command: StartTask
    """It has a goal for each described entity."""
    entities: list[str]
    described: dict[str, Thing]
    timing: Timing | None


def admit_task(
    entities: EntityTable, map: TaskMap, command: StartTask, now: float, is_free: Callable[[str], bool]
) -> AdmittedTask:
    """Check a new task, or refuse it. `is_free` says whether a described thing may take a name."""
    check_places(entities, map, command)
    command, described = things.expand(command, is_free)
    known = [goal.fact for goal in command.goals if goal.fact[0] in entities.predicates.by_name]
    named = [*command.entities, *(name for watch in command.watch for name in watch.entities)]
    names = named or [name for fact in known for name in entities.predicates.entities(fact)]
    names += [*described, *map_names(map, command.robot, command.goals)]
    check_goals(entities, command.goals, set(names))
    if command.recall:
        cues.check_recall(entities, command.recall, set(names))
    return AdmittedTask(command, names, described, Timing.of(command, now))
