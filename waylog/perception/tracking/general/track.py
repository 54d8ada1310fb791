"""Follows one thing: from a keyframe while it looks the same, and with the model when it does not."""

from math import dist, inf
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.general.keyframe import CLOSE_FIT, Keyframe
from waylog.perception.tracking.general.palette import Palette
from waylog.perception.tracking.general.scene import (
    NO_MOTION,
    Motion,
    Pixels,
    Scene,
    grow,
    move_points,
    shift,
    warp,
)
from waylog.perception.tracking.silhouette import Mask, area_of, bounds_of, corners_of, hull_of, share_inside

if TYPE_CHECKING:
    from waylog.models.sam import Sam

Point = tuple[float, float]

MODEL_SECONDS = 0.19
"""The least time between two runs of the model for one thing, so that a fast camera costs no more."""
LOOSE_FIT, LOOSE_FIT_SECONDS = 0.3, 0.7
"""The time between its runs while less than this share of a keyframe has changed."""
REACH = 0.04
"""How far a keyframe is looked for, as a share of the picture's longer side."""
RETRY_SECONDS = 1.0
"""How often the place where a thing vanished is searched again, although nothing has changed there."""
SURE_PRESENCE = 6.0
"""The model's logit from which a mask is taken even if its colours are new, as when a thing turns over."""
GREY_PRESENCE = 3.0
"""The least logit for a thing with no hue. It needs one more to be found in a new place."""
MIN_VISIBLE, MAX_GROWTH = 0.12, 3.0
"""Limits on a mask's area, as a share of the thing's usual area."""
LOOKALIKE, RECOGNISED = 0.6, 0.4
"""The likeness of colours from which another thing looks like it, and from which it is known far away."""
LEARNING_RATE = 0.3


class Sighting(NamedTuple):
    """A mask that the model gave for a thing."""

    mask: Mask
    is_clean: bool = False
    """Whether it is all the thing's, and so fit to remember. A part of the arm in it leads the model off."""
    is_sure: bool = False
    """Whether the model is so sure of it that its colours are to be learnt."""


class MaskTrack:
    """The track of one thing, in the pixels of its scenes.

    Raises `ValueError` if the model finds nothing in its first box.
    """

    def __init__(self, model: "Sam", scene: Scene, box: Rect, time: float) -> None:
        self._side, self.whole = model.side, corners_of(box)
        """The hull of the thing, with any parts that are covered. While it is hidden, its last one."""
        self._extent = max(box.width, box.height)
        corners = move_points(np.reshape(box, (2, 2)), self._window(scene, box.centre))
        self._memory = model.new_memory(corners)
        mask, _ = self._segment(scene, box.centre)
        inside = scene.empty_mask()
        inside[box.grown(1.2).slices] = True
        if (mask := mask & inside).sum() < 0.05 * box.area:
            raise ValueError("its box shows no thing that stands out from the background")
        self._memory.keep()
        self.palette, self.area = Palette(_core_pixels(scene, mask)), float(mask.sum())
        self._largest_sure_area = self.area
        self.mask: Mask | None = mask
        self.whole = hull_of(mask)
        self._keyframe, self._since_keyframe = Keyframe(scene, mask), NO_MOTION
        self._last_scene, self._since_seen = scene, NO_MOTION
        self._unsearched = scene.empty_mask()
        self._model_time, self._seen_since_model = time, True
        self.has_jumped = False
        """Whether it was found in this frame away from where it was last seen."""

    @property
    def centre(self) -> Point:
        return bounds_of(self.whole).centre

    def follow(
        self,
        scene: Scene,
        time: float,
        camera: Motion,
        changed: Mask,
        others: Mask,
        empty: Mask | None = None,
    ) -> None:
        """Find the thing in the next frame, or note that it is out of sight.

        `camera` is the picture's motion since the last frame, `changed` what is new in it, and `others` the
        pixels of the other tracks. Where depth shows the picture `empty`, only a close fit is believed.
        """
        self._since_keyframe, self._since_seen = camera @ self._since_keyframe, camera @ self._since_seen
        self.whole = move_points(self.whole, camera)
        self._unsearched = warp(self._unsearched, camera, scene.size) | changed
        self.has_jumped, was_seen, waited = False, self.mask is not None, time - self._model_time
        motion, misfit = self._keyframe.find(scene, self._since_keyframe, round(REACH * max(scene.size)))
        carried = warp(self._keyframe.mask, motion, scene.size)
        can_wait = was_seen and waited < (LOOSE_FIT_SECONDS if misfit < LOOSE_FIT else MODEL_SECONDS)
        can_wait = can_wait and not _is_mostly_in(carried, empty)
        if carried.any() and (misfit <= CLOSE_FIT or (can_wait and self._has_own_colours(scene, carried))):
            self._since_keyframe = motion
            self._see(scene, carried)
            return
        self.mask = None
        if waited >= MODEL_SECONDS:
            self._look(scene, time, others, empty)

    def take(self, scene: Scene, mask: Mask) -> None:
        """Take a new mask as the thing's, and carry it on from this frame."""
        self.has_jumped = dist(bounds_of(hull_of(mask)).centre, self.centre) > 1.5 * self._extent
        self._keyframe, self._since_keyframe = Keyframe(scene, mask), NO_MOTION
        self._see(scene, mask)

    def lookalike_box(self, scene: Scene, others: Mask) -> Rect | None:
        """Return a box of the thing's size round the likeliest patch of its colours that is no track's."""
        place, box = self._likeliest_place(scene, ~grow(others, 2), min_share=0.6), bounds_of(self.whole)
        return Rect.around(place, box.width, box.height) if place else None

    def is_like(self, scene: Scene, mask: Mask) -> bool:
        """Return whether what a mask shows has about the thing's size and colours."""
        is_same_size = 0.5 < mask.sum() / self.area < 2
        return bool(is_same_size and self._likeness(scene, mask) > LOOKALIKE)

    def stands_out(self, scene: Scene) -> bool:
        """Return whether the thing's colours are rare just outside its hull."""
        known = self._hull_mask(scene)
        around = grow(known, max(2, round(0.3 * self._extent))) & ~known
        return bool(around.any() and self.palette.matches(scene.lab[around]).mean() < 0.25)

    def _likeness(self, scene: Scene, mask: Mask) -> float:
        return self.palette.likeness(Palette(_core_pixels(scene, mask)))

    def _look(self, scene: Scene, time: float, others: Mask, empty: Mask | None) -> None:
        """Run the model where the thing just was, and if that fails, where its colours have turned up."""
        sighting, is_in_view = None, bounds_of(self.whole).fraction_inside(scene.box) > 0.2
        if self._seen_since_model and is_in_view:
            self._model_time = time
            sighting = self._new_sighting(scene, self.centre, others, is_in_place=True)
        self._seen_since_model = False
        nearby = scene.empty_mask()
        nearby[Rect.around(self.centre, *(2 * self._extent + 0.3 * max(scene.size),) * 2).slices] = True
        if time - self._model_time >= RETRY_SECONDS:
            self._unsearched |= nearby
        # If the camera has turned away from it, what looks like it across the picture is something else.
        within = self._unsearched & ~others & (nearby | is_in_view)
        if not sighting and (place := self._likeliest_place(scene, within, 0.2)):
            self._model_time = time
            self._unsearched[Rect.around(place, *(1.5 * self._extent,) * 2).slices] = False
            sighting = self._new_sighting(scene, place, others, is_in_place=False)
        if not sighting or _is_mostly_in(sighting.mask, empty):
            return
        mask = sighting.mask
        self.take(scene, mask)
        if sighting.is_sure:
            self._largest_sure_area = max(self._largest_sure_area, float(mask.sum()))
            self.palette.blend(_core_pixels(scene, mask), LEARNING_RATE)
        if sighting.is_clean:
            self._memory.keep()
            self.area += LEARNING_RATE * (max(mask.sum(), 0.8 * self.area) - self.area)
            box = bounds_of(self.whole)
            self._extent += LEARNING_RATE * (max(box.width, box.height, 0.8 * self._extent) - self._extent)

    def _new_sighting(self, scene: Scene, place: Point, others: Mask, is_in_place: bool) -> Sighting | None:
        """Return a sighting, unless it is another track's, or was there while the thing was elsewhere."""
        sighting = self._sight(scene, place, is_in_place)
        if not sighting or share_inside(hull_of(sighting.mask), self.whole) > 0.3:
            return sighting
        is_new = scene.changed_since(self._last_scene, self._since_seen)[sighting.mask].mean() > 0.3
        is_known = is_in_place or (sighting.is_clean and self._likeness(scene, sighting.mask) > RECOGNISED)
        return sighting if is_new and is_known and others[sighting.mask].mean() < 0.5 else None

    def _sight(self, scene: Scene, place: Point, is_in_place: bool) -> Sighting | None:
        """Return what the model sees of the thing round a place, as far as it has its colours and size."""
        mask, presence = self._segment(scene, place)
        familiar = cv2.medianBlur(self.palette.matches(scene.lab).astype(np.uint8), 3) > 0
        share = grow(familiar, 2)[mask].mean() if mask.any() else 0.0
        is_sure = is_in_place and presence >= SURE_PRESENCE and mask.sum() < 1.5 * self.area and share > 0.2
        if self.palette.is_grey and presence < SURE_PRESENCE:  # Its colours vouch for nothing.
            # In place, a larger mask has taken in the arm. Elsewhere, the thing may have come nearer.
            least, growth = (GREY_PRESENCE, 1.5) if is_in_place else (GREY_PRESENCE + 1, MAX_GROWTH)
            if presence < least or mask.sum() > growth * self._largest_sure_area:
                return None
        if not (is_clean := is_sure or share > 0.85):
            mask &= grow(familiar, 1)
        if (whole := self._fill_in(scene, mask, familiar)).sum() > 1.3 * mask.sum():
            mask, is_clean, is_sure = whole, False, False
        if not MIN_VISIBLE <= mask.sum() / self.area <= MAX_GROWTH:
            return None
        is_solid = mask.sum() > 0.5 * area_of(hull_of(mask))
        return Sighting(mask, bool(is_clean), bool(is_sure)) if is_clean or is_solid else None

    def _fill_in(self, scene: Scene, mask: Mask, familiar: Mask) -> Mask:
        """Add what has the thing's colours in its known hull, if they are rare just outside it.

        Once shown only a part of a thing, such as one face of a block, the model keeps to that part.
        """
        known = self._hull_mask(scene)
        is_there = (mask & known).sum() > 0.7 * mask.sum() or (familiar & known).sum() > 0.5 * self.area
        return (mask | familiar) & known if is_there and self.stands_out(scene) else mask

    def _hull_mask(self, scene: Scene) -> Mask:
        return cv2.fillConvexPoly(np.zeros_like(scene.grey), np.round(self.whole).astype(np.int32), 1) > 0

    def _segment(self, scene: Scene, place: Point) -> tuple[Mask, float]:
        """Run the model on a window round a place, and return its mask, without specks, and its logit."""
        window = self._window(scene, place)
        source = scene.rgb if window[0, 0] > 0.7 else cv2.GaussianBlur(scene.rgb, (0, 0), 0.4 / window[0, 0])
        crop = cv2.warpAffine(source, window[:2], (self._side,) * 2, flags=cv2.INTER_CUBIC)
        logits, presence = self._memory.segment(np.asarray(crop, np.uint8))
        mask = warp(cv2.resize(logits, (self._side,) * 2), np.linalg.inv(window), scene.size, -10) > 0
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        areas = stats[:, cv2.CC_STAT_AREA]
        return mask & (areas >= 0.2 * areas[1:].max(initial=0))[labels], presence

    def _window(self, scene: Scene, place: Point) -> Motion:
        """Return the map from the scene to the model's picture, which enlarges a small thing."""
        side = min(2 * self._extent + 0.16 * max(scene.size), max(scene.size))
        left, top = (
            median((0, middle - side / 2, length - side))
            for middle, length in zip(place, scene.size, strict=True)
        )
        zoom = self._side / side
        return shift(*((zoom - 1) / 2,) * 2) @ np.diag([zoom, zoom, 1]) @ shift(-left, -top)

    def _likeliest_place(self, scene: Scene, within: Mask, min_share: float) -> Point | None:
        """Return where a patch of the thing's colours stands out most, if it is large enough."""
        if within.sum() < min_share * self.area:
            return None
        familiar = self.palette.matches(scene.lab)
        side = max(3, round(self.area**0.5))
        inner = cv2.blur((familiar & within).astype(np.float32), (side, side))
        outer = cv2.blur(familiar.astype(np.float32), (3 * side, 3 * side))
        _, best, _, (x, y) = cv2.minMaxLoc(np.where(inner >= min_share, inner - outer, -inf))
        return (x, y) if best > 0 else None

    def _has_own_colours(self, scene: Scene, mask: Mask) -> bool:
        return bool(self.palette.matches(scene.lab[mask]).mean() > 0.5)

    def _see(self, scene: Scene, mask: Mask) -> None:
        """Take a mask as the thing's. If it lies in the known hull, the thing is only partly covered."""
        hull = hull_of(mask)
        if share_inside(hull, self.whole) < 0.85 or area_of(hull) > area_of(self.whole):
            self.whole = hull
        self.mask, self._seen_since_model = mask, True
        self._last_scene, self._since_seen, self._unsearched = scene, NO_MOTION, scene.empty_mask()


def _is_mostly_in(mask: Mask, area: Mask | None) -> bool:
    return area is not None and bool((mask & area).sum() > 0.5 * mask.sum())


def _core_pixels(scene: Scene, mask: Mask) -> Pixels:
    """Return a mask's pixels without those of its edge, which blend with the background."""
    core = grow(mask, -1)
    return np.asarray(scene.rgb[core if core.sum() > 0.2 * mask.sum() else mask])
