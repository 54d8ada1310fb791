"""Objects' histories, edits, places and differences, as text for people."""

from collections.abc import Sequence
from typing import Any

from waylog.api.results import EditResult
from waylog.cli.display import (
    escape_unprintable,
    format_last_seen,
    format_objects,
    format_table,
    label_with_status,
)
from waylog.queries.neighbours import ObjectDetails
from waylog.queries.object_history import EditSummary, MapChange, ObjectHistory
from waylog.queries.review_queue import ReviewItem
from waylog.replay.diff import Difference, Divergence, ScopeDiff
from waylog.schemas.positions import format_position
from waylog.schemas.records import Place
from waylog.schemas.task_events import format_fact
from waylog.schemas.times import to_iso

LAST_SIGHTINGS = 50


def format_object_details(details: ObjectDetails) -> str:
    state = details.object
    rows = {
        "label": label_with_status(state) + (", confirmed" if state.confirmed else ""),
        "seen as": ", ".join(f"{label} {share:.0%}" for label, share in state.labels.items()),
        "confidence": f"{state.confidence:.2f}",
        "merged into": details.merged_into,
        "position": f"{format_position(state.position)} ({state.position_source})",
        "extent": state.extent and format_position(state.extent),
        "viewpoint": state.viewpoint and format_position(state.viewpoint),
        "in": ", ".join(details.places),
        "entity": details.entity,
        "sightings": state.sightings,
        "first seen": to_iso(state.first_seen),
        "last seen": format_last_seen(state),
    }
    neighbours = (
        ("Near", details.near, "metres"),
        ("Alike", details.alike, "cosine"),
        ("Seen with", details.together, "frames"),
    )
    lists = (f"{title}:\n{format_objects(found, score)}" for title, found, score in neighbours if found)
    parts = [format_table((name, value) for name, value in rows.items() if value)]
    if related := [(item.relation, item.object.id, item.object.label) for item in details.relations]:
        parts.append(f"Relations:\n{format_table(related)}")
    return "\n\n".join([*parts, *lists])


def format_history(history: ObjectHistory) -> str:
    """Format an object's changes, its edits and its last sightings."""
    rows = [
        (row.id, to_iso(row.time), row.robot, format_position(row.position), row.offset, row.label)
        for row in history.sightings[-LAST_SIGHTINGS:]
    ]
    earlier = len(history.sightings) - len(rows)
    parts = [
        history.merged_into and f"It has been merged into {history.merged_into}, which has its sightings.",
        format_changes(history.changes),
        history.edits and format_edits(history.edits),
        rows and format_table(rows, ("sighting", "time", "robot", "x, y, z", "ledger", "label")),
        earlier and f"--json also gives the {earlier} earlier sightings.",
        history.expired
        and f"{history.expired} routine sightings have expired. The object still counts them.",
    ]
    return "\n\n".join(str(part) for part in parts if part)


def format_changes(changes: Sequence[MapChange]) -> str:
    rows = []
    for change in changes:
        state, start = change.object, f" from {format_position(change.start)}" if change.start else ""
        what = f"{'probably ' if change.was else ''}{change.change}{start}"
        rows.append((to_iso(change.time), what, state.id, format_position(state.position), state.label))
    return format_table(rows, ("time", "change", "id", "last at", "label")) if rows else "No changes."


def format_review_queue(items: Sequence[ReviewItem]) -> str:
    rows = [
        (item.object.id, format_position(item.object.position), label_with_status(item.object), item.reason)
        for item in items
    ]
    return format_table(rows, ("id", "x, y, z", "label", "why")) if rows else "Nothing needs a look."


def format_edits(edits: Sequence[EditSummary]) -> str:
    rows = []
    for edit in edits:
        kind = edit.kind + (" (undone)" if edit.undone else " (not carried over)" if edit.problem else "")
        rows.append(
            (edit.edit, to_iso(edit.time), kind, " ".join(edit.objects), edit.by or "", edit.reason or "")
        )
    return format_table(rows, ("edit", "time", "kind", "objects", "by", "reason")) if rows else "No edits."


def format_edit_result(edit: EditResult) -> str:
    return f"{format_objects(edit.objects, 'confidence')}\n\nLogged as edit {edit.edit}."


def format_ignored(kinds: Sequence[str]) -> str:
    return f"Ignored: {escape_unprintable(', '.join(kinds))}" if kinds else "Nothing is ignored."


def format_synonyms(groups: Sequence[Sequence[str]]) -> str:
    return "\n".join(escape_unprintable(" = ".join(words)) for words in groups) or "No synonyms are declared."


def format_places(places: Sequence[Place]) -> str:
    rows = [(place.name, _format_shape(place)) for place in places]
    return format_table(rows) or "No places. `waylog place` names one."


def _format_shape(place: Place) -> str:
    floor = "" if place.floor is None else f", on the floor at z = {place.floor:g}"
    if place.centre:
        return f"{place.radius:g} m round {format_position(place.centre)}{floor}"
    return "; ".join(map(format_position, place.polygon or ())) + floor


def format_diff(diff: ScopeDiff) -> str:
    marked = (("+", diff.added), ("-", diff.removed), ("~", diff.changed))
    rows = [(mark, item.kind, _format_difference(item)) for mark, items in marked for item in items]
    return "\n\n".join([format_table(rows) or "No differences.", *map(_format_divergence, diff.diverged)])


def _format_difference(difference: Difference) -> str:
    """Format an object, a fact or a repair as it is in the first scope and in the second."""

    def describe(side: Any) -> str:
        if difference.kind == "object":
            position = format_position(side.position)
            return f"{side.id} {label_with_status(side)} at {position}, seen {side.sightings}"
        if difference.kind == "fact":
            return f"{format_fact(side.fact, side.value)}: {side.status}"
        return f"{side.task} {side.goal}: {side.text}"

    return "  ->  ".join(describe(side) for side in (difference.before, difference.after) if side)


def _format_divergence(point: Divergence) -> str:
    """Say from when a robot would have been given another instruction."""
    was, would_be = (repr(side.text) if side else "nothing" for side in (point.before, point.after))
    return escape_unprintable(
        f"At {to_iso(point.time)}, {point.robot} would have been told {would_be} in place of {was}. "
        f"What was recorded after that, with {point.reports} reports, is not what it would have done."
    )
