"""The shape of a target in a picture, and what a tracker says of one target in one frame."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from waylog.perception.tracking.boxes import Rect

Mask = NDArray[Any]
"""A boolean for each pixel of a picture."""
Polygon = NDArray[np.float32]
"""The corners of a convex polygon, a row of x and y for each."""


class Silhouette(NamedTuple):
    """The shape of a target in one frame."""

    mask: Mask
    """Its visible pixels. The mask covers the whole picture, and may have fewer pixels than the frame."""
    visible: Polygon
    """The hull of the mask, in the frame's own pixels."""
    whole: Polygon
    """The same with the parts that other things have come in front of."""
    visible_share: float
    """The mask's area, as a share of the thing's usual one."""
    held: bool
    """Whether what carried it here is still around it."""
    has_moved: bool
    """Whether it has left the place where it began."""


class TrackEstimate(NamedTuple):
    """A target's box in one frame, and the probability that it is not a look-alike's."""

    box: Rect | None
    """In the frame's own pixels. None while the target is out of sight."""
    confidence: float
    silhouette: Silhouette | None = None


def hull_of(mask: Mask) -> Polygon:
    """Return the convex hull of a mask that is not empty, round the outer edges of its pixels."""
    corners = cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))) + corners_of(Rect(0, 0, 1, 1))
    return np.asarray(cv2.convexHull(corners.reshape(-1, 2).astype(np.float32))[:, 0], np.float32)


def corners_of(box: Rect) -> Polygon:
    left, top, right, bottom = box
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float32)


def bounds_of(polygon: Polygon) -> Rect:
    return Rect(*polygon.min(axis=0).tolist(), *polygon.max(axis=0).tolist())


def area_of(polygon: Polygon) -> float:
    return float(cv2.contourArea(polygon))


def overlap_of(a: Polygon, b: Polygon) -> Polygon | None:
    """Return the part that two polygons share, or None if they are apart."""
    area, corners = cv2.intersectConvexConvex(a, b)
    return np.asarray(corners[:, 0], np.float32) if area > 0 else None


def share_inside(polygon: Polygon, other: Polygon) -> float:
    """Return the share of a polygon's area that lies in the other."""
    overlap = overlap_of(polygon, other)
    return 0.0 if overlap is None else min(1.0, area_of(overlap) / area_of(polygon))
