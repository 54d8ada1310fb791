"""Colour segmentation: which pixels of a frame have a target's colour."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.pictures import decode_downscaled
from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.silhouette import Mask
from waylog.schemas.watches import ColourName

Colour = NDArray[np.float32]

MAX_IMAGE_SIDE = 320
LIGHTNESS_WEIGHT = 0.2
"""The weight of lightness beside hue and chroma, so that shade matters little."""
MIN_TOLERANCE, MAX_TOLERANCE = 8.0, 24.0
"""Limits on the distance in Lab space within which a pixel has a target's colour."""
CORE_TOLERANCE_FRACTION, CORE_SHARE = 0.7, 0.1
"""Only a target's edge nears the tolerance. This share of its pixels must be within this fraction of it."""
HUE_RANGES: dict[ColourName, tuple[int, int]] = {
    "red": (340, 375),
    "orange": (15, 43),
    "yellow": (43, 72),
    "green": (72, 162),
    "cyan": (162, 200),
    "blue": (200, 255),
    "purple": (255, 300),
    "pink": (300, 340),
}
MIN_BLOB_PIXELS = 16
BACKGROUND_SECONDS = 2.0


class TrackingImage:
    """A frame that is scaled down for tracking, and can be segmented by colour."""

    def __init__(self, image: bytes, depth: DecodedFrame | None = None) -> None:
        self.encoded, self.depth = image, depth
        picture, self.scale = decode_downscaled(image, MAX_IMAGE_SIDE)
        self._rgb = np.asarray(picture)
        self.box = Rect(0, 0, self._rgb.shape[1], self._rgb.shape[0])

    def colour_in(self, box: Rect) -> Colour:
        """Return the median Lab colour of the middle of a box."""
        pixels = self.lab[box.grown(0.7).slices].reshape(-1, 3)
        return np.asarray(np.median(pixels, axis=0), np.float32)

    def tolerance(self, colour: Colour, boxes: Sequence[Rect]) -> float:
        """Return how far a pixel's colour may be from `colour` and still belong to the boxed targets.

        That is about half way to the nearest common colour outside the boxes, where a blurred edge lies.
        """
        distances = self._distances(colour)
        for box in boxes:
            distances[box.grown(1.2).slices] = np.inf
        # What is nearer still is another object of the same colour.
        others = distances[distances > 2 * MIN_TOLERANCE]
        nearest = np.quantile(others, 0.003, method="lower") if others.size else np.inf
        return float(np.clip(0.6 * nearest, MIN_TOLERANCE, MAX_TOLERANCE))

    def mask(
        self, colour: Colour, tolerance: float, max_area: float = np.inf, without: Mask | None = None
    ) -> Mask:
        """Return the mask of the pixels within `tolerance` of a colour, less those in `without`.

        A blob is dropped if it is another object, such as a hand: too large, or with too little close to the
        colour. So is one that is only a seam, as the orange where a red object meets a yellow one.
        """
        distances = self._distances(colour)
        if without is not None:
            distances[without] = np.inf
        count, labels, stats, _ = cv2.connectedComponentsWithStats((distances < tolerance).astype(np.uint8))
        areas = stats[:, cv2.CC_STAT_AREA]
        core = distances < CORE_TOLERANCE_FRACTION * tolerance
        thick = cv2.erode(core.astype(np.uint8), np.ones((3, 3))).astype(bool)
        cores, bodies = (np.bincount(labels[part], minlength=count) for part in (core, thick))
        kept: Mask = (cores > CORE_SHARE * areas) & (bodies > 0) & (areas <= max_area)
        return kept.take(np.asarray(labels, np.int32))

    def find_colour(self, name: ColourName) -> list[Rect]:
        """Return the boxes of the vivid, compact blobs of a named colour, the largest first.

        A blob that touches the picture's edge is left out.
        """
        hue, saturation, value = cv2.split(cv2.cvtColor(self._rgb, cv2.COLOR_RGB2HSV))
        start, end = HUE_RANGES[name]
        mask = ((2 * hue.astype(int) - start) % 360 < end - start) & (saturation > 130) & (value > 100)
        return [
            box
            for box, area in find_blobs(mask)
            if area > 0.5 * box.area and box.fraction_inside(self.box.grown(0.99)) == 1
        ]

    def _distances(self, colour: Colour) -> NDArray[Any]:
        """Return each pixel's distance from a colour, in Lab space."""
        return _norms(cv2.transform(self.lab, np.column_stack((np.eye(3), -colour))))

    @cached_property
    def lab(self) -> NDArray[Any]:
        """The picture in Lab colour space, with lightness weighted down."""
        lab = cv2.cvtColor(self._rgb, cv2.COLOR_RGB2Lab).astype(np.float32)
        return cv2.transform(lab, np.diag([LIGHTNESS_WEIGHT, 1, 1]))


class BackgroundModel:
    """A running average of a camera's frames, for background subtraction."""

    def __init__(self) -> None:
        self._average: NDArray[Any] | None = None

    def foreground(self, image: TrackingImage, seconds: float) -> Mask:
        """Return the mask of pixels that differ from the background, and blend the frame into it.

        `seconds` is the time since the last frame.
        """
        if self._average is None or self._average.shape != image.lab.shape:
            self._average = image.lab.copy()
        changed = _norms(image.lab - self._average) > MIN_TOLERANCE
        cv2.accumulateWeighted(image.lab, self._average, min(1.0, seconds / BACKGROUND_SECONDS))
        return changed


def _norms(offsets: NDArray[Any]) -> NDArray[Any]:
    """Return the Euclidean length of each pixel's three channels."""
    return cv2.sqrt(cv2.transform(offsets * offsets, np.ones((1, 3))))


def find_blobs(mask: Mask) -> list[tuple[Rect, int]]:
    """Return the box and pixel count of each connected component of a mask, the largest first."""
    stats = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:].tolist()
    blobs = [(Rect(x, y, x + w, y + h), area) for x, y, w, h, area in stats if area >= MIN_BLOB_PIXELS]
    return sorted(blobs, key=lambda blob: -blob[1])
