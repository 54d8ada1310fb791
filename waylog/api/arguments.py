"""The checks on arguments, which every shell reaches through `Memory`.

Each returns the value in the form that the rest of the code takes, or raises InvalidInputError.
"""

import contextlib
import math
import os
import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from time import time as now
from typing import Any, cast, get_args

import msgspec

from waylog.api.vocabulary import read_vocabulary, read_words
from waylog.connectors.files.frame_files import FrameFiles
from waylog.connectors.files.json_records import read_task
from waylog.connectors.files.options import IngestOptions, PlanarPose
from waylog.errors import InvalidInputError
from waylog.processors.validation import is_scope
from waylog.projections.words import query_phrases
from waylog.queries.captions import CaptionQuery
from waylog.queries.questions.scenes import MemoryMode
from waylog.schemas.fields import MAX_COORDINATE, MAX_EDITED_OBJECTS, MAX_NAME_LENGTH
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.json_events import IMAGE_FIELDS, parse_event
from waylog.schemas.ledger import InputEvent, SourceEvent
from waylog.schemas.records import ObjectState
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import Fact, StartTask
from waylog.schemas.times import TimeArgument, to_seconds
from waylog.schemas.unknown_fields import FieldWarnings, unknown_fields

NEAR_METRES = 10.0
"""How far from a position a search of captions by text looks, unless it is given a radius."""
MEMORY_MODES = get_args(MemoryMode)

PathArgument = str | os.PathLike[str]


def scope(name: str) -> str:
    """Check the name of a scope."""
    if not (isinstance(name, str) and is_scope(name)):
        raise InvalidInputError(
            f"A scope's name is 1 to {MAX_NAME_LENGTH} printable characters, unlike {name!r:.60}."
        )
    return name


def count(value: int | str, what: str = "The limit") -> int:
    """Check a whole number from 1. `what` names it in the message."""
    if not str(value).isdecimal() or not 0 < int(value) < 2**31:
        raise InvalidInputError(f"{what} must be a whole number from 1 to {2**31 - 1}, not {value!r}.")
    return int(value)


def offset(value: int | str) -> int:
    """Check the offset of a record in a topic."""
    if not str(value).isdecimal() or int(value) >= 2**62:
        raise InvalidInputError(
            f"An offset is a whole number from 0, as `waylog log` shows, not {value!r:.60}."
        )
    return int(value)


def is_object_id(value: object) -> bool:
    """Return whether a value that may be an offset is an object's id, or the start of one with a letter."""
    return isinstance(value, str) and bool(
        re.fullmatch(r"(?i)\d{16}|(?=\d*[a-f])[\da-f]{4,16}", value.strip())
    )


def point(xy: Sequence[float]) -> tuple[float, float]:
    """Check an x and a y of the floor plan."""
    with contextlib.suppress(TypeError, ValueError):
        x, y = map(float, xy)
        if abs(x) <= MAX_COORDINATE and abs(y) <= MAX_COORDINATE:
            return x, y
    raise InvalidInputError(
        f"A position is an x and a y, each within {MAX_COORDINATE:g} m of 0, unlike {xy}."
    )


def floor(z: float) -> float:
    """Check the z of a floor."""
    with contextlib.suppress(TypeError, ValueError):
        if abs(height := float(z)) <= MAX_COORDINATE:
            return height
    raise InvalidInputError(f"A floor is a z within {MAX_COORDINATE:g} m of 0, unlike {z!r:.60}.")


def radius(metres: float) -> float:
    """Check a search radius, which may be infinite."""
    if not metres >= 0:
        raise InvalidInputError(f"The radius must be 0 or more metres, not {metres}.")
    return metres


def time(value: TimeArgument) -> float:
    """Return Unix seconds, from seconds, ISO 8601 with a zone, or an aware datetime."""
    try:
        return to_seconds(value)
    except ValueError as error:
        raise InvalidInputError(f"Cannot use that time: {error}") from None


def optional_time(value: TimeArgument | None) -> float | None:
    return None if value is None else time(value)


def memory_mode(name: str) -> MemoryMode:
    """Check the choice between the graph of objects, the captions and both."""
    if name not in MEMORY_MODES:
        raise InvalidInputError(f"The memory is one of {', '.join(MEMORY_MODES)}, not {name!r}.")
    return cast(MemoryMode, name)


def planar_pose(given: str | Sequence[float], option: str) -> PlanarPose:
    """Return x, y and yaw, from three numbers or a text of them. `option` names it in the message."""
    with contextlib.suppress(TypeError, ValueError):
        x, y, yaw = map(float, given.replace(",", " ").split() if isinstance(given, str) else given)
        if all(abs(number) <= MAX_COORDINATE for number in (x, y, yaw)):
            return x, y, yaw
    raise InvalidInputError(
        f"--{option} is X,Y,YAW in metres and radians, as in 1.5,-2,0, unlike {given!r:.60}."
    )


def _intrinsics(given: str | Sequence[float]) -> tuple[float, ...]:
    """Return fx, fy, cx and cy, from four numbers or a text of them."""
    with contextlib.suppress(TypeError, ValueError):
        fx, fy, cx, cy = map(float, given.replace(",", " ").split() if isinstance(given, str) else given)
        if min(fx, fy) >= 1e-3 and all(abs(number) <= MAX_COORDINATE for number in (fx, fy, cx, cy)):
            return fx, fy, cx, cy
    raise InvalidInputError(
        f"--intrinsics is FX,FY,CX,CY in pixels, as in 525,525,319.5,239.5, unlike {given!r:.60}."
    )


def ingest_options(**given: Any) -> IngestOptions:
    """Check the options of an ingest. One that is None takes its default."""
    options = {name: value for name, value in given.items() if value is not None}
    for name in options.keys() & {"pose", "origin"}:
        options[name] = planar_pose(options[name], name)
    for name in options.keys() & {"cameras", "tf", "detections"}:
        options[name] = [options[name]] if isinstance(options[name], str) else options[name]
    for name in options.keys() & {"detector", "captioner", "image_embedder"}:
        options[name] = _resolve_model_name(str(options[name]))
    if "vocabulary" in options:
        options["vocabulary"] = read_vocabulary(options["vocabulary"])
    if "classes" in options:
        options["classes"] = read_words(options["classes"])
    if "intrinsics" in options:
        options["intrinsics"] = _intrinsics(options["intrinsics"])
    if isinstance(options.get("trajectory"), os.PathLike):
        options["trajectory"] = os.fspath(options["trajectory"])
    if "start" in options:
        options["start"] = time(options["start"])
    if unknown := options.keys() - (known := IngestOptions.__annotations__):
        raise InvalidInputError(f"There is no option {min(unknown)!r}; there are {', '.join(known)}.")
    try:
        return msgspec.convert(options, IngestOptions, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"An option is invalid: {error}") from None


def live_event(fields: Mapping[str, Any], unknown: set[str]) -> SourceEvent:
    """Parse a caller's event, and add the names of the fields that it ignores to `unknown`.

    A frame's image is bytes, base64, or a `Path`. A text is never a path: it may come from afar.
    """
    try:
        if not isinstance(fields, Mapping):
            raise ValueError(f"an event is a mapping, not a {type(fields).__name__}")
        paths = {key: Path(fields[key]) for key in IMAGE_FIELDS if isinstance(fields.get(key), os.PathLike)}
        event = parse_event({**fields, **dict.fromkeys(paths, b"")})
        unknown |= unknown_fields(fields, type(event))
        return FrameFiles(event, paths).load() if isinstance(event, FrameCaptured) else event
    except ValueError as error:
        raise InvalidInputError(f"Invalid event, so nothing was appended: {error}") from None


def settings(changes: Mapping[str, float | str]) -> tuple[str | None, dict[str, float]]:
    """Check changes to the settings, and return the embedder, if one is named, and the thresholds."""
    if not isinstance(changes, Mapping):
        raise InvalidInputError(f"Settings are a mapping of names to values, unlike {changes!r:.60}.")
    thresholds = {name: value for name, value in changes.items() if name != "embedder"}
    try:
        values = Settings().changed(thresholds).by_name()
    except ValueError as error:
        raise InvalidInputError(f"Cannot change the settings: {error}") from None
    embedder = _resolve_model_name(str(changes["embedder"])) if "embedder" in changes else None
    if embedder and "/" not in embedder:  # The library's own shorthand.
        embedder = f"sentence-transformers/{embedder}"
    if embedder and len(embedder) > MAX_NAME_LENGTH:
        raise InvalidInputError(f"An embedder's name or path is at most {MAX_NAME_LENGTH} characters.")
    return embedder, {name: values[name] for name in thresholds}


def _resolve_model_name(name: str) -> str:
    """Make a model's name absolute if it is a folder, as another process may be the one to load it."""
    return os.path.abspath(folder) if os.path.isdir(folder := os.path.expanduser(name)) else name  # noqa: PTH100, PTH111, PTH112


def time_range(since: TimeArgument | None, until: TimeArgument | None) -> tuple[float, float]:
    """Return the first and last time of a range in seconds. An open end is infinite."""
    first, last = -math.inf if since is None else time(since), math.inf if until is None else time(until)
    if first > last:
        raise InvalidInputError("`since` is later than `until`, so nothing could match.")
    return first, last


def receipt_time(value: object) -> float:
    """Return the seconds of an ISO time or a datetime. A number is refused: it would be an offset."""
    if isinstance(value, datetime) or (isinstance(value, str) and re.match(r"\s*\d{4}-", value)):
        return time(value)
    raise InvalidInputError(f"--as-of is a ledger offset, or an ISO time of receipt, unlike {value!r:.60}.")


def id(text: object) -> str:
    """Return the id of an object or a sighting as it is stored: trimmed, and in lower case."""
    if isinstance(text, ObjectState):
        raise InvalidInputError(f"Give the object's `id`, {text.id!r}, and not the object itself.")
    return str(text).strip().lower().encode(errors="replace").decode()


def ids(given: Iterable[str] | str | None) -> list[str]:
    """Return the ids of a list, or the one id that was given in place of a list."""
    is_one = isinstance(given, str) or not isinstance(given, Iterable | None)
    return [id(text) for text in ([given] if is_one else given or ())]


def edited_objects(given: Iterable[str] | str) -> dict[str, Any]:
    """Return an edit's `object` and `others`, from one id or several, in a list or between commas."""
    named = list(dict.fromkeys(filter(None, (id(part) for text in ids(given) for part in text.split(",")))))
    if not 0 < len(named) <= MAX_EDITED_OBJECTS:
        raise InvalidInputError(f"Give the ids of 1 to {MAX_EDITED_OBJECTS:,} objects.")
    return {"object": named[0], "others": named[1:]}


def new_label(text: str) -> str:
    """Refuse a label that begins with an id, which was meant as one more object to relabel."""
    if isinstance(text, str) and re.match(r"[0-9a-f]{16}\s", text):
        raise InvalidInputError(
            "The label begins with an id. To relabel several objects, join their ids by commas."
        )
    return text


def kinds(given: Iterable[str]) -> list[str]:
    """Check the names of kinds of thing, several of which may stand in one text between commas."""
    return [kind(part.strip()) for text in given for part in kind(text).split(",")]


def kind(text: object) -> str:
    """Check the name of a kind of thing."""
    if not (isinstance(text, str) and query_phrases(text)):
        raise InvalidInputError(
            f"A kind is a text that names a thing, such as 'person', unlike {text!r:.60}."
        )
    return text


def fact(written: str | Sequence[str]) -> Fact:
    """Parse "at(block, shelf)", "at block shelf", or a list of the words, in JSON or not."""
    if isinstance(written, Mapping):
        raise InvalidInputError(f"Give the fact alone, as in at(block, shelf), unlike {written!r:.100}.")
    words = written if isinstance(written, Iterable) else ()
    if isinstance(written, str):
        words = re.split(r"[][(),]" if re.search(r"[(,]", written) else r"\s", written)
    stripped = [word for word in (str(part).strip().strip("\"'") for part in words) if word]
    if not 2 <= len(stripped) <= 3:
        raise InvalidInputError(
            f"A fact is a predicate and one or two entities, as in at(block, shelf), unlike {written!r}."
        )
    return stripped[0].lower(), *stripped[1:]


def goals(facts: Mapping[str, str | Sequence[str]]) -> list[dict[str, Any]]:
    """Return the goals of a `change` event, from their facts by name."""
    if not isinstance(facts, Mapping):
        raise InvalidInputError(f"Goals are a mapping of names to facts, unlike {facts!r:.60}.")
    signed = ((name, *signed_fact(written)) for name, written in facts.items())
    return [{"goal": name, "fact": words, "value": value} for name, words, value in signed]


def signed_fact(written: str | Sequence[str]) -> tuple[Fact, bool]:
    """Parse a fact that may have "not" before it, and return it with its value."""
    if isinstance(written, str) and (negated := re.fullmatch(r"(?is)\s*not\s+(\w.*)", written)):
        return fact(negated[1]), False
    return fact(written), True


def command(type: str, /, **fields: Any) -> InputEvent:
    """Make an operator's command. It is meant anew each time, so its id is random and not a hash."""
    event = _single_event({"type": type, "time": now(), **fields, "id": uuid.uuid4().hex[:16]})
    return cast(InputEvent, event)


def _single_event(fields: Mapping[str, Any]) -> SourceEvent:
    """Parse an event that is no part of a stream, so that its unknown fields are named every time."""
    unknown: set[str] = set()
    event = live_event(fields, unknown)
    FieldWarnings().warn(f"The {event.type} command", unknown)
    return event


def task_fields(task: Mapping[str, Any] | PathArgument) -> dict[str, Any]:
    """Return the known fields of a `task` event, or of a file that holds one, and warn of the others."""
    written = task if isinstance(task, Mapping) else read_task(Path(task))
    fields = {str(name).strip().lower(): value for name, value in written.items()}
    if str(fields.pop("type", "task")).lower() != "task":
        raise InvalidInputError("Only an event of the type `task` can be started.")
    known = {name: fields.pop(name) for name in StartTask.__struct_fields__ if name in fields}
    source = "The task" if isinstance(task, Mapping) else Path(task).name
    FieldWarnings().warn(source, unknown_fields(fields, StartTask))
    return known


def recorded_task(path: PathArgument, robot: str | None) -> StartTask:
    """Read the task that is to watch a recording."""
    return cast(StartTask, _single_event({"type": "task", "time": 0, "robot": robot, **task_fields(path)}))


def caption_query(
    text: str | None,
    near: tuple[float, float] | None,
    metres: float | None,
    at: TimeArgument | None,
    since: TimeArgument | None,
    until: TimeArgument | None,
    robot: str | None,
) -> CaptionQuery:
    """Check the arguments of `Memory.captions` against each other, and return them as a query."""
    if metres is not None and near is None:
        raise InvalidInputError("A radius needs a position to be measured from: give `near` too.")
    if text is not None and at is not None:
        raise InvalidInputError(
            "A text and a time cannot both rank. To narrow a text search, use `since` and `until`."
        )
    if metres is None:  # Beside a text, which does the ranking, a position can only be meant as a filter.
        metres = math.inf if text is None else NEAR_METRES
    time_range(since, until)
    at, since, until = map(optional_time, (at, since, until))
    return CaptionQuery(text, None if near is None else point(near), radius(metres), at, since, until, robot)
