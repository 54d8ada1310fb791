"""Checks on what callers of `Memory` pass, each with the message that a mistake gets."""

import contextlib
import math
import re
import uuid
from collections.abc import Mapping, Sequence
from time import time as now
from typing import Any

from waylog.errors import WaylogError
from waylog.processors.intake import is_scope
from waylog.recall.captions import CaptionQuery
from waylog.schemas.fields import MAX_COORDINATE, MAX_NAME_LENGTH
from waylog.schemas.jsonform import parse_event
from waylog.schemas.ledger import Input
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import Fact
from waylog.schemas.times import When, to_seconds

NEAR_METRES = 10.0


def scope(name: str) -> str:
    if not is_scope(name):
        raise WaylogError(
            f"A scope's name is 1 to {MAX_NAME_LENGTH} printable characters, unlike {name!r:.60}."
        )
    return name


def count(value: int | str, what: str = "The limit") -> int:
    if not str(value).isdecimal() or not 0 < int(value) < 2**31:
        raise WaylogError(f"{what} must be a whole number from 1 to {2**31 - 1}, not {value!r}.")
    return int(value)


def point(xy: Sequence[float]) -> tuple[float, float]:
    with contextlib.suppress(TypeError, ValueError):
        x, y = map(float, xy)
        if abs(x) <= MAX_COORDINATE and abs(y) <= MAX_COORDINATE:
            return x, y
    raise WaylogError(f"A position is an x and a y, each within {MAX_COORDINATE:g} m of 0, unlike {xy}.")


def radius(metres: float) -> float:
    if not metres >= 0:
        raise WaylogError(f"The radius must be 0 or more metres, not {metres}.")
    return metres


def time(value: When) -> float:
    try:
        return to_seconds(value)
    except ValueError as error:
        raise WaylogError(f"Cannot search by time: {error}") from None


def event(fields: Mapping[str, Any]) -> Input:
    try:
        if not isinstance(fields, Mapping):
            raise ValueError(f"an event is a mapping, not a {type(fields).__name__}")
        return parse_event(fields)
    except ValueError as error:
        raise WaylogError(f"Invalid event, so nothing was appended: {error}") from None


def settings(changes: Mapping[str, float | str]) -> dict[str, float]:
    try:
        values = Settings().changed(changes).by_name()
    except ValueError as error:
        raise WaylogError(f"Cannot change the settings: {error}") from None
    return {name: values[name] for name in changes}


def fact(written: str | Sequence[str]) -> Fact:
    """From "at(block, shelf)", from "at block shelf", or from a list of the words, in JSON or not."""
    words = written
    if isinstance(written, str):
        words = re.split(r"[][(),]" if re.search(r"[(,]", written) else r"\s", written)
    stripped = [word for word in (str(each).strip().strip("\"'") for each in words) if word]
    if not 2 <= len(stripped) <= 3:
        raise WaylogError(
            f"A fact is a predicate and one or two entities, as in at(block, shelf), unlike {written!r}."
        )
    return stripped[0].lower(), *stripped[1:]


def command(type: str, /, **fields: Any) -> Input:
    """An operator's command. It is meant anew each time, so its id is not its content's."""
    return event({"type": type, "time": now(), **fields, "id": uuid.uuid4().hex})


def caption_query(
    text: str | None,
    near: tuple[float, float] | None,
    metres: float | None,
    at: When | None,
    since: When | None,
    until: When | None,
    robot: str | None,
) -> CaptionQuery:
    if metres is not None and near is None:
        raise WaylogError("A radius needs a position to be measured from: give `near` too.")
    if text is not None and at is not None:
        raise WaylogError(
            "A text and a time cannot both rank. To narrow a text search, use `since` and `until`."
        )
    if metres is None:  # Beside a text, which does the ranking, a position can only be meant as a filter.
        metres = math.inf if text is None else NEAR_METRES
    at, since, until = (None if each is None else time(each) for each in (at, since, until))
    if since is not None and until is not None and since > until:
        raise WaylogError("`since` is later than `until`, so nothing could match.")
    return CaptionQuery(text, None if near is None else point(near), radius(metres), at, since, until, robot)
