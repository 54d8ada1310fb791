"""A frame as the general tracker sees it, and the camera's motion from one frame to the next."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from waylog.perception.pictures import decode_downscaled
from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.silhouette import Mask

Pixels = NDArray[Any]
Motion = NDArray[np.floating[Any]]
"""An affine map from one picture's pixels to another's, as a matrix of three by three."""

MAX_SIDE = 640
CHANGE = 14.0
"""The distance in Lab space beyond which a pixel has changed. Noise and compression stay under it."""
STILL_PIXELS, STILL_SHARE = 0.3, 0.3
"""A camera stands still if this share of the picture's corners has moved no further."""
MIN_CORNERS = 8
NO_MOTION: Motion = np.eye(3)


class Scene:
    """A decoded frame, scaled down if it is large."""

    def __init__(self, image: bytes) -> None:
        picture, self.scale = decode_downscaled(image, MAX_SIDE)
        self.rgb = np.asarray(picture)
        self.size = picture.size
        self.box = Rect(0, 0, *self.size)

    @cached_property
    def lab(self) -> Pixels:
        """The picture in Lab colour space, slightly blurred."""
        return to_lab(cv2.GaussianBlur(self.rgb, (3, 3), 0))

    @cached_property
    def grey(self) -> Pixels:
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    def empty_mask(self) -> Mask:
        return np.zeros(self.rgb.shape[:2], bool)

    def motion_since(self, earlier: "Scene") -> Motion:
        """Return how the camera has moved the picture since an earlier one, going by optical flow."""
        corners = cv2.goodFeaturesToTrack(earlier.grey, 200, 0.01, max(self.size) / 40)
        if corners is None or len(corners) < MIN_CORNERS:
            return NO_MOTION
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            earlier.grey, self.grey, corners, corners.copy(), maxLevel=4
        )
        is_still = np.linalg.norm(moved - corners, axis=2) < STILL_PIXELS
        if is_still.mean() > STILL_SHARE or found.sum() < MIN_CORNERS:
            return NO_MOTION
        affine, _ = cv2.estimateAffinePartial2D(corners[found > 0], moved[found > 0])
        return NO_MOTION if affine is None else np.vstack((affine, NO_MOTION[2]))

    def changed_since(self, earlier: "Scene", motion: Motion) -> Mask:
        """Return the pixels that differ from an earlier picture, or that the camera's motion has revealed."""
        return differs(self.lab, warp(earlier.lab, motion, self.size, border=-100))


def to_lab(rgb: Pixels) -> Pixels:
    """Return 8-bit RGB pixels in Lab colour space, where lightness runs from 0 to 100."""
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).astype(np.float32)
    return cv2.transform(lab, np.column_stack((np.diag([100 / 255, 1, 1]), (0, -128, -128))))


def differs(a: Pixels, b: Pixels) -> Mask:
    """Return where two pictures in Lab space are further apart than `CHANGE`."""
    return np.asarray(cv2.transform(np.square(a - b), np.ones((1, 3))) > CHANGE**2)


def warp(pixels: Pixels, motion: Motion, size: tuple[int, int], border: float = 0) -> Pixels:
    """Return a picture or a mask as it is after a motion, at the given width and height."""
    if pixels.dtype == bool:
        return warp(pixels.astype(np.uint8) * 255, motion, size, 255 * border) > 127
    return cv2.warpAffine(pixels, motion[:2], size, borderValue=(border,) * 3)


def shift(x: float, y: float) -> Motion:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def move_points(points: Pixels, motion: Motion) -> Pixels:
    return np.asarray(points @ motion[:2, :2].T + motion[:2, 2], np.float32)


def grow(mask: Mask, pixels: int) -> Mask:
    """Return a mask that is wider by some pixels all round, or narrower if they are negative."""
    change = cv2.dilate if pixels > 0 else cv2.erode
    return change(mask.astype(np.uint8), np.ones((2 * abs(pixels) + 1,) * 2, np.uint8)).astype(bool)
