"""Joining scopes: one scope's map, as events for another."""

import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace
from typing_extensions import Self

from waylog.errors import RefusedError
from waylog.projections.views import ScopeView
from waylog.schemas import edits
from waylog.schemas.events import ChooseEmbedder, Event, LabelsSeen, Observation, PoseMeasured
from waylog.schemas.identity import EVENT_HASH_DIGITS, id_prefix
from waylog.schemas.ledger import InputEvent

logger = logging.getLogger(__name__)


class JoinTarget(NamedTuple):
    """The poses and places already in the scope that is added to, those of an earlier join included."""

    poses: set[object]
    places: list[edits.NamePlace]

    @classmethod
    def of(cls, events: Iterable[InputEvent]) -> Self:
        """Collect the poses and places from a scope's history."""
        target = cls(set(), [])
        for event in events:
            if isinstance(event, PoseMeasured):
                target.poses.add(_pose_key(event))
            elif isinstance(event, edits.NamePlace):
                target.places.append(event)
        return target


def events_to_join(history: Iterable[InputEvent], target: JoinTarget, robot: str | None) -> list[InputEvent]:
    """Return the events by which another scope's map is added to `target`, renamed to `robot` if given.

    Tasks, bindings, ignored kinds, synonyms and floor plans are left out, as are places whose names the
    target has taken.
    """
    events: list[InputEvent] = [
        event
        for event in history
        if isinstance(event, PoseMeasured | Observation | ChooseEmbedder | edits.MapCommand)
        and not isinstance(event, edits.BindEntity | edits.IgnoreKinds | edits.DeclareSynonyms)
    ]
    theirs = {event.key: event.name.casefold() for event in events if isinstance(event, edits.NamePlace)}
    own_places = (place for place in target.places if place.key not in theirs)
    ours = {place.name.casefold(): place.centre or place.polygon for place in own_places}
    taken = {key: name for key, name in theirs.items() if ours.get(name)}
    for name in sorted(set(taken.values())):
        logger.warning("Both scopes have a place %r. This scope keeps its own.", name)
    events = [event for event in events if event.key not in taken]
    return _rename_robot(events, robot) if robot else events


def check_robots(events: Iterable[Event], target: JoinTarget, view: ScopeView) -> None:
    """Raise if the events and the target scope both have a pose of one robot at the same time.

    One robot cannot be in two positions at once. A pose that an earlier join brought is only a repeat.
    """
    for pose in (event for event in events if isinstance(event, PoseMeasured)):
        if _pose_key(pose) not in target.poses and view.poses.at(pose.robot, pose.time):
            raise RefusedError(
                f"Both scopes have a robot {pose.robot!r} at {pose.time}. If they are two robots, rename it "
                "with --robot. A scope that was joined before cannot be moved to another origin."
            )


def _rename_robot(events: list[InputEvent], robot: str) -> list[InputEvent]:
    """Return the events with their one robot renamed.

    Ids are made of the robot's name, so the edits that name them change with it.
    """
    robots = {event.robot for event in events if isinstance(event, PoseMeasured | Observation)}
    if len(robots) > 1:
        raise RefusedError(f"--robot renames one robot, and that scope has {', '.join(sorted(robots))}.")
    observations = (event for event in events if isinstance(event, LabelsSeen))
    prefixes = {id_prefix(event.key): id_prefix(replace(event, robot=robot).key) for event in observations}

    def new_id(id: str) -> str:
        return prefixes.get(prefix := id[:EVENT_HASH_DIGITS], prefix) + id[EVENT_HASH_DIGITS:]

    def renamed(event: InputEvent) -> InputEvent:
        names_robot = isinstance(event, PoseMeasured | Observation | edits.CorrectTrajectory)
        return replace(event, robot=robot) if names_robot else _with_new_ids(event, new_id)

    return list(map(renamed, events))


def _with_new_ids(event: InputEvent, new_id: Callable[[str], str]) -> InputEvent:
    """Return an edit for a scope in which its objects and sightings have other ids."""
    if not isinstance(event, edits.EditOfObjects):
        return event
    fields: dict[str, object] = {}
    if isinstance(event, edits.SplitObject):
        fields["sightings"] = tuple(map(new_id, event.sightings))
    if basis := event.basis:
        objects = [
            replace(
                old,
                state=replace(old.state, id=new_id(old.state.id)),
                sightings=list(map(new_id, old.sightings)),
            )
            for old in basis.objects
        ]
        last = basis.last_sighting and new_id(basis.last_sighting)
        fields["basis"] = replace(basis, objects=objects, last_sighting=last)
    return replace(event.with_object_ids(new_id), **fields)


def _pose_key(pose: PoseMeasured) -> object:
    """Return what identifies a pose, so that one that was joined before is recognised."""
    return pose.key, pose.time, pose.x, pose.y, pose.z, pose.yaw
