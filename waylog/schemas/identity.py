"""Default ids. They come from content, never from offsets, so they are the same on every log."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TypeVar

import msgspec
from msgspec.structs import FieldInfo, replace

from waylog.schemas.events import Event

E = TypeVar("E", bound=Event)

NON_CONTENT_FIELDS = {"id", "origin", "vectors", "detector", "captioner", "dimensions", "basis"}

EVENT_HASH_DIGITS = 13
"""So much of a sighting's id is the hash of its event's key. The rest is its index among the labels."""


def short_hash(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:24]


def content_hash(event: Event) -> str:
    """Fields at their defaults do not count, so an event keeps its hash when its schema gains a field."""
    values = ((field, getattr(event, field.name)) for field in _content_fields(type(event)))
    return short_hash(event.type, {field.name: value for field, value in values if value != field.default})


def with_ids(events: Iterable[E], keep: Callable[[E], bool] = lambda event: False) -> Iterator[E]:
    """Give each event that has no id one from its content, and from how often that content has occurred."""
    occurrences: Counter[str] = Counter()
    for event in events:
        if event.id is None and not keep(event):
            content = content_hash(event)
            event = replace(event, id=short_hash(content, occurrences[content]))
            occurrences[content] += 1
        yield event


@cache
def _content_fields(kind: type[Event]) -> list[FieldInfo]:
    return [field for field in msgspec.structs.fields(kind) if field.name not in NON_CONTENT_FIELDS]
