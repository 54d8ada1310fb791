"""A PointCloud2, organised or not, as the depth image that a camera would have of it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from waylog.perception import pictures
from waylog.perception.transform import BASE_TO_OPTICAL, IDENTITY, FloatArray, RigidTransform

SAMPLE_TYPES = {3: "i2", 5: "i4", 7: "f4", 8: "f8"}
"""By the `datatype` of a PointField."""
MAX_POINTS = 400_000
MAX_GRID_SIDE, MIN_GRID_SIDE = 320, 20
MIN_FILL = 0.7
"""The share of the cells among the points that must hold one, or else the grid is made coarser."""
MIN_SHARE_IN_VIEW = 0.02
AXES = IDENTITY, BASE_TO_OPTICAL.inverse, BASE_TO_OPTICAL
"""Simulators mix up a camera's body, whose x points forward, with its optical frame, whose z does."""


def is_point_cloud(message: Any) -> bool:
    return hasattr(message, "point_step")


def read_points(cloud: Any) -> FloatArray:
    """Return a cloud's measured points as rows, thinned to `MAX_POINTS`. Raise `ValueError` if corrupt."""
    fields, data = {field.name: field for field in cloud.fields}, np.frombuffer(cloud.data, np.uint8)
    if not all(axis in fields and fields[axis].datatype in SAMPLE_TYPES for axis in "xyz"):
        raise ValueError("the point cloud has no fields x, y and z of a type that is read")
    height, width, step = cloud.height, cloud.width, cloud.point_step
    if not height * width:
        return np.zeros((0, 3))
    is_padded = height > 1 and width * step < cloud.row_step <= len(data) // height
    strides = cloud.row_step if is_padded else width * step, step
    if not 0 < height * width * step <= len(data):
        raise ValueError(f"the point cloud is corrupt: {len(data):,} bytes are not {height * width:,} points")
    thinning, columns = math.ceil(height * width / MAX_POINTS), []
    for axis in "xyz":
        dtype = np.dtype(SAMPLE_TYPES[fields[axis].datatype]).newbyteorder(">" if cloud.is_bigendian else "<")
        if fields[axis].offset + dtype.itemsize > step:
            raise ValueError(f"the point cloud is corrupt: its {axis} lies outside a point")
        columns.append(
            np.ndarray((height, width), dtype, data, fields[axis].offset, strides).flat[::thinning]
        )
    with np.errstate(invalid="ignore"):
        points: FloatArray = np.column_stack(columns).astype(float)
        reach = np.abs(points[:, 0]) + np.abs(points[:, 1]) + np.abs(points[:, 2])
        return np.compress((reach > 0) & (reach < 1e9), points, axis=0)


def to_camera(
    points: FloatArray, placement: RigidTransform, intrinsics: Sequence[float], size: tuple[int, int]
) -> tuple[FloatArray, bool]:
    """Return the points in a camera's optical frame, and whether their axes had to be turned to be in view.

    `placement` is the cloud's coordinate frame in that one.
    """
    sample = points[:: len(points) // 1000 + 1]
    seen = [len(_in_view((placement @ axes)(sample), intrinsics, size)[0]) for axes in AXES]
    is_turned = seen[0] < MIN_SHARE_IN_VIEW * len(sample) and max(seen) > 0.3 * len(sample)
    return (placement @ AXES[seen.index(max(seen)) if is_turned else 0])(points), is_turned


def project(
    points: FloatArray, intrinsics: Sequence[float], size: tuple[int, int]
) -> tuple[pictures.DepthImage, list[float]]:
    """Return the nearest depth in each cell of as fine a grid as the points fill, and its intrinsics."""
    columns, rows, depths = _in_view(points, intrinsics, size)

    def grid(scale: float) -> pictures.DepthImage:
        width, height = (int(scale * side + 0.501) + 1 for side in size)
        nearest = np.full(height * width, np.inf, np.float32)
        # Just over a half, so that the points of a regular pattern all round the same way.
        cells = (scale * rows + 0.501).astype(int) * width + (scale * columns + 0.501).astype(int)
        np.minimum.at(nearest, cells, depths.astype(np.float32))
        return np.nan_to_num(nearest, posinf=0).reshape(height, width)

    scale = min(1.0, MAX_GRID_SIDE / max(size))
    fine = grid(scale)
    while scale * max(size) >= 2 * MIN_GRID_SIDE:
        coarse = grid(scale / 2)
        if np.count_nonzero(fine) >= 4 * MIN_FILL * np.count_nonzero(coarse):
            break
        scale, fine = scale / 2, coarse
    return fine, [scale * value for value in intrinsics]


def _in_view(
    points: FloatArray, intrinsics: Sequence[float], size: tuple[int, int]
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the columns, rows and depths of the points that a pinhole camera sees."""
    (fx, fy, cx, cy), (x, y, z) = intrinsics, points[points[:, 2] > 1e-3].T
    columns, rows = fx * x / z + cx, fy * y / z + cy
    inside = (columns > -0.5) & (columns < size[0]) & (rows > -0.5) & (rows < size[1])
    return columns[inside], rows[inside], z[inside]
