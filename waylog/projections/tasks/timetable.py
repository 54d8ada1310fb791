"""Schedules and windows as people write them: "every 2 hours", "mon-fri 07:00" and "18:00-06:00"."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from importlib.resources import files
from itertools import count
from typing import NamedTuple, cast
from zoneinfo import ZoneInfo

from waylog.projections.outputs import EventRefused
from waylog.schemas.times import UNIT_SECONDS

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
INTERVAL = re.compile(rf"every (?:([0-9]{{1,6}}) ?)?({'|'.join(UNIT_SECONDS)})s?")
TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")
OFFSET = re.compile(r"[+-](0[0-9]|1[0-4]):[0-5][0-9]")


class Interval(NamedTuple):
    """A schedule that runs at once, and then at a fixed interval."""

    seconds: int

    def first(self, start: float) -> float:
        """Return the time of the first run of a task that starts at this time."""
        return start

    def following(self, run: float, now: float) -> float:
        """Return the time of the first run after `now`, given that of an earlier one."""
        return run + ((now - run) // self.seconds + 1) * self.seconds


class TimesOfDay(NamedTuple):
    """A schedule that runs at certain times on certain days of the week."""

    days: frozenset[int]
    times: list[time]
    zone: tzinfo

    def first(self, start: float) -> float:
        """Return the time of the first run of a task that starts at this time."""
        return next(run for run in self._runs(start) if run >= start)

    def following(self, run: float, now: float) -> float:
        """Return the time of the first run after `now`."""
        return next(later for later in self._runs(now) if later > now)

    def _runs(self, now: float) -> Iterator[float]:
        days = _dates(self.days, self.zone, now)
        return (datetime.combine(day, hour, self.zone).timestamp() for day in days for hour in self.times)


class Window(NamedTuple):
    """The hours between two times of day. It opens on certain days of the week, and may pass midnight."""

    days: frozenset[int]
    opens: time
    closes: time
    zone: tzinfo

    def is_open(self, now: float) -> bool:
        """Return whether this time lies in the window."""
        return self._span(now)[0] <= now

    def next_edge(self, now: float) -> float:
        """Return the next time at which the window opens or closes."""
        opens, closes = self._span(now)
        return closes if opens <= now else opens

    def _span(self, now: float) -> tuple[float, float]:
        """Return when the window opens and closes, for the first time that it closes after `now`."""
        length = timedelta(days=self.closes <= self.opens)
        spans = (
            (
                datetime.combine(day, self.opens, self.zone),
                datetime.combine(day + length, self.closes, self.zone),
            )
            for day in _dates(self.days, self.zone, now)
        )
        return next((start.timestamp(), end.timestamp()) for start, end in spans if end.timestamp() > now)


def parse_schedule(text: str, zone: tzinfo) -> Interval | TimesOfDay:
    """Return the schedule that a text gives, or refuse it with the cause."""
    try:
        if not (words := _tidy(text)).startswith("every"):
            days, hours = _split(words)
            return TimesOfDay(days, sorted(map(_time_of_day, hours.split(","))), zone)
        if not (found := INTERVAL.fullmatch(words)) or int(found[1] or 1) == 0:
            raise ValueError("`every` takes a whole number above 0 of seconds, minutes, hours, days or weeks")
        return Interval(int(found[1] or 1) * UNIT_SECONDS[found[2]])
    except ValueError as error:
        example = 'write it like "every 2 hours", "07:00,19:00" or "mon-fri 07:00"'
        raise EventRefused(f"the schedule {text!r} is not valid: {error}; {example}") from None


def parse_window(text: str, zone: tzinfo) -> Window:
    """Return the window that a text gives, or refuse it with the cause."""
    try:
        if len(TIME_OF_DAY.findall(text)) > 2:
            raise ValueError("it takes only one range of hours")
        days, hours = _split(_tidy(text))
        until_midnight = hours.endswith("-24:00")
        times = [_time_of_day(word) for word in hours.replace("-24:00", "-00:00").split("-")]
        if len(times) != 2 or (times[0] == times[1] and not until_midnight):
            raise ValueError("it needs two different times")
        return Window(days, times[0], times[1], zone)
    except ValueError as error:
        example = 'write it like "18:00-06:00" or "sat,sun 09:00-17:00"'
        raise EventRefused(f"the repair window {text!r} is not valid: {error}; {example}") from None


@cache
def zone_named(name: str) -> tzinfo:
    """Return a fixed offset, or a zone by the rules of the tzdata package, as those of machines differ."""
    if name == "UTC":
        return timezone.utc
    if OFFSET.fullmatch(name):
        return cast(tzinfo, datetime.strptime(name, "%z").tzinfo)
    if name not in files("tzdata").joinpath("zones").read_text().split():
        raise EventRefused(f"unknown time zone {name!r}; give a name such as Europe/Berlin, or +01:00")
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as rules:
        return ZoneInfo.from_file(rules, name)


def _tidy(text: str) -> str:
    """Return a text in lower case, with single spaces and none around a comma or a dash."""
    return re.sub(r" ?([,-]) ?", r"\1", " ".join(text.lower().split()))


def _split(words: str) -> tuple[frozenset[int], str]:
    """Return the days of the week with which a text begins, or all seven, and the times that follow."""
    written, _, hours = words.rpartition(" ")
    days: set[int] = set()
    for span in (written or "mon-sun").split(","):
        start, _, end = span.partition("-")
        first, last = _day(start), _day(end or start)
        days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return frozenset(days), hours


def _day(word: str) -> int:
    """Return the number of a day of the week from its name or its first three letters. Monday has 0."""
    for number, name in enumerate(DAYS):
        if word in (name, name[:3]):
            return number
    raise ValueError(f"{word!r} is no day of the week")


def _time_of_day(word: str) -> time:
    if not (found := TIME_OF_DAY.fullmatch(word)):
        raise ValueError(f"{word!r} is no time of day")
    return time(int(found[1]), int(found[2]))


def _dates(days: frozenset[int], zone: tzinfo, now: float) -> Iterator[date]:
    """Yield the dates that fall on these days of the week, from yesterday on."""
    today = datetime.fromtimestamp(now, zone).date()
    dates = (today + timedelta(days=ahead) for ahead in count(-1))
    return (day for day in dates if day.weekday() in days)
