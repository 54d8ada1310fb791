"""Times in questions: from "yesterday at 10:30" or "in the last ten minutes" to a span of Unix seconds."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from typing import NamedTuple

from waylog.schemas.times import UNIT_SECONDS

_UNITS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBERS: dict[str, float] = {
    **{word: n for n, word in enumerate(f"zero {_UNITS} seventeen eighteen nineteen".split())},
    **{word: 10 * n for n, word in enumerate(_TENS.split(), 2)},
}
VAGUE_NUMBERS = {"half": 0.5, "quarter": 0.25, "couple": 2, "few": 3, "several": 5}
SECONDS = UNIT_SECONDS | {"sec": 1, "min": 60, "hr": 3600}
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
HOURS = {
    "morning": (0, 12),
    "afternoon": (12, 18),
    "evening": (17, 24),
    "night": (18, 30),
    "tonight": (17, 30),
}

_COMPOUND = f"(?:{'|'.join(_TENS.split())})[ -](?:{'|'.join(_UNITS.split()[:9])})"
NUMBER = rf"(?:\d{{1,9}}(?:\.\d+)?|{_COMPOUND}|{'|'.join(NUMBERS)})"
_SPAN = rf"(?:{NUMBER} ?|(?:(?:{'|'.join(VAGUE_NUMBERS)}|an?)(?: of)? ){{1,3}})?(?:{'|'.join(SECONDS)})s?"
_CLOCK = r"(?:\d\d?(?::\d\d){1,2}(?: ?[ap]m)?|\d\d?(?:\.\d\d)? ?[ap]m|\d\d? o'?clock|noon|midday|midnight)"
_HOUR = rf"(?:{_CLOCK}|\d\d?)"
_MONTH = f"(?:{'|'.join(f'{month}|{month[:3]}' for month in MONTHS)})"
_ORDINAL = r"\d\d?(?:st|nd|rd|th)?"
_DAY = (
    rf"(?:(?:the )?day before yesterday|yesterday|today|(?:last |this )?(?:{'|'.join(WEEKDAYS)})"
    rf"|\d{{4}}-\d\d-\d\d|(?:(?:the )?{_ORDINAL} (?:of )?{_MONTH}|{_MONTH} {_ORDINAL})(?: \d{{4}})?)"
)
_PART = r"(?:(?:this|the|last) )?(?:morning|afternoon|evening|night)|tonight|overnight|(?:this|last) week"
_POINT = rf"(?:(?:about|around|roughly) )?(?:{_SPAN} ago|{_CLOCK}|{_DAY}|{_PART})(?: utc)?"
TIME = (
    rf"(?:(?:with)?in |during |over |for )?the (?:last|past) {_SPAN}"
    rf"|(?:between|from) {_HOUR} (?:and|to|until) {_HOUR}(?: utc)?"
    rf"|(?:(?:at|on|in|during|as of|since|after|before|until|by|up to) )?{_POINT}"
    r"|(?:at|since|after|before|until|around) \d\d?(?= (?:today|yesterday|on|this|in the)\b|$)"
)
"""The pattern of one phrase of time. Several may make up a period."""
STARTS, ENDS = ("since", "after"), ("before", "until", "by", "up to")
BOUND = re.compile(rf"(?:{'|'.join(STARTS + ENDS)})\b")
"""The first word of a phrase that gives only a period's start, or only its end."""


class Period(NamedTuple):
    """A span of Unix seconds. None leaves an end open, and a moment has both ends the same."""

    since: float | None = None
    until: float | None = None


def to_number(text: str) -> float:
    """Return the number that some words or digits say. With none, as in "an hour", it is 1."""
    if digits := re.search(r"\d+(?:\.\d+)?", text):
        return float(digits[0])
    words = [word for word in re.split("[ -]", text) if word in NUMBERS or word in VAGUE_NUMBERS]
    return sum((NUMBERS | VAGUE_NUMBERS)[word] for word in words) if words else 1


def read_period(phrases: Sequence[str], now: float, zone: tzinfo | None, *, compares: bool) -> Period:
    """Return the period that some phrases of time name together. Raises `ValueError` if they name none.

    A clock time without a day is the latest that has passed. In a question that `compares`, "since Monday"
    starts when Monday ends: what has moved since Monday is not what moved on it.
    """
    text = " ".join(phrases)
    zone = timezone.utc if re.search(r"\butc\b", text) else zone
    if sum(len(re.findall(rf"\b(?:{_DAY}|{_SPAN} ago)\b", phrase)) for phrase in phrases) > 1:
        raise ValueError("more than one day")
    if re.search(rf"{_CLOCK}(?: utc)? \d\d?:", text):
        raise ValueError("a zone or a range that has lost its sign")
    if recent := re.search(rf"the (?:last|past) ({_SPAN})\b", text):
        if len(phrases) > 1:
            raise ValueError("more than one period")
        return Period(now - _seconds(recent[1]), None)
    today = datetime.fromtimestamp(now, zone).date()
    day = _day(text, today)
    start, end = _whole(text, day, today, now, zone)
    bounds: dict[str, float] = {}
    # Bounds come last, so that "since monday" begins at the clock time of another phrase.
    for phrase in sorted(phrases, key=lambda phrase: bool(BOUND.match(phrase))):
        rest = re.sub(rf"\b(?:{_DAY}|{_SPAN} ago)\b", "", phrase)
        clocks = [_clock(clock, text, day, today, now, zone) for clock in re.findall(rf"\b{_HOUR}\b", rest)]
        side = BOUND.match(phrase)
        if clocks and not side and re.search(r"\bweeks?\b", text):
            raise ValueError("a clock time and a week")
        if len(clocks) == 2:
            return Period(*_ordered(clocks, re.findall(rf"\b{_HOUR}\b", rest)))
        if clocks and not side:
            start = end = clocks[0]
        elif side:
            word, is_start = side[0], side[0] in STARTS
            is_past_day = end < now and end - start > 22 * UNIT_SECONDS["hour"]
            takes_end = word not in ("since", "before")
            if clocks:
                edge = clocks[0]
            else:
                edge = end if takes_end or (word == "since" and compares and is_past_day) else start
            if takes_end and re.search(r":\d\d:\d\d", text):
                edge += 1 - 1e-6  # Answers print a time without its fraction of a second.
            elif day and not is_start and "midnight" in rest and edge == start:
                edge = end  # On Monday, "before midnight" is not before Monday.
            bounds["since" if is_start else "until"] = edge
            if clocks and day and word != "since":
                bounds = {"since": start, "until": end} | bounds
    if len(bounds) == 2 and bounds["since"] > bounds["until"]:
        raise ValueError("it ends before it begins")
    return Period(**bounds) if bounds else Period(start, end)


def _whole(text: str, day: date | None, today: date, now: float, zone: tzinfo | None) -> tuple[float, float]:
    """Return the start and the end of the day, the part of it, the week or the moment that a text names."""
    if day is None and (ago := re.search(rf"({_SPAN}) ago", text)):
        return now - _seconds(ago[1]), now - _seconds(ago[1])
    hours, day = (0, 24), day or today
    if week := re.search(r"(this|last) week", text):
        if re.search(rf"\b{_DAY}\b", text):
            raise ValueError("a day and a week")
        day, hours = today - timedelta(today.weekday() + 7 * (week[1] == "last")), (0, 7 * 24)
    elif part := re.search(rf"(?<!mid)(?:{'|'.join(HOURS)})", text):
        hours = HOURS[part[0]]
    start, end = (_stamp(day, timedelta(hours=hour), zone) for hour in hours)
    return start, end - 1e-6


def _day(text: str, today: date) -> date | None:
    """Return the day that a text names. A weekday, or a date without a year, is the latest that has come."""
    if ago := re.search(rf"(?<!half )\b({NUMBER}|an?) days? ago", text):
        return today - timedelta(to_number(ago[1]))
    if re.search("last (?:night|evening)|overnight", text):
        return today - timedelta(1)
    if not (found := re.search(rf"\b{_DAY}\b", text)):
        return today if re.search(r"\bthis\b", text) else None
    name = found[0]
    if "yesterday" in name or name == "today":
        return today - timedelta(("yesterday" in name) + ("before" in name))
    if (weekday := name.split()[-1]) in WEEKDAYS:
        days = (today.weekday() - WEEKDAYS.index(weekday)) % 7
        return today - timedelta(days or 7 * name.startswith("last"))
    if name[4:5] == "-":
        return date.fromisoformat(name)
    month = next(n for n, month in enumerate(MONTHS, 1) if month[:3] in name)
    number, *year = map(int, re.findall(r"\d+", name))
    return date(year[0] if year else today.year - ((month, number) > (today.month, today.day)), month, number)


def _clock(clock: str, text: str, day: date | None, today: date, now: float, zone: tzinfo | None) -> float:
    """Return the Unix time of a clock time on a day or, without a day, when it last was."""
    hour, minute, second, *_ = [*map(int, re.findall(r"\d+", clock)), 0, 0, 0]
    time(hour, minute, second)  # It raises for what no clock shows.
    is_night, is_marked = "night" in text.replace("midnight", ""), bool(re.search("[ap]m|noon|midday", clock))
    is_late = re.search("afternoon|evening", text) or (is_night and hour >= HOURS["night"][1] % 24)
    if re.search("pm|noon|midday", clock) or (is_late and not is_marked and 0 < hour < 12):
        hour = hour % 12 + 12
    elif clock.endswith("am") or (is_night and hour == 12):
        hour %= 12
    hour += 24 * (is_night and hour < 12)  # The small hours of a night are on the next day.
    offset = timedelta(hours=hour, minutes=minute, seconds=second)
    stamp = _stamp(day or today, offset, zone)
    return stamp if day or stamp <= now else _stamp(today - timedelta(1), offset, zone)


def _ordered(stamps: list[float], clocks: list[str]) -> tuple[float, float]:
    """Return two clock times as a span: "from 9 to 5" ends in the afternoon, and "2 to 4 pm" begins in it."""
    (start, end), half_a_day = stamps, UNIT_SECONDS["day"] / 2
    is_loose = [not re.search(r"[ap]m|noon|mid|^(?:0|1[3-9]|2\d)", clock) for clock in clocks]
    is_in_twelves = is_loose[1] or (is_loose[0] and "m" in clocks[1])
    length = (end - start) % (half_a_day if is_in_twelves else 2 * half_a_day) or half_a_day
    return (end - length, end) if is_in_twelves and not is_loose[1] else (start, start + length)


def _stamp(day: date, offset: timedelta, zone: tzinfo | None) -> float:
    """Return the Unix time of a wall-clock offset into a day. Without a zone, it is the machine's."""
    return (datetime.combine(day, time(), zone) + offset).timestamp()


def _seconds(span: str) -> float:
    """Return the seconds in a span such as "half an hour"."""
    unit = re.search(rf"({'|'.join(SECONDS)})s?$", span)
    assert unit is not None
    return to_number(span[: unit.start()]) * SECONDS[unit[1]]
