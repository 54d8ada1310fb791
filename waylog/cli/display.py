"""Results as text for people."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from waylog.queries.captions import CaptionResults
from waylog.queries.find import FoundObject, ObjectResults
from waylog.queries.questions.answer import Answer
from waylog.queries.scopes import ScopeSummary
from waylog.queries.visibility import is_doubtful, is_ignored
from waylog.replay.audit import AuditTrail, DecodedRecord
from waylog.replay.verification import VerifyResult
from waylog.schemas.positions import format_position
from waylog.schemas.records import ObjectState
from waylog.schemas.times import format_duration, to_iso

SIMILAR_HEADING = "Similar, but not what you asked for:"


def escape_unprintable(text: str) -> str:
    """Escape control characters, so that a label cannot move the cursor or recolour the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_table(rows: Iterable[Sequence[object]], headers: Sequence[str] = ()) -> str:
    """Format rows as aligned columns, with each cell escaped."""
    from tabulate import tabulate

    cells = [[escape_unprintable(str(cell)) for cell in row] for row in rows]
    return tabulate(cells, headers, tablefmt="simple" if headers else "plain", disable_numparse=True)


def format_objects(objects: Sequence[ObjectState], score: str, nothing: str = "No objects.") -> str:
    """Format objects as a table. `score` is `confidence`, or a heading that says what their scores are."""
    rows = [
        (
            state.id,
            f"{state.confidence if score == 'confidence' else state.score:.2f}",
            format_position(state.position),
            state.sightings,
            format_last_seen(state),
            label_with_status(state),
        )
        for state in objects
    ]
    return format_table(rows, ("id", score, "x, y, z", "seen", "last seen", "label")) if rows else nothing


def format_object_results(found: ObjectResults) -> str:
    """Format the objects that match, or if none does, the similar ones."""
    parts = [format_objects(found.objects, "match", "Not seen.")]
    if found.similar and not found.objects:
        parts.append(f"{SIMILAR_HEADING}\n{format_objects(found.similar, 'match')}")
    return "\n\n".join([*parts, escape_unprintable(found.left_out)] if found.left_out else parts)


def label_with_status(state: ObjectState) -> str:
    """Return an object's label, followed by its status unless it is present, and by any other marks."""
    marks = {
        state.status: state.status != "present",
        "doubtful": is_doubtful(state),
        "ignored": is_ignored(state),
        "moving": state.moving,
        "by appearance": isinstance(state, FoundObject) and state.matched_by == "appearance",
    }
    return state.label + "".join(f" ({mark})" for mark, applies in marks.items() if applies)


def format_last_seen(state: ObjectState) -> str:
    """Format when an object was last seen, with its age unless the time is a simulator's, starting at 0."""
    moment, age = to_iso(state.last_seen), time.time() - state.last_seen
    return f"{moment}, {format_duration(age)} ago" if 0 <= age < state.last_seen else moment


def format_caption_results(found: CaptionResults) -> str:
    """Format the captions that match, or if none does, the similar ones."""
    blocks = "\n".join(
        f"{to_iso(caption.time)}  at {format_position(caption.position)}  score {caption.score:.2f}\n"
        f"  {escape_unprintable(caption.text)}"
        for caption in found.captions or found.similar
    )
    if found.captions or not found.similar:
        return blocks or "No captions."
    return f"No captions.\n\n{SIMILAR_HEADING}\n{blocks}"


def format_answer(answer: Answer) -> str:
    """Format an answer's text, its candidates if it has several, and the commands that show its evidence."""
    parts = ["\n".join(map(escape_unprintable, answer.text.splitlines()))]
    if len(answer.candidates) > 1:
        rows = [
            (format_position(candidate.position), to_iso(candidate.time), f"{candidate.text:.70}")
            for candidate in answer.candidates
        ]
        parts.append(format_table(rows, ("x, y, z", "time", "seen as")))
    if answer.plan:
        parts.append(f"Plan: {_compact_json(msgspec.to_builtins(answer.plan))}")
    if answer.evidence:
        parts.append(
            "\n".join(f"Evidence: waylog audit --topic ledger {ref.offset}" for ref in answer.evidence)
        )
    return "\n\n".join(parts)


def format_verify_result(result: VerifyResult) -> str:
    if result.offset is None:
        return "The ledger is empty."
    return f"The projection matches the ledger up to offset {result.offset}, with digest {result.digest}."


def format_status(status: Mapping[str, Any]) -> str:
    lag = ", ".join(f"{role} {records}" for role, records in status["lag"].items())
    rows = {**status, "frame": status["frame"] or "none yet", "lag": lag}
    if progress := status.get("rebuilding"):
        rows["rebuilding"] = (
            f"{progress['folded']:,} of {progress['total']:,} ledger records; the counts are of those"
        )
    frames, outage = rows.pop("waiting_frames"), rows.pop("outage")
    if frames:
        rows["frames"] = f"{frames} waiting for the perceiver"
    if outage:
        rows["outage"] = f"since {to_iso(outage['since'])}: {outage['cause']}"
    if disk := rows.pop("disk", None):
        parts = [
            f"{part} {_format_bytes(disk[part])}" for part in ("log", "projections", "spool") if disk[part]
        ]
        rows["disk"] = _format_bytes(disk["bytes"]) + (f" ({', '.join(parts)})" if parts else "")
        rows["growth"] = f"{_format_bytes(disk['bytes_per_day'])} a day"
        lasts = (
            ""
            if disk["days_left"] is None
            else f", enough for {disk['days_left']:,.{int(disk['days_left'] < 10)}f} days"
        )
        rows["free"] = _format_bytes(disk["free"]) + lasts
    return format_table(rows.items())


def _format_bytes(size: int) -> str:
    power = min(4, (len(str(abs(size))) - 1) // 3)
    return f"{size / 1000**power:.{min(power, 1)}f} {('B', 'KB', 'MB', 'GB', 'TB')[power]}"


def format_scopes(scopes: Sequence[ScopeSummary]) -> str:
    rows = [
        (
            summary.scope,
            summary.objects,
            summary.captions,
            summary.rejects,
            to_iso(summary.newest) if summary.newest else "",
        )
        for summary in scopes
    ]
    return format_table(rows, ("scope", "objects", "captions", "rejects", "newest")) if rows else "No scopes."


def format_record(record: DecodedRecord) -> str:
    return f"{record.topic}/{record.partition}@{record.offset}  {_compact_json(record.value)}"


def format_audit(audit: AuditTrail) -> str:
    """Format what a record changed, and the chain of records that caused it."""
    head = {"rule": audit.rule, "before": _compact_json(audit.before), "after": _compact_json(audit.after)}
    chain = [format_record(link) for link in audit.chain]
    chain += [
        f"{ref.topic}/{ref.partition}@{ref.offset}  has expired. The ledger has its event."
        for ref in audit.expired
    ]
    chain += ["Its frame has expired, was purged, or was never stored."] if audit.frame == "expired" else []
    return "\n".join([format_table(head.items()), "", "Caused by:", *chain[1:]] if audit.rule else chain)


def _compact_json(value: Any) -> str:
    return escape_unprintable(json.dumps(_without_empty_fields(value), ensure_ascii=False))


def _without_empty_fields(value: Any) -> Any:
    """Return a value for display: without vectors and null fields, and with bytes as their length."""
    if isinstance(value, Mapping):
        kept = (name for name, item in value.items() if name != "vectors" and item is not None)
        return {name: _without_empty_fields(value[name]) for name in kept}
    if isinstance(value, list):
        return [_without_empty_fields(item) for item in value]
    return f"{len(value)} bytes" if isinstance(value, bytes) else value
