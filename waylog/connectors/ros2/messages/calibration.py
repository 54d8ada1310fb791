"""CameraInfo, as the fields of a frame."""

import math
from typing import Any, Literal, NamedTuple, Self

FISHEYES = ("equidistant", "fisheye", "kannala")


class Calibration(NamedTuple):
    width: int
    height: int
    intrinsics: list[float]
    distortion: list[float] | None
    lens: Literal["pinhole", "fisheye"]

    @classmethod
    def of(cls, info: Any, image_topic: str) -> Self | None:
        """None for a camera that is not calibrated. ROS 1 names the matrices in capitals."""
        k, p, d = ([float(x) for x in getattr(info, n if hasattr(info, n) else n.upper())] for n in "kpd")
        if "rect" in image_topic.lower() and p[0] > 0:
            calibration = cls(info.width, info.height, [p[0], p[5], p[2], p[6]], None, "pinhole")
        else:
            lens: Any = "fisheye" if info.distortion_model.lower().startswith(FISHEYES) else "pinhole"
            calibration = cls(
                info.width, info.height, [k[0], k[4], k[2], k[5]], d[:14] if any(d) else None, lens
            )
        numbers = [*calibration.intrinsics, *(calibration.distortion or ())]
        return calibration if min(numbers[:2]) >= 1 and all(map(math.isfinite, numbers)) else None

    def for_size(self, width: int, height: int) -> list[float]:
        """The intrinsics of the image as it came, which may have been scaled since."""
        across, down = width / (self.width or width), height / (self.height or height)
        return [
            value * scale for value, scale in zip(self.intrinsics, (across, down, across, down), strict=True)
        ]
