"""Tells from the picture whether the gripper or hand that moved a thing is still round it."""

import numpy as np

from waylog.perception.tracking.general.palette import Palette
from waylog.perception.tracking.general.scene import Pixels, Scene, differs, grow
from waylog.perception.tracking.silhouette import Mask

MIN_STEP = 0.1
"""A thing is on the move if its step since it was last taken to be is this share of its size."""
RIM_WIDTH, MIN_RIM_SHARE = 0.3, 0.1
"""A thing is held if its carrier fills this share of a rim, whose width is this share of the thing's."""
INTRUSION = 25.0
"""The distance in Lab space from the empty scene at which a pixel shows something that has come in."""


class Carrier:
    """What has travelled with one thing, known by its colours."""

    def __init__(self) -> None:
        self._palette: Palette | None = None
        self._travelled = 0.0

    def holds(self, scene: Scene, opening: Scene, mask: Mask, step: float, tracked: Mask) -> bool:
        """Learn from a frame, and return whether the carrier is round the thing in it.

        `opening` is the scene as the camera first saw it from here, `step` is the thing's latest, and
        `tracked` has the pixels of all tracks.
        """
        rim = grow(mask, 1 + max(2, round(RIM_WIDTH * mask.sum() ** 0.5))) & ~grow(tracked, 1)
        if not rim.any():
            return False
        lab = scene.lab[rim]
        has_come = _has_come(lab, opening.lab[rim])
        self._travelled += step
        if self._travelled > MIN_STEP:
            self._travelled = 0.0
            if has_come.mean() > MIN_RIM_SHARE:
                self._palette = Palette(scene.rgb[rim][has_come])
        return bool(self._palette and (has_come & self._palette.matches(lab)).mean() > MIN_RIM_SHARE)


def _has_come(now: Pixels, before: Pixels) -> Mask:
    """Return which pixels show something new. A shadow only dims what was there."""
    dimming = (now[:, :1] + 16) / (before[:, :1] + 16)
    is_same_hue = np.linalg.norm(now[:, 1:] - dimming * before[:, 1:], axis=1) < 10
    is_shadow = is_same_hue & (dimming[:, 0] > 0.5) & (dimming[:, 0] < 1)
    return np.asarray(differs(now[None], before[None], INTRUSION)[0] & ~is_shadow)
