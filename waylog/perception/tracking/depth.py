"""Decides `inside` and `on` in metres, from the points that a depth camera gives of a thing and its holder.

To a camera that looks down at a slant, a thing that is beside, behind or above a bowl can overlap it.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple, cast

import cv2
import numpy as np

from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.general.scene import grow
from waylog.perception.tracking.silhouette import Mask
from waylog.perception.tracking.support import UNDECIDED
from waylog.perception.tracking.tracker import TrackedObject
from waylog.perception.transform import FloatArray
from waylog.schemas.frames import FrameCaptured

SAMPLES, MIN_POINTS = 40, 12
"""A box is sampled on a grid of this many pixels a side, of which this many must have a depth."""
NOISE = 0.008
"""The error that is allowed for in a point, as a share of its distance from the camera."""
MOVED_SHARE = 0.15
"""A container has moved once the camera sees through this share of where its rim was."""
MIN_SHARE_IN_PLACE = 0.25
"""It has also moved if less than this share of its rim is in sight, and of its points within that rim."""
SIDE_ANGLE = math.radians(30)
"""From this far off the vertical, a camera sees a thing's side down to its foot."""
MAX_VIEW_WIDTH = 12.0
"""Metres across the picture at a depth of one metre. Intrinsics that give more are not in pixels."""


class Shape(NamedTuple):
    """A thing's visible points, in the map if the frame has a pose, with its size and their error."""

    points: FloatArray
    size: float
    noise: float

    @property
    def foot(self) -> FloatArray:
        """The lowest quarter of the points."""
        return self.points[self.points[:, 2] <= self.height(0.25)]

    def height(self, share: float) -> float:
        """Return the height below which a share of the points lie."""
        return float(np.quantile(self.points[:, 2], share))


class Container(NamedTuple):
    """The points of a container's rim, and the height of its lowest visible part."""

    rim: FloatArray
    floor: float


def read_depth(frame: FrameCaptured) -> DecodedFrame | None:
    """Return a frame with its depth decoded, or None if it has no depth that can be used."""
    try:
        decoded = DecodedFrame(frame) if frame.depth and frame.intrinsics else None
    except ValueError:
        return None
    is_fit = decoded and decoded.has_depth and decoded.metres(decoded.picture.width, 1) < MAX_VIEW_WIDTH
    return decoded if is_fit else None


def knows_up(frame: DecodedFrame) -> bool:
    """Return whether the z of a frame's points is their height.

    A pose with no rotation is that of a camera which is its own map, and there z is depth.
    """
    return not np.allclose(frame.pose.rotation, np.eye(3), atol=0.02)


def sight_of(frame: DecodedFrame, points: FloatArray) -> tuple[Mask, Mask]:
    """Return which points of the map the camera's sight reaches, and which it passes through."""
    expected, measured = frame.depths_towards(points)
    measured[expected <= 0] = np.nan
    return measured > expected * (1 - 2 * NOISE), measured > expected * (1 + 2 * NOISE)


def container_of(
    frame: DecodedFrame, holder: TrackedObject, among: Collection[TrackedObject]
) -> Container | None:
    """Return a holder's rim as a frame shows it. None if "up" is unknown, or it is too shallow to see."""
    if not (knows_up(frame) and (shape := _holder_shape(frame, holder, among))):
        return None
    floor, top = shape.height(0.05), shape.height(0.95)
    is_rim = np.abs(shape.points[:, 2] - top) < (top - floor) / 4
    return Container(shape.points[is_rim], floor) if top - floor > 2 * shape.noise and is_rim.any() else None


class DepthRelations:
    """The relations that one camera's depth shows between a watch's targets.

    It remembers each container for as long as that stands still, since an arm often hides part of it.
    """

    def __init__(self) -> None:
        self._containers: dict[str, Container] = {}
        self._standing: Mapping[str, Container] = {}
        self._frame: DecodedFrame | None = None
        self._shapes: dict[tuple[str, bool], Shape | None] = {}

    def see(self, frame: DecodedFrame | None, standing: Mapping[str, Container]) -> None:
        """Take the next frame, or None if it has no depth, and forget the containers that have moved.

        `standing` gives those that are known not to have moved.
        """
        self._frame, self._standing, self._shapes = frame, standing, {}
        for name, container in list(self._containers.items()):
            if frame and knows_up(frame) and sight_of(frame, container.rim)[1].mean() > MOVED_SHARE:
                del self._containers[name]

    def agreement(
        self, objects: Collection[TrackedObject], tracked: TrackedObject, holder: TrackedObject
    ) -> float | None:
        """Return how well depth agrees, from 0 to 1, that a thing is in or on a holder, if it can say.

        Where "up" is unknown, depth can only show that the two are too far apart to touch.
        """
        if not ((frame := self._frame) and (thing := self._shape(tracked, None))):
            return None
        if holder.target.holds == "inside" and (container := self._container(frame, holder, objects)):
            return _lies_in(frame, thing, container)
        if not (around := self._shape(holder, objects)):
            return None
        if knows_up(frame):
            return _rests_on(frame, thing, around)
        gap = np.linalg.norm(np.median(thing.points, axis=0) - np.median(around.points, axis=0))
        return 0.0 if gap > thing.size + around.size else None

    def _container(
        self, frame: DecodedFrame, holder: TrackedObject, objects: Collection[TrackedObject]
    ) -> Container | None:
        """Return a holder's rim: as remembered if the holder is still at it, or else as this frame shows."""
        if not knows_up(frame):
            return None
        if (name := holder.target.name) in self._standing:
            return self._standing[name]
        known, shape = self._containers.pop(name, None), self._shape(holder, objects)
        if shape and not (known and _is_at(frame, shape, known)):
            known = container_of(frame, holder, objects)
        if known:
            self._containers[name] = known
        return known

    def _shape(self, tracked: TrackedObject, among: Collection[TrackedObject] | None) -> Shape | None:
        """Return a target's points in this frame, as a holder if the objects that it is among are given."""
        key, frame = (tracked.target.name, among is None), self._frame
        if key not in self._shapes and frame:
            self._shapes[key] = (
                _holder_shape(frame, tracked, among) if among else _thing_shape(frame, tracked)
            )
        return self._shapes.get(key)


def _is_at(frame: DecodedFrame, holder: Shape, container: Container) -> bool:
    """Return whether a container's rim is still in sight, or else a holder's points lie within it."""
    if sight_of(frame, container.rim)[0].mean() >= MIN_SHARE_IN_PLACE:
        return True
    is_level = container.floor - holder.size < holder.height(0.5) < float(container.rim[0, 2]) + holder.size
    return is_level and _share_over(holder.points, container.rim, holder.noise) >= MIN_SHARE_IN_PLACE


def _lies_in(frame: DecodedFrame, thing: Shape, container: Container) -> float | None:
    """Return the share of a thing that lies within a container's rim, if it reaches below that rim."""
    rim = float(np.median(container.rim[:, 2]))
    if thing.height(0.95) < container.floor - thing.size:
        return 0.0
    within = _share_over(thing.points, container.rim, margin=0.0)
    return _unless_above(frame, within, thing, gap=thing.height(0.05) - rim + thing.noise / 2)


def _rests_on(frame: DecodedFrame, thing: Shape, surface: Shape) -> float | None:
    """Return the share of a thing's foot that lies over a surface, if the two are level."""
    foot, slack = thing.foot, 0.25 * thing.size + thing.noise
    bottom, points = thing.height(0.02), surface.points
    distances = np.linalg.norm(points[:, :2] - np.median(foot[:, :2], axis=0), axis=1)
    level = float(np.quantile(points[distances <= np.quantile(distances, 0.3), 2], 0.9))
    if bottom < level - slack:
        return 0.0
    return _unless_above(frame, _share_over(foot, points, thing.noise), thing, gap=bottom - level - slack)


def _unless_above(frame: DecodedFrame, agreement: float, thing: Shape, gap: float) -> float | None:
    """Lower an agreement if a thing is above its holder. A small gap may only be a part that is hidden.

    None if the thing is over its holder, and may itself fill the gap.
    """
    if gap <= 0:
        return agreement
    if not _shows_gap(frame, thing, gap):
        return None if agreement > UNDECIDED else agreement
    return min(agreement, UNDECIDED) if gap < thing.size else 0.0


def _shows_gap(frame: DecodedFrame, thing: Shape, gap: float) -> bool:
    """Return whether the camera sees a thing's side, or through the space beneath it.

    From overhead, the lowest point that it sees of a cube is on the cube's top.
    """
    x, y, z = np.median(thing.foot, axis=0) - frame.pose.translation
    if math.atan2(math.hypot(x, y), -z) > SIDE_ANGLE:
        return True
    beneath = [sight_of(frame, thing.foot - (0, 0, share * gap))[1] for share in (0.3, 0.6, 0.9)]
    return bool(np.any(beneath, axis=0).mean() > 0.5)


def _share_over(points: FloatArray, outline: FloatArray, margin: float) -> float:
    """Return the share of points that, seen from above, lie within a margin of an outline's convex hull."""
    origin = outline[0, :2]  # Single precision is too coarse far from the map's origin.
    hull = cv2.convexHull((outline[:, :2] - origin).astype(np.float32))
    spots = (points[:: 1 + len(points) // 100, :2] - origin).tolist()
    return float(np.mean([cv2.pointPolygonTest(hull, spot, measureDist=True) >= -margin for spot in spots]))


def _thing_shape(frame: DecodedFrame, tracked: TrackedObject) -> Shape | None:
    """Return the points of a thing, without what is far behind it or in front of it."""
    box = cast(Rect, tracked.box)
    middle = box if tracked.silhouette else Rect.around(box.centre, 0.7 * box.width, 0.9 * box.height)
    points, depths = frame.points_at(*_pixels(frame, tracked, middle))
    if len(points) < MIN_POINTS:
        return None
    depth = float(np.quantile(depths, 0.4, method="lower"))
    size = frame.metres(math.sqrt(box.area), depth)
    return Shape(points[np.abs(depths - depth) <= size], size, NOISE * depth)


def _holder_shape(
    frame: DecodedFrame, holder: TrackedObject, among: Collection[TrackedObject]
) -> Shape | None:
    """Return the points of a holder, without the things before it, or the table that it stands out from."""
    columns, rows = _pixels(frame, holder, box := cast(Rect, holder.box))
    for other in among:
        if other.box and (other.box.area < 0.5 * box.area or not other.target.holds):
            left, top, right, bottom = other.box
            is_clear = (columns < left - 1) | (columns > right + 1) | (rows < top - 1) | (rows > bottom + 1)
            columns, rows = columns[is_clear], rows[is_clear]
    points, depths = frame.points_at(columns, rows)
    if len(points) < MIN_POINTS:
        return None
    depth = float(np.quantile(depths, 0.5, method="lower"))
    size, noise = frame.metres(max(box.width, box.height), depth), NOISE * depth
    points = points[np.abs(depths - depth) <= size]
    if knows_up(frame):
        raised = points[:, 2] > np.quantile(points[:, 2], 0.05) + noise
        points = points[raised] if raised.mean() > 0.4 else points
    return Shape(points, size, noise)


def _pixels(frame: DecodedFrame, tracked: TrackedObject, box: Rect) -> tuple[FloatArray, FloatArray]:
    """Return the columns and rows of a grid over a box, or of those in the target's mask if it has one."""
    steps = (np.arange(SAMPLES) + 0.5) / SAMPLES
    columns, rows = np.meshgrid(box.left + steps * box.width, box.top + steps * box.height)
    if not tracked.silhouette:
        return columns.ravel(), rows.ravel()
    mask = grow(tracked.silhouette.mask, -1)  # At an edge, depth is unreliable.
    height, width = mask.shape
    down, across = (np.rint(pixels * width / frame.picture.width).astype(int) for pixels in (rows, columns))
    is_own = mask[down.clip(0, height - 1), across.clip(0, width - 1)]
    return columns[is_own], rows[is_own]
