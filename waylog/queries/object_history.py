"""What has happened to one object, and what has changed in the whole map."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import Literal

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from waylog.projections.views import (
    UNLIKE,
    MapView,
    ObjectNode,
    ScopeView,
    StoredEdit,
    StoredSighting,
    clear_best,
    counted,
)
from waylog.queries.visibility import Visibility
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState, Position, PositionSource


class MapChange(Value, frozen=True):
    """One change to an object: it appeared, moved, went missing or returned."""

    change: Literal["appeared", "moved", "missing", "returned"]
    """One of `appeared`, `moved`, `missing` and `returned`."""
    time: float
    """When it happened, in Unix seconds by the robot's clock."""
    object: ObjectState
    """The object as it is now, and not as it was then."""
    start: Position | None = None
    """For a move, the position that it moved from, in metres."""
    was: str | None = None
    """If the move is only inferred, the id of the object that went missing at `start`."""


class EditSummary(Value, frozen=True):
    """A person's edit of the map, as it is listed."""

    edit: str
    """The edit's id, by which it can be undone."""
    kind: str
    """What was done, such as "confirm" or "merge"."""
    time: float
    """When it was made, in Unix seconds."""
    by: str | None
    """Who made it, if they said."""
    reason: str | None
    objects: list[str]
    """The ids of the objects that it is about."""
    undone: bool
    offset: int
    """The offset of its record in the ledger."""
    problem: str | None = None
    """Why it could not be carried over to this map, in which case it changed nothing."""


class SightingSummary(Value, frozen=True):
    """One detection of an object, as it is listed in the object's history."""

    id: str
    time: float
    """When the frame was taken, in Unix seconds."""
    robot: str
    label: str
    score: float | None
    """The detector's confidence from 0 to 1, if it gave one."""
    position: Position
    """x, y and z in metres, in the map's coordinate frame."""
    position_source: PositionSource
    """How the position was found. "observer" means that it is only where the robot stood."""
    box: list[float] | None
    """The bounding box in the frame, if there is one: left, top, right and bottom, in pixels."""
    offset: int
    """The offset of its observation in the ledger."""


class ObjectHistory(Value, frozen=True):
    """An object with its changes, its edits and its sightings, each oldest first."""

    object: ObjectState
    merged_into: str | None
    """The id of the object that now stands for it, if it was merged."""
    changes: list[MapChange]
    edits: list[EditSummary]
    sightings: list[SightingSummary]
    expired: int = 0
    """How many more sightings it had, which were routine and have expired."""


def object_history(view: ScopeView, node: ObjectNode, last: int | None = None) -> ObjectHistory:
    """Return everything that has happened to one object. With `last`, only so many sightings are read."""
    merged_into = None if node.merged_into is None else view.map.resolve_merges(node.number).state.id
    changes = sorted(_changes_of(node), key=attrgetter("time"))
    edits = [edit_summary(edit) for edit in view.map.edits_of(node.number)]
    if last is None:
        kept = list(counted(view.map.sightings(node.number)))
    else:
        newest = view.map.sightings(node.number, newest_first=True)
        kept = list(islice((stored for stored in newest if not stored.sighting.duplicate_of), last))[::-1]
    sightings = sorted(map(_sighting_summary, kept), key=attrgetter("time"))
    expired = sum(stored.expired.count for stored in kept if stored.expired)
    return ObjectHistory(Visibility(view.map).state(node), merged_into, changes, edits, sightings, expired)


def map_changes(view: ScopeView, since: float, until: float) -> list[MapChange]:
    """Return the changes to the shown objects within a time range, oldest first.

    An object that has gone, and one of the same label that has since appeared, may be told as one move.
    """
    return changes_among(view.map, Visibility(view.map).nodes(), since, until)


def changes_among(graph: MapView, nodes: Iterable[ObjectNode], since: float, until: float) -> list[MapChange]:
    """Return the changes to some objects within a time range, as `map_changes` tells them."""
    by_label: defaultdict[str, list[MapChange]] = defaultdict(list)
    for node in nodes:
        by_label[node.state.label] += filter(lambda change: since <= change.time <= until, _changes_of(node))
    all_changes = []
    for changes in by_label.values():
        moves = list(_inferred_moves(graph, changes))
        paired = {id(change) for pair in moves for change in pair}
        all_changes += [change for change in changes if id(change) not in paired]
        all_changes += [
            replace(new, change="moved", start=gone.object.position, was=gone.object.id)
            for gone, new in moves
        ]
    return sorted(all_changes, key=lambda change: (change.time, change.object.id))


def _inferred_moves(graph: MapView, changes: list[MapChange]) -> Iterator[tuple[MapChange, MapChange]]:
    """Yield each pair of a disappearance and a later appearance, among one label's changes, that is a move.

    Each must be the only one that fits the other, or else look clearly most like it.
    """
    all_gone = [change for change in changes if change.change == change.object.status == "missing"]
    all_new = [change for change in changes if change.change == "appeared"]
    gone_crops = [graph.named(change.object.id).crops for change in all_gone]
    if len(all_gone) != 1 and not any(gone_crops):
        return
    table = graph.crops.likenesses(gone_crops, [graph.named(change.object.id).crops for change in all_new])
    last_seen = np.array([change.object.last_seen for change in all_gone])
    appeared = np.array([change.time for change in all_new])
    for row, gone in enumerate(all_gone):
        if len(all_gone) == 1 or gone_crops[row]:
            column = _counterpart(table[row], appeared > last_seen[row])
            if column is not None and _counterpart(table[:, column], appeared[column] > last_seen) == row:
                yield gone, all_new[column]


def _counterpart(likenesses: NDArray[np.float64], fits: NDArray[np.bool_]) -> int | None:
    """Return the index of the only change that fits in time, or else of the one that looks clearly best."""
    indexes = np.flatnonzero(fits)
    if len(indexes) == 1:
        return None if likenesses[indexes[0]] == UNLIKE else int(indexes[0])
    best = clear_best(likenesses[indexes])
    return None if best is None else int(indexes[best])


def edit_summary(edit: StoredEdit) -> EditSummary:
    """Return a stored edit in the form that users see."""
    ids = [edit.object.id] if edit.object else list(dict.fromkeys(node.state.id for node in edit.before))
    command = edit.id, edit.kind, edit.time, edit.by, edit.reason
    return EditSummary(*command, ids, bool(edit.undone_by), edit.offset, edit.problem)


def _sighting_summary(stored: StoredSighting) -> SightingSummary:
    """Return a stored sighting in the form that users see."""
    sighting = stored.sighting
    detection = sighting.id, sighting.time, sighting.robot, sighting.label, sighting.score
    return SightingSummary(
        *detection, sighting.position, sighting.position_source, sighting.box, stored.offset
    )


def _changes_of(node: ObjectNode) -> Iterator[MapChange]:
    """Yield an object's changes, not in order of time. A return at a new position counts only as a move."""
    state = node.state
    yield MapChange("appeared", state.first_seen, state)
    for move in node.moves:
        yield MapChange("moved", move.time, state, move.start)
    for interval in node.missing_intervals:
        yield MapChange("missing", interval.since_stamp, state)
        if interval.until_stamp is not None and all(move.time != interval.until_stamp for move in node.moves):
            yield MapChange("returned", interval.until_stamp, state)
