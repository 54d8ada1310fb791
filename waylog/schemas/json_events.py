"""Events as JSON objects, the form in which people write them and `export` writes them."""

import base64
import math
import re
import unicodedata
from collections.abc import Mapping
from datetime import datetime
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from waylog.schemas.edits import Purge
from waylog.schemas.events import Event, TextEvent
from waylog.schemas.ledger import SourceEvent
from waylog.schemas.retention import SetRetention
from waylog.schemas.task_events import PauseTasks
from waylog.schemas.times import to_seconds

MAX_NESTING = 8
FLOATS = frozenset({float})
EVENT_TYPES: dict[str, type[SourceEvent]] = {
    kind.__struct_config__.tag: kind
    for kind in get_args(SourceEvent)
    if kind not in (Purge, PauseTasks, SetRetention)
}

KEYED_BY_TEXT = {"vectors"}
"""Mappings whose keys are the user's own texts, and so keep their case."""
NAME_FIELDS = {
    "id",
    "robot",
    "camera",
    "source",
    "observation",
    "task",
    "goal",
    "after",
    "object",
    "others",
    "into",
    "edit",
    "by",
    "name",
    "entity",
}
"""Fields in which an integer is taken as a name."""
KEYWORD_FIELDS = {"status", "kind", "lens", "colour", "holds"}
"""Fields whose values are put in lower case."""
IMAGE_FIELDS = ("image", "depth")
INTERNAL_FIELDS = ("origin", "detector", "captioner", "vocabulary", "image_embedder", "watched")
"""Fields that JSON may not set. They say whether an event is live, and which models a machine loads."""


def parse_event(written: Mapping[str, Any], *, verbatim: bool = False) -> SourceEvent:
    """Turn a JSON object into a checked event, or raise `ValueError` with a reason that its author can use.

    What Waylog wrote itself is read `verbatim`, as tidying its texts would make it another event.
    """
    tidied = _normalise(written, "", 0)
    fields = dict(written) if verbatim else tidied
    if "type" not in fields:
        raise ValueError(f"no type; give one of {', '.join(EVENT_TYPES)}")
    fields["type"] = str(fields["type"]).lower()
    if fields["type"] not in EVENT_TYPES:
        raise ValueError(f"unknown type {fields['type']!r}; the types are {', '.join(EVENT_TYPES)}")
    for name in ("time", "deadline") if fields["type"] == "task" else ("time",):
        if type(fields.get(name)) in (str, int, float, datetime):
            fields[name] = to_seconds(fields[name])
    for name in ("labels", "detections"):
        if isinstance(labels := fields.get(name), list):
            fields[name] = [
                {"text": label} if isinstance(label, str) else label for label in labels if label != ""
            ]
    if fields["type"] == "frame":
        fields |= {
            name: decode_inline_image(fields[name])
            for name in IMAGE_FIELDS
            if isinstance(fields.get(name), str)
        }
    if fields["type"] == "relation" and isinstance(fields.get("source"), str):
        fields["source"] = fields["source"].lower()
    for name in INTERNAL_FIELDS:
        fields.pop(name, None)
    event: SourceEvent = msgspec.convert(fields, EVENT_TYPES[fields["type"]], strict=False)
    if isinstance(event, TextEvent) and event.vectors:
        used = {text: event.vectors[text] for text in event.texts if text in event.vectors}
        return replace(event, vectors=used)
    return event


def decode_inline_image(image: str) -> bytes:
    """Return the bytes of an image that is given in base64, bare or as a data URI."""
    try:
        return base64.b64decode(re.sub(r"^data:[^,]*,|\s", "", image), validate=True)
    except ValueError:
        raise ValueError("an image must come inline, in base64; only a file can give a path") from None


def event_fields(event: Event) -> dict[str, Any]:
    """Return the JSON object that `parse_event` turns back into this event, apart from its origin."""
    fields = msgspec.to_builtins(event)
    return {name: value for name, value in fields.items() if name != "origin" and value not in (None, {})}


def _normalise(value: Any, name: str, depth: int) -> Any:
    """Return a JSON value with its keys in lower case, its texts trimmed and its nulls dropped.

    `name` is the field that holds the value. Raises `ValueError` for what no record can hold.
    """
    if depth > MAX_NESTING:
        raise ValueError(f"nested more than {MAX_NESTING} deep")
    # Nearly all of a frame is floats and lists of them. If their sum is finite, so is each.
    if (kind := type(value)) is float:
        if math.isfinite(value):
            return value
    elif kind is list:
        if depth < MAX_NESTING and FLOATS.issuperset(map(type, value)) and math.isfinite(sum(value)):
            return value.copy()
    elif kind is not str and kind is not dict and hasattr(value, "tolist"):  # NumPy's arrays and numbers.
        value = value.tolist()
    if isinstance(value, str):
        text = (value if value.isascii() else _normalise_unicode(value, name)).strip()
        return text.lower() if name in KEYWORD_FIELDS else text
    if (kind is dict or isinstance(value, Mapping)) and name not in KEYED_BY_TEXT:
        fields = {}
        for written_key, item in value.items():
            if item is not None:
                key = str(written_key).strip().lower()
                fields[key] = _normalise(item, key, depth + 1)
        return fields
    if isinstance(value, list | tuple):
        items = [_normalise(item, name, depth + 1) for item in value]
        if name == "fact" and items and isinstance(items[0], str):
            items[0] = items[0].lower()
        return items
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{name} is {'NaN' if math.isnan(value) else 'infinite'}")
    if name in NAME_FIELDS and type(value) is int:
        return str(value)
    return value


def _normalise_unicode(text: str, name: str) -> str:
    """Return a field's text in composed form, with plain spaces for those that do not break."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{name} is not UTF-8; save the file as UTF-8") from None
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
