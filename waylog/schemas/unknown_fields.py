"""Finding the fields of a JSON event that Waylog ignores, and warning of them."""

import logging
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from waylog.schemas.edits import Keyframe
from waylog.schemas.events import Event
from waylog.schemas.json_events import INTERNAL_FIELDS
from waylog.schemas.task_events import Wanted

MAX_NAMED = 50
MAX_NAME_SHOWN = 60
UNSTORED_FIELDS: dict[type, set[str]] = {Wanted: {"value"}, Keyframe: {"type", "robot"}}
"""Read, but not stored. `parse_event` checks a goal's value, and a keyframe may be given as a pose event."""

logger = logging.getLogger(__name__)


class FieldLayout(NamedTuple):
    """The names that a record may have, and the layouts of the records inside it."""

    names: frozenset[str]
    nested: dict[str, "FieldLayout"]


def unknown_fields(written: Mapping[str, Any], kind: type[Event]) -> set[str]:
    """Return the fields that an event of this kind ignores. A nested one is named as in `labels.colour`."""
    found: set[str] = set()
    _collect(written, _layout(kind), "", found)
    return found


def names_to_show(names: Iterable[str]) -> list[str]:
    """Return the names to show: sorted, and not too many."""
    return sorted(names)[:MAX_NAMED]


class FieldWarnings:
    """Logs the unknown fields of one stream of events, each name once and at most `MAX_NAMED` in all."""

    def __init__(self) -> None:
        self._named: set[str] = set()

    def warn(self, source: str, names: set[str]) -> None:
        if names and (new := names_to_show(names - self._named)[: max(0, MAX_NAMED - len(self._named))]):
            self._named.update(new)
            logger.warning("%s: ignored unknown fields: %s", source, ", ".join(new))


def _collect(record: Mapping[Any, Any], layout: FieldLayout, path: str, found: set[str]) -> None:
    if not record.keys() <= layout.names:
        record = {str(name).strip().lower(): value for name, value in record.items()}
        for name in record.keys() - layout.names:
            found.add(path + (name if name.isprintable() else ascii(name))[:MAX_NAME_SHOWN])
    for name, inner in layout.nested.items():
        value = record.get(name)
        for item in value if isinstance(value, list | tuple) else (value,):
            if isinstance(item, dict | Mapping):  # The check for a dict is the quicker one.
                _collect(item, inner, f"{path}{name}.", found)


@cache
def _layout(kind: type[msgspec.Struct]) -> FieldLayout:
    info = inspect.type_info(kind)
    assert isinstance(info, inspect.StructType)
    names = {field.name for field in info.fields} | UNSTORED_FIELDS.get(kind, set())
    nested = {
        field.name: _layout(inner)
        for field in info.fields
        if field.name not in INTERNAL_FIELDS and (inner := _record_in(field.type))
    }
    return FieldLayout(frozenset(names | {info.tag_field} if info.tag_field else names), nested)


def _record_in(info: inspect.Type) -> type[msgspec.Struct] | None:
    """Return the record type that a field holds, whether alone, in a list or as an option."""
    match info:
        case inspect.StructType():
            return info.cls
        case inspect.CollectionType():
            return _record_in(info.item_type)
        case inspect.UnionType():
            return next(filter(None, map(_record_in, info.types)), None)
    return None
