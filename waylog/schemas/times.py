"""Times as people give them: Unix seconds, or ISO 8601 with a zone."""

import math
import re
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone

import numpy as np

from waylog.schemas.fields import MAX_TIME

TimeArgument = float | str | datetime
UNIT_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
CLOCK = r"\d\d (?: (?::\d\d){1,2} | (?:\d\d){1,2} )? (?: [.,]\d* | (?<=:\d\d:\d\d) :\d+ )?"
ISO_TIME = re.compile(
    rf"""(?P<year>\d\d\d\d) (?P<dash>-?)
    (?: (?P<month>\d\d) (?P=dash) (?P<day>\d\d) | W (?P<week>\d\d) (?: (?P=dash) (?P<weekday>\d) )? )
    (?: \D (?P<clock>{CLOCK}) (?: \s? (?P<zone>Z | [+-] {CLOCK}) )? )?""",
    re.VERBOSE | re.ASCII,
)


def to_seconds(time: TimeArgument) -> float:
    """Convert a time to Unix seconds. Raises `ValueError` if it is not a time, or is ambiguous."""
    try:
        seconds = _zoned_to_seconds(time) if isinstance(time, datetime) else float(time)
    except OverflowError:
        seconds = float("inf")
    except TypeError:
        raise ValueError(f"{time!r} is not a time") from None
    except ValueError:
        if not isinstance(time, str):
            raise
        seconds = _zoned_to_seconds(parse_iso(time))
    if seconds != seconds:
        raise ValueError("the time is NaN")
    if abs(seconds) >= MAX_TIME:
        raise ValueError(f"the time {time} is too large for Unix seconds; is it in milliseconds or finer?")
    return seconds


def seconds_apart(a: float, b: float) -> float:
    """Return the gap between two times, to the microsecond. Unrounded, 3.3 and 8.3 are over 5 s apart."""
    return round(abs(a - b), 6)


def to_iso(seconds: float) -> str:
    """Format Unix seconds as ISO 8601 in UTC, to the second. Unlike a `datetime`, it may be before year 1."""
    return f"{np.datetime64(math.floor(round(seconds, 6)), 's')}Z"


def format_duration(seconds: float) -> str:
    """Return a duration in words, such as "3 hours", in the largest unit of which there are two."""
    unit = next((unit for unit in ("day", "hour", "minute") if seconds >= 2 * UNIT_SECONDS[unit]), "second")
    amount = round(seconds / UNIT_SECONDS[unit])
    return f"{amount} {unit}{'s' * (amount != 1)}"


def parse_iso(text: str) -> datetime:
    """Parse an ISO 8601 date or time, or raise `ValueError` with an example of one.

    What `datetime.fromisoformat` takes depends on the version of Python: 3.10 refuses even a `Z`.
    """
    with suppress(ValueError):
        if parts := ISO_TIME.fullmatch(text.strip().upper()):
            year = int(parts["year"])
            if parts["week"]:
                day = date.fromisocalendar(year, int(parts["week"]), int(parts["weekday"] or 1))
            else:
                day = date(year, int(parts["month"]), int(parts["day"]))
            zone = _parse_zone(parts["zone"]) if parts["zone"] else None
            return datetime(day.year, day.month, day.day, *_parse_clock(parts["clock"] or ""), tzinfo=zone)
    raise ValueError(f"the time {text!r} is neither Unix seconds nor ISO 8601 such as 2026-03-01T14:30:00Z")


def _parse_clock(text: str) -> tuple[int, int, int, int]:
    """Return the hours, minutes, seconds and microseconds of a `CLOCK`. Those that it leaves out are 0."""
    whole, _, fraction = text.replace(":", "", 2).replace(":", ".").replace(",", ".").partition(".")
    whole = whole.ljust(6, "0")
    return int(whole[:2]), int(whole[2:4]), int(whole[4:]), int(fraction[:6].ljust(6, "0"))


def _parse_zone(text: str) -> timezone:
    """Return the zone of `Z`, or of an offset such as `+01:00`."""
    hours, minutes, seconds, microseconds = _parse_clock(text[1:])
    offset = timedelta(hours=hours, minutes=minutes, seconds=seconds, microseconds=microseconds)
    return timezone(-offset if text[0] == "-" else offset)


def _zoned_to_seconds(moment: datetime) -> float:
    """Convert a datetime to Unix seconds, or raise `ValueError` if it has no zone."""
    if moment.tzinfo is None:
        raise ValueError(f"the time {moment.isoformat()} has no zone; add Z or an offset such as +01:00")
    return moment.timestamp()
