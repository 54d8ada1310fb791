"""Objects' stories, edits, places and differences, as text for people."""

from collections.abc import Sequence
from typing import Any

from waylog.cli.display import last_seen, named, objects, plain, position, table
from waylog.memory.reviewing import Edit
from waylog.recall.doubts import Doubt
from waylog.recall.edges import Shown
from waylog.recall.stories import EditView, Happening, History
from waylog.replay.diff import Diff, Difference, Divergence
from waylog.schemas.records import Place
from waylog.schemas.task_events import spelled
from waylog.schemas.times import to_iso

LAST_SIGHTINGS = 50


def shown(shown: Shown) -> str:
    state = shown.object
    rows = {
        "label": named(state) + (", confirmed" if state.confirmed else ""),
        "merged into": shown.merged_into,
        "position": f"{position(state.position)} ({state.position_source})",
        "viewpoint": state.viewpoint and position(state.viewpoint),
        "in": ", ".join(shown.places),
        "entity": shown.entity,
        "sightings": state.sightings,
        "first seen": to_iso(state.first_seen),
        "last seen": last_seen(state),
    }
    edges = (
        ("Near", shown.near, "metres"),
        ("Alike", shown.alike, "cosine"),
        ("Seen with", shown.together, "frames"),
    )
    lists = (f"{title}:\n{objects(found, score)}" for title, found, score in edges if found)
    return "\n\n".join([table((name, value) for name, value in rows.items() if value), *lists])


def history(story: History) -> str:
    rows = [
        (each.id, to_iso(each.time), each.robot, position(each.position), each.offset, each.label)
        for each in story.sightings[-LAST_SIGHTINGS:]
    ]
    earlier = len(story.sightings) - len(rows)
    parts = [
        story.merged_into and f"It has been merged into {story.merged_into}, which has its sightings.",
        changes(story.changes),
        story.edits and edits(story.edits),
        rows and table(rows, ("sighting", "time", "robot", "x, y, z", "ledger", "label")),
        earlier and f"--json also gives the {earlier} earlier sightings.",
    ]
    return "\n\n".join(str(part) for part in parts if part)


def changes(found: Sequence[Happening]) -> str:
    rows = [
        (
            to_iso(each.time),
            ("probably " if each.was else "")
            + each.change
            + (f" from {position(each.start)}" if each.start else ""),
            each.object.id,
            position(each.object.position),
            each.object.label,
        )
        for each in found
    ]
    return table(rows, ("time", "change", "id", "last at", "label")) if rows else "No changes."


def doubts(found: Sequence[Doubt]) -> str:
    rows = [
        (each.object.id, position(each.object.position), named(each.object), each.reason) for each in found
    ]
    return table(rows, ("id", "x, y, z", "label", "why")) if rows else "Nothing needs a look."


def edits(found: Sequence[EditView]) -> str:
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
    return table(rows, ("edit", "time", "kind", "objects", "by", "reason")) if rows else "No edits."


def edit(edit: Edit) -> str:
    return f"{objects(edit.objects, 'confidence')}\n\nLogged as edit {edit.edit}."


def places(found: Sequence[Place]) -> str:
    rows = [
        (
            p.name,
            f"{p.radius:g} m round {position(p.centre)}"
            if p.centre
            else "; ".join(map(position, p.polygon or ())),
        )
        for p in found
    ]
    return table(rows) or "No places. `waylog place` names one."


def diff(diff: Diff) -> str:
    marked = (("+", diff.added), ("-", diff.removed), ("~", diff.changed))
    rows = [(mark, each.kind, _difference(each)) for mark, found in marked for each in found]
    return "\n\n".join([table(rows) or "No differences.", *map(_divergence, diff.diverged)])


def _difference(difference: Difference) -> str:
    def told(side: Any) -> str:
        if difference.kind == "object":
            return f"{side.id} {named(side)} at {position(side.position)}, seen {side.sightings}"
        if difference.kind == "fact":
            return f"{'' if side.value else 'not '}{spelled(side.fact)}: {side.status}"
        return f"{side.task} {side.goal}: {side.text}"

    return "  ->  ".join(told(side) for side in (difference.before, difference.after) if side)


def _divergence(point: Divergence) -> str:
    was, would_be = (repr(each.text) if each else "nothing" for each in (point.before, point.after))
    return plain(
        f"At {to_iso(point.time)}, {point.robot} would have been told {would_be} in place of {was}. "
        f"What was recorded after that, with {point.reports} reports, is not what it would have done."
    )
