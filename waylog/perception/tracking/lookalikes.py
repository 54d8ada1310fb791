"""Tracks the targets of one colour together, since only their motion tells them apart."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colours import MIN_BLOB_PIXELS, TrackingImage, find_blobs
from waylog.perception.tracking.hypotheses import MultiHypothesisTracker
from waylog.perception.tracking.shape_fit import PredictedShape, ShapeTemplate, fit_shapes
from waylog.perception.tracking.silhouette import Mask, TrackEstimate

MAX_LOOKALIKES = 6
MAX_AREA_RATIO = 2.5
"""Targets whose areas differ by more than this factor are never taken for each other."""


class LookalikeGroup:
    """The targets that share a colour, tracked together from their starting boxes.

    Raises `ValueError` if colour cannot tell them from their background, or too many look alike.
    """

    def __init__(self, image: TrackingImage, boxes: Mapping[str, Rect]) -> None:
        self.names, given = list(boxes), list(boxes.values())
        self._colour = np.mean([image.colour_in(box) for box in given], axis=0)
        self._tolerance = image.tolerance(self._colour, given)
        mask = image.mask(self._colour, self._tolerance)
        starts = [_tighten_box(mask, box) for box in given]
        self._clutter = mask.copy()
        for box in starts:
            self._clutter[box.grown(1.2).slices] = False
        # One that nobody named can still be mistaken for one that has a name.
        for box, _ in find_blobs(self._clutter):
            if any(is_similar_size(box, start) for start in starts[: len(given)]):
                starts.append(box)
                self._clutter[box.grown(1.2).slices] = False
        if len(starts) > MAX_LOOKALIKES:
            raise ValueError(f"{len(starts)} things look like it, and the limit is {MAX_LOOKALIKES}")
        self._shapes = [ShapeTemplate(mask[box.slices]) for box in starts]
        self._similar_size = np.array([[is_similar_size(a, b) for b in starts] for a in starts])
        widths = [min(box.width, box.height) for box in starts]
        self._identities = MultiHypothesisTracker([box.centre for box in starts], widths)
        self._boxes = dict(enumerate(starts))

    def follow(self, image: TrackingImage, foreground: Mask, seconds: float) -> None:
        """Find the group's shapes in the next frame, and work out which target each one is."""
        max_area = MAX_AREA_RATIO * sum(shape.width * shape.height for shape in self._shapes)
        mask = image.mask(self._colour, self._tolerance, max_area, without=self._clutter)
        self._identities.predict(seconds)
        best = self._identities.best
        predictions = [
            PredictedShape(shape, best.motion[n, 0], math.sqrt(best.covariance[n, 0, 0]), n in self._boxes)
            for n, shape in enumerate(self._shapes)
        ]
        fits = fit_shapes(mask, foreground, predictions)
        boxes, errors = [fit.box for fit in fits.values()], [fit.position_error for fit in fits.values()]
        centres = np.array([box.centre for box in boxes]).reshape(-1, 2)
        matched = self._identities.update(centres, np.array(errors), self._similar_size[:, list(fits)])
        self._boxes = {target: boxes[sighting] for target, sighting in matched.items()}
        for blob, _ in find_blobs(mask):
            within = [target for target, box in self._boxes.items() if box.fraction_inside(blob) > 0.3]
            if len(within) == 1:
                self._shapes[within[0]].resize_to(blob)

    def estimates(self, scale: float) -> dict[str, TrackEstimate]:
        """Return each named target's box and confidence. `scale` is that of the tracking image."""
        return {
            name: TrackEstimate(
                self._boxes[n].scaled(1 / scale) if n in self._boxes else None,
                round(min(1.0, self._identities.confidence(n)), 3),
            )
            for n, name in enumerate(self.names)
        }


def _tighten_box(mask: Mask, box: Rect) -> Rect:
    """Fit a roughly drawn box to the edges of the colour mask in it.

    Raises `ValueError` if the box holds too little of the colour, or its background too much.
    """
    rows, columns = box.grown(1.1).slices
    around = mask[box.grown(1.6).slices]
    inside = int(mask[rows, columns].sum())
    if inside < max(MIN_BLOB_PIXELS, 0.25 * box.area):
        raise ValueError("its box shows no one colour")
    if around.sum() - inside > 0.7 * (around.size - mask[rows, columns].size):
        raise ValueError("it has the colour of its background")
    x, y, width, height = cv2.boundingRect(mask[rows, columns].astype(np.uint8))
    return Rect(columns.start + x, rows.start + y, columns.start + x + width, rows.start + y + height)


def is_similar_size(a: Rect, b: Rect) -> bool:
    side_ratio = max(a.width / b.width, b.width / a.width, a.height / b.height, b.height / a.height)
    return side_ratio**2 < MAX_AREA_RATIO
