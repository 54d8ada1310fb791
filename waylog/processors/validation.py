"""Validation of input records, which anyone may have written, into events that are fit for the ledger."""

import contextlib
import logging
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from waylog.projections.faults import RETRYABLE_ERRORS
from waylog.schemas.codec import UndecodableRecord, codec
from waylog.schemas.events import InputRefused, Origin, TextEvent, refusal
from waylog.schemas.fields import MAX_NAME_LENGTH, MAX_RECORD_BYTES, Ref
from waylog.schemas.handover import handover
from waylog.schemas.identity import short_hash, with_ids
from waylog.schemas.ledger import InputEvent
from waylog.topics.log import Log, Record

NO_SCOPE = ""
"""Where refusals go when their key names no scope."""

logger = logging.getLogger(__name__)


class ValidatedInput(NamedTuple):
    """A checked event, or the refusal that replaces it, with its scope and its record's address."""

    scope: str
    event: InputEvent
    input: Ref


def is_scope(name: str) -> bool:
    """Return whether a text is a valid name for a scope."""
    return 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and "\N{REPLACEMENT CHARACTER}" not in name


def validate_input(record: Record, log: Log) -> ValidatedInput:
    """Return an input record's event, with an id, or else a refusal that says what is wrong with it."""
    scope, event = decode_or_refuse(record, log)
    return ValidatedInput(scope, event, record.ref)


def decode_or_refuse(record: Record, log: Log) -> tuple[str, Any]:
    """Check and decode a record. Return its scope, and its event or else a refusal that says why not."""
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
            with contextlib.suppress(Exception):  # Only its origin is wanted.
                fields = codec.fields(record.value)
            raise ValueError(
                f"{len(record.value):,} bytes is over the limit of {MAX_RECORD_BYTES:,} a record"
            )
        if event := handover.take(record.value, record.topic.holds):
            fields = {"origin": event.origin}
        else:
            fields = codec.fields(record.value, record.topic.holds)
            event = msgspec.convert(fields, record.topic.holds)
        if isinstance(event, TextEvent) and not all(map(any, event.vectors.values())):
            raise ValueError("a vector is all zeros")
        [event] = with_ids([event])
    except (UndecodableRecord, ValueError) as error:
        # Such a record has no content to go by, so its address tells it from another like it.
        origin = _salvage_origin(fields)
        event = replace(refusal(str(error)), id=short_hash(record.ref, record.value), origin=origin)
    except RETRYABLE_ERRORS:
        raise
    except Exception as error:
        event = refusal_for_fault(error, record.ref, _salvage_origin(fields))
    return scope, event


def refusal_for_fault(error: Exception, ref: Ref, origin: Origin | None) -> InputRefused:
    """Log an unexpected error on one record, and return the refusal that stands in for the record."""
    reason = f"offset {ref.offset} of {ref.topic} could not be processed: {type(error).__name__}: {error}"
    event = refusal(reason)
    logger.warning("A record is refused, as %s", event.reason, exc_info=error)
    return replace(event, id=short_hash(ref, event.reason), origin=origin)


def _salvage_origin(fields: dict[str, Any]) -> Origin | None:
    """Return the origin among a refused record's fields, or None if it cannot be read.

    A refused event still uses up its number, or its source would wait for it.
    """
    with contextlib.suppress(msgspec.ValidationError):
        return msgspec.convert(fields.get("origin"), Origin)
    return None
