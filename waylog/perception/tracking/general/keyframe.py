"""Carries a mask to later frames by template matching, which spares the model while little changes."""

import cv2
import numpy as np

from waylog.perception.tracking.general.scene import Motion, Scene, differs, grow, shift, warp
from waylog.perception.tracking.silhouette import Mask

CLOSE_FIT = 0.08
"""With no more than this share of its pixels changed, a thing looks the same."""


class Keyframe:
    """The pixels of a thing and of a narrow rim round it, in the frame where the model last saw it.

    The rim changes when something that hid a part of the thing goes away.
    """

    def __init__(self, scene: Scene, mask: Mask) -> None:
        self.mask = mask
        rimmed = grow(mask, max(1, round(0.05 * mask.sum() ** 0.5))).astype(np.uint8)
        self._left, self._top, width, height = cv2.boundingRect(rimmed)
        box = slice(self._top, self._top + height), slice(self._left, self._left + width)
        self._lab, self._grey, self._compared = scene.lab[box].copy(), scene.grey[box].copy(), rimmed[box] > 0

    def find(self, scene: Scene, expected: Motion, reach: int) -> tuple[Motion, float]:
        """Return the best motion within `reach` pixels of the expected, and the share of pixels changed."""
        height, width = self._compared.shape
        to_patch = shift(-self._left, -self._top) @ np.linalg.inv(expected)

        def misfit(x: float, y: float) -> float:
            patch = warp(scene.lab, shift(-x, -y) @ to_patch, (width, height), border=-100)
            return float(differs(patch, self._lab)[self._compared].mean())

        if (changed := misfit(0, 0)) <= CLOSE_FIT:
            return expected, changed
        around = warp(scene.grey, shift(reach, reach) @ to_patch, (width + 2 * reach, height + 2 * reach))
        errors = cv2.matchTemplate(around, self._grey, cv2.TM_SQDIFF, mask=self._compared.astype(np.uint8))
        x, y = np.subtract(cv2.minMaxLoc(errors)[2], reach)
        return expected @ shift(x, y), misfit(x, y)
