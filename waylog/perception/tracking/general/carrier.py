"""Tells from the picture whether the gripper or hand that moved a thing is still round it."""

from math import dist

import numpy as np

from waylog.perception.tracking.general.palette import Palette
from waylog.perception.tracking.general.scene import Motion, Pixels, Scene, grow, move_points
from waylog.perception.tracking.general.track import MaskTrack
from waylog.perception.tracking.silhouette import Mask

RIM_WIDTH, MIN_RIM_SHARE = 0.3, 0.1
"""A thing is held if its carrier fills this share of a rim, whose width is this share of the thing's."""
MIN_TRAVEL = 0.7
"""How far a thing must go, in its own widths, to show what goes with it."""


class Carrier:
    """What has travelled with one thing: colours round it, at two places, that were not there before."""

    def __init__(self) -> None:
        self._place: Pixels | None = None
        """Where the thing was when the colours round it were last noted."""
        self._companions: Palette | None = None
        """The colours that were new round the thing at that place."""
        self._ground: Palette | None = None
        """The colours round it at the start. They also show wherever another thing has been taken away."""
        self._palette: Palette | None = None
        """The carrier's colours, once some have travelled with the thing."""
        self._carrying_share = 0.0
        """The share of the rim that it filled while it carried the thing."""
        self.holds = False

    def update(self, scene: Scene, opening: Pixels, camera: Motion, track: MaskTrack, tracked: Mask) -> None:
        """Learn from a frame whether the carrier is round the thing.

        `opening` is the picture as it first was from here, `camera` its motion since the last frame, and
        `tracked` has the pixels of all tracks.
        """
        self._place = None if self._place is None else move_points(self._place, camera)
        size = track.area**0.5
        width = 1 + max(2, round(RIM_WIDTH * size))
        if track.mask is None or not (rim := grow(track.mask, width) & ~grow(tracked, 1)).any():
            return
        lab = scene.lab[rim]
        self._ground = self._ground or Palette(scene.rgb[rim])
        known = Palette(opening[grow(rim, width)]), self._ground, track.palette
        is_new = ~np.any([palette.matches(lab) for palette in known], axis=0)
        has_travelled = self._place is not None and dist(self._place, track.centre) > MIN_TRAVEL * size
        if has_travelled and self._companions:
            came_along = is_new & self._companions.matches(lab)
            if came_along.mean() > MIN_RIM_SHARE:
                self._palette = Palette(scene.rgb[rim][came_along])
                self._carrying_share = float(came_along.mean())
        if has_travelled or not self._companions:
            self._place = np.array(track.centre)
            self._companions = Palette(scene.rgb[rim][is_new]) if is_new.mean() > MIN_RIM_SHARE else None
        share = np.mean(is_new & self._palette.matches(lab)) if self._palette else 0.0
        self.holds = bool(share > max(MIN_RIM_SHARE, 0.7 * self._carrying_share) * (0.6 if self.holds else 1))
