"""The types of fields, each with its limits. Every input is checked against these, whoever wrote it."""

from typing import Annotated

import msgspec
from msgspec import Meta

MAX_RECORD_BYTES = 4 * 1024 * 1024
MAX_PIXELS = 36_000_000
MAX_LABELS = 1000
MAX_NOTE_LENGTH = 1000
MAX_LABEL_LENGTH = 300
MAX_TERMS = 2000
MAX_TERM_LENGTH = 100
MAX_CAPTION_LENGTH = 16_000
MAX_NAME_LENGTH = 200
MAX_GOALS = 100
MAX_ENTITIES = 10_000
MAX_TIME = 1e11  # The year 5138 in seconds, and 1973 in milliseconds.
MAX_COORDINATE = 1e9
MAX_CORRECTED_POSES = 50_000
MAX_BASIS_SIGHTINGS = 20_000
MAX_EDITED_OBJECTS = 1000
DEFAULT_DIMENSIONS = 384
"""The vector size of the default embedder."""
MAX_DIMENSIONS = 1024
MAX_IMAGE_DIMENSIONS = 2048
UNNAMED = "(unnamed)"
"""The label of a thing that is known only by its appearance."""

Time = Annotated[float, Meta(gt=-MAX_TIME, lt=MAX_TIME)]
"""Unix seconds."""
Coordinate = Annotated[float, Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Point = Annotated[list[Coordinate], Meta(min_length=3, max_length=3)]
"""x, y and z, unless the field says otherwise."""
Pose3D = Annotated[list[Coordinate], Meta(min_length=7, max_length=7)]
"""x, y and z, then the quaternion's x, y, z and w."""
Intrinsics = Annotated[list[Coordinate], Meta(min_length=4, max_length=4)]
"""fx, fy, cx and cy, in pixels."""
PixelBox = Annotated[list[Coordinate], Meta(min_length=4, max_length=4)]
"""Left, top, right and bottom, in pixels."""
Length = Annotated[float, Meta(gt=0, le=MAX_COORDINATE)]
Extent = Annotated[list[Annotated[float, Meta(ge=0, le=MAX_COORDINATE)]], Meta(min_length=3, max_length=3)]
"""A size along the map's x, y and z, in metres."""
Fraction = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Note = Annotated[str, Meta(max_length=MAX_NOTE_LENGTH)]
LabelText = Annotated[str, Meta(min_length=1, max_length=MAX_LABEL_LENGTH)]
Term = Annotated[str, Meta(min_length=1, max_length=MAX_TERM_LENGTH)]
"""A word or a phrase for a kind of thing, as a user gives it."""
Terms = Annotated[list[Term], Meta(min_length=1, max_length=MAX_TERMS)]
CaptionText = Annotated[str, Meta(min_length=1, max_length=MAX_CAPTION_LENGTH)]
Vector = Annotated[bytes, Meta(min_length=1, max_length=MAX_DIMENSIONS)]
"""A text's embedding, in one byte for each dimension."""
ImageVector = Annotated[bytes, Meta(min_length=1, max_length=MAX_IMAGE_DIMENSIONS)]
"""A crop's embedding, in the same form."""


def to_note(text: str) -> str:
    """Return any text as a valid `Note`: cut to 500 characters, and encodable as UTF-8."""
    return text[:500].encode(errors="replace").decode()


def check_intrinsics(intrinsics: list[float] | None) -> None:
    """Raise `ValueError` unless both focal lengths are positive. None passes."""
    if intrinsics and min(intrinsics[:2]) < 1e-3:
        raise ValueError("intrinsics are fx, fy, cx and cy, and fx and fy must be positive")


def check_pose(pose: list[float] | None) -> None:
    """Raise `ValueError` unless the pose's quaternion has a length of about 1. None passes."""
    if pose and not 0.9 < sum(part * part for part in pose[3:]) < 1.1:
        raise ValueError("a camera's pose is x, y, z, qx, qy, qz, qw, and its quaternion must have length 1")


class Value(msgspec.Struct, frozen=True, gc=False):
    """The base of immutable records. They hold no cycles, so the garbage collector need not track them."""


class Ref(Value, frozen=True):
    """The address of a record in the log."""

    topic: str
    partition: int
    offset: int
