"""From a record that anyone may have written to an event that is fit for the ledger."""

import contextlib
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from waylog.schemas.codec import Undecodable, codec
from waylog.schemas.events import Origin, Worded, refusal
from waylog.schemas.fields import MAX_NAME_LENGTH, MAX_RECORD_BYTES, Ref
from waylog.schemas.identity import short_hash, with_ids
from waylog.schemas.ledger import Input
from waylog.topics.log import Log, Record

NO_SCOPE = ""
"""Where refusals go when their key names no scope."""


class Arrival(NamedTuple):
    scope: str
    event: Input
    input: Ref


def is_scope(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and "\N{REPLACEMENT CHARACTER}" not in name


def take_in(record: Record, log: Log) -> Arrival:
    """The record's event, with an id, or else a refusal that says what is wrong with it."""
    scope, event = checked(record, log)
    return Arrival(scope, event, record.ref)


def checked(record: Record, log: Log) -> tuple[str, Any]:
    """The scope, and what the record's topic holds or else a refusal."""
    scope = record.scope if is_scope(record.scope) else NO_SCOPE
    fields: dict[str, Any] = {}
    try:
        if scope == NO_SCOPE:
            raise ValueError("the key is no scope's name; key each record by its scope, in UTF-8")
        if record.partition not in log.partitions_with(record.topic, scope):
            raise ValueError(
                f"the key {scope!r} belongs in partition {log.partition_of(scope)}, not {record.partition}; "
                "use the murmur2 partitioner, which librdkafka calls murmur2_random"
            )
        if len(record.value) > MAX_RECORD_BYTES:
            with contextlib.suppress(Undecodable):
                fields = codec.fields(record.value)
            raise ValueError(
                f"{len(record.value):,} bytes is over the limit of {MAX_RECORD_BYTES:,} a record"
            )
        fields = codec.fields(record.value)
        event = msgspec.convert(fields, record.topic.holds)
        if isinstance(event, Worded) and not all(map(any, event.vectors.values())):
            raise ValueError("a vector is all zeros")
    except (Undecodable, ValueError) as error:
        # Such a record has no content to go by, so its place tells it from another like it.
        event = replace(refusal(str(error)), id=short_hash(record.ref, record.value), origin=_origin(fields))
    [event] = with_ids([event])
    return scope, event


def _origin(fields: dict[str, Any]) -> Origin | None:
    """A refused event still uses up its number, or its source would wait for it."""
    with contextlib.suppress(msgspec.ValidationError):
        return msgspec.convert(fields.get("origin"), Origin)
    return None
