"""Crops of a picture, and the cheap measures of one that decide whether it is worth embedding."""

from collections.abc import Sequence

import cv2
import numpy as np

from waylog.perception.pictures import Picture

MARGIN = 0.1
"""What is added to each side of a detection's box, as a share of it. A model knows a thing by its outline."""
MAX_ASPECT = 1.5
"""A crop is widened to this ratio of its sides, since the model will stretch it to a square."""
MIN_SIDE = 8
MEASURED_SIDE = 96
CUT_OFF_QUALITY = 0.5
"""The share of its quality that a crop keeps if its box touches the edge of the picture."""


def crop(picture: Picture, box: Sequence[float], margin: float = MARGIN) -> Picture:
    """Return the part of a picture around a box. Raises `ValueError` if the box is empty or outside it."""
    left, top, right, bottom = np.clip(box, 0, picture.size * 2).tolist()
    if min(width := right - left, height := bottom - top) < 1:
        raise ValueError("its box is not in the picture")
    sides = np.maximum([width, height], max(max(width, height) / MAX_ASPECT, MIN_SIDE)) * (1 + 2 * margin)
    middle = np.array([left + right, top + bottom]) / 2
    edges = np.concatenate([middle - sides / 2, middle + sides / 2]).clip(0, picture.size * 2)
    return picture.crop(tuple(edges.round().astype(int).tolist()))


def measure(picture: Picture, box: Sequence[float]) -> tuple[bytes, float]:
    """Return the colours and the quality of a box's crop, as `Appearance` defines them.

    Quality is the energy of the Laplacian at a fixed size, over the contrast. It falls with blur, and with
    distance once the crop has to be enlarged.
    """
    pixels = np.asarray(crop(picture, box, margin=0))
    method = cv2.INTER_AREA if min(pixels.shape[:2]) > MEASURED_SIDE else cv2.INTER_LINEAR
    lab = cv2.cvtColor(cv2.resize(pixels, (MEASURED_SIDE,) * 2, interpolation=method), cv2.COLOR_RGB2Lab)
    middle = slice(MEASURED_SIDE // 5, -MEASURED_SIDE // 5)
    colours = np.concatenate(cv2.meanStdDev(lab[middle, middle])).round().astype(np.uint8).tobytes()
    lightness = lab[..., 0].astype(np.float32)
    sharpness = float(cv2.Laplacian(lightness, -1).std() / (lightness.std() + 10))
    is_cut_off = min(box[0], box[1], picture.width - box[2], picture.height - box[3]) < 2
    return colours, round(sharpness / (1 + sharpness) * (CUT_OFF_QUALITY if is_cut_off else 1), 4)
