"""Which pixels of a frame have a thing's colour."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from waylog.perception.pictures import decode_downscaled
from waylog.perception.tracking.boxes import Rect
from waylog.schemas.watches import ColourName

Mask = NDArray[Any]
Colour = NDArray[np.float32]

MAX_IMAGE_SIDE = 320
LIGHTNESS_WEIGHT = 0.2
"""Its weight beside hue and chroma, so that shade matters little."""
TOLERANCES = (8.0, 24.0)
CORE_TOLERANCE_FRACTION, CORE_SHARE = 0.7, 0.1
"""Only a thing's edge is at the limit of its tolerance: this share of it is within this part of that."""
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
    """A frame at the size at which it is tracked."""

    def __init__(self, image: bytes) -> None:
        picture, self.scale = decode_downscaled(image, MAX_IMAGE_SIDE)
        self._rgb = np.asarray(picture)
        self.box = Rect(0, 0, self._rgb.shape[1], self._rgb.shape[0])

    def colour_in(self, box: Rect) -> Colour:
        """The median of the box's middle."""
        pixels = self.lab[box.grown(0.7).pixels].reshape(-1, 3)
        return np.asarray(np.median(pixels, axis=0), np.float32)

    def tolerance(self, colour: Colour, boxes: Sequence[Rect]) -> float:
        """Half way to the nearest common colour outside the boxes, which is where a blurred edge lies."""
        distances = self._distances(colour)
        for box in boxes:
            distances[box.grown(1.2).pixels] = np.inf
        # What is nearer still is another thing of the same colour.
        others = distances[distances > 2 * TOLERANCES[0]]
        nearest = np.quantile(others, 0.003, method="lower") if others.size else np.inf
        return float(np.clip(0.6 * nearest, *TOLERANCES))

    def mask(
        self, colour: Colour, tolerance: float, largest: float = np.inf, without: Mask | None = None
    ) -> Mask:
        """Without the patches of another thing, such as a hand: too large, or nowhere near the colour.

        Nor those that are only a seam, as the orange where a red thing meets a yellow one.
        """
        distances = self._distances(colour)
        if without is not None:
            distances[without] = np.inf
        count, labels, stats, _ = cv2.connectedComponentsWithStats((distances < tolerance).astype(np.uint8))
        areas = stats[:, cv2.CC_STAT_AREA]
        core = distances < CORE_TOLERANCE_FRACTION * tolerance
        thick = cv2.erode(core.astype(np.uint8), np.ones((3, 3))).astype(bool)
        cores, bodies = (np.bincount(labels[each], minlength=count) for each in (core, thick))
        kept: Mask = (cores > CORE_SHARE * areas) & (bodies > 0) & (areas <= largest)
        return kept.take(np.asarray(labels, np.int32))

    def named(self, name: ColourName) -> list[Rect]:
        """The vivid and compact patches of a colour, the largest first."""
        hue, saturation, value = cv2.split(cv2.cvtColor(self._rgb, cv2.COLOR_RGB2HSV))
        start, end = HUE_RANGES[name]
        mask = ((2 * hue.astype(int) - start) % 360 < end - start) & (saturation > 130) & (value > 100)
        return [
            box
            for box, area in find_blobs(mask)
            if area > 0.5 * box.area and box.fraction_inside(self.box.grown(0.99)) == 1
        ]

    def _distances(self, colour: Colour) -> NDArray[Any]:
        return _norms(cv2.transform(self.lab, np.column_stack((np.eye(3), -colour))))

    @cached_property
    def lab(self) -> NDArray[Any]:
        lab = cv2.cvtColor(self._rgb, cv2.COLOR_RGB2Lab).astype(np.float32)
        return cv2.transform(lab, np.diag([LIGHTNESS_WEIGHT, 1, 1]))


class BackgroundModel:
    """What the camera has lately shown, so that what passes in front stands out."""

    def __init__(self) -> None:
        self._usual: NDArray[Any] | None = None

    def passing(self, canvas: TrackingImage, seconds: float) -> Mask:
        if self._usual is None or self._usual.shape != canvas.lab.shape:
            self._usual = canvas.lab.copy()
        changed = _norms(canvas.lab - self._usual) > TOLERANCES[0]
        cv2.accumulateWeighted(canvas.lab, self._usual, min(1.0, seconds / BACKGROUND_SECONDS))
        return changed


def _norms(offsets: NDArray[Any]) -> NDArray[Any]:
    return cv2.sqrt(cv2.transform(offsets * offsets, np.ones((1, 3))))


def find_blobs(mask: Mask) -> list[tuple[Rect, int]]:
    """Each connected patch with its number of pixels, the largest first."""
    stats = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:].tolist()
    found = [(Rect(x, y, x + w, y + h), area) for x, y, w, h, area in stats if area >= MIN_BLOB_PIXELS]
    return sorted(found, key=lambda each: -each[1])
