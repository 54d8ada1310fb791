"""A camera's calibration, read from a CameraInfo message."""

import math
import re
from typing import Any, Literal, NamedTuple

from typing_extensions import Self

FISHEYES = ("equidistant", "fisheye", "kannala")
PINHOLES = ("plumb", "rational", "rad", "brown", "pinhole", "none")
RECTIFIED = re.compile(r"(?<![a-z])(rect|undistort|disparity)", re.IGNORECASE)

Region = tuple[float, float, float, float]
"""Left, top, width and height, in the pixels of the whole sensor."""


class Calibration(NamedTuple):
    """A sensor's size, intrinsics (fx, fy, cx, cy) and lens, and the part of it that the images show."""

    width: int
    height: int
    intrinsics: list[float]
    distortion: list[float] | None = None
    lens: Literal["pinhole", "fisheye"] = "pinhole"
    region: Region | None = None
    binning: tuple[int, int] = (1, 1)
    unknown_model: str | None = None
    """The distortion model, if it is none that is known. Its coefficients are then not used."""

    @classmethod
    def of(cls, info: Any, *, is_rectified: bool) -> Self | None:
        """Return the calibration in a CameraInfo, or None if the camera is not calibrated.

        A rectified image uses the projection matrix, with no distortion. ROS 1 names the matrices in
        capitals.
        """
        k, p, d = ([float(x) for x in getattr(info, n if hasattr(info, n) else n.upper())] for n in "kpd")
        raw, rectified = [k[0], k[4], k[2], k[5]], [p[0], p[5], p[2], p[6]]
        model, roi = info.distortion_model.lower().strip(), info.roi
        lens: Any = "fisheye" if model.startswith(FISHEYES) else "pinhole"
        unknown = model[:50] if any(d) and model and not model.startswith(FISHEYES + PINHOLES) else None
        region = (roi.x_offset, roi.y_offset, roi.width, roi.height) if roi.width and roi.height else None
        binning = max(1, info.binning_x), max(1, info.binning_y)
        distortion = d[:14] if any(d) and not unknown else None
        calibration = cls(info.width, info.height, raw, distortion, lens, region, binning, unknown)
        if is_rectified or not k[0]:
            intrinsics = rectified if p[0] > 0 else raw
            if region and roi.do_rectify and calibration._is_valid and math.isfinite(sum(intrinsics)):
                region = calibration._rectified(region, intrinsics)
            calibration = cls(info.width, info.height, intrinsics, region=region, binning=binning)
        return calibration if calibration._is_valid else None

    def for_size(self, width: int, height: int) -> list[float]:
        """Return the intrinsics for an image of this size, which may be cropped, binned or scaled."""
        left, top, shown_width, shown_height = self._shown(width, height)
        x_scale, y_scale = width / shown_width, height / shown_height
        fx, fy, cx, cy = self.intrinsics
        return [fx * x_scale, fy * y_scale, (cx - left) * x_scale, (cy - top) * y_scale]

    def doubt(self, width: int, height: int) -> str | None:
        """Return why the calibration may not fit an image of this size, if there is a reason."""
        *_, shown_width, shown_height = shown = self._shown(width, height)
        fx, _, cx, cy = self.for_size(width, height)
        x_scale, y_scale = width * self.binning[0] / shown_width, height * self.binning[1] / shown_height
        if not math.isclose(x_scale, y_scale, rel_tol=0.03):
            return (
                f"which is for {shown_width:g} by {shown_height:g} pixels. The images are {width} by "
                f"{height}, and are taken to be stretched, not cropped"
            )
        if self.unknown_model:
            return f"whose distortion model {self.unknown_model!r} is not known, so distortion is ignored"
        if shown != self.region and max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > 0.35:
            return f"which puts the centre of an image of {width} by {height} at {cx:.0f}, {cy:.0f}"
        if fx < width / 20:
            return f"whose focal length of {fx:.3g} pixels is implausibly short"
        return None

    @property
    def _is_valid(self) -> bool:
        numbers = [*self.intrinsics, *(self.distortion or ()), *(self.region or ())]
        return min(numbers[:2]) >= 1 and all(abs(number) < 1e9 for number in numbers)

    def _shown(self, width: int, height: int) -> Region:
        """Return the part of the sensor that an image of this size shows.

        Some drivers give a region beside intrinsics that allow for it already, or beside whole images.
        """
        unbinned = width * self.binning[0], height * self.binning[1]
        if self.region and (self.width, self.height) not in (self.region[2:], unbinned):
            return self.region
        return 0, 0, self.width or unbinned[0], self.height or unbinned[1]

    def _rectified(self, region: Region, intrinsics: list[float]) -> Region:
        """Return where a region of the raw image lies in the rectified one, as image_geometry has it."""
        from waylog.perception.lens import Lens

        (left, top, width, height), (fx, fy, cx, cy) = region, intrinsics
        lens = Lens(self.intrinsics, self.distortion, self.lens == "fisheye")
        xs, ys = lens.slopes([left, left + width] * 2, [top, top, top + height, top + height])
        sides = max(1.0, float(fx * (xs.max() - xs.min()))), max(1.0, float(fy * (ys.max() - ys.min())))
        return float(fx * xs.min() + cx), float(fy * ys.min() + cy), *sides
