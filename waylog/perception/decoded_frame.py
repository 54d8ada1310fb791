"""One frame, decoded, and where in the map the things in its boxes are."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from waylog.perception import pictures
from waylog.perception.lens import Lens
from waylog.perception.transform import FloatArray, RigidTransform, rounded
from waylog.schemas.events import Label, View
from waylog.schemas.frames import Detection, FrameCaptured

MAX_DEPTH_POINTS = 100_000
BOX_CORE_FRACTION, BOX_BODY_FRACTION = 0.5, 0.8
"""Shares of a box's width and height: the first is taken to be the object, and the second to hold it."""
MIN_DEPTH_POINTS = 3
MIN_DEPTH_COVERAGE = 0.15
GRID_COLUMNS = 48


class DecodedFrame:
    """Raises `ValueError` if the frame's images cannot be decoded."""

    def __init__(self, frame: FrameCaptured) -> None:
        self.frame, self.picture = frame, pictures.decode_colour(frame.image)
        self._depth = (
            pictures.depth_to_metres(pictures.decode_depth(frame.depth), frame.depth_scale)
            if frame.depth
            else None
        )
        self._lens = (
            Lens(frame.intrinsics, frame.distortion, frame.lens == "fisheye") if frame.intrinsics else None
        )
        self._camera = RigidTransform.of(frame.camera_pose) if frame.camera_pose else None

    def label(self, found: Detection) -> Label:
        """With the best that the frame can say of its place: a position, a bearing, or nothing."""
        if not (found.box and self._lens and self._camera):
            return Label(found.text, found.score, box=found.box)
        left, right = np.clip(found.box[::2], 0, self.picture.width)
        top, bottom = np.clip(found.box[1::2], 0, self.picture.height)
        across, down = (left + right) / 2, (top + bottom) / 2
        xs, ys = self._lens.slopes([left, right, across, across], [down, down, top, bottom])
        centre = np.array([(xs[0] + xs[1]) / 2, (ys[2] + ys[3]) / 2, 1.0])
        extent = np.array([xs[1] - xs[0], ys[3] - ys[2]])
        if not (extent > 1e-5).all():
            return Label(found.text, found.score, box=found.box)
        if measured := self._measure(centre, extent):
            middle, surface = measured
            position, size = rounded(self._camera(middle)), round(float(extent[0] * surface), 6)
            return Label(found.text, found.score, position, size or None, found.box)
        length = float(np.linalg.norm(centre))
        bearing, spread = rounded(self._camera.rotation @ centre / length), float(extent[0]) / length
        return Label(found.text, found.score, box=found.box, bearing=bearing, spread=round(spread, 9))

    def view(self) -> View | None:
        """The nearest reading in each cell of a coarse grid."""
        if self._cloud is None or not (self._lens and self._camera):
            return None
        scale = GRID_COLUMNS / max(self.picture.size)
        fx, fy, cx, cy = (scale * each for each in self._lens.intrinsics)
        width, height = (max(1, round(scale * each)) for each in self.picture.size)
        slopes, depths = self._cloud[0][:, :2], self._cloud[0][:, 2]
        columns, rows = np.floor(slopes * (fx, fy) + (cx, cy)).astype(int).T
        inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        grid = np.full((height, width), np.inf, np.float32)
        np.minimum.at(grid, (rows[inside], columns[inside]), depths[inside].astype(np.float32))
        return View(
            rounded([fx, fy, cx, cy]),
            width,
            pictures.depth_to_millimetres(pictures.depth_to_metres(grid, 1)).tobytes(),
        )

    def _measure(self, centre: FloatArray, extent: FloatArray) -> tuple[FloatArray, float] | None:
        """The middle of the object in the camera's frame, and the depth of its surface."""
        if self._cloud is None:
            return None
        points, density = self._cloud
        off_centre = (2 * np.abs(points[:, :2] - centre[:2]) / extent).max(axis=1)
        core = points[off_centre <= BOX_CORE_FRACTION, 2]
        if len(core) < max(
            MIN_DEPTH_POINTS, MIN_DEPTH_COVERAGE * density * BOX_CORE_FRACTION**2 * extent.prod()
        ):
            return None
        # Nearer than the median, since more of a box is background than is something in front.
        surface = float(np.quantile(core, 0.4, method="lower"))
        # A solid thing shows a top or a side that leads away from its front, and a flat one does not.
        body = _contiguous_depths(
            points[off_centre <= BOX_BODY_FRACTION, 2], surface, reach=float(extent.min()) * surface
        )
        return centre * max(surface, float(np.quantile(body, (0.05, 0.95)).mean())), surface

    @cached_property
    def _cloud(self) -> tuple[FloatArray, float] | None:
        """Each reading as two slopes and a depth from the colour camera, and how densely they could lie."""
        if self._depth is None or self._lens is None:
            return None
        frame, (height, width) = self.frame, self._depth.shape
        stride = max(1, math.ceil(math.sqrt(height * width / MAX_DEPTH_POINTS)))
        rows, columns = (stride * each for each in np.nonzero(self._depth[::stride, ::stride]))
        depths = self._depth[rows, columns].astype(float)
        if frame.depth_intrinsics:
            lens, scale = Lens(frame.depth_intrinsics), 1.0
        elif math.isclose(scale := self.picture.width / width, self.picture.height / height, rel_tol=0.02):
            lens = self._lens
        else:
            return None
        xs, ys = lens.slopes(scale * columns, scale * rows)
        points = np.column_stack((xs * depths, ys * depths, depths))
        if frame.depth_pose:
            points = RigidTransform.of(frame.depth_pose)(points)
            points = points[points[:, 2] > 1e-3]
        points[:, :2] /= points[:, 2:]
        return points, lens.intrinsics[0] * lens.intrinsics[1] / (scale * stride) ** 2


def _contiguous_depths(depths: FloatArray, surface: float, reach: float) -> Sequence[float] | FloatArray:
    """The depths that follow on from the surface without a gap, to at most `reach` from it."""
    near = np.sort(depths[np.abs(depths - surface) <= reach])
    runs = np.split(near, np.flatnonzero(np.diff(near) > max(0.1 * reach, 0.01 * surface)) + 1)
    return next(run for run in runs if run[-1] >= surface)
