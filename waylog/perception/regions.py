"""Class-agnostic region proposals: the boxes in a picture that may hold a thing, whatever it is."""

import math
from collections.abc import Iterator
from itertools import product, starmap
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from waylog.perception.pictures import Picture

WORKING_SIDE = 160
"""The picture is searched with its longer side at this many pixels."""
BLOB_SIGMAS = 2.4, 3.8, 6.1, 9.8
"""The scales that are searched, in those pixels."""
BOX_SIGMAS = 5.0
"""The side of a blob's box, in its sigmas."""
MIN_CONTRAST = 2.0
"""The least difference between a blob and its surroundings, in CIELAB units."""
LIGHTNESS_WEIGHT = 0.6
"""Lightness counts for less than hue, since much of it is shadow and glare."""
MAX_OVERLAP = 0.3
MAX_BLOBS = 40
TILE_SHARES = 0.3, 0.6
"""The sides of the tiles, as shares of the picture's shorter side."""
TILE_CONTRAST, FULL_TEXTURE = 8.0, 15.0
"""A tile counts as a blob of the first contrast, or of less if its colours vary by less than the second."""


class Region(NamedTuple):
    """A box in pixels, and how much what it holds stands out."""

    box: list[float]
    contrast: float


def propose_regions(picture: Picture) -> list[Region]:
    """Return the boxes whose colour stands out from their surroundings, and tiles that cover the rest.

    The first are blobs, found by differences of Gaussians in CIELAB with non-maximum suppression. The tiles
    are for what is large, thin, or of the colour of its background.
    """
    scale = max(picture.size) / WORKING_SIDE
    size = [max(1, round(side / scale)) for side in picture.size]
    small = cv2.resize(np.asarray(picture), size, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    lab = (cv2.cvtColor(small, cv2.COLOR_RGB2Lab) * np.array([LIGHTNESS_WEIGHT, 1, 1])).astype(np.float32)

    def region(contrast: float, x: float, y: float, side: float) -> Region:
        edges = np.array([x - side / 2, y - side / 2, x + side / 2, y + side / 2]) * scale
        return Region(edges.clip(0, picture.size * 2).round().tolist(), contrast)

    blobs: list[Region] = []
    for blob in starmap(region, sorted(_blobs(lab), reverse=True)):
        if all(overlap(blob.box, kept.box) <= MAX_OVERLAP for kept in blobs):
            blobs.append(blob)
        if len(blobs) == MAX_BLOBS:
            break
    return [*blobs, *starmap(region, _tiles(lab))]


def _blobs(lab: NDArray[np.float32]) -> Iterator[tuple[float, float, float, float]]:
    """Yield the contrast, middle and side of each peak of the contrast, at each scale."""
    for sigma in BLOB_SIGMAS:
        difference = cv2.GaussianBlur(lab, (0, 0), sigma) - cv2.GaussianBlur(lab, (0, 0), 1.6 * sigma)
        contrast = np.linalg.norm(difference, axis=2)
        # An edge has contrast too. Unlike a blob, it curves in one direction only.
        smooth = cv2.GaussianBlur(lab, (0, 0), 1.26 * sigma)
        orders = (2, 0), (0, 2), (1, 1)
        xx, yy, xy = ((cv2.Sobel(smooth, -1, dx, dy) * difference).sum(axis=2) for dx, dy in orders)
        roundness = (4 * (xx * yy - xy * xy) / (np.square(xx + yy) + 1e-12)).clip(0)
        response = contrast * np.sqrt(roundness)
        window = np.ones((2 * round(sigma) + 1,) * 2, np.uint8)
        is_peak = (response == cv2.dilate(response, window)) & (response >= MIN_CONTRAST)
        height, width = response.shape
        for y, x in np.argwhere(is_peak).tolist():
            if sigma <= x < width - sigma and sigma <= y < height - sigma:
                yield float(response[y, x]), x + 0.5, y + 0.5, BOX_SIGMAS * sigma


def _tiles(lab: NDArray[np.float32]) -> Iterator[tuple[float, float, float, float]]:
    """Yield the contrast, middle and side of each tile that is not blank."""
    height, width, _ = lab.shape
    for side in (math.ceil(share * min(height, width)) for share in TILE_SHARES):
        starts = (
            np.linspace(0, full - side, min(round(1.3 * full / side), 8), dtype=int)
            for full in (width, height)
        )
        for left, top in product(*starts):
            texture = float(np.linalg.norm(cv2.meanStdDev(lab[top : top + side, left : left + side])[1]))
            if texture >= MIN_CONTRAST:
                yield TILE_CONTRAST * min(1, texture / FULL_TEXTURE), left + side / 2, top + side / 2, side


def overlap(a: list[float], b: list[float]) -> float:
    """Return the intersection over union of two boxes."""
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared or 1)
