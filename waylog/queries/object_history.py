"""What has happened to an object, and to the world."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from waylog.projections.views import ObjectNode, ScopeView, StoredEdit
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState, Position, PositionSource


class MapChange(Value, frozen=True):
    change: Literal["appeared", "moved", "missing", "returned"]
    time: float
    object: ObjectState
    start: Position | None = None
    """Where it moved from."""
    was: str | None = None
    """If the move is only a likely reading, the id of the object that went missing there."""


class EditView(Value, frozen=True):
    edit: str
    kind: str
    time: float
    by: str | None
    reason: str | None
    objects: list[str]
    undone: bool
    offset: int
    problem: str | None = None
    """Why it could not be carried over to this map, in which case it changed nothing."""


class SightingView(Value, frozen=True):
    id: str
    time: float
    robot: str
    label: str
    score: float | None
    position: Position
    position_source: PositionSource
    box: list[float] | None
    offset: int
    """In the ledger."""


class ObjectHistory(Value, frozen=True):
    object: ObjectState
    merged_into: str | None
    changes: list[MapChange]
    edits: list[EditView]
    sightings: list[SightingView]


def object_history(view: ScopeView, node: ObjectNode) -> ObjectHistory:
    sightings = (
        SightingView(
            s.id, s.time, s.robot, s.label, s.score, s.position, s.position_source, s.box, seen.offset
        )
        for seen in view.map.sightings(node.number)
        for s in [seen.sighting]
    )
    return ObjectHistory(
        node.state,
        None if node.into is None else view.map.resolve_merges(node.number).state.id,
        sorted(_changes_of(node), key=lambda each: each.time),
        [edit_view(edit) for edit in view.map.edits_of(node.number)],
        sorted(sightings, key=lambda each: each.time),
    )


def map_changes(view: ScopeView, since: float, until: float) -> list[MapChange]:
    """If of one label just one object has gone and just one has since appeared, that is told as a move."""
    by_label: defaultdict[str, list[MapChange]] = defaultdict(list)
    for node in view.map.nodes():
        by_label[node.state.label] += (each for each in _changes_of(node) if since <= each.time <= until)
    found = []
    for happenings in by_label.values():
        gone = [each for each in happenings if (each.change, each.object.status) == ("missing", "missing")]
        left = gone[0].object.last_seen if len(gone) == 1 else math.inf
        new = [each for each in happenings if each.change == "appeared" and each.time > left]
        if len(new) == 1:
            happenings = [each for each in happenings if each not in (*gone, *new)]
            happenings.append(
                replace(new[0], change="moved", start=gone[0].object.position, was=gone[0].object.id)
            )
        found += happenings
    return sorted(found, key=lambda each: (each.time, each.object.id))


def edit_view(edit: StoredEdit) -> EditView:
    objects = [edit.object.id] if edit.object else list(dict.fromkeys(node.state.id for node in edit.before))
    return EditView(
        edit.id,
        edit.kind,
        edit.time,
        edit.by,
        edit.reason,
        objects,
        bool(edit.undone_by),
        edit.offset,
        edit.problem,
    )


def _changes_of(node: ObjectNode) -> Iterator[MapChange]:
    state = node.state
    yield MapChange("appeared", state.first_seen, state)
    for move in node.moves:
        yield MapChange("moved", move.time, state, move.start)
    for spell in node.spells:
        yield MapChange("missing", spell.since_stamp, state)
        if spell.until_stamp is not None and all(move.time != spell.until_stamp for move in node.moves):
            yield MapChange("returned", spell.until_stamp, state)
