"""The camera model, which turns a pixel into the direction of its ray."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from waylog.perception.transform import FloatArray

UNDISTORT_ITERATIONS = 8
MAX_RAY_ANGLE = 1.45
"""Radians from the axis. Towards a right angle, a direction has no slope."""


class Lens(NamedTuple):
    """A pinhole or fisheye camera model: fx, fy, cx and cy, and OpenCV's distortion coefficients."""

    intrinsics: Sequence[float]
    distortion: Sequence[float] | None = None
    fisheye: bool = False

    def slopes(self, columns: ArrayLike, rows: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """Undistort pixels, and return their rays as metres right and down for each metre ahead.

        OpenCV's distortion models can be inverted only by iteration.
        """
        fx, fy, cx, cy = self.intrinsics
        x, y = (np.asarray(columns, float) - cx) / fx, (np.asarray(rows, float) - cy) / fy
        k = [*(self.distortion or ()), *[0.0] * 8]
        if self.fisheye:
            angle = distorted = np.maximum(np.hypot(x, y), 1e-9)
            for _ in range(UNDISTORT_ITERATIONS):
                angle = np.clip(distorted / np.polyval([*k[3::-1], 1], angle**2), 0, MAX_RAY_ANGLE)
            return x * np.tan(angle) / distorted, y * np.tan(angle) / distorted
        u, v = x, y
        for _ in range(UNDISTORT_ITERATIONS if any(k) else 0):
            r2 = u * u + v * v
            radial = np.polyval([k[4], k[1], k[0], 1], r2) / np.polyval([k[7], k[6], k[5], 1], r2)
            radial = np.clip(radial, 0.25, 4)  # Outside what was calibrated, the polynomial runs away.
            u, v = (
                (x - 2 * k[2] * u * v - k[3] * (r2 + 2 * u * u)) / radial,
                (y - 2 * k[3] * u * v - k[2] * (r2 + 2 * v * v)) / radial,
            )
        return u, v
