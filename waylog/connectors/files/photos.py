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
MIRRORED, SIDEWAYS = (2, 4, 5, 7), (5, 6, 7, 8)
CLOCKWISE = 6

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


def upright(frame: FrameCaptured) -> FrameCaptured:
    """Return the frame turned as its image's EXIF asks. Raises `ValueError` if an image is corrupt.

    Its intrinsics, boxes and camera pose are taken to be those of the upright picture. If they fit only the
    pixels as they are stored, they are turned with them.
    """
    orientation = pictures.exif_tags(io.BytesIO(frame.image)).get(ORIENTATION, 1)
    if orientation not in range(2, 9):
        return frame
    width, height = pictures.image_size(frame.image)
    has_sides = orientation in SIDEWAYS and width != height
    if has_sides and _fits_stored_pixels(frame, width, height):
        if orientation in MIRRORED or frame.distortion or frame.depth_intrinsics or frame.depth_pose:
            return frame  # As it is stored, it still puts things where they are.
        frame = _turn_geometry(frame, width, height, is_clockwise=orientation == CLOCKWISE)
    elif not has_sides and (frame.intrinsics or frame.detections):
        _warn_once(
            "EXIF says that a photo is turned. Its intrinsics, pose, depth and boxes are taken to be those "
            "of the upright picture. If they are of the pixels as stored, remove the EXIF orientation."
        )
    if frame.depth and has_sides:
        depth_width, depth_height = pictures.image_size(frame.depth, pictures.DEPTH_IMAGE)
        if (depth_width > depth_height) == (width > height) and not frame.depth_intrinsics:
            frame = replace(frame, depth=pictures.turn_depth(frame.depth, orientation))
    return replace(frame, image=pictures.encode_jpeg(pictures.decode_photo(frame.image)))


def _fits_stored_pixels(frame: FrameCaptured, width: int, height: int) -> bool:
    """Return whether the principal point, or else a box, suits a sideways image better than the upright."""
    if frame.intrinsics:
        centre = frame.intrinsics[2:]
        return math.dist(centre, (width / 2, height / 2)) < math.dist(centre, (height / 2, width / 2))
    boxes = [detection.box for detection in frame.detections or () if detection.box]
    return any(height + 1 < right <= width or width + 1 < bottom <= height for _, _, right, bottom in boxes)


def _turn_geometry(frame: FrameCaptured, width: int, height: int, *, is_clockwise: bool) -> FrameCaptured:
    """Return the frame with the intrinsics, camera pose and boxes that it has after a quarter turn."""

    def turn(x: float, y: float) -> tuple[float, float]:
        return (height - 1 - y, x) if is_clockwise else (y, width - 1 - x)

    def turn_box(box: list[float]) -> list[float]:
        xs, ys = zip(turn(*box[:2]), turn(*box[2:]), strict=True)
        return [min(xs), min(ys), max(xs), max(ys)]

    if frame.intrinsics:
        fx, fy, cx, cy = frame.intrinsics
        frame = replace(frame, intrinsics=[fy, fx, *turn(cx, cy)])
    if frame.camera_pose:
        roll = RigidTransform.planar(0, 0, -math.pi / 2 if is_clockwise else math.pi / 2)
        frame = replace(frame, camera_pose=(RigidTransform.of(frame.camera_pose) @ roll).placement)
    detections = frame.detections and [
        replace(detection, box=detection.box and turn_box(detection.box)) for detection in frame.detections
    ]
    return replace(frame, detections=detections)
