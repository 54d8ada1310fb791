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

from waylog.errors import WaylogError
from waylog.schemas.records import Position

ZONE = "America/Los_Angeles"
"""Of the clock times that answer the questions. Their date is their window's."""
COLUMNS = ("uuid", "seq id", "question", "timestamp", "type", "parsable answer")
CAPTION_FILE_PATTERN = "captions_Florence2-{}_2_secs.json"
OUTSIDE_SECONDS = 60


class DrivePose(msgspec.Struct):
    time: float
    position: Position


class QuestionWindow(msgspec.Struct):
    id: str
    start_time: float
    end_time: float


class QuestionWindows(msgspec.Struct):
    data: list[QuestionWindow]


@dataclass(frozen=True)
class NavqaQuestion:
    question: str
    type: str
    window: QuestionWindow
    time: float | None
    position: Position | None
    """Where the robot was then. None if that time is outside the drive, which makes the question a miss."""
    yes: bool


@dataclass(frozen=True)
class NavqaDrive:
    sequence: str
    captions: dict[str, Path]
    """By the size of the model that wrote them."""
    frames: list[DrivePose]
    cases: list[NavqaQuestion]


def load_drives(folder: Path) -> list[NavqaDrive]:
    """Those of the table's sequences that have a folder with Florence-2-large's captions."""
    table = folder / "data.csv"
    with _translate_errors(table):
        rows = _rows(table)
    names = sorted({row["seq id"] for row in rows}, key=lambda name: (len(name), name))
    present = [name for name in names if (folder / name / CAPTION_FILE_PATTERN.format("large")).is_file()]
    if not present:
        raise WaylogError(
            f"No sequence of {table} has its {folder / 'N' / CAPTION_FILE_PATTERN.format('large')}."
        )
    return [_load_drive(table, name, [row for row in rows if row["seq id"] == name]) for name in present]


def _rows(table: Path) -> list[dict[str, str]]:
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
    folder = table.parent / name
    files = {size: folder / CAPTION_FILE_PATTERN.format(size) for size in ("large", "base")}
    with _translate_errors(files["large"]) as path:
        if not (frames := msgspec.json.decode(path.read_text("utf-8-sig"), type=list[DrivePose])):
            raise ValueError("it has no frames")
    with _translate_errors(folder / "qa_unfilled.json") as path:
        windows = {
            each.id: each
            for each in msgspec.json.decode(path.read_text("utf-8-sig"), type=QuestionWindows).data
        }
        if missing := [row["uuid"] for row in rows if row["uuid"] not in windows]:
            raise ValueError(f"it has no window for the question {missing[0]!r}")
    with _translate_errors(table):
        cases = [_parse_question(row, windows[row["uuid"]], frames) for row in rows]
    return NavqaDrive(name, {size: path for size, path in files.items() if path.is_file()}, frames, cases)


def _parse_question(row: dict[str, str], window: QuestionWindow, frames: list[DrivePose]) -> NavqaQuestion:
    when, where, zone = None, None, ZoneInfo(ZONE)
    if clock := re.search(r"(\d\d?):(\d\d):(\d\d)", row["timestamp"]):
        hour, minute, second = map(int, clock.groups())
        day = datetime.fromtimestamp(window.start_time, zone).date()
        when = datetime.combine(day, time(hour, minute, second), zone).timestamp()
        seconds, position = min((abs(frame.time - when), frame.position) for frame in frames)
        where = position if seconds <= OUTSIDE_SECONDS else None
    yes = row["parsable answer"].lower().startswith("yes")
    return NavqaQuestion(row["question"], row["type"].lower(), window, when, where, yes)


@contextmanager
def _translate_errors(path: Path) -> Iterator[Path]:
    try:
        yield path
    except OSError as error:
        raise WaylogError(
            f"Cannot read {path}: {error.strerror}. Give the folder of NaVQA's data.csv."
        ) from None
    except (ValueError, csv.Error) as error:
        raise WaylogError(f"Cannot read {path}: {error}") from None
