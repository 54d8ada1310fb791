"""Trajectories in TUM's and KITTI's text formats, as rows of numbers."""

import re
from array import array
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from waylog.connectors.files.text_tables import TableRow, is_number, read_rows
from waylog.connectors.files.written_times import read_times, time_in_cell
from waylog.errors import InvalidInputError
from waylog.perception.transform import FloatArray, RigidTransform
from waylog.schemas.events import InputRefused, Origin, refusal
from waylog.schemas.fields import MAX_COORDINATE, MAX_NAME_LENGTH, to_note

FORMATS = "TUM's has 8 (time x y z qx qy qz qw), and KITTI's has 12 (a 3 by 4 matrix, row by row)"
TUM_COLUMNS = ("time", "x", "y", "z", "qx", "qy", "qz", "qw")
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
    times_file: Path | None = None

    @property
    def row_count(self) -> int:
        return len(self.indices) + len(self.refusals)


class _Layout(NamedTuple):
    """Which cells of a row hold the time and the pose."""

    width: int
    time: int | None
    pose: Sequence[int]
    unit: str | None = None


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
    if not layout:
        raise InvalidInputError(f"{path} has no rows of numbers, so it is no trajectory: {FORMATS}.")
    if not indices:
        first = refusals[0]
        line = first.origin and first.origin.line
        raise InvalidInputError(f"No row of {path} is a pose. In line {line}, {first.reason}.")
    kind = "TUM" if len(layout.pose) == 7 else "KITTI"
    rows = PoseRows(kind, np.array(values).reshape(-1, 7), np.array(times), indices, refusals)
    return _with_times_beside(rows, path) if layout.time is None else rows


def _is_data(row: TableRow) -> bool:
    return row.numbers >= max(3, len(row.cells) - 2)


def _column_name(cell: str) -> str:
    """Return a header's cell as one of `TUM_COLUMNS`, if it is a spelling of one."""
    name = re.sub(r"[\[(].*|[^a-z]", "", cell.lower())
    if re.fullmatch(r"ts?|secs?|seconds|.*(time|stamp).*", name):
        return "time"
    if found := re.fullmatch(r"(?:[qr]|.*(?:quat|orientation|rot)[a-z]*|qrs)([xyzw])", name):
        return f"q{found[1]}"
    found = re.fullmatch(r"(?:[tp]?|.*(?:pos|trans)[a-z]*|prsr)([xyz])", name)
    return found[1] if found else name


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
    names = _column_names(cells)
    if len(names) == width and set(TUM_COLUMNS) <= set(names):
        time, *pose = map(names.index, TUM_COLUMNS)
        unit = re.search(r"[\[(_ ](s|ms|us|ns)\b", cells[time].lower())
        return _Layout(width, time, pose, unit[1] if unit else None)
    if width == len(TUM_COLUMNS) and names.count("q") == 4:
        raise InvalidInputError(
            f"The header of {path} does not say which of the quaternion's columns is w. Name them qx, qy, "
            "qz and qw."
        )
    named = [name for name in names if name in TUM_COLUMNS[1:]]
    if width == len(TUM_COLUMNS) and sorted(named) == sorted(TUM_COLUMNS[1:]):
        return _Layout(width, 0, [1 + named.index(name) for name in TUM_COLUMNS[1:]])
    if width == len(TUM_COLUMNS) and not {"roll", "pitch", "yaw"} & set(names):
        return _Layout(width, 0, range(1, width))
    if width in MATRIX_WIDTHS:
        return _Layout(width, 0 if width % 2 else None, range(width % 2, width % 2 + 12))
    raise InvalidInputError(
        f"{path} is in no format that Waylog knows. Line {first.line} has {width} values, but of "
        f"trajectories {FORMATS}. Other columns need a header that names {', '.join(TUM_COLUMNS)}."
    )


def _parse_row(row: TableRow, layout: _Layout) -> tuple[float, Sequence[float]]:
    """Return a row's time, or 0, and its position and unit quaternion. Raises `ValueError` if it has none."""
    if len(row.cells) != layout.width:
        raise ValueError(f"the row has {len(row.cells)} values, and the first has {layout.width}")
    cells = [row.cells[index] for index in layout.pose]
    for cell in cells:
        if not (is_number(cell) and abs(float(cell)) <= MAX_COORDINATE):
            raise ValueError(f"{cell!r:.40} is not a number within {MAX_COORDINATE:g} of 0")
    time = 0.0 if layout.time is None else time_in_cell(row.cells[layout.time], layout.unit)
    numbers = [float(cell) for cell in cells]
    if len(numbers) == 12:
        matrix = np.reshape(numbers, (3, 4))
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
            return rows._replace(times=np.array(times)[rows.indices], times_file=file)
    return rows._replace(times=None)
