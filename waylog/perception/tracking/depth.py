"""Decides `inside` and `on` in metres, from the points that a depth camera gives of a thing and its holder.

To a camera that looks down at a slant, a thing that is beside, behind or above a bowl can overlap it.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import cv2
import numpy as np

from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.tracker import TrackedObject
from waylog.perception.transform import FloatArray
from waylog.schemas.frames import FrameCaptured

SAMPLES, MIN_POINTS = 40, 12
"""A box is sampled on a grid of this many pixels a side, of which this many must have a depth."""
NOISE = 0.008
"""The error that is allowed for in a point, as a share of its distance from the camera."""
UNDECIDED = 0.4
"""An agreement from which no claim follows."""
MOVED_SHARE = 0.15
"""A container has moved once the camera sees through this share of where its rim was."""


class Shape(NamedTuple):
    """A thing's visible points, in the map if the frame has a pose, with its size and their error."""

    points: FloatArray
    size: float
    noise: float

    def height(self, share: float) -> float:
        """Return the height below which a share of the points lie."""
        return float(np.quantile(self.points[:, 2], share))


class Container(NamedTuple):
    """The points of a container's rim, and the height of its lowest visible part."""

    rim: FloatArray
    floor: float


class DepthRelations:
    """The relations that one camera's depth shows.

    It remembers each container for as long as that stands still, since an arm often hides part of it.
    """

    def __init__(self) -> None:
        self._containers: dict[str, Container] = {}
        self._objects: list[TrackedObject] = []
        self._frame: DecodedFrame | None = None
        self._shapes: dict[tuple[str, bool], Shape | None] = {}

    def see(self, frame: FrameCaptured, objects: Iterable[TrackedObject]) -> None:
        """Take the next frame with its tracks, and forget the containers that it shows to have moved."""
        self._objects = list(objects)
        self._frame, self._shapes = DecodedFrame(frame) if frame.depth and frame.intrinsics else None, {}
        self._containers = {
            name: kept for name, kept in self._containers.items() if not self._has_moved(kept)
        }

    def agreement(self, tracked: TrackedObject, holder: TrackedObject) -> float | None:
        """Return how well depth agrees, from 0 to 1, that a thing is in or on a holder, if it can say.

        With no camera pose, "up" is unknown, and depth can only show that the two are too far apart to touch.
        """
        thing, around = self._shape(tracked, is_holder=False), self._shape(holder, is_holder=True)
        if not (self._frame and thing and around):
            return None
        if not self._frame.can_measure:
            centre = np.median(thing.points, axis=0)
            gap = np.linalg.norm(centre - np.median(around.points, axis=0))
            return 0.0 if gap > thing.size + around.size else None
        if holder.target.holds == "on":
            return _rests_on(thing, around)
        if holder.target.name not in self._containers:
            floor, top = around.height(0.05), around.height(0.95)
            if top - floor < 2 * around.noise:  # It is too shallow for the camera to see a rim.
                return _rests_on(thing, around)
            is_rim = np.abs(around.points[:, 2] - top) < (top - floor) / 4
            self._containers[holder.target.name] = Container(around.points[is_rim], floor)
        return _lies_in(thing, self._containers[holder.target.name])

    def _has_moved(self, container: Container) -> bool:
        """Return whether the frame sees through the place where a container's rim was."""
        if not (self._frame and self._frame.can_measure):
            return False
        expected, seen = self._frame.depths_towards(container.rim)
        return bool(np.mean(seen > expected * (1 + 2 * NOISE)) > MOVED_SHARE)

    def _shape(self, tracked: TrackedObject, *, is_holder: bool) -> Shape | None:
        """Return a target's points in this frame, or None if too few have a depth."""
        key, frame = (tracked.target.name, is_holder), self._frame
        if key not in self._shapes and frame and tracked.box:
            others = [other for other in self._objects if other is not tracked]
            self._shapes[key] = (
                _holder_shape(frame, tracked, others) if is_holder else _thing_shape(frame, tracked)
            )
        return self._shapes.get(key)


def _lies_in(thing: Shape, container: Container) -> float:
    """Return the share of a thing that lies within a container's rim, if it reaches below that rim."""
    rim = float(np.median(container.rim[:, 2]))
    if thing.height(0.95) < container.floor - thing.size:
        return 0.0
    within = _share_over(thing.points, container.rim, margin=0.0)
    return _unless_above(within, thing, gap=thing.height(0.05) - rim + thing.noise / 2)


def _rests_on(thing: Shape, surface: Shape) -> float:
    """Return the share of a thing's foot that lies over a surface, if the two are level."""
    foot, slack = thing.points[thing.points[:, 2] <= thing.height(0.25)], 0.25 * thing.size + thing.noise
    bottom, points = thing.height(0.02), surface.points
    distances = np.linalg.norm(points[:, :2] - np.median(foot[:, :2], axis=0), axis=1)
    level = float(np.quantile(points[distances <= np.quantile(distances, 0.3), 2], 0.9))
    if bottom < level - slack:
        return 0.0
    return _unless_above(_share_over(foot, points, thing.noise), thing, gap=bottom - level - slack)


def _unless_above(agreement: float, thing: Shape, gap: float) -> float:
    """Lower an agreement if a thing is above its holder. A small gap may only be a part that is hidden."""
    return agreement if gap <= 0 else min(agreement, UNDECIDED) if gap < thing.size else 0.0


def _share_over(points: FloatArray, outline: FloatArray, margin: float) -> float:
    """Return the share of points that, seen from above, lie within a margin of an outline's convex hull."""
    origin = outline[0, :2]  # Single precision is too coarse far from the map's origin.
    hull = cv2.convexHull((outline[:, :2] - origin).astype(np.float32))
    spots = (points[:: 1 + len(points) // 100, :2] - origin).tolist()
    return float(np.mean([cv2.pointPolygonTest(hull, spot, measureDist=True) >= -margin for spot in spots]))


def _thing_shape(frame: DecodedFrame, tracked: TrackedObject) -> Shape | None:
    """Return the points of the middle of a thing, without what is far behind it or in front of it."""
    box = cast(Rect, tracked.box)
    points, depths = frame.points_at(*_grid(Rect.around(box.centre, 0.7 * box.width, 0.9 * box.height)))
    if len(points) < MIN_POINTS:
        return None
    depth = float(np.quantile(depths, 0.4, method="lower"))
    size = frame.metres(math.sqrt(box.area), depth)
    return Shape(points[np.abs(depths - depth) <= size], size, NOISE * depth)


def _holder_shape(
    frame: DecodedFrame, holder: TrackedObject, others: Sequence[TrackedObject]
) -> Shape | None:
    """Return the points of a holder, without the things before it, or the table that it stands out from."""
    columns, rows = _grid(box := cast(Rect, holder.box))
    for other in others:
        if other.box and (other.box.area < box.area or not other.target.holds):
            left, top, right, bottom = other.box
            is_clear = (columns < left - 1) | (columns > right + 1) | (rows < top - 1) | (rows > bottom + 1)
            columns, rows = columns[is_clear], rows[is_clear]
    points, depths = frame.points_at(columns, rows)
    if len(points) < MIN_POINTS:
        return None
    depth = float(np.quantile(depths, 0.5, method="lower"))
    size, noise = frame.metres(max(box.width, box.height), depth), NOISE * depth
    points = points[np.abs(depths - depth) <= size]
    if frame.can_measure:
        raised = points[:, 2] > np.quantile(points[:, 2], 0.05) + noise
        points = points[raised] if raised.mean() > 0.4 else points
    return Shape(points, size, noise)


def _grid(box: Rect) -> tuple[FloatArray, FloatArray]:
    """Return the columns and rows of a grid of pixels over a box."""
    steps = (np.arange(SAMPLES) + 0.5) / SAMPLES
    columns, rows = np.meshgrid(box.left + steps * box.width, box.top + steps * box.height)
    return columns.ravel(), rows.ravel()
