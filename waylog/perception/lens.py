"""From a pixel to the direction in which it looks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from waylog.perception.transform import FloatArray

UNDISTORT_ITERATIONS = 8
MAX_RAY_ANGLE = 1.45
"""Radians from the axis. Towards a right angle, a direction has no slope."""


class Lens(NamedTuple):
    intrinsics: Sequence[float]
    distortion: Sequence[float] | None = None
    fisheye: bool = False

    def slopes(self, columns: ArrayLike, rows: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """Metres right and down for each metre ahead. OpenCV's models have no inverse but by iteration."""
        fx, fy, cx, cy = self.intrinsics
        x, y = (np.asarray(columns, float) - cx) / fx, (np.asarray(rows, float) - cy) / fy
        k = [*(self.distortion or ()), *[0.0] * 8]
        if self.fisheye:
            angle = seen = np.maximum(np.hypot(x, y), 1e-9)
            for _ in range(UNDISTORT_ITERATIONS):
                angle = np.clip(seen / np.polyval([*k[3::-1], 1], angle**2), 0, MAX_RAY_ANGLE)
            return x * np.tan(angle) / seen, y * np.tan(angle) / seen
        u, v = x, y
        for _ in range(UNDISTORT_ITERATIONS if any(k) else 0):
            r = u * u + v * v
            radial = np.polyval([k[4], k[1], k[0], 1], r) / np.polyval([k[7], k[6], k[5], 1], r)
            radial = np.clip(radial, 0.25, 4)  # Outside what was calibrated, the polynomial runs away.
            u, v = (
                (x - 2 * k[2] * u * v - k[3] * (r + 2 * u * u)) / radial,
                (y - 2 * k[3] * u * v - k[2] * (r + 2 * v * v)) / radial,
            )
        return u, v
