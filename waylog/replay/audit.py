"""Reading records as they were written, and following one back to the inputs that caused it."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any, Literal

import msgspec

from waylog.errors import NotFoundError
from waylog.processors.validation import NO_SCOPE
from waylog.schemas.codec import UndecodableRecord, codec
from waylog.schemas.fields import Ref, Value
from waylog.schemas.frames import FrameCaptured
from waylog.topics.catalogue import OUTPUTS, Topic
from waylog.topics.log import ReadableLog, Record


class DecodedRecord(Value, frozen=True):
    """A record of the log with its fields decoded, and where it stands."""

    topic: str
    partition: int
    offset: int
    value: dict[str, Any]
    """The record's fields. If it cannot be decoded, `undecodable` says why and `length` gives its bytes."""


class AuditTrail(Value, frozen=True, omit_defaults=True):
    """A record, traced back to the inputs that caused it."""

    before: dict[str, Any] | None
    """If the record is a mutation, the state that it replaced, as a dictionary. None if there was none."""
    after: dict[str, Any] | None
    """If the record is a mutation, the state that it left, as a dictionary."""
    rule: str | None
    """If the record is a mutation, the name of the rule that made it."""
    chain: list[DecodedRecord]
    """The record itself, then each ledger record that it rests on, followed by that record's input."""
    frame: Literal["stored", "expired"] | None
    """Whether the frame that it was made of is still on the log, if it was made of one."""
    expired: list[Ref] = []  # noqa: RUF012 (msgspec copies it.)
    """The inputs that the chain lacks because they have expired. Their ledger records hold their events."""


def scope_records(log: ReadableLog, scope: str, topic: Topic, start: int) -> Iterator[Record]:
    """Return a scope's records of one topic, from the offset `start` on.

    A reject may be for a record with the wrong partition or no usable key, so all partitions are read for
    those.
    """
    if topic is not Topic.REJECTS:
        return log.read_scope(topic, scope, start)
    partitions = (log.read(topic, partition, start) for partition in range(log.partitions))
    return (record for records in partitions for record in records if record.scope in (scope, NO_SCOPE))


class UnscopedRejects:
    """A count of the rejects that name no scope. Every scope lists them, and none has them in its counts."""

    def __init__(self, log: ReadableLog) -> None:
        self._log = log
        self._counted: dict[int, tuple[int, int]] = {}
        """For each partition, how far it has been read, and the count up to there."""

    def count(self) -> int:
        """Return how many there are, reading only the rejects that are new since the last call."""
        total = 0
        for partition in range(self._log.partitions):
            start, count = self._counted.get(partition, (0, 0))
            if (end := self._log.end(Topic.REJECTS, partition)) > start:
                records = self._log.read(Topic.REJECTS, partition, start, end)
                count += sum(record.scope == NO_SCOPE for record in records)
                self._counted[partition] = end, count
            total += count
        return total


def outputs_of(log: ReadableLog, scope: str, topic: Topic, cause: int) -> list[Record]:
    """Return what the ledger record at an offset wrote to a topic. Outputs are in order, so this bisects."""
    partition = log.partition_of(scope)

    def is_reached(offset: int) -> bool:
        record = next(log.read(topic, partition, offset), None)  # Offsets may skip.
        return record is None or codec.fields(record.value)["offset"] >= cause

    start = bisect_left(range(log.end(topic, partition)), True, key=is_reached)
    following = log.read(topic, partition, start)
    return list(takewhile(lambda record: codec.fields(record.value)["offset"] == cause, following))


def decode_record(record: Record) -> DecodedRecord:
    """Return a record with its fields decoded, or with the reason why they cannot be."""
    try:
        value = codec.fields(record.value)
    except UndecodableRecord as error:
        value = {"undecodable": str(error), "length": len(record.value)}
    return DecodedRecord(record.topic.value, record.partition, record.offset, value)


def audit(log: ReadableLog, scope: str, topic: Topic, offset: int) -> AuditTrail:
    """Trace the scope's record at an offset of a topic back to its causes."""
    candidates = (log.at(topic, partition, offset) for partition in log.partitions_with(topic, scope))
    if (record := next((found for found in candidates if found and found.scope == scope), None)) is None:
        is_gap = offset < log.end(topic, partition := log.partition_of(scope)) and not log.at(
            topic, partition, offset
        )
        gone = " If it had one, that has expired or was purged." if is_gap else ""
        raise NotFoundError(
            f"Scope {scope!r} has no record at offset {offset} of {topic}.{gone} "
            f"`waylog log {topic}` lists them."
        )
    chain = list(_cause_chain(log, decode_record(record)))
    value, is_stored = chain[0].value, any(link.topic == Topic.FRAMES for link in chain)
    events = (link.value["event"] for link in chain if link.topic == Topic.LEDGER)
    had_frame = any(event.get("frame") for event in events if event["type"] != "map")
    frame: Any = "stored" if is_stored else "expired" if had_frame else None
    found = {Ref(link.topic, link.partition, link.offset) for link in chain}
    inputs = (link.value["input"] for link in chain if link.topic == Topic.LEDGER)
    expired = [ref for given in inputs if given and (ref := Ref(**given)) not in found]
    return AuditTrail(value.get("before"), value.get("after"), value.get("rule"), chain, frame, expired)


def stored_frame(log: ReadableLog, ref: Ref | None) -> FrameCaptured | None:
    """Return the frame that a reference points to, or None if it has expired or cannot be decoded."""
    if ref and ref.partition < log.partitions and (record := log.at(Topic.FRAMES, ref.partition, ref.offset)):
        with suppress(UndecodableRecord, msgspec.ValidationError):
            return codec.decode(record.value, FrameCaptured)
    return None


def _cause_chain(log: ReadableLog, link: DecodedRecord) -> Iterator[DecodedRecord]:
    """Yield a record and then, depth first, its causes: ledger records, their inputs and their frames."""
    yield link
    causes: list[tuple[Topic, int]] = []
    if link.topic in OUTPUTS:
        causes = [(Topic.LEDGER, offset) for offset in link.value["causes"]]
    elif link.topic == Topic.LEDGER and (ref := link.value["input"]):
        causes = [(Topic(ref["topic"]), ref["offset"])]
    for topic, offset in causes:
        if cause := log.at(topic, link.partition, offset):  # An input may have expired.
            yield from _cause_chain(log, decode_record(cause))
    if link.topic == Topic.LEDGER and (frame_ref := (link.value["event"]["origin"] or {}).get("frame")):
        ref = Ref(**frame_ref)
        if frame := stored_frame(log, ref):
            images = {"image": frame.image, "depth": frame.depth}
            sizes = {name: f"{len(image)} bytes" for name, image in images.items() if image}
            value = msgspec.to_builtins(frame) | sizes
            yield DecodedRecord(Topic.FRAMES.value, ref.partition, ref.offset, value)
