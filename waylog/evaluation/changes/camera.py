"""The simulated depth camera: its pose, its optics, and what its rays meet."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waylog.perception.transform import FloatArray
from waylog.projections.views import rotate_about_z
from waylog.schemas.records import Position

COLUMNS, ROWS, FOCAL, CAMERA_HEIGHT = 48, 36, 34.0, 1.1
"""The depth grid, which spans 70 degrees, and the camera's height."""
INTRINSICS = [FOCAL, FOCAL, COLUMNS / 2, ROWS / 2]
PIXELS_PER_CELL = 640 / COLUMNS
DEPTH_RANGE = 10.0
DOWN, RIGHT = (np.mgrid[:ROWS, :COLUMNS].reshape(2, -1) + 0.5 - [[ROWS / 2], [COLUMNS / 2]]) / FOCAL
"""The slopes of each cell's ray."""


class Pose2D(NamedTuple):
    """A position and a heading on the floor, in metres and radians."""

    x: float
    y: float
    yaw: float

    def to(self, other: "Pose2D") -> "Pose2D":
        """Return another pose in this pose's coordinate frame."""
        x, y, _ = rotate_about_z((other.x - self.x, other.y - self.y, 0), -self.yaw)
        return Pose2D(x, y, math.remainder(other.yaw - self.yaw, math.tau))

    def then(self, x: float, y: float, yaw: float) -> "Pose2D":
        """Return the pose after a step that is given in this pose's coordinate frame."""
        dx, dy, _ = rotate_about_z((x, y, 0), self.yaw)
        return Pose2D(self.x + dx, self.y + dy, math.remainder(self.yaw + yaw, math.tau))

    @property
    def camera(self) -> list[float]:
        """The pose of a forward-looking camera's optical coordinate frame: a position and a quaternion."""
        cos, sin = math.cos(self.yaw / 2) / 2, math.sin(self.yaw / 2) / 2
        return [self.x, self.y, CAMERA_HEIGHT, -cos - sin, cos - sin, sin - cos, cos + sin]

    def to_camera(self, position: Position) -> Position:
        """Return how far a point of the map is ahead of the camera, to its left, and above it."""
        x, y, z = position
        return rotate_about_z((x - self.x, y - self.y, z - CAMERA_HEIGHT), -self.yaw)

    def to_map(self, point: Position) -> Position:
        """Return the map position of a point that is given as `to_camera` gives it."""
        x, y, z = rotate_about_z(point, self.yaw)
        return self.x + x, self.y + y, CAMERA_HEIGHT + z


def cell_of(point: Position) -> int | None:
    """Return the grid cell that shows a point in the camera's coordinates, or None if it is out of frame."""
    ahead, left, up = point
    if ahead <= 0:
        return None
    column, row = COLUMNS / 2 - FOCAL * left / ahead, ROWS / 2 - FOCAL * up / ahead
    return int(row) * COLUMNS + int(column) if 0 <= column < COLUMNS and 0 <= row < ROWS else None


def pixel_box(point: Position, size: float) -> list[float]:
    """Return the bounding box of a square that faces the camera at a point, cut to the picture."""
    ahead, left, up = point
    centre = np.array([COLUMNS / 2 - FOCAL * left / ahead, ROWS / 2 - FOCAL * up / ahead])
    half = FOCAL * size / ahead / 2
    corners = np.clip([centre - half, centre + half], 0, (COLUMNS, ROWS))
    return [round(float(edge), 1) for edge in PIXELS_PER_CELL * corners.ravel()]


def cast_rays(solids: FloatArray, pose: Pose2D) -> tuple[FloatArray, NDArray[np.intp]]:
    """Return, for each cell of the depth grid, the depth and index of the first solid that its ray meets.

    A ray that meets none has an infinite depth, and an index past the last solid.
    """
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    rays = np.array([cos + RIGHT * sin, sin - RIGHT * cos, -DOWN], np.float32)
    corners = (solids - (pose.x, pose.y, CAMERA_HEIGHT)).astype(np.float32)
    is_near = (corners[:, 0] < DEPTH_RANGE).all(axis=1) & (corners[:, 1] > -DEPTH_RANGE).all(axis=1)
    # Frustum culling: no ray meets a solid that is wholly beyond the left or the right edge of the view.
    slope = COLUMNS / 2 / FOCAL
    for side in (-1, 1):
        inward = (slope * cos + side * sin, slope * sin - side * cos)
        is_near &= (corners[:, :, :2] * inward).max(axis=1).sum(axis=1) > 0
    [near] = np.nonzero(is_near)
    low, high = (corners[near, corner, :, None] / rays for corner in (0, 1))
    enters, leaves = np.minimum(low, high).max(axis=1), np.maximum(low, high).min(axis=1)
    depths = np.where((enters > 0) & (enters <= leaves), enters, np.inf)
    nearest = depths.min(axis=0)
    return nearest, np.where(np.isfinite(nearest), near[depths.argmin(axis=0)], len(solids))
