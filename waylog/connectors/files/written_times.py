"""Times as they are written in tables, in the names of files and in EXIF."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import NamedTuple

from waylog.connectors.files.text_tables import TableRow, is_number, read_rows
from waylog.errors import InvalidInputError
from waylog.schemas.fields import MAX_TIME
from waylog.schemas.times import to_seconds

UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
"""How many of each make a second."""
NO_ZONE = "read as UTC, since they name no zone"
DATE = re.compile(
    r"(?<!\d)((?:19[7-9]|20\d)\d)[-_.:]?(\d\d)[-_.:]?(\d\d)(?:[-_T ]|[ _]at[ _])?"
    r"(\d\d?(?=\D)|\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)(?:[.,](\d{1,9})|[-_]?(\d{9}|\d{6}|\d{3}))?(?!\d)"
    r"(?:\s?([AP]M)\b)?(Z|[-+]\d\d:\d\d|\+\d{4}(?!\d))?",
    re.ASCII,
)
SECONDS_AND_NANOSECONDS = re.compile(r"(?<![\d.])([1-9]\d{9})[-_](\d{9}|\d{6}|\d{3})(?!\d)", re.ASCII)
UNIX_TIME = re.compile(r"(?<!\d)0*([1-3]\d{9}(?:\d{3}){0,3}(?:\.\d+)?)(?!\d)", re.ASCII)
SECONDS = re.compile(r"(?<![\d.])(\d{1,9}\.\d+)(?!\.?\d)", re.ASCII)
SERIAL = re.compile(r"0*\d{1,9}(\.0)?", re.ASCII)
FILE_ENDING = re.compile(r"\.[a-z]{3,4}$", re.IGNORECASE)
WITH_UNIT = re.compile(r"(?<![\d.])(\d{1,19}(?:\.\d+)?)_?(s|ms|us|ns)(?![a-z])", re.ASCII)


class WrittenTime(NamedTuple):
    """A time in Unix seconds. One that was written without a zone is read as UTC."""

    seconds: float
    lacks_zone: bool = False


def time_in_cell(cell: str, unit: str | None = None) -> float:
    """Return a table's time in seconds. Raises `ValueError` if the cell holds none.

    Without a `unit`, a number is in the coarsest one that makes it a possible date.
    """
    if not is_number(cell):
        return to_seconds(cell)
    value = float(cell)
    fitting = (count for count in UNITS.values() if abs(value) / count < MAX_TIME)
    return round(to_seconds(value / (UNITS[unit] if unit else next(fitting, 1))), 6)


def time_in_name(name: str) -> WrittenTime | None:
    """Return the time in a file's name, without its ending, or None. A plain serial number is no time."""
    if date := time_in_date(name):
        return date
    with suppress(ValueError):
        if found := SECONDS_AND_NANOSECONDS.search(name):
            return WrittenTime(time_in_cell(f"{found[1]}.{found[2]}"))
        if found := WITH_UNIT.search(name) or UNIX_TIME.search(name) or SECONDS.search(name):
            return WrittenTime(time_in_cell(*found.groups()))
    return None


def time_in_date(text: str) -> WrittenTime | None:
    """Return the time of a date and a time of day in a text, such as `IMG_20260301_143000`, or None."""
    if not (found := DATE.search(text)):
        return None
    year, month, day, hour, minute, second = map(int, found.groups()[:6])
    fraction, half, zone = found[7] or found[8] or "0", found[9], found[10]
    hour = hour % 12 + 12 * (half == "PM") if half else hour
    offset = timedelta()
    if zone and zone != "Z":
        offset = timedelta(hours=int(zone[:3]), minutes=int(zone[0] + zone[-2:]))
    try:
        moment = datetime(year, month, day, hour, minute, second, tzinfo=timezone(offset))
    except ValueError:
        return None
    return WrittenTime(round(moment.timestamp() + float(f"0.{fraction}"), 6), lacks_zone=not zone)


def read_times(path: Path) -> list[WrittenTime]:
    """Return the times of a file with one to a row, such as KITTI's `times.txt`.

    A row may begin with a serial number or a name. Dates without a zone are read as UTC.
    """
    rows = _without_header([row for row in read_rows(path) if not row.is_comment])
    if not rows:
        return []
    first, *others = rows[-1].cells
    has_second = others and not FILE_ENDING.search(others[0])
    is_serial = has_second and all(SERIAL.fullmatch(row.cells[0]) for row in rows)
    column = int(is_serial or bool(others and not is_number(first)))
    times = [_time_in_row(row, column, path) for row in rows]
    if rows[-1].numbers > 1:
        serials = [float(row.cells[0]) for row in rows if is_number(row.cells[0])]
        seconds = [time.seconds for time in times]
        if any(early >= late for values in (serials, seconds) for early, late in pairwise(values)):
            raise InvalidInputError(
                f"It is not clear which column of {path} has the times. Write one time to a row, with a "
                "point before its fraction."
            )
    return times


def _without_header(rows: list[TableRow]) -> list[TableRow]:
    """Return the rows from the first that begins with a number, or has a time and the last row's width."""

    def is_header(row: TableRow) -> bool:
        has_time = row.numbers or time_in_date(" ".join(row.cells))
        return not (is_number(row.cells[0]) or (has_time and len(row.cells) == len(rows[-1].cells)))

    return list(dropwhile(is_header, rows))


def _time_in_row(row: TableRow, column: int, path: Path) -> WrittenTime:
    """Return the date that a row's cells spell, or else the time in this column."""
    cell = row.cells[column] if column < len(row.cells) else ""
    if not is_number(cell) and (date := time_in_date(" ".join(row.cells[is_number(row.cells[0]) :]))):
        return date
    try:
        return WrittenTime(time_in_cell(cell))
    except ValueError as error:
        raise InvalidInputError(f"Line {row.line} of {path} cannot be used: {error}.") from None
