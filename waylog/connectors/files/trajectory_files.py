"""Trajectories in TUM's and KITTI's text formats, as rows of numbers."""

import math
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from waylog.connectors.choices import Choice
from waylog.connectors.files.text_tables import TableRow, is_number, read_rows
from waylog.connectors.files.written_times import NO_ZONE, UNITS, read_times, time_in_cell
from waylog.errors import InvalidInputError
from waylog.perception.transform import FloatArray, RigidTransform
from waylog.schemas.events import InputRefused, Origin, refusal
from waylog.schemas.fields import MAX_COORDINATE, MAX_NAME_LENGTH, to_note

FORMATS = "TUM's has 8 (time x y z qx qy qz qw), and KITTI's has 12 (a 3 by 4 matrix, row by row)"
TUM_COLUMNS = ("time", "x", "y", "z", "qx", "qy", "qz", "qw")
PLANAR = "x, y and yaw"
"""The format of a robot on a floor, which only a header can name."""
METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0, "km": 1000.0, "in": 0.0254, "ft": 0.3048}
RADIANS = {"rad": 1.0, "deg": math.pi / 180}
UNIT_WORDS = {
    "millimet(er|re)s?": "mm",
    "centimet(er|re)s?": "cm",
    "met(er|re)s?": "m",
    "inch(es)?": "in",
    "feet": "ft",
    "radians?": "rad",
    "degrees?|°": "deg",
}
UNIT_ENDING = re.compile(rf"[_ /]({'|'.join([*METRES, *RADIANS, *UNIT_WORDS])})$")
FRACTION_NAMES = {"ns": r"n(ano)?sec(ond)?s?|nanos|ns", "us": r"(u|micro)sec(ond)?s?|us"}
"""How the column that follows whole seconds is named, by its unit."""
MATRIX_WIDTHS = (12, 13, 16, 17)
"""A matrix of three or four rows, with or without a time before it."""
JSON_START = re.compile(r"\{|\[\s*(\{|$)")
PROBE_ROWS = 200
MAX_ROTATION_ERROR = 0.05


class PoseRows(NamedTuple):
    """The poses of a trajectory file, in the file's order and axes."""

    format: str
    placements: FloatArray
    """x, y, z, qx, qy, qz and qw in each row."""
    times: FloatArray | None
    indices: list[int]
    """Each pose's number among the rows of data, which counts the refused ones too."""
    refusals: list[InputRefused]
    choices: Sequence[Choice] = ()
    """What was decided about the columns."""
    clock: Choice | None = None
    """The file that gave the times, if another did."""
    presumes_w_last: bool = False
    """Whether the rows have quaternions whose order no header gives."""

    @property
    def row_count(self) -> int:
        return len(self.indices) + len(self.refusals)


class _Layout(NamedTuple):
    """Which cells of a row hold the time and the pose."""

    width: int
    time: int | None
    pose: Sequence[int]
    unit: str | None = None
    format: str = "TUM"
    scales: Sequence[float] = ()
    """What turns each of the pose's cells into metres or radians, if a header names them."""
    fraction: tuple[int, int] | None = None
    """The cell with the rest of a time in whole seconds, and how many of its units make a second."""
    choices: Sequence[Choice] = ()
    has_bare_yaw: bool = False
    """Whether there is a yaw whose unit the header does not give."""


def is_trajectory(path: Path) -> bool:
    """Return whether a file's first rows have a row of numbers, and none of JSON."""
    has_data = False
    if path.is_file():
        with suppress(InvalidInputError), closing(read_rows(path)) as rows:
            for row in islice((row for row in rows if not row.is_comment), PROBE_ROWS):
                if JSON_START.match(row.cells[0]):
                    return False
                has_data = has_data or _is_data(row)
    return has_data


def read_pose_rows(path: Path) -> PoseRows:
    """Read a trajectory file, with a refusal for each bad row. Raises if its format is not clear."""
    name = to_note(path.name)[-MAX_NAME_LENGTH:]
    values, times, indices = array("d"), array("d"), list[int]()
    refusals: list[InputRefused] = []
    header: TableRow | None = None
    layout: _Layout | None = None
    widest_yaw = 0.0
    for row in read_rows(path):
        if row.is_comment or not (_is_data(row) or (layout and not _names_columns(row))):
            header = row if _names_columns(row) else header
            continue
        layout = layout or _layout(path, row, header)
        try:
            time, placement = _parse_row(row, layout)
        except ValueError as error:
            origin = Origin(name, file=name, line=row.line)
            refusals.append(replace(refusal(str(error), " ".join(row.cells)), origin=origin))
            continue
        indices.append(len(indices) + len(refusals))
        values.extend(placement)
        times.append(time)
        if layout.has_bare_yaw:
            widest_yaw = max(widest_yaw, abs(float(row.cells[layout.pose[-1]])))
    if not layout:
        raise InvalidInputError(f"{path} has no rows of numbers, so it is no trajectory: {FORMATS}.")
    if not indices:
        first = refusals[0]
        line = first.origin and first.origin.line
        raise InvalidInputError(f"No row of {path} is a pose. In line {line}, {first.reason}.")
    choices = list(layout.choices)
    if widest_yaw > math.tau + MAX_ROTATION_ERROR:
        why = f"though it reaches {widest_yaw:g}. If it is in degrees, name its column `yaw[deg]`"
        choices.append(Choice("poses", "yaw in radians", why, doubtful=True))
    placements = np.array(values).reshape(-1, 7)
    rows = PoseRows(layout.format, placements, np.array(times), indices, refusals, choices)
    rows = rows._replace(presumes_w_last=layout.format == "TUM" and not layout.scales)
    return _with_times_beside(rows, path) if layout.time is None else rows


def _is_data(row: TableRow) -> bool:
    return row.numbers >= max(3, len(row.cells) - 2)


def _column_name(cell: str) -> str:
    """Return a header's cell as one of `TUM_COLUMNS` or as `yaw`, if it is a spelling of one."""
    name = re.sub(r"[\[(].*|[^a-z]", "", UNIT_ENDING.sub("", cell.lower()))
    if name == "theta":
        return "yaw"
    if re.fullmatch(r"ts?|(tv)?secs?|seconds|.*(time|stamp).*", name):
        return "time"
    if found := re.fullmatch(r"(?:[qr]|.*(?:quat|orientation|rot)[a-z]*|qrs)([xyzw])", name):
        return f"q{found[1]}"
    found = re.fullmatch(r"(?:[tp]?|.*(?:pos|trans)[a-z]*|prsr)([xyz])", name)
    return found[1] if found else name


def _column_unit(cell: str) -> str:
    """Return the unit of length or angle that a header's cell gives, as in `x[mm]` or `x_mm`, or nothing."""
    found = re.search(r"[\[(]\s*([a-z°]+)\s*[\])]", cell.lower()) or UNIT_ENDING.search(cell.lower())
    word = found[1] if found else ""
    return next((unit for words, unit in UNIT_WORDS.items() if re.fullmatch(words, word)), word)


def _column_names(cells: Sequence[str]) -> list[str]:
    """Return a header's names. Beside a bare `w`, a second `x`, `y` and `z` are the quaternion's."""
    names = [_column_name(cell) for cell in cells]
    if "w" not in names or "qw" in names:
        return names
    return [
        f"q{name}" if name == "w" or (name in ("x", "y", "z") and name in names[:index]) else name
        for index, name in enumerate(names)
    ]


def _header_cells(row: TableRow) -> list[str]:
    """Return a header's cells, with a unit that stands apart put back on its name."""
    cells: list[str] = []
    for cell in row.cells:
        if cells and cell.startswith(("[", "(")):
            cells[-1] += cell
        else:
            cells.append(cell)
    return cells


def _names_columns(row: TableRow) -> bool:
    return not row.numbers and {"x", "y"} <= set(map(_column_name, row.cells))


def _layout(path: Path, first: TableRow, header: TableRow | None) -> _Layout:
    """Return the layout that the header gives, or else that of the first row's width."""
    width, cells = len(first.cells), _header_cells(header) if header else []
    if header and header.starts_empty and len(cells) == width - 1:
        cells.insert(0, "index")
    names = _column_names(cells)
    if len(names) == width and set(TUM_COLUMNS) <= set(names):
        return _named_layout("TUM", TUM_COLUMNS[1:], cells, first)
    if len(names) == width and {"time", "x", "y", "yaw"} <= set(names) and not {"roll", "pitch"} & set(names):
        return _named_layout(PLANAR, [name for name in ("x", "y", "z", "yaw") if name in names], cells, first)
    if width == len(TUM_COLUMNS) and names.count("q") == 4:
        raise InvalidInputError(
            f"The header of {path} does not say which of the quaternion's columns is w. Name them qx, qy, "
            "qz and qw."
        )
    named = [cell for cell, name in zip(cells, names, strict=True) if name in TUM_COLUMNS[1:]]
    if width == len(TUM_COLUMNS) and sorted(_column_names(named)) == sorted(TUM_COLUMNS[1:]):
        return _named_layout("TUM", TUM_COLUMNS[1:], ["time", *named], first)
    if width == len(TUM_COLUMNS) and not {"roll", "pitch", "yaw"} & set(names):
        return _Layout(width, 0, range(1, width))
    if width in MATRIX_WIDTHS:
        return _matrix_layout(path, width)
    raise InvalidInputError(
        f"{path} is in no format that Waylog knows. Line {first.line} has {width} values, but of "
        f"trajectories {FORMATS}. Other columns need a header that names {', '.join(TUM_COLUMNS)}; "
        f"or time, {PLANAR}, with no roll or pitch."
    )


def _named_layout(format: str, columns: Sequence[str], cells: Sequence[str], first: TableRow) -> _Layout:
    """Return the layout of the time and of the pose's `columns`, with the units that the header gives."""
    time, *pose = map(_column_names(cells).index, ("time", *columns))
    scales: list[float] = []
    choices: list[Choice] = []
    for name, index in zip(columns, pose, strict=True):
        known, usual = (RADIANS, "radians") if name == "yaw" else (METRES, "metres")
        given = "" if name.startswith("q") else _column_unit(cells[index])
        scales.append(known.get(given, 1.0))
        if given and given not in known:
            why = f"read as {usual}, since its unit is none of {', '.join(known)}"
            choices.append(Choice("poses", cells[index], why, doubtful=True))
    has_bare_yaw = format == PLANAR and not _column_unit(cells[pose[-1]])
    found = re.search(r"[\[(_ ](s|ms|us|ns)\b", cells[time].lower())
    unit, fraction = found[1] if found else None, _fraction_column(cells, time + 1, first)
    return _Layout(len(cells), time, pose, unit, format, scales, fraction, choices, has_bare_yaw)


def _fraction_column(cells: Sequence[str], index: int, first: TableRow) -> tuple[int, int] | None:
    """Return this column with its units to a second, if it holds the rest of a time, as `nsec` does."""
    if index < len(cells) and is_number(value := first.cells[index]):
        for unit, name in FRACTION_NAMES.items():
            if re.search(rf"(?<![a-z])({name})$", cells[index].lower()) and float(value) < UNITS[unit]:
                return index, UNITS[unit]
    return None


def _matrix_layout(path: Path, width: int) -> _Layout:
    """Return the layout of a matrix. One of 4 by 4 is read in the order that puts 0 0 0 1 in its last row."""
    start = width % 2
    layout = _Layout(width, 0 if start else None, range(start, width), format="KITTI")
    if len(layout.pose) == 12:
        return layout
    votes = list(islice(_votes_for_columns(path, width), PROBE_ROWS))
    if 2 * sum(votes) <= len(votes):
        return layout
    choice = Choice("poses", "the matrices are read column by column", "as they end with the translation")
    pose = [start + 4 * column + row for row in range(4) for column in range(4)]
    return layout._replace(pose=pose, choices=[choice])


def _votes_for_columns(path: Path, width: int) -> Iterator[bool]:
    """Yield, for each 4 by 4 matrix that has a translation, whether it is written column by column."""
    for row in read_rows(path):
        if not row.is_comment and len(row.cells) == width and all(map(is_number, cells := row.cells[-16:])):
            right, below = (
                any(abs(float(cell)) > 1e-6 for cell in part) for part in (cells[3:12:4], cells[12:15])
            )
            if right != below:
                yield below


def _parse_row(row: TableRow, layout: _Layout) -> tuple[float, Sequence[float]]:
    """Return a row's time, or 0, and its position and unit quaternion. Raises `ValueError` if it has none."""
    if len(row.cells) != layout.width:
        raise ValueError(f"the row has {len(row.cells)} values, and the first has {layout.width}")
    cells = [row.cells[index] for index in layout.pose]
    for cell in cells:
        if not (is_number(cell) and abs(float(cell)) <= MAX_COORDINATE):
            raise ValueError(f"{cell!r:.40} is not a number within {MAX_COORDINATE:g} of 0")
    time = 0.0 if layout.time is None else time_in_cell(row.cells[layout.time], layout.unit)
    if layout.fraction:
        index, count = layout.fraction
        if time % 1 or not (is_number(row.cells[index]) and 0 <= float(row.cells[index]) < count):
            raise ValueError("the time is not whole seconds and then a part of a second")
        time = round(time + float(row.cells[index]) / count, 6)
    numbers = [float(cell) for cell in cells]
    if layout.scales:
        numbers = [number * scale for number, scale in zip(numbers, layout.scales, strict=True)]
        if max(map(abs, numbers)) > MAX_COORDINATE:
            raise ValueError(f"the position is over {MAX_COORDINATE:g} m from 0")
    if layout.format == PLANAR:
        *position, yaw = numbers
        return time, [*[*position, 0.0][:3], 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)]
    if layout.format == "KITTI":
        if len(numbers) == 16 and math.dist(numbers[12:], (0, 0, 0, 1)) > 1e-3:
            raise ValueError("the last row of the 4 by 4 matrix is not 0 0 0 1")
        matrix = np.reshape(numbers[:12], (3, 4))
        rotation = matrix[:, :3]
        if abs(rotation @ rotation.T - np.eye(3)).max() > MAX_ROTATION_ERROR or np.linalg.det(rotation) < 0:
            raise ValueError("the 12 values are not a rotation and a translation, row by row as in KITTI")
        return time, RigidTransform(rotation, matrix[:, 3]).placement
    length = sum(part * part for part in numbers[3:]) ** 0.5
    if abs(length - 1) > MAX_ROTATION_ERROR:
        raise ValueError(f"qx, qy, qz and qw are no rotation: their length is {length:.3g}, and not 1")
    return time, [*numbers[:3], *(part / length for part in numbers[3:])]


def _with_times_beside(rows: PoseRows, path: Path) -> PoseRows:
    """Return the rows with the times of a `times.txt` that lies where KITTI has it, or else with none."""
    folder = path.absolute().parent
    for file in (folder / "times.txt", folder.parent / "sequences" / path.stem / "times.txt"):
        if file.is_file():
            if len(times := read_times(file)) != rows.row_count:
                raise InvalidInputError(
                    f"{file} has {len(times)} times, but {path} has {rows.row_count} rows."
                )
            lacks_zone = any(time.lacks_zone for time in times)
            why = f"whose times are {NO_ZONE}" if lacks_zone else "which has a time for each pose"
            seconds = np.array([time.seconds for time in times])[rows.indices]
            return rows._replace(times=seconds, clock=Choice("clock", str(file), why, doubtful=lacks_zone))
    return rows._replace(times=None)
