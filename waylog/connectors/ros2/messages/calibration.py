"""A camera's calibration, read from a CameraInfo message."""

import math
from typing import Any, Literal, NamedTuple

from typing_extensions import Self

FISHEYES = ("equidistant", "fisheye", "kannala")


class Calibration(NamedTuple):
    """A camera's image size, intrinsics (fx, fy, cx, cy), distortion coefficients and lens model."""

    width: int
    height: int
    intrinsics: list[float]
    distortion: list[float] | None
    lens: Literal["pinhole", "fisheye"]

    @classmethod
    def of(cls, info: Any, image_topic: str) -> Self | None:
        """Return the calibration in a CameraInfo, or None if the camera is not calibrated.

        A rectified topic uses the projection matrix, with no distortion. ROS 1 names the matrices in
        capitals.
        """
        k, p, d = ([float(x) for x in getattr(info, n if hasattr(info, n) else n.upper())] for n in "kpd")
        if "rect" in image_topic.lower() and p[0] > 0:
            calibration = cls(info.width, info.height, [p[0], p[5], p[2], p[6]], None, "pinhole")
        else:
            lens: Any = "fisheye" if info.distortion_model.lower().startswith(FISHEYES) else "pinhole"
            distortion = d[:14] if any(d) else None
            calibration = cls(info.width, info.height, [k[0], k[4], k[2], k[5]], distortion, lens)
        numbers = [*calibration.intrinsics, *(calibration.distortion or ())]
        return calibration if min(numbers[:2]) >= 1 and all(map(math.isfinite, numbers)) else None

    def for_size(self, width: int, height: int) -> list[float]:
        """Return the intrinsics for an image of this size, which may have been scaled since calibration."""
        x_scale, y_scale = width / (self.width or width), height / (self.height or height)
        fx, fy, cx, cy = self.intrinsics
        return [fx * x_scale, fy * y_scale, cx * x_scale, cy * y_scale]
