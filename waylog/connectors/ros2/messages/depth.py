"""Depth messages, raw or compressed, in metres. A conversion raises `ValueError` for an unfit message."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waylog.connectors.choices import Choice
from waylog.connectors.ros2.messages import images, point_clouds
from waylog.connectors.ros2.messages.calibration import Calibration
from waylog.connectors.ros2.messages.rvl import decode_rvl
from waylog.errors import needs_extra
from waylog.perception import pictures

with needs_extra("vision", "Reading images"):
    import cv2

DEPTH_HEADER = struct.Struct("<iff")
PNG_MAGIC = b"\x89PNG"
NEAREST_PLAUSIBLE = 0.12
FARTHEST_PLAUSIBLE = {"integers": 15.0, "floats": 60.0}
"""Bounds on an image's median depth, in metres. Cameras that see far give floats."""
CENTIMETRES_WITHIN = 1.5
"""A room that is measured in centimetres, and read as millimetres, lies within this many metres."""


def is_disparity(message: Any) -> bool:
    return hasattr(message, "min_disparity")


def read_depth(message: Any, scale: float | None = None) -> tuple[NDArray[Any], float]:
    """Return a depth or disparity image's values, and the units to a metre: `scale`, or else ROS's own."""
    if is_disparity(message):
        disparity = images.rows_of(message.image, "f4", 1)
        baseline = abs(message.t if hasattr(message, "t") else message.T)
        with np.errstate(all="ignore"):
            is_matched = (disparity > 0) & (disparity >= message.min_disparity)
            return np.where(is_matched, message.f * baseline / disparity, 0), scale or 1
    message = images.unpacked(message)
    kind = images.encoding(message)
    if images.is_compressed(message):
        values, units = _decompress(bytes(message.data), kind)
    elif kind in images.DEPTH_ENCODINGS:
        sample_type, units = images.DEPTH_ENCODINGS[kind]
        values = images.rows_of(message, sample_type, 1)
    else:
        raise ValueError(f"{kind!r} is no encoding of depth; those are {', '.join(images.DEPTH_ENCODINGS)}")
    return values, scale or units


def to_png(values: NDArray[Any], units: float) -> bytes:
    """Return depth as a 16-bit PNG of millimetres, with 0 for no measurement."""
    if units == 1000 and values.dtype.str[1:] == "u2":
        return pictures.encode_png(values.astype("<u2"))
    with np.errstate(all="ignore"):
        return pictures.encode_png(pictures.depth_to_millimetres(pictures.depth_to_metres(values, units)))


def undistort(values: NDArray[Any], calibration: Calibration) -> NDArray[Any]:
    """Return a depth image as a pinhole camera with the same intrinsics would have taken it."""
    size = values.shape[1], values.shape[0]
    fx, fy, cx, cy = calibration.for_size(*size)
    matrix, given = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), calibration.distortion or []
    model: Any = cv2.fisheye if calibration.lens == "fisheye" else cv2
    coefficients = np.array([*given, *[0.0] * 14][: 14 if model is cv2 else 4])
    try:
        maps = model.initUndistortRectifyMap(matrix, coefficients, np.eye(3), matrix, size, cv2.CV_32FC1)
        return cv2.remap(values.astype(values.dtype.newbyteorder("=")), maps[0], maps[1], cv2.INTER_NEAREST)
    except cv2.error:
        raise ValueError(f"a depth image of {size[0]} by {size[1]} cannot be undistorted") from None


def judge_units(topic: str, message: Any, scale: float | None) -> Choice | None:
    """Return the choice of a depth topic's units, doubtful if implausible. None if nothing is measured."""
    if is_cloud := point_clouds.is_point_cloud(message):
        points = point_clouds.read_points(message)[::7]
        values, units = (
            np.linalg.norm(points - points.mean(axis=0), axis=1) if len(points) else points,
            scale or 1,
        )
    else:
        values, units = read_depth(message, scale)
    with np.errstate(all="ignore"):
        metres = pictures.depth_to_metres(values.ravel()[::7], units)
    if not len(metres := metres[metres > 0]):
        return None
    median, doubt = float(np.median(metres)), ""
    nearest = 0 if is_cloud else NEAREST_PLAUSIBLE
    if not nearest <= median <= FARTHEST_PLAUSIBLE["floats" if units == 1 else "integers"]:
        doubt = f". That is implausible: half of what it sees would be {'within' if median < 1 else 'beyond'}"
        doubt += f" {float(f'{median:.3g}'):,g} m"
    elif not scale and units == 1 and metres.max() == 1:
        doubt = ". Its values end at exactly 1, so they may be shares of a range"
    elif not scale and units == 1000 and (far := np.percentile(metres, 99)) < CENTIMETRES_WITHIN:
        doubt = f". It would see hardly anything beyond {far:.3g} m, so it may count centimetres, 100 a metre"
    middle = "" if is_cloud else f", which puts the middle reading at {median:.3g} m"
    why = f"read as {units:g} unit{'s' * (units != 1)} to a metre{middle}{doubt}"
    return Choice("depth", topic, why, option="--depth-scale", doubtful=bool(doubt))


def _decompress(data: bytes, kind: str) -> tuple[NDArray[Any], int]:
    """Decode a compressed depth image, plain or in the compressedDepth transport, with its units."""
    if "compresseddepth" not in kind or data.startswith(PNG_MAGIC):
        values: NDArray[Any] = pictures.decode_depth(data)
        return values, 1 if kind.startswith("32fc1") and not data.startswith(PNG_MAGIC) else 1000
    body = data[DEPTH_HEADER.size :]
    is_rvl = "rvl" in kind and not body.startswith(PNG_MAGIC)
    values = decode_rvl(body) if is_rvl else pictures.decode_depth(body)
    if not kind.startswith("32fc1"):
        return values, 1000
    _, scale, shift = DEPTH_HEADER.unpack_from(data)  # Floats are sent as inverse depth.
    with np.errstate(all="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - shift), 0), 1
