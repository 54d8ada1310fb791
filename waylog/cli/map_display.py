"""Objects' stories, edits, places and differences, as text for people."""

from collections.abc import Sequence
from typing import Any

from waylog.api.memory.reviewing import EditResult
from waylog.cli.display import (
    escape_unprintable,
    format_last_seen,
    format_objects,
    format_position,
    format_table,
    label_with_status,
)
from waylog.queries.neighbours import ObjectDetails
from waylog.queries.object_history import EditView, MapChange, ObjectHistory
from waylog.queries.review_queue import ReviewItem
from waylog.replay.diff import Difference, Divergence, ScopeDiff
from waylog.schemas.records import Place
from waylog.schemas.task_events import format_fact
from waylog.schemas.times import to_iso

LAST_SIGHTINGS = 50


def format_object_details(shown: ObjectDetails) -> str:
    state = shown.object
    rows = {
        "label": label_with_status(state) + (", confirmed" if state.confirmed else ""),
        "merged into": shown.merged_into,
        "position": f"{format_position(state.position)} ({state.position_source})",
        "viewpoint": state.viewpoint and format_position(state.viewpoint),
        "in": ", ".join(shown.places),
        "entity": shown.entity,
        "sightings": state.sightings,
        "first seen": to_iso(state.first_seen),
        "last seen": format_last_seen(state),
    }
    edges = (
        ("Near", shown.near, "metres"),
        ("Alike", shown.alike, "cosine"),
        ("Seen with", shown.together, "frames"),
    )
    lists = (f"{title}:\n{format_objects(found, score)}" for title, found, score in edges if found)
    return "\n\n".join([format_table((name, value) for name, value in rows.items() if value), *lists])


def format_history(story: ObjectHistory) -> str:
    rows = [
        (each.id, to_iso(each.time), each.robot, format_position(each.position), each.offset, each.label)
        for each in story.sightings[-LAST_SIGHTINGS:]
    ]
    earlier = len(story.sightings) - len(rows)
    parts = [
        story.merged_into and f"It has been merged into {story.merged_into}, which has its sightings.",
        format_changes(story.changes),
        story.edits and format_edits(story.edits),
        rows and format_table(rows, ("sighting", "time", "robot", "x, y, z", "ledger", "label")),
        earlier and f"--json also gives the {earlier} earlier sightings.",
    ]
    return "\n\n".join(str(part) for part in parts if part)


def format_changes(found: Sequence[MapChange]) -> str:
    rows = [
        (
            to_iso(each.time),
            ("probably " if each.was else "")
            + each.change
            + (f" from {format_position(each.start)}" if each.start else ""),
            each.object.id,
            format_position(each.object.position),
            each.object.label,
        )
        for each in found
    ]
    return format_table(rows, ("time", "change", "id", "last at", "label")) if rows else "No changes."


def format_review_queue(found: Sequence[ReviewItem]) -> str:
    rows = [
        (each.object.id, format_position(each.object.position), label_with_status(each.object), each.reason)
        for each in found
    ]
    return format_table(rows, ("id", "x, y, z", "label", "why")) if rows else "Nothing needs a look."


def format_edits(found: Sequence[EditView]) -> str:
    rows = [
        (
            e.edit,
            to_iso(e.time),
            e.kind + (" (undone)" if e.undone else " (not carried over)" * bool(e.problem)),
            " ".join(e.objects),
            e.by or "",
            e.reason or "",
        )
        for e in found
    ]
    return format_table(rows, ("edit", "time", "kind", "objects", "by", "reason")) if rows else "No edits."


def format_edit_result(edit: EditResult) -> str:
    return f"{format_objects(edit.objects, 'confidence')}\n\nLogged as edit {edit.edit}."


def format_places(found: Sequence[Place]) -> str:
    rows = [
        (
            p.name,
            f"{p.radius:g} m round {format_position(p.centre)}"
            if p.centre
            else "; ".join(map(format_position, p.polygon or ())),
        )
        for p in found
    ]
    return format_table(rows) or "No places. `waylog place` names one."


def format_diff(diff: ScopeDiff) -> str:
    marked = (("+", diff.added), ("-", diff.removed), ("~", diff.changed))
    rows = [(mark, each.kind, _format_difference(each)) for mark, found in marked for each in found]
    return "\n\n".join([format_table(rows) or "No differences.", *map(_format_divergence, diff.diverged)])


def _format_difference(difference: Difference) -> str:
    def told(side: Any) -> str:
        if difference.kind == "object":
            return (
                f"{side.id} {label_with_status(side)} at {format_position(side.position)}, "
                f"seen {side.sightings}"
            )
        if difference.kind == "fact":
            return f"{'' if side.value else 'not '}{format_fact(side.fact)}: {side.status}"
        return f"{side.task} {side.goal}: {side.text}"

    return "  ->  ".join(told(side) for side in (difference.before, difference.after) if side)


def _format_divergence(point: Divergence) -> str:
    was, would_be = (repr(each.text) if each else "nothing" for each in (point.before, point.after))
    return escape_unprintable(
        f"At {to_iso(point.time)}, {point.robot} would have been told {would_be} in place of {was}. "
        f"What was recorded after that, with {point.reports} reports, is not what it would have done."
    )
