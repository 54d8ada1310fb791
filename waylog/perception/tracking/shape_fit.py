"""Locates targets of one colour, even where they touch, by fitting their shapes to the colour mask."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.silhouette import Mask

EMPTY_PIXEL_COST = 0.3
"""The cost of a shape's pixel that lacks the colour. It is low because something may be in front.

Under moving foreground there is no cost, or a hand's edge would push the shape along before it.
"""
MIN_EXCLUSIVE_SHARE, MIN_COVERED_SHARE = 0.1, 0.22
"""Shares of a shape: that no other shape explains, and that has the colour at all."""
PREDICTION_WEIGHT = 0.02
RELOCATION_MARGIN = 0.35
"""A shape leaves its position for one where it explains this much more, as after a jump."""


class ShapeTemplate:
    """A target's silhouette from its first frame, scaled to its present size."""

    def __init__(self, outline: Mask) -> None:
        self._outline, self._scale = outline.astype(np.float32), 1.0
        self.pixels: Mask = self._outline

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    def resize_to(self, blob: Rect) -> None:
        """Scale the template half way to a blob's size, if the blob is close to it in size and proportions.

        Any other blob is partly hidden, or is two targets.
        """
        height, width = self._outline.shape
        x_scale, y_scale = blob.width / width, blob.height / height
        if abs(math.log(x_scale / y_scale)) < 0.15 and abs(math.log(y_scale / self._scale)) < 0.25:
            self._scale += 0.5 * (math.sqrt(x_scale * y_scale) - self._scale)
            size = max(2, round(width * self._scale)), max(2, round(height * self._scale))
            self.pixels = cv2.resize(self._outline, size, interpolation=cv2.INTER_NEAREST)


class PredictedShape(NamedTuple):
    """A target's template, with the position that its Kalman filter predicts."""

    shape: ShapeTemplate
    centre: Sequence[float]
    spread: float
    """The standard deviation of the centre, in pixels."""
    was_seen: bool


class ShapeFit(NamedTuple):
    """The box at which a template was matched, and how much of it the colour mask bears out."""

    box: Rect
    exclusive: float
    """The share of the shape that has the colour, and that no other shape explains."""
    covered: float
    """The share of the shape that has the colour."""

    @property
    def position_error(self) -> float:
        """The standard deviation of the centre, in pixels. It grows as less of the shape is in sight."""
        return self.box.width * (0.015 + 0.25 * (1 - self.covered) + 0.03 * (1 - self.exclusive))

    @property
    def is_sighting(self) -> bool:
        """Whether enough of the shape is in sight to count as a detection."""
        return self.exclusive >= MIN_EXCLUSIVE_SHARE and self.covered >= MIN_COVERED_SHARE


def fit_shapes(mask: Mask, foreground: Mask, predicted: Sequence[PredictedShape]) -> dict[int, ShapeFit]:
    """Fit templates to a colour mask, and return the fits of those in sight, by index.

    `MultiHypothesisTracker` says which target each one is.
    """
    margin = max(max(prediction.shape.pixels.shape) for prediction in predicted)
    fitter = _ShapeFitter(np.pad(mask, margin), np.pad(foreground, margin), predicted, margin)
    for index, (shape, centre, _, was_seen) in enumerate(predicted):
        if was_seen:
            fitter.fits[index] = ShapeFit(Rect.around(centre, shape.width, shape.height), 1, 1)
    fitter.settle()
    for index in sorted(range(len(predicted)), key=fitter.fits.__contains__):
        to_beat = fitter.fits[index].exclusive + RELOCATION_MARGIN if index in fitter.fits else 0
        if (
            to_beat < 1
            and (fit := fitter.best_fit(index, everywhere=True)).is_sighting
            and fit.exclusive > to_beat
        ):
            fitter.fits[index] = fit
            fitter.settle()
    return fitter.fits


class _ShapeFitter:
    """A joint fit of several templates to one colour mask, in which each pixel rewards only one."""

    def __init__(
        self, mask: Mask, foreground: Mask, predicted: Sequence[PredictedShape], margin: int
    ) -> None:
        self._mask, self._predicted, self._margin = mask, predicted, margin
        self._rewards = mask - np.float32(EMPTY_PIXEL_COST) * ~(mask | foreground)
        self.fits: dict[int, ShapeFit] = {}

    def settle(self) -> None:
        """Refit each shape in turn, and drop any that the others leave nothing to explain."""
        while self.fits:
            for index in self.fits:
                self.fits[index] = self.best_fit(index)
            for index in self.fits:
                if any(self._are_touching(index, other) for other in self.fits if other != index):
                    self.fits[index] = self.best_fit(index)
            weakest = min(
                self.fits, key=lambda index: (self.fits[index].is_sighting, self.fits[index].exclusive)
            )
            if self.fits[weakest].is_sighting:
                return
            del self.fits[weakest]

    def best_fit(self, index: int, *, everywhere: bool = False) -> ShapeFit:
        """Return one shape's best template match, given the others: near its last fit, or anywhere."""
        shape, centre, spread, _ = self._predicted[index]
        rewards, margin = self._rewards.copy(), self._margin
        for other, fit in self.fits.items():
            if other != index:
                self._discount(rewards, self._predicted[other].shape, fit.box)
        if not everywhere:
            search_box = self.fits[index].box.grown(2.5)
        else:
            x, y, width, height = cv2.boundingRect(cv2.erode((rewards > 0).astype(np.uint8), np.ones((2, 2))))
            if not width:
                return ShapeFit(Rect(0, 0, 0, 0), 0, 0)
            search_box = Rect(x - 2 * margin, y - 2 * margin, x + width, y + height)
        rows, columns = Rect(*(edge + margin for edge in search_box)).slices
        window = rewards[rows, columns]
        if window.shape[0] < shape.height or window.shape[1] < shape.width:
            return ShapeFit(search_box, 0, 0)
        area = float(shape.pixels.sum())
        scores = cv2.matchTemplate(window, shape.pixels, cv2.TM_CCORR) / area
        xs = columns.start - margin + shape.width / 2 + np.arange(scores.shape[1])
        ys = rows.start - margin + shape.height / 2 + np.arange(scores.shape[0])
        # Where part of a target is hidden many positions fit alike, and the nearest to the prediction wins.
        distances = np.hypot(xs - centre[0], (ys - centre[1])[:, None]) / max(spread, 0.25 * shape.width)
        penalties = PREDICTION_WEIGHT * np.minimum(distances, 8)
        row, column = np.unravel_index(np.argmax(scores - penalties), scores.shape)
        top, left = rows.start + row, columns.start + column
        under = np.s_[top : top + shape.height, left : left + shape.width]
        return ShapeFit(
            Rect.around((float(xs[column]), float(ys[row])), shape.width, shape.height),
            exclusive=float((shape.pixels * (rewards[under] > 0)).sum()) / area,
            covered=float((shape.pixels * self._mask[under]).sum()) / area,
        )

    def _discount(self, rewards: Mask, shape: ShapeTemplate, box: Rect) -> None:
        """Zero the rewards of the pixels that a shape explains, so that no other shape earns them."""
        left, top = round(box.left) + self._margin, round(box.top) + self._margin
        if min(left, top) >= 0:
            under = rewards[top : top + shape.height, left : left + shape.width]
            under[(shape.pixels[: under.shape[0], : under.shape[1]] > 0) & (under > 0)] = 0

    def _are_touching(self, index: int, other: int) -> bool:
        return self.fits[index].box.grown(1.3).fraction_inside(self.fits[other].box) > 0
