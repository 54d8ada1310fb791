"""Results as text for people."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from waylog.recall.captions import ScoredCaption
from waylog.replay.audit import Audit, Logged
from waylog.schemas.records import ObjectState
from waylog.schemas.times import duration, to_iso


def plain(text: str) -> str:
    """A label must not be able to move the cursor or recolour the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def table(rows: Iterable[Sequence[object]], headers: Sequence[str] = ()) -> str:
    from tabulate import tabulate

    cells = [[plain(str(cell)) for cell in row] for row in rows]
    return tabulate(cells, headers, tablefmt="simple" if headers else "plain", disable_numparse=True)


def objects(found: Sequence[ObjectState], score: str, nothing: str = "No objects.") -> str:
    rows = [
        (o.id, f"{o.score:.2f}", position(o.position), o.sightings, last_seen(o), named(o)) for o in found
    ]
    return table(rows, ("id", score, "x, y, z", "seen", "last seen", "label")) if rows else nothing


def named(state: ObjectState) -> str:
    return state.label if state.status == "present" else f"{state.label} ({state.status})"


def last_seen(state: ObjectState) -> str:
    """With its age, unless the time is a simulator's, which starts at 0."""
    age = time.time() - state.last_seen
    return (
        f"{to_iso(state.last_seen)}, {duration(age)} ago"
        if 0 <= age < state.last_seen
        else to_iso(state.last_seen)
    )


def captions(found: Sequence[ScoredCaption], nothing: str = "No captions.") -> str:
    blocks = [
        f"{to_iso(c.time)}  at {position(c.position)}  score {c.score:.2f}\n  {plain(c.text)}" for c in found
    ]
    return "\n".join(blocks) or nothing


def status(status: Mapping[str, Any]) -> str:
    lag = ", ".join(f"{role} {records}" for role, records in status["lag"].items())
    return table({**status, "frame": status["frame"] or "none yet", "lag": lag}.items())


def record(record: Logged) -> str:
    return f"{record.topic}/{record.partition}@{record.offset}  {_brief(record.value)}"


def audit(audit: Audit) -> str:
    head = [("rule", audit.rule), ("before", _brief(audit.before)), ("after", _brief(audit.after))]
    chain = [record(link) for link in audit.chain]
    chain += ["Its frame has expired."] if audit.frame == "expired" else []
    return "\n".join([table(head), "", "Caused by:", *chain[1:]] if audit.rule else chain)


def position(point: Sequence[float]) -> str:
    return ", ".join(f"{coordinate:z.2f}" for coordinate in point)


def _brief(value: Any) -> str:
    return plain(json.dumps(_stated(value), ensure_ascii=False))


def _stated(value: Any) -> Any:
    """Without vectors and empty fields."""
    if isinstance(value, Mapping):
        return {name: _stated(item) for name, item in value.items() if name != "vectors" and item is not None}
    if isinstance(value, list):
        return [_stated(item) for item in value]
    return f"{len(value)} bytes" if isinstance(value, bytes) else value
