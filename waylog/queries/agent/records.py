"""What the tools return: records, each with an id by which it can be cited."""

from collections.abc import Iterable
from typing import Any

import msgspec

from waylog.schemas.fields import Ref, Value
from waylog.schemas.records import Position, PositionSource

MAX_RESULT_BYTES = 8000
MAX_TEXT_LENGTH = 1000


class ToolRecord(Value, frozen=True, omit_defaults=True):
    """One item that a tool returns: an object, a caption, a task, a fact or a pose."""

    id: str
    kind: str
    text: str
    position: Position | None = None
    position_source: PositionSource | None = None
    yaw: float | None = None
    time: float | None = None
    first_seen: float | None = None
    sightings: int | None = None
    similar: bool = False
    """Whether it is a near miss, and not what was asked for."""
    by_appearance: bool = False
    """Whether it was found by how it looks, so that its label may say something else."""
    missing: bool = False
    """Whether the object is no longer there."""
    state: Any = None
    """For a task, its `TaskSummary`."""
    evidence: tuple[Ref, ...] = ()


class ToolResult(Value, frozen=True):
    """The reply to one tool call."""

    records: list[ToolRecord]
    truncated: bool
    """Whether records were left out to keep the reply small."""


def truncated_result(records: Iterable[ToolRecord]) -> ToolResult:
    """Return as many of the records as fit in `MAX_RESULT_BYTES`, with long texts shortened.

    Only whole records are kept, so that the result stays valid JSON.
    """
    kept: list[ToolRecord] = []
    room = MAX_RESULT_BYTES
    for record in records:
        if len(record.text) > MAX_TEXT_LENGTH:
            record = msgspec.structs.replace(record, text=f"{record.text[:MAX_TEXT_LENGTH]}...")
        room -= len(msgspec.json.encode(record))
        if room < 0:
            return ToolResult(kept, truncated=True)
        kept.append(record)
    return ToolResult(kept, truncated=False)
