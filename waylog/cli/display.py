"""Results as text for people."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from waylog.queries.captions import ScoredCaption
from waylog.replay.audit import AuditTrail, DecodedRecord
from waylog.schemas.records import ObjectState
from waylog.schemas.times import format_duration, to_iso


def escape_unprintable(text: str) -> str:
    """A label must not be able to move the cursor or recolour the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_table(rows: Iterable[Sequence[object]], headers: Sequence[str] = ()) -> str:
    from tabulate import tabulate

    cells = [[escape_unprintable(str(cell)) for cell in row] for row in rows]
    return tabulate(cells, headers, tablefmt="simple" if headers else "plain", disable_numparse=True)


def format_objects(found: Sequence[ObjectState], score: str, nothing: str = "No objects.") -> str:
    rows = [
        (
            o.id,
            f"{o.score:.2f}",
            format_position(o.position),
            o.sightings,
            format_last_seen(o),
            label_with_status(o),
        )
        for o in found
    ]
    return format_table(rows, ("id", score, "x, y, z", "seen", "last seen", "label")) if rows else nothing


def label_with_status(state: ObjectState) -> str:
    return state.label if state.status == "present" else f"{state.label} ({state.status})"


def format_last_seen(state: ObjectState) -> str:
    """With its age, unless the time is a simulator's, which starts at 0."""
    age = time.time() - state.last_seen
    return (
        f"{to_iso(state.last_seen)}, {format_duration(age)} ago"
        if 0 <= age < state.last_seen
        else to_iso(state.last_seen)
    )


def format_captions(found: Sequence[ScoredCaption], nothing: str = "No captions.") -> str:
    blocks = [
        f"{to_iso(c.time)}  at {format_position(c.position)}  score {c.score:.2f}\n"
        f"  {escape_unprintable(c.text)}"
        for c in found
    ]
    return "\n".join(blocks) or nothing


def format_status(status: Mapping[str, Any]) -> str:
    lag = ", ".join(f"{role} {records}" for role, records in status["lag"].items())
    return format_table({**status, "frame": status["frame"] or "none yet", "lag": lag}.items())


def format_record(record: DecodedRecord) -> str:
    return f"{record.topic}/{record.partition}@{record.offset}  {_compact_json(record.value)}"


def format_audit(audit: AuditTrail) -> str:
    head = [
        ("rule", audit.rule),
        ("before", _compact_json(audit.before)),
        ("after", _compact_json(audit.after)),
    ]
    chain = [format_record(link) for link in audit.chain]
    chain += ["Its frame has expired."] if audit.frame == "expired" else []
    return "\n".join([format_table(head), "", "Caused by:", *chain[1:]] if audit.rule else chain)


def format_position(point: Sequence[float]) -> str:
    return ", ".join(f"{coordinate:z.2f}" for coordinate in point)


def _compact_json(value: Any) -> str:
    return escape_unprintable(json.dumps(_without_empty_fields(value), ensure_ascii=False))


def _without_empty_fields(value: Any) -> Any:
    """Without vectors and empty fields."""
    if isinstance(value, Mapping):
        return {
            name: _without_empty_fields(item)
            for name, item in value.items()
            if name != "vectors" and item is not None
        }
    if isinstance(value, list):
        return [_without_empty_fields(item) for item in value]
    return f"{len(value)} bytes" if isinstance(value, bytes) else value
