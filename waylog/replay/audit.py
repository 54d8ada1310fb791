"""Reading records as they were written, and following one back to the inputs that caused it."""

from collections.abc import Iterator
from typing import Any

from waylog.errors import WaylogError
from waylog.processors.intake import NO_SCOPE
from waylog.schemas.codec import Undecodable, codec
from waylog.schemas.fields import Value
from waylog.topics.catalogue import OUTPUTS, Topic
from waylog.topics.log import Log, Record


class Logged(Value, frozen=True):
    topic: str
    partition: int
    offset: int
    value: dict[str, Any]


class Audit(Value, frozen=True):
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    rule: str | None
    chain: list[Logged]
    """The record itself, then each ledger record that it rests on, followed by that record's input."""


def records_of(log: Log, scope: str, topic: Topic, start: int) -> Iterator[Record]:
    """A reject may be for a record with the wrong partition or no usable key, so all partitions have some."""
    if topic is not Topic.REJECTS:
        return log.read_scope(topic, scope, start)
    everywhere = (
        record for partition in range(log.partitions) for record in log.read(topic, partition, start)
    )
    return (record for record in everywhere if record.scope in (scope, NO_SCOPE))


def logged(record: Record) -> Logged:
    try:
        value = codec.fields(record.value)
    except Undecodable as error:
        value = {"undecodable": str(error), "length": len(record.value)}
    return Logged(record.topic.value, record.partition, record.offset, value)


def audit(log: Log, scope: str, topic: Topic, offset: int) -> Audit:
    record = log.at(topic, log.partition_of(scope), offset)
    if record is None or record.scope != scope:
        raise WaylogError(
            f"Scope {scope!r} has no record at offset {offset} of {topic}. `waylog log {topic}` lists them."
        )
    chain = list(_chain(log, logged(record)))
    value = chain[0].value
    return Audit(value.get("before"), value.get("after"), value.get("rule"), chain)


def _chain(log: Log, link: Logged) -> Iterator[Logged]:
    yield link
    causes: list[tuple[Topic, int]] = []
    if link.topic in OUTPUTS:
        causes = [(Topic.LEDGER, offset) for offset in link.value["causes"]]
    elif link.topic == Topic.LEDGER and (ref := link.value["input"]):
        causes = [(Topic(ref["topic"]), ref["offset"])]
    for topic, offset in causes:
        if cause := log.at(topic, link.partition, offset):  # An operator may have let an input topic expire.
            yield from _chain(log, logged(cause))
