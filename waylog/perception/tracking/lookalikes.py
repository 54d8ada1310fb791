"""The things of one colour, followed together since only their motion tells them apart."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colours import MIN_BLOB_PIXELS, Mask, TrackingImage, find_blobs
from waylog.perception.tracking.hypotheses import MultiHypothesisTracker
from waylog.perception.tracking.shape_fit import PredictedShape, ShapeTemplate, fit_shapes

MAX_LOOKALIKES = 6
MAX_AREA_RATIO = 2.5
"""Things whose areas differ by more than this factor are never taken for each other."""


class TrackEstimate(NamedTuple):
    box: Rect | None
    """In the frame's own pixels. None while the thing is out of sight."""
    confidence: float


class LookalikeGroup:
    """Raises `ValueError` if colour cannot tell the things from what is round them."""

    def __init__(self, canvas: TrackingImage, boxes: Mapping[str, Rect]) -> None:
        self.names, given = list(boxes), list(boxes.values())
        self._colour = np.mean([canvas.colour_in(box) for box in given], axis=0)
        self._tolerance = canvas.tolerance(self._colour, given)
        mask = canvas.mask(self._colour, self._tolerance)
        starts = [_tighten_box(mask, box) for box in given]
        self._clutter = mask.copy()
        for box in starts:
            self._clutter[box.grown(1.2).pixels] = False
        # One that nobody named can still be mistaken for one that has a name.
        for box, _ in find_blobs(self._clutter):
            if any(_is_similar_size(box, start) for start in starts[: len(given)]):
                starts.append(box)
                self._clutter[box.grown(1.2).pixels] = False
        if len(starts) > MAX_LOOKALIKES:
            raise ValueError(f"{len(starts)} things look like it, and the limit is {MAX_LOOKALIKES}")
        self._shapes = [ShapeTemplate(mask[box.pixels]) for box in starts]
        self._alike = np.array([[_is_similar_size(a, b) for b in starts] for a in starts])
        self._identities = MultiHypothesisTracker(
            [box.centre for box in starts], [min(b.width, b.height) for b in starts]
        )
        self._boxes = dict(enumerate(starts))

    def follow(self, canvas: TrackingImage, passing: Mask, seconds: float) -> None:
        largest = MAX_AREA_RATIO * sum(shape.width * shape.height for shape in self._shapes)
        mask = canvas.mask(self._colour, self._tolerance, largest, without=self._clutter)
        self._identities.advance(seconds)
        story = self._identities.best
        fits = fit_shapes(
            mask,
            passing,
            [
                PredictedShape(
                    shape, story.motion[n, 0], math.sqrt(story.covariance[n, 0, 0]), n in self._boxes
                )
                for n, shape in enumerate(self._shapes)
            ],
        )
        laid, found = list(fits), list(fits.values())
        errors = [
            each.box.width * (0.015 + 0.25 * (1 - each.covered) + 0.03 * (1 - each.own)) for each in found
        ]
        centres = np.array([each.box.centre for each in found]).reshape(-1, 2)
        matched = self._identities.observe(centres, np.array(errors), self._alike[:, laid])
        self._boxes = {thing: found[sighting].box for thing, sighting in matched.items()}
        for patch, _ in find_blobs(mask):
            within = [thing for thing, box in self._boxes.items() if box.fraction_inside(patch) > 0.3]
            if len(within) == 1:
                self._shapes[within[0]].resize_to(patch)

    def estimates(self, scale: float) -> dict[str, TrackEstimate]:
        return {
            name: TrackEstimate(
                self._boxes[n].scaled(1 / scale) if n in self._boxes else None,
                round(min(1.0, self._identities.confidence(n)), 3),
            )
            for n, name in enumerate(self.names)
        }


def _tighten_box(mask: Mask, box: Rect) -> Rect:
    """A box as a person draws it, brought to the thing's edges."""
    rows, columns = box.grown(1.1).pixels
    around = mask[box.grown(1.6).pixels]
    inside = int(mask[rows, columns].sum())
    if inside < max(MIN_BLOB_PIXELS, 0.25 * box.area):
        raise ValueError("its box shows no one colour")
    if around.sum() - inside > 0.7 * (around.size - mask[rows, columns].size):
        raise ValueError("it has the colour of its background")
    x, y, width, height = cv2.boundingRect(mask[rows, columns].astype(np.uint8))
    return Rect(columns.start + x, rows.start + y, columns.start + x + width, rows.start + y + height)


def _is_similar_size(a: Rect, b: Rect) -> bool:
    return (
        max(a.width / b.width, b.width / a.width, a.height / b.height, b.height / a.height) ** 2
        < MAX_AREA_RATIO
    )
