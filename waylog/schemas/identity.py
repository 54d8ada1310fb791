"""Content hashes and default ids of events. They never depend on offsets, so every log gives the same."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TypeVar

import msgspec
from msgspec.structs import FieldInfo, replace

from waylog.schemas.events import Event, Observation
from waylog.schemas.frames import FrameCaptured

E = TypeVar("E", bound=Event)

NON_CONTENT_FIELDS = {
    "id",
    "origin",
    "vectors",
    "detector",
    "captioner",
    "vocabulary",
    "image_embedder",
    "dimensions",
    "basis",
}

EVENT_HASH_DIGITS = 13
"""The digits of a sighting's id that hash its event's key. The rest are its index among the labels."""


def short_hash(*parts: object) -> str:
    """Return the first 24 hex digits of the SHA-256 of the parts, encoded as JSON."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:24]


def id_prefix(key: tuple[str, str, str]) -> str:
    """Return the start of the ids of the sightings of the observation with this key."""
    return short_hash(key)[:EVENT_HASH_DIGITS]


def content_hash(event: Event) -> str:
    """Return a hash of what an event says, leaving out its id, its origin and the like.

    Fields at their defaults do not count, so an event keeps its hash when its schema gains a field. Nor do
    the detections of a frame that is only tracked, as nothing is made of them.
    """
    if isinstance(event, FrameCaptured) and event.is_only_tracked:
        event = replace(event, detections=[])
    values = ((field, getattr(event, field.name)) for field in _content_fields(type(event)))
    return short_hash(event.type, {field.name: value for field, value in values if value != field.default})


def is_perceived(event: Event) -> bool:
    """Return whether a perceiver made an event. If its frame was never stored, that shows by its id alone."""
    if event.origin and event.origin.frame:
        return True
    if not (isinstance(event, Observation) and event.frame):
        return False
    return event.id == short_hash(event.frame, event.type, event.model)


def with_ids(events: Iterable[E], keep: Callable[[E], bool] = lambda event: False) -> Iterator[E]:
    """Yield the events, giving an id to each that has none unless `keep` is true of it.

    The id comes from the event's content, and from how often that content has occurred.
    """
    occurrences: Counter[str] = Counter()
    for event in events:
        if event.id is None and not keep(event):
            content = content_hash(event)
            event = replace(event, id=short_hash(content, occurrences[content]))
            occurrences[content] += 1
        yield event


@cache
def _content_fields(event_type: type[Event]) -> list[FieldInfo]:
    """Return the fields of an event type that count towards its content hash."""
    return [field for field in msgspec.structs.fields(event_type) if field.name not in NON_CONTENT_FIELDS]
