"""What EXIF says of a photo: when it was taken, and how it is turned."""

import io
import logging
import math
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from waylog.connectors.files.written_times import WrittenTime, time_in_date
from waylog.perception import pictures
from waylog.perception.transform import RigidTransform
from waylog.schemas.frames import FrameCaptured

ORIENTATION, DETAILS = 0x0112, 0x8769
DATE_TAGS = (0x9003, 0x9291, 0x9011), (0x9004, 0x9292, 0x9012), (0x0132, 0x9290, 0x9010)
"""The date, its fraction of a second and its zone: of the exposure, the digitising and the last change."""
SIDEWAYS = (5, 6, 7, 8)
QUARTER_TURNS = {6: 1, 3: 2, 8: 3}
"""How many, clockwise, set a photo upright. The other orientations mirror it too."""

logger = logging.getLogger(__name__)
_warn_once = cache(logger.warning)


def exif_time(path: Path) -> WrittenTime | None:
    """Return the time at which a photo was taken, or None if it does not say."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        tags = pictures.exif_tags(file, DETAILS)
        for group in DATE_TAGS:
            date, fraction, zone = (str(tags.get(tag, "")).strip("\0 ") for tag in group)
            if time := time_in_date(f"{date}.{fraction[:9] if fraction.isdecimal() else 0}{zone}"):
                return time
    return None


def picture_sizes(image: bytes) -> list[tuple[int, int]]:
    """Return a photo's size as it is stored, and its upright size too if EXIF turns it on its side."""
    width, height = pictures.image_size(image)
    return [(width, height), (height, width)] if _orientation(image) in SIDEWAYS else [(width, height)]


def upright(frame: FrameCaptured, *, presume_upright: bool) -> FrameCaptured:
    """Return the frame turned as its image's EXIF asks. Raises `ValueError` if an image is corrupt.

    Its geometry (intrinsics, boxes and camera pose) may be of the upright picture or of the stored pixels.
    `presume_upright` decides where it fits both. Geometry of the stored pixels is turned with them. If it has
    boxes, or cannot be turned, the frame is left as it is, which still puts things where they are.
    """
    if (orientation := _orientation(frame.image)) not in range(2, 9):
        return frame
    width, height = pictures.image_size(frame.image)
    has_sides = orientation in SIDEWAYS and width != height
    is_upright = _fits_upright(frame, width, height) if has_sides else None
    if is_upright is None:
        is_upright = presume_upright
        if frame.intrinsics and presume_upright:
            _warn_once(
                "EXIF says that a photo is turned. Its intrinsics, pose and depth are taken to be those of "
                "the upright picture. If they are of the pixels as stored, remove the EXIF orientation."
            )
    if not is_upright:
        has_lens = frame.distortion or frame.depth_intrinsics or frame.depth_pose
        if frame.detections or has_lens or (frame.intrinsics and orientation not in QUARTER_TURNS):
            return frame
        frame = _turn_geometry(frame, width, height, QUARTER_TURNS.get(orientation, 0))
    if frame.depth and not frame.depth_intrinsics:
        depth_width, depth_height = pictures.image_size(frame.depth, pictures.DEPTH_IMAGE)
        is_as_stored = (depth_width > depth_height) == (width > height) if has_sides else not is_upright
        if is_as_stored:
            frame = replace(frame, depth=pictures.turn_depth(frame.depth, orientation))
    return replace(frame, image=pictures.encode_jpeg(pictures.decode_photo(frame.image)))


def _orientation(image: bytes) -> int:
    """Return the EXIF orientation that decoding leaves to be applied. Pillow turns a TIFF by itself."""
    is_tiff = image.startswith((b"II", b"MM"))
    orientation = 1 if is_tiff else pictures.exif_tags(io.BytesIO(image)).get(ORIENTATION)
    return orientation if isinstance(orientation, int) else 1


def _fits_upright(frame: FrameCaptured, width: int, height: int) -> bool | None:
    """Return whether the principal point, or else a box, suits a sideways image better once it is upright.

    Returns None if neither tells.
    """
    if frame.intrinsics:
        centre = frame.intrinsics[2:]
        return math.dist(centre, (height / 2, width / 2)) < math.dist(centre, (width / 2, height / 2))
    corners = [detection.box[2:] for detection in frame.detections or () if detection.box]
    return (
        any(width + 1 < right <= height or height + 1 < bottom <= width for right, bottom in corners) or None
    )


def _turn_geometry(frame: FrameCaptured, width: int, height: int, quarters: int) -> FrameCaptured:
    """Return the frame with the intrinsics and camera pose that it has after so many clockwise turns."""
    if frame.intrinsics:
        fx, fy, cx, cy = frame.intrinsics
        for _ in range(quarters):
            fx, fy, cx, cy, width, height = fy, fx, height - 1 - cy, cx, height, width
        frame = replace(frame, intrinsics=[fx, fy, cx, cy])
    if frame.camera_pose:
        roll = RigidTransform.planar(0, 0, -quarters * math.pi / 2)
        frame = replace(frame, camera_pose=(RigidTransform.of(frame.camera_pose) @ roll).placement)
    return frame
