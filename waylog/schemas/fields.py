"""The types of fields, each with its limits. Every input is checked against these, whoever wrote it."""

from typing import Annotated

import msgspec
from msgspec import Meta

MAX_RECORD_BYTES = 4 * 1024 * 1024
MAX_PIXELS = 36_000_000
MAX_LABELS = 1000
MAX_NOTE_LENGTH = 1000
MAX_LABEL_LENGTH = 300
MAX_CAPTION_LENGTH = 16_000
MAX_NAME_LENGTH = 200
MAX_GOALS = 100
MAX_ENTITIES = 10_000
MAX_TIME = 1e11  # The year 5138 in seconds, and 1973 in milliseconds.
MAX_COORDINATE = 1e9
MAX_CORRECTED_POSES = 50_000
MAX_BASIS_SIGHTINGS = 20_000
DEFAULT_DIMENSIONS = 384
"""Of the default embedder."""
MAX_DIMENSIONS = 1024

Time = Annotated[float, Meta(gt=-MAX_TIME, lt=MAX_TIME)]
Coordinate = Annotated[float, Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
# A list, as fastavro reads a tuple in an optional field as the name of a branch and its value.
Point = Annotated[list[Coordinate], Meta(min_length=3, max_length=3)]
Pose3D = Annotated[list[Coordinate], Meta(min_length=7, max_length=7)]
"""x, y and z, then the quaternion's x, y, z and w."""
Intrinsics = Annotated[list[Coordinate], Meta(min_length=4, max_length=4)]
"""fx, fy, cx and cy, in pixels."""
PixelBox = Annotated[list[Coordinate], Meta(min_length=4, max_length=4)]
"""Left, top, right and bottom, in pixels."""
Length = Annotated[float, Meta(gt=0, le=MAX_COORDINATE)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Note = Annotated[str, Meta(max_length=MAX_NOTE_LENGTH)]
LabelText = Annotated[str, Meta(min_length=1, max_length=MAX_LABEL_LENGTH)]
CaptionText = Annotated[str, Meta(min_length=1, max_length=MAX_CAPTION_LENGTH)]
Vector = Annotated[bytes, Meta(min_length=1, max_length=MAX_DIMENSIONS)]


def to_note(text: str) -> str:
    """Any text, made fit to be a `Note`."""
    return text[:500].encode(errors="replace").decode()


def check_intrinsics(intrinsics: list[float] | None) -> None:
    if intrinsics and min(intrinsics[:2]) < 1e-3:
        raise ValueError("intrinsics are fx, fy, cx and cy, and fx and fy must be positive")


def check_pose(placement: list[float] | None) -> None:
    if placement and not 0.9 < sum(part * part for part in placement[3:]) < 1.1:
        raise ValueError("a camera's pose is x, y, z, qx, qy, qz, qw, and its quaternion must have length 1")


class Value(msgspec.Struct, frozen=True, gc=False):
    """Immutable data with no cycles, which the garbage collector therefore need not track."""


class Ref(Value, frozen=True):
    """Where a record stands in the log."""

    topic: str
    partition: int
    offset: int
