"""Setting a scope's retention, and applying it at once."""

import re
import time
import uuid
from collections.abc import Mapping

from waylog.api.handle import ScopeHandle
from waylog.api.results import Retention
from waylog.errors import InvalidInputError, RefusedError
from waylog.processors.expiry import RECORDS_A_STEP, expire
from waylog.schemas.retention import FOR_EVER, MAX_AGE, RETAINED_KINDS, SetRetention
from waylog.topics.sqlite import SqliteLog

AgeArgument = float | str
"""Seconds, a number with a unit such as "30d" or "12 hours", or "forever"."""
UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "year": 31_536_000}
UNIT_SECONDS = {"": 1, "sec": 1, "min": 60} | {
    spelling: seconds for name, seconds in UNITS.items() for spelling in (name[0], name, f"{name}s")
}
NOT_ON_KAFKA = {
    "frames": "A broker deletes only a partition's oldest records, so it cannot spare the frames that are "
    "evidence, or another scope's. All frames expire by the `retention.ms` of their topic.",
    "mutations": "A broker deletes only a partition's oldest records, so it cannot spare the mutations of "
    "edits, changes and tasks.",
}


def parse_age(age: AgeArgument, kind: str) -> int:
    """Return an age in whole seconds, or `FOR_EVER`."""
    text = str(age).strip()
    if text.lower().replace(" ", "") == "forever":
        return FOR_EVER
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,20})?)\s*([A-Za-z]*)", text)
    # "6M" could as well be months.
    unit = UNIT_SECONDS.get(match[2].lower()) if match and match[2] != "M" else None
    if not (match and unit) or (seconds := round(float(match[1]) * unit)) > MAX_AGE:
        raise InvalidInputError(
            f"The age of {kind} must be like 90s, 10m, 12h, 30d, 2w or 1y, or be forever, not {age!r:.60}."
        )
    return seconds


def change_retention(
    handle: ScopeHandle, given: Mapping[str, AgeArgument | None], *, apply: bool
) -> Retention:
    """Set the ages that are given. If there are any, or with `apply`, delete all that is past its age."""
    ages = {kind: parse_age(age, kind) for kind, age in given.items() if age is not None}
    for kind, reason in () if isinstance(handle.log, SqliteLog) else NOT_ON_KAFKA.items():
        if ages.get(kind, FOR_EVER) != FOR_EVER:
            raise RefusedError(f"On Kafka a scope cannot have an age for {kind}. {reason} Nothing was set.")
    with handle.view() as view:
        is_due = bool(ages) or (apply and bool(view.retention.ages()))
    if is_due:
        _apply(handle, ages)
    with handle.view() as view:
        frames, inputs, mutations, sightings = map(view.retention.ages().get, RETAINED_KINDS)
        until = ((kind, view.retention.old_until(kind)) for kind in RETAINED_KINDS)
        expired: dict[str, float] = {kind: old for kind, old in until if old is not None}
        return Retention(frames, inputs, mutations, sightings, expired)


def _apply(handle: ScopeHandle, ages: dict[str, int]) -> None:
    """Put ages on the ledger, and go on until the map is thinned and the log's old records are deleted."""

    def input_ends(scope: str) -> dict[str, int]:
        with handle.replica.view(scope) as view:
            return view.retention.input_ends()

    is_thinned = is_swept = False
    has_new_age = ages.get("sightings", FOR_EVER) != FOR_EVER
    while not is_thinned:
        handle.feed.command(SetRetention(ages, time=time.time(), id=uuid.uuid4().hex))
        with handle.view() as view:
            ages, is_thinned = {}, not view.retention.periods_to_thin()
    while not is_swept:
        with handle.view() as view:
            is_swept = expire(handle.log, handle.scope, view.retention, input_ends, RECORDS_A_STEP)
    handle.compact_if_thinned(in_full=has_new_age)
