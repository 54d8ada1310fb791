"""What the tools return: records, each with an id by which it can be cited."""

import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec

from waylog.queries.questions.answer import Answer
from waylog.schemas.fields import Ref, Value
from waylog.schemas.records import Position, PositionSource

MAX_RECORDS = 20
MAX_RESULT_BYTES = 8000
MAX_TEXT_LENGTH = 1000
MAX_SHOWN_ITEMS = 12
"""The most places, and the most ledger records, that the record of a plan's answer lists."""


class PlanOutcome(Value, frozen=True, omit_defaults=True):
    """What the executor worked out for a plan. The fields are those of `Answer`."""

    found: bool
    exact: bool
    verdict: str | None = None
    count: int | None = None
    duration: float | None = None
    distance: float | None = None
    age: float | None = None
    places: tuple[str, ...] = ()


class ToolRecord(Value, frozen=True, omit_defaults=True):
    """One item that a tool returns: an object, a caption, a task, a fact, a pose or a plan's answer."""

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
    answer: PlanOutcome | None = None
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


def answer_result(answer: Answer) -> ToolResult:
    """Return a plan's answer as a record, followed by as many of its objects as fit.

    The record's id is a digest of the answer, so two different answers never share one.
    """
    outcome = PlanOutcome(
        found=answer.found,
        exact=answer.exact,
        verdict=answer.verdict,
        count=answer.count,
        duration=answer.duration,
        distance=answer.distance,
        age=answer.age,
        places=tuple(answer.places[:MAX_SHOWN_ITEMS]),
    )
    record = ToolRecord(
        id=f"plan-{hashlib.sha256(msgspec.json.encode(answer)).hexdigest()[:8]}",
        kind="answer",
        text=answer.text,
        position=answer.position,
        position_source=answer.candidates[0].position_source if answer.candidates else None,
        time=answer.time,
        answer=outcome,
        evidence=tuple(answer.evidence[:MAX_SHOWN_ITEMS]),
    )
    objects = {
        state.id: ToolRecord(state.id, "object", state.label, missing=state.status == "missing")
        for state in answer.objects
    }
    for candidate in answer.candidates:
        if candidate.object is not None:
            objects[candidate.object] = ToolRecord(
                id=candidate.object,
                kind="object",
                text=candidate.text,
                position=candidate.position,
                position_source=candidate.position_source,
                time=candidate.time,
                missing=candidate.missing,
                evidence=tuple(candidate.evidence[:MAX_SHOWN_ITEMS]),
            )
    result = truncated_result([record, *objects.values()][:MAX_RECORDS])
    has_more = max(len(objects), answer.count or 0) >= MAX_RECORDS
    return ToolResult(result.records, result.truncated or has_more)
