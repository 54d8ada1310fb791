"""Where things of one colour are, also when they touch: their shapes are laid so as to explain its mask."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colours import Mask

EMPTY_PIXEL_COST = 0.3
"""Of a shape's pixel that lacks the colour. It is low because something may be in front.

Under something that passes it is nothing, or a hand's edge would push the shape along before it.
"""
MIN_EXCLUSIVE_SHARE, MIN_COVERED_SHARE = 0.1, 0.22
"""Shares of a shape: that no other shape explains, and that has the colour at all."""
PREDICTION_WEIGHT = 0.02
RELOCATION_MARGIN = 0.35
"""A shape leaves its place for one where it explains this much more, as after a jump."""


class ShapeTemplate:
    """A thing's outline at the start, and its size now."""

    def __init__(self, outline: Mask) -> None:
        self._outline, self._scale = outline.astype(np.float32), 1.0
        self.pixels: Mask = self._outline

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    def resize_to(self, patch: Rect) -> None:
        """Only to a patch of its own proportions: any other is partly hidden, or is two things."""
        height, width = self._outline.shape
        across, down = patch.width / width, patch.height / height
        if abs(math.log(across / down)) < 0.15 and abs(math.log(down / self._scale)) < 0.25:
            self._scale += 0.5 * (math.sqrt(across * down) - self._scale)
            size = max(2, round(width * self._scale)), max(2, round(height * self._scale))
            self.pixels = cv2.resize(self._outline, size, interpolation=cv2.INTER_NEAREST)


class PredictedShape(NamedTuple):
    shape: ShapeTemplate
    centre: Sequence[float]
    spread: float
    was_seen: bool


class ShapeFit(NamedTuple):
    box: Rect
    own: float
    covered: float

    @property
    def is_sighting(self) -> bool:
        return self.own >= MIN_EXCLUSIVE_SHARE and self.covered >= MIN_COVERED_SHARE


def fit_shapes(mask: Mask, passing: Mask, expected: Sequence[PredictedShape]) -> dict[int, ShapeFit]:
    """The shapes that are in sight, by index. `MultiHypothesisTracker` says which thing each one is."""
    margin = max(max(each.shape.pixels.shape) for each in expected)
    table = _ShapeFitter(np.pad(mask, margin), np.pad(passing, margin), expected, margin)
    seen = [index for index, each in enumerate(expected) if each.was_seen]
    for index in seen:
        shape, centre = expected[index][:2]
        table.fits[index] = ShapeFit(Rect.around(centre, shape.width, shape.height), 1, 1)
    table.settle()
    for index in sorted(range(len(expected)), key=table.fits.__contains__):
        least = table.fits[index].own + RELOCATION_MARGIN if index in table.fits else 0
        if least < 1 and (found := table.best(index, everywhere=True)).is_sighting and found.own > least:
            table.fits[index] = found
            table.settle()
    return table.fits


class _ShapeFitter:
    def __init__(self, mask: Mask, passing: Mask, expected: Sequence[PredictedShape], margin: int) -> None:
        self._mask, self._expected, self._margin = mask, expected, margin
        self._worth = mask - np.float32(EMPTY_PIXEL_COST) * ~(mask | passing)
        self.fits: dict[int, ShapeFit] = {}

    def settle(self) -> None:
        """Move each shape in turn, and take away any that the others leave nothing to explain."""
        while self.fits:
            for index in self.fits:
                self.fits[index] = self.best(index)
            for index in self.fits:
                if any(self._touch(index, other) for other in self.fits if other != index):
                    self.fits[index] = self.best(index)
            weakest = min(self.fits, key=lambda index: (self.fits[index].is_sighting, self.fits[index].own))
            if self.fits[weakest].is_sighting:
                return
            del self.fits[weakest]

    def best(self, index: int, *, everywhere: bool = False) -> ShapeFit:
        shape, centre, spread, _ = self._expected[index]
        worth, margin = self._worth.copy(), self._margin
        for other, laid in self.fits.items():
            if other != index:
                self._discount(worth, self._expected[other].shape, laid.box)
        if not everywhere:
            near = self.fits[index].box.grown(2.5)
        else:
            x, y, width, height = cv2.boundingRect(cv2.erode((worth > 0).astype(np.uint8), np.ones((2, 2))))
            if not width:
                return ShapeFit(Rect(0, 0, 0, 0), 0, 0)
            near = Rect(x - 2 * margin, y - 2 * margin, x + width, y + height)
        rows, columns = Rect(*(each + margin for each in near)).pixels
        window = worth[rows, columns]
        if window.shape[0] < shape.height or window.shape[1] < shape.width:
            return ShapeFit(near, 0, 0)
        area = float(shape.pixels.sum())
        scores = cv2.matchTemplate(window, shape.pixels, cv2.TM_CCORR) / area
        xs = columns.start - margin + shape.width / 2 + np.arange(scores.shape[1])
        ys = rows.start - margin + shape.height / 2 + np.arange(scores.shape[0])
        # Where part of a thing is hidden many places fit alike, and the nearest to the expected one wins.
        away = np.hypot(xs - centre[0], (ys - centre[1])[:, None]) / max(spread, 0.25 * shape.width)
        row, column = np.unravel_index(
            np.argmax(scores - PREDICTION_WEIGHT * np.minimum(away, 8)), scores.shape
        )
        top, left = rows.start + row, columns.start + column
        under = np.s_[top : top + shape.height, left : left + shape.width]
        return ShapeFit(
            Rect.around((float(xs[column]), float(ys[row])), shape.width, shape.height),
            own=float((shape.pixels * (worth[under] > 0)).sum()) / area,
            covered=float((shape.pixels * self._mask[under]).sum()) / area,
        )

    def _discount(self, worth: Mask, shape: ShapeTemplate, box: Rect) -> None:
        left, top = round(box.left) + self._margin, round(box.top) + self._margin
        if min(left, top) >= 0:
            under = worth[top : top + shape.height, left : left + shape.width]
            under[(shape.pixels[: under.shape[0], : under.shape[1]] > 0) & (under > 0)] = 0

    def _touch(self, index: int, other: int) -> bool:
        return self.fits[index].box.grown(1.3).fraction_inside(self.fits[other].box) > 0
