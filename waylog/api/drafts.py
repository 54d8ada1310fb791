"""A `task` event from a request in words: a language model writes it, and the fold's own checks judge it."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any, cast
from zoneinfo import ZoneInfo, available_timezones

from waylog.api import arguments
from waylog.api.handle import ScopeHandle
from waylog.errors import InvalidInputError, RefusedError
from waylog.models.completions import ChatSettings
from waylog.models.goals import DraftContext, DraftedGoal, DraftedTask, request_draft
from waylog.projections.views import EventRefused
from waylog.schemas.events import DEFAULT_ROBOT
from waylog.schemas.task_events import StartTask
from waylog.schemas.times import parse_iso

MAX_DRAFT_ENTITIES = 200


def draft_task(
    handle: ScopeHandle,
    words: str,
    name: str,
    entities: Sequence[str],
    zone: tzinfo | None,
    settings: ChatSettings,
) -> dict[str, Any]:
    """Have a language model turn a request into a `task` event, and check that it could be started."""
    context = _context(handle, entities, zone)
    drafted = request_draft(words, context, settings)
    with handle.view() as view:
        try:
            draft = {"task": name, "entities": context.entities, **_fields(drafted, zone)}
            command = cast(StartTask, arguments.command("task", **draft))
            view.tasks.check_task(command)
            _check_names(command, context)
        except EventRefused as error:
            raise RefusedError(f"The model's goals cannot be used: {error}") from None
    return {"type": "task", **draft}


def _context(handle: ScopeHandle, entities: Sequence[str], zone: tzinfo | None) -> DraftContext:
    """Return what the model may use: the entities given or else the scope's, and the named places."""
    with handle.view() as view:
        names = list(dict.fromkeys(map(str.strip, entities)))
        names = names or [entity.name for entity in view.facts.entities()]
        places = [place.name for place in view.map.places()][:MAX_DRAFT_ENTITIES]
        templates = {predicate.name: predicate.instruction for predicate in view.facts.predicates}
    if not (names or places) or len(names) > MAX_DRAFT_ENTITIES:
        raise InvalidInputError(
            f"Name the things that it may be about, 1 to {MAX_DRAFT_ENTITIES} of them, with --entity."
        )
    return DraftContext(templates, names, places, DEFAULT_ROBOT, f"{datetime.now(zone):%A %Y-%m-%dT%H:%M}")


def _check_names(command: StartTask, context: DraftContext) -> None:
    """Refuse a name that the model was not given, even if the scope knows it."""
    allowed = {*context.names, *(thing.name for thing in command.things)}
    if stray := [entity for goal in command.goals for entity in goal.fact[1:] if entity not in allowed]:
        raise EventRefused(f"{stray[0]!r} is not one of the entities given")


def _fields(drafted: DraftedTask, zone: tzinfo | None) -> dict[str, Any]:
    """Return the model's task as the fields of a `task` event, without those that have their default."""
    things = [
        _given({"name": thing.find, "in": thing.place, "count": None if thing.count == 1 else thing.count})
        for thing in drafted.descriptions
    ]
    return _given(
        {
            "goals": [_goal(number, goal) for number, goal in enumerate(drafted.goals, 1)],
            "things": things,
            "priority": drafted.priority,
            "deadline": drafted.deadline and _deadline(drafted.deadline, zone),
            "schedule": drafted.schedule,
            "repair_window": drafted.repair_window,
            "zone": _zone_name(zone) if drafted.schedule or drafted.repair_window else None,
        }
    )


def _goal(number: int, goal: DraftedGoal) -> dict[str, Any]:
    after = [f"g{earlier}" for earlier in goal.after or ()]
    options = {"value": False if goal.value is False else None, "once": goal.once or None, "after": after}
    return {"goal": f"g{number}", "fact": goal.fact, **_given(options)}


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields that are neither null nor empty."""
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


def _deadline(written: str, zone: tzinfo | None) -> str:
    """Return a date and time in ISO 8601 with its offset, which is the zone's if it has none."""
    try:
        time = parse_iso(written)
        return (time if time.tzinfo else time.replace(tzinfo=zone).astimezone(zone)).isoformat()
    except (ValueError, OverflowError):
        raise EventRefused(f"the deadline {written!r:.60} is no date and time") from None


def _zone_name(zone: tzinfo | None) -> str:
    """Return the name of a zone, or of the machine's. One that has no name gives its present offset."""
    if isinstance(zone, ZoneInfo):
        return zone.key
    machine = os.environ.get("TZ") or str(Path("/etc/localtime").resolve()).rpartition("zoneinfo/")[2]
    if zone is None and machine in available_timezones():
        return machine
    return datetime.now().astimezone(zone).isoformat(timespec="minutes")[-len("+00:00") :]
