"""One scope's map, as events for another scope."""

import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

from msgspec.structs import replace

from waylog.errors import WaylogError
from waylog.projections.views import ScopeView
from waylog.schemas.edits import (
    BindEntity,
    CorrectTrajectory,
    EditedObject,
    EditOfObjects,
    MapCommand,
    NamePlace,
    SplitObject,
)
from waylog.schemas.events import ChooseEmbedder, Event, LabelsSeen, Observation, PoseMeasured
from waylog.schemas.identity import EVENT_HASH_DIGITS, short_hash
from waylog.schemas.ledger import InputEvent

logger = logging.getLogger(__name__)


class JoinTarget(NamedTuple):
    """What the scope that is added to was sent, an earlier join included."""

    poses: set[object]
    places: list[NamePlace]

    @classmethod
    def of(cls, events: Iterable[InputEvent]) -> Self:
        own = cls(set(), [])
        for event in events:
            if isinstance(event, PoseMeasured):
                own.poses.add(_pose_key(event))
            elif isinstance(event, NamePlace):
                own.places.append(event)
        return own


def events_to_join(history: Iterable[InputEvent], own: JoinTarget, robot: str | None) -> list[InputEvent]:
    """Without tasks, and without places whose names are taken."""
    events: list[InputEvent] = [
        event
        for event in history
        if isinstance(event, PoseMeasured | Observation | ChooseEmbedder | MapCommand)
        and not isinstance(event, BindEntity)
    ]
    theirs = {event.key: event.name.casefold() for event in events if isinstance(event, NamePlace)}
    ours = {
        each.name.casefold(): each.centre or each.polygon for each in own.places if each.key not in theirs
    }
    taken = {key: name for key, name in theirs.items() if ours.get(name)}
    for name in sorted(set(taken.values())):
        logger.warning("Both scopes have a place %r. This scope keeps its own.", name)
    events = [event for event in events if event.key not in taken]
    return _rename_robot(events, robot) if robot else events


def check_robots(events: Iterable[Event], own: JoinTarget, view: ScopeView) -> None:
    """One name cannot be in two places at once. A pose that an earlier join brought is only a repeat."""
    for pose in (each for each in events if isinstance(each, PoseMeasured)):
        if _pose_key(pose) not in own.poses and view.poses.at(pose.robot, pose.time):
            raise WaylogError(
                f"Both scopes have a robot {pose.robot!r} at {pose.time}. If they are two robots, rename it "
                "with --robot. A scope that was joined before cannot be moved to another origin."
            )


def _rename_robot(events: list[InputEvent], robot: str) -> list[InputEvent]:
    """Ids are made of the robot's name, so the edits that name them change with it."""
    if len(robots := {each.robot for each in events if isinstance(each, PoseMeasured | Observation)}) > 1:
        raise WaylogError(f"--robot renames one robot, and that scope has {', '.join(sorted(robots))}.")
    frames = {
        short_hash(each.key)[:EVENT_HASH_DIGITS]: short_hash(replace(each, robot=robot).key)[
            :EVENT_HASH_DIGITS
        ]
        for each in events
        if isinstance(each, LabelsSeen)
    }

    def new(id: str) -> str:
        return frames.get(frame := id[:EVENT_HASH_DIGITS], frame) + id[EVENT_HASH_DIGITS:]

    return [
        replace(event, robot=robot)
        if isinstance(event, PoseMeasured | Observation | CorrectTrajectory)
        else _with_new_ids(event, new)
        for event in events
    ]


def _with_new_ids(event: InputEvent, new: Callable[[str], str]) -> InputEvent:
    """Return an edit for a scope in which its objects and sightings have other ids."""
    if not isinstance(event, EditOfObjects):
        return event
    fields: dict[str, object] = {
        name: new(id) for name, id in zip(("object", "into"), event.ids, strict=False)
    }
    if isinstance(event, SplitObject):
        fields["sightings"] = tuple(map(new, event.sightings))
    if basis := event.basis:
        objects = [
            EditedObject(replace(seen.state, id=new(seen.state.id)), list(map(new, seen.sightings)))
            for seen in basis.objects
        ]
        last = basis.last_sighting and new(basis.last_sighting)
        fields["basis"] = replace(basis, objects=objects, last_sighting=last)
    return replace(event, **fields)


def _pose_key(pose: PoseMeasured) -> object:
    return pose.key, pose.time, pose.x, pose.y, pose.z, pose.yaw
