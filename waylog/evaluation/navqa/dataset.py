"""NaVQA's files: `data.csv`, and for each sequence a folder of question windows and caption files."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec

from waylog.errors import InvalidInputError, NotFoundError, UnavailableError
from waylog.schemas.records import Position

ZONE = "America/Los_Angeles"
"""The time zone of the clock times that answer the questions. Their date is their window's."""
COLUMNS = ("uuid", "seq id", "question", "timestamp", "type", "parsable answer")
CAPTION_FILE_PATTERN = "captions_Florence2-{}_2_secs.json"
MAX_POSE_GAP_SECONDS = 60
"""A time that is further than this from every pose is outside the drive."""


class DrivePose(msgspec.Struct):
    """The robot's position at the time of one frame of a drive."""

    time: float
    position: Position


class QuestionWindow(msgspec.Struct):
    """The span of a drive that one question is about, in Unix seconds."""

    id: str
    start_time: float
    end_time: float


class QuestionWindows(msgspec.Struct):
    """The contents of a sequence's `qa_unfilled.json`: the window of each question."""

    data: list[QuestionWindow]


@dataclass(frozen=True)
class NavqaQuestion:
    """One NaVQA question, with its true answer."""

    question: str
    type: str
    window: QuestionWindow
    time: float | None
    """The time that answers it, in Unix seconds."""
    position: Position | None
    """Where the robot was then. None if that time is outside the drive, which makes the question a miss."""
    yes: bool
    """The answer, if the question is binary."""
    duration: float | None
    """The answer in seconds, if the question is of duration."""


@dataclass(frozen=True)
class NavqaDrive:
    """One NaVQA sequence: its caption files, the robot's poses, and its questions."""

    sequence: str
    captions: dict[str, Path]
    """By the size of the model that wrote them."""
    poses: list[DrivePose]
    cases: list[NavqaQuestion]


def load_drives(folder: Path) -> list[NavqaDrive]:
    """Load each sequence of a NaVQA folder that has Florence-2-large's captions."""
    table = folder / "data.csv"
    with _translate_errors(table):
        rows = _read_rows(table)
    names = sorted({row["seq id"] for row in rows}, key=lambda name: (len(name), name))
    captions = CAPTION_FILE_PATTERN.format("large")
    if not (present := [name for name in names if (folder / name / captions).is_file()]):
        raise NotFoundError(f"No sequence of {table} has its {folder / 'N' / captions}.")
    return [_load_drive(table, name, [row for row in rows if row["seq id"] == name]) for name in present]


def _read_rows(table: Path) -> list[dict[str, str]]:
    """Read `data.csv`, whatever its delimiter, and return each row's cells by the names in `COLUMNS`."""
    text = table.read_text("utf-8-sig")
    reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.partition("\n")[0].count))
    header, *rows = [row for row in reader if any(map(str.strip, row))] or [[]]
    # The shortest title that fits, or "Question Category" could be taken for "Question".
    titles = sorted(enumerate(" ".join(title.lower().split()) for title in header), key=lambda t: len(t[1]))
    columns = {name: next((i for i, title in titles if title.startswith(name)), None) for name in COLUMNS}
    if missing := [name for name, index in columns.items() if index is None]:
        raise ValueError(f"its first row lacks the column {missing[0]!r}")
    cells = [dict(enumerate(row)) for row in rows]
    return [{name: row.get(index or 0, "").strip() for name, index in columns.items()} for row in cells]


def _load_drive(table: Path, name: str, rows: list[dict[str, str]]) -> NavqaDrive:
    """Load one sequence from its folder, given its rows of the question table."""
    folder = table.parent / name
    files = {size: folder / CAPTION_FILE_PATTERN.format(size) for size in ("large", "base")}
    with _translate_errors(files["large"]) as path:
        if not (poses := msgspec.json.decode(path.read_text("utf-8-sig"), type=list[DrivePose])):
            raise ValueError("it has no frames")
    with _translate_errors(folder / "qa_unfilled.json") as path:
        listed = msgspec.json.decode(path.read_text("utf-8-sig"), type=QuestionWindows)
        windows = {window.id: window for window in listed.data}
        if missing := [row["uuid"] for row in rows if row["uuid"] not in windows]:
            raise ValueError(f"it has no window for the question {missing[0]!r}")
    with _translate_errors(table):
        cases = [_parse_question(row, windows[row["uuid"]], poses) for row in rows]
    return NavqaDrive(name, {size: path for size, path in files.items() if path.is_file()}, poses, cases)


def _parse_question(row: dict[str, str], window: QuestionWindow, poses: list[DrivePose]) -> NavqaQuestion:
    """Return a row of the table as a question, with the time and position that answer it."""
    when, where, zone = None, None, ZoneInfo(ZONE)
    if clock := re.search(r"(\d\d?):(\d\d):(\d\d)", row["timestamp"]):
        hour, minute, second = map(int, clock.groups())
        day = datetime.fromtimestamp(window.start_time, zone).date()
        when = datetime.combine(day, time(hour, minute, second), zone).timestamp()
        seconds, position = min((abs(pose.time - when), pose.position) for pose in poses)
        where = position if seconds <= MAX_POSE_GAP_SECONDS else None
    kind, answer = row["type"].lower(), row["parsable answer"].lower()
    minutes = re.search(r"\d*\.?\d+", answer) if kind == "duration" else None
    duration = 60 * float(minutes[0]) if minutes else None
    return NavqaQuestion(row["question"], kind, window, when, where, answer.startswith("yes"), duration)


@contextmanager
def _translate_errors(path: Path) -> Iterator[Path]:
    """Turn a failure to read or parse a file into a Waylog error that names the file."""
    try:
        yield path
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError | NotADirectoryError)
        kind = NotFoundError if is_missing else UnavailableError
        raise kind(f"Cannot read {path}: {error.strerror}. Give the folder of NaVQA's data.csv.") from None
    except (ValueError, csv.Error) as error:
        raise InvalidInputError(f"Cannot read {path}: {error}") from None
