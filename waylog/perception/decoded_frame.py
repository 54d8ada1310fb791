"""Decodes one frame, and works out where in the map the objects in its boxes are."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from waylog.perception import pictures
from waylog.perception.lens import Lens
from waylog.perception.transform import IDENTITY, FloatArray, RigidTransform, rounded
from waylog.schemas.events import Label, View
from waylog.schemas.frames import Detection, FrameCaptured

MAX_DEPTH_POINTS = 100_000
BOX_CORE_FRACTION, BOX_BODY_FRACTION = 0.5, 0.8
"""Shares of a box's width and height: the first is taken to be the object, and the second to hold it."""
STRAY_SHARE = 0.02
"""The share of an object's depth points, at either end of each axis, that its extent leaves out."""
MIN_DEPTH_POINTS = 3
MIN_DEPTH_COVERAGE = 0.15
GRID_COLUMNS = 48


class DecodedFrame:
    """A frame with its images decoded, which can locate a detection's box in the map.

    Raises `ValueError` if the frame's images cannot be decoded.
    """

    def __init__(self, frame: FrameCaptured) -> None:
        self.frame, self.picture = frame, pictures.decode_colour(frame.image)
        self._depth: pictures.DepthImage | None = None
        if frame.depth:
            self._depth = pictures.depth_to_metres(pictures.decode_depth(frame.depth), frame.depth_scale)
        is_fisheye = frame.lens == "fisheye"
        self._lens = Lens(frame.intrinsics, frame.distortion, is_fisheye) if frame.intrinsics else None
        self._camera_pose = RigidTransform.of(frame.camera_pose) if frame.camera_pose else None

    @property
    def can_measure(self) -> bool:
        """Whether the frame has all that it takes to measure a position."""
        return self._camera_pose is not None and self._point_cloud is not None

    @property
    def has_depth(self) -> bool:
        """Whether any pixel has a depth that the intrinsics turn into a point."""
        return self._point_cloud is not None and len(self._point_cloud[0]) > 0

    @property
    def pose(self) -> RigidTransform:
        """The camera's pose in the map, or the identity if the frame has none."""
        return self._camera_pose or IDENTITY

    def label(self, detection: Detection, stride: int = 1) -> Label:
        """Return a detection as a label, with a map position or else a bearing if the frame gives one.

        With a `stride`, only one in so many depth points is used, which is quicker and less exact.
        """
        if not (detection.box and self._lens and self._camera_pose):
            return Label(detection.text, detection.score, box=detection.box)
        left, right = np.clip(detection.box[::2], 0, self.picture.width)
        top, bottom = np.clip(detection.box[1::2], 0, self.picture.height)
        mid_x, mid_y = (left + right) / 2, (top + bottom) / 2
        xs, ys = self._lens.slopes([left, right, mid_x, mid_x], [mid_y, mid_y, top, bottom])
        centre = np.array([(xs[0] + xs[1]) / 2, (ys[2] + ys[3]) / 2, 1.0])
        extent = np.array([xs[1] - xs[0], ys[3] - ys[2]])
        if not (extent > 1e-5).all():
            return Label(detection.text, detection.score, box=detection.box)
        if measured := self._locate(centre, extent, stride):
            middle, surface, points = measured
            position, size = rounded(self._camera_pose(middle)), round(float(extent[0] * surface), 6)
            low, high = np.quantile(
                points @ self._camera_pose.rotation.T, (STRAY_SHARE, 1 - STRAY_SHARE), axis=0
            )
            sizes = [round(float(side), 3) for side in high - low]
            return Label(detection.text, detection.score, position, size or None, detection.box, extent=sizes)
        length = float(np.linalg.norm(centre))
        bearing, spread = rounded(self._camera_pose.rotation @ centre / length), float(extent[0]) / length
        return Label(
            detection.text, detection.score, box=detection.box, bearing=bearing, spread=round(spread, 9)
        )

    def view(self) -> View | None:
        """Return the depth image as a coarse grid that holds the nearest depth in each cell.

        None if the frame lacks usable depth, intrinsics or a camera pose.
        """
        if self._point_cloud is None or not (self._lens and self._camera_pose):
            return None
        scale = GRID_COLUMNS / max(self.picture.size)
        fx, fy, cx, cy = (scale * value for value in self._lens.intrinsics)
        width, height = (max(1, round(scale * side)) for side in self.picture.size)
        slopes, depths = self._point_cloud[0][:, :2], self._point_cloud[0][:, 2]
        columns, rows = np.floor(slopes * (fx, fy) + (cx, cy)).astype(int).T
        inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        grid = np.full((height, width), np.inf, np.float32)
        np.minimum.at(grid, (rows[inside], columns[inside]), depths[inside].astype(np.float32))
        millimetres = pictures.depth_to_millimetres(pictures.depth_to_metres(grid, 1))
        return View(rounded([fx, fy, cx, cy]), width, millimetres.tobytes())

    def points_at(self, columns: FloatArray, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the points that some pixels show, and their depths. Pixels that have no depth are left out.

        The points are in the map, or relative to the camera if the frame has no pose.
        """
        points = self._points_at(columns, rows)
        points = points[np.isfinite(points[:, 2])]
        return self.pose(points), points[:, 2]

    def point_picture(self, size: tuple[int, int], stride: int) -> FloatArray:
        """Return the point, relative to the camera, at every so many pixels of the picture scaled to a size.

        It is NaN where there is no depth.
        """
        rows, columns = np.mgrid[: size[1] : stride, : size[0] : stride] * (self.picture.width / size[0])
        return self._points_at(columns.ravel(), rows.ravel()).reshape(*rows.shape, 3)

    def depths_towards(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the depths of some points of the map, and the depths that were measured towards them.

        The second is NaN where there is no measurement.
        """
        local = self.pose.inverse(points)
        slopes = local[:, :2] / np.maximum(local[:, 2:], 1e-6)
        return local[:, 2], self._measured_along(slopes)[:, 2]

    def metres(self, pixels: float, depth: float) -> float:
        """Return about how long a line across the picture is at a depth. NaN without intrinsics."""
        return pixels * depth / self._lens.intrinsics[0] if self._lens else math.nan

    def _points_at(self, columns: FloatArray, rows: FloatArray) -> FloatArray:
        """Return the point that each pixel shows, relative to the camera, or NaN if it has no depth."""
        if self._lens is None:
            return np.full((len(rows), 3), np.nan)
        found = self._measured_along(np.column_stack(self._lens.slopes(columns, rows)))
        return np.column_stack((found[:, :2] * found[:, 2:], found[:, 2]))

    def _measured_along(self, slopes: FloatArray) -> FloatArray:
        """Return the row of the point cloud that lies along each of some rays, or NaN if none does."""
        found = np.full((len(slopes), 3), np.nan)
        if self._point_cloud is not None and len(keys := self._ray_index[0]):
            wanted = _ray_keys(slopes, self._point_cloud[1])
            at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            hit = keys[at] == wanted
            found[hit] = self._point_cloud[0][self._ray_index[1][at[hit]]]
        return found

    @cached_property
    def _ray_index(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """The sorted keys of the rays that have a depth, and for each a row of the point cloud."""
        assert self._point_cloud is not None
        return np.unique(_ray_keys(*self._point_cloud), return_index=True)

    def _locate(
        self, centre: FloatArray, extent: FloatArray, stride: int
    ) -> tuple[FloatArray, float, FloatArray] | None:
        """Return a boxed object's middle, the depth of its front, and its points, in camera coordinates.

        `centre` and `extent` give the box in ray slopes. None if too few depth pixels fall in the box.
        """
        if self._point_cloud is None:
            return None
        points, density = self._point_cloud[0][::stride], self._point_cloud[1] / stride
        off_centre = (2 * np.abs(points[:, :2] - centre[:2]) / extent).max(axis=1)
        core = points[off_centre <= BOX_CORE_FRACTION, 2]
        points_for_coverage = MIN_DEPTH_COVERAGE * density * BOX_CORE_FRACTION**2 * extent.prod()
        if len(core) < max(MIN_DEPTH_POINTS, points_for_coverage):
            return None
        # Nearer than the median, since more of a box is background than is something in front.
        surface = float(np.quantile(core, 0.4, method="lower"))
        # A solid object shows a top or a side that leads away from its front, and a flat one does not.
        body = points[off_centre <= BOX_BODY_FRACTION, 2]
        depths = _contiguous_depths(body, surface, reach=float(extent.min()) * surface)
        nearest, farthest = np.quantile(depths, (STRAY_SHARE, 1 - STRAY_SHARE), method="nearest")
        own = points[(off_centre <= 1) & (points[:, 2] >= nearest) & (points[:, 2] <= farthest)]
        middle = centre * max(surface, float(np.quantile(depths, (0.05, 0.95)).mean()))
        return middle, surface, np.column_stack((own[:, :2] * own[:, 2:], own[:, 2]))

    @cached_property
    def _point_cloud(self) -> tuple[FloatArray, float] | None:
        """The depth pixels as the colour camera sees them, and their density if none were missing.

        Each row is a ray's two slopes and a depth. The density is in points for a unit square of slopes.
        """
        if self._depth is None or self._lens is None:
            return None
        frame, (height, width) = self.frame, self._depth.shape
        stride = max(1, math.ceil(math.sqrt(height * width / MAX_DEPTH_POINTS)))
        rows, columns = (stride * indices for indices in np.nonzero(self._depth[::stride, ::stride]))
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


def _ray_keys(slopes: FloatArray, density: float) -> NDArray[np.int64]:
    """Return a number for each ray that is the same for rays through one cell, of about a depth pixel."""
    cells = np.floor(slopes[:, :2].clip(-100, 100) * math.sqrt(density) + 0.3).astype(np.int64)
    keys: NDArray[np.int64] = (cells[:, 1] << 32) + cells[:, 0]
    return keys


def _contiguous_depths(depths: FloatArray, surface: float, reach: float) -> FloatArray:
    """Return the depths that follow on from the surface without a gap, to at most `reach` from it."""
    near = np.sort(depths[np.abs(depths - surface) <= reach])
    runs = np.split(near, np.flatnonzero(np.diff(near) > max(0.1 * reach, 0.01 * surface)) + 1)
    return next(run for run in runs if run[-1] >= surface)
