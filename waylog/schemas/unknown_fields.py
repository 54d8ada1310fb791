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

MAX_FIELDS_SHOWN = 50
MAX_NAME_SHOWN = 60
UNSTORED_FIELDS: dict[type, set[str]] = {Keyframe: {"type", "robot"}}
"""Read, but not stored: a keyframe may be given as a pose event."""

logger = logging.getLogger(__name__)


class FieldLayout(NamedTuple):
    """The field names that a record may have, and the layouts of the records inside it."""

    names: frozenset[str]
    nested: dict[str, "FieldLayout"]


def unknown_fields(written: Mapping[str, Any], record_type: type[Event]) -> set[str]:
    """Return the fields of a JSON event that its type ignores. A nested one reads like `labels.colour`."""
    found: set[str] = set()
    _collect_unknown(written, _layout(record_type), "", found)
    return found


def names_to_show(names: Iterable[str]) -> list[str]:
    """Return the first `MAX_FIELDS_SHOWN` of the names, in sorted order."""
    return sorted(names)[:MAX_FIELDS_SHOWN]


class FieldWarnings:
    """A logger of the unknown fields in one stream of events: each once, up to `MAX_FIELDS_SHOWN`."""

    def __init__(self) -> None:
        self._logged: set[str] = set()

    def warn(self, source: str, names: set[str]) -> None:
        """Log those of the unknown field names that have not been logged yet."""
        if names and (
            new := names_to_show(names - self._logged)[: max(0, MAX_FIELDS_SHOWN - len(self._logged))]
        ):
            self._logged.update(new)
            logger.warning("%s: ignored unknown fields: %s", source, ", ".join(new))


def _collect_unknown(record: Mapping[Any, Any], layout: FieldLayout, path: str, found: set[str]) -> None:
    """Add to `found` the dotted paths of the unknown fields in a record and in the records inside it."""
    if not record.keys() <= layout.names:
        record = {str(name).strip().lower(): value for name, value in record.items()}
        for name in record.keys() - layout.names:
            found.add(path + (name if name.isprintable() else ascii(name))[:MAX_NAME_SHOWN])
    for name, inner in layout.nested.items():
        value = record.get(name)
        for item in value if isinstance(value, list | tuple) else (value,):
            if isinstance(item, dict | Mapping):  # The check for a dict is the quicker one.
                _collect_unknown(item, inner, f"{path}{name}.", found)


@cache
def _layout(record_type: type[msgspec.Struct]) -> FieldLayout:
    """Return the field names that a record type accepts in JSON, nested ones included."""
    info = inspect.type_info(record_type)
    assert isinstance(info, inspect.StructType)
    names = {field.encode_name for field in info.fields} | UNSTORED_FIELDS.get(record_type, set())
    nested = {
        field.name: _layout(inner)
        for field in info.fields
        if field.name not in INTERNAL_FIELDS and (inner := _record_type_in(field.type))
    }
    return FieldLayout(frozenset(names | {info.tag_field} if info.tag_field else names), nested)


def _record_type_in(info: inspect.Type) -> type[msgspec.Struct] | None:
    """Return the record type that a field holds, whether alone, in a list or as an option."""
    match info:
        case inspect.StructType():
            return info.cls
        case inspect.CollectionType():
            return _record_type_in(info.item_type)
        case inspect.UnionType():
            return next(filter(None, map(_record_type_in, info.types)), None)
    return None
