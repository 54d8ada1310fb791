"""Follows several things by their masks, and knows when one may have been taken for another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import dist
from typing import TYPE_CHECKING

import numpy as np

from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colours import TrackingImage
from waylog.perception.tracking.general.carrier import Carrier
from waylog.perception.tracking.general.scene import NO_MOTION, Motion, Pixels, Scene, move_points, warp
from waylog.perception.tracking.general.solids import Solids
from waylog.perception.tracking.general.track import MaskTrack
from waylog.perception.tracking.silhouette import (
    Mask,
    Silhouette,
    TrackEstimate,
    bounds_of,
    corners_of,
    hull_of,
)
from waylog.schemas.fields import to_note

if TYPE_CHECKING:
    from waylog.models.sam import Sam

MAX_SWAY = 0.1
"""A camera has a new viewpoint once its picture has moved by this share of its size."""
MIN_STEP = 0.3
"""A thing has moved in a frame if it went this share of its width."""
MAX_UNNAMED_LOOKALIKES = 2
"""For each target. They are tracked too, so that it is known where they are."""


@dataclass(eq=False)
class _Thing:
    """A target, or something without a name that looks like one."""

    name: str | None
    track: MaskTrack
    origin: Pixels
    """Its hull at the start, moved as the camera has."""
    carrier: Carrier = field(default_factory=Carrier)
    lookalikes: list["_Thing"] = field(default_factory=list)
    is_confused: bool = False
    frames_away: int = 0
    """In how many frames it was seen away from its origin. One may be a blur."""


class GeneralTracker:
    """A tracker of things of any colour or texture, which a pretrained model segments."""

    def __init__(self, model: "Sam", image: TrackingImage, time: float) -> None:
        self._model, self._image, self._time = model, image, time
        self._things: list[_Thing] = []
        self._scene = self._opening = Scene(image.encoded)
        """The latest scene, and the first from about the same viewpoint."""
        self._since_opening = NO_MOTION
        self._solids = Solids(image.depth, self._scene) if image.depth else None

    def follow(self, image: TrackingImage, time: float) -> None:
        earlier, scene = self._scene, Scene(image.encoded)
        self._image, self._scene, self._time = image, scene, time
        camera = scene.motion_since(earlier)
        self._since_opening = camera @ self._since_opening
        corners = corners_of(scene.box)
        if abs(move_points(corners, self._since_opening) - corners).max() > MAX_SWAY * max(scene.size):
            self._opening, self._since_opening = scene, NO_MOTION
            for thing in self._things:
                thing.carrier = Carrier()
        self._follow_depth(image.depth, camera)
        self._follow_things(scene, camera, scene.changed_since(earlier, camera))
        opening, tracked = warp(self._opening.rgb, self._since_opening, scene.size), self._pixels(scene)
        for thing in self._things:
            thing.carrier.update(scene, opening, camera, thing.track, tracked)

    def start(self, image: TrackingImage, boxes: Mapping[str, Rect]) -> dict[str, str]:
        scene = self._scene if image is self._image else Scene(image.encoded)
        failures, known = {}, len(self._things)
        for name, box in boxes.items():
            try:
                self._add(scene, name, MaskTrack(self._model, scene, box.scaled(scene.scale), self._time))
            except (ValueError, RuntimeError) as error:  # The second is torch's, as for a full GPU.
                failures[name] = to_note(str(error))
        for thing in self._things[known:]:
            self._add_lookalikes(scene, thing.track)
        return failures

    def estimates(self) -> dict[str, TrackEstimate]:
        return {thing.name: self._estimate(thing) for thing in self._things if thing.name}

    def _add_lookalikes(self, scene: Scene, track: MaskTrack) -> None:
        """Start to track what else in the scene looks like a target."""
        for _ in range(MAX_UNNAMED_LOOKALIKES):
            if not (box := track.lookalike_box(scene, self._pixels(scene))):
                return
            try:
                other = MaskTrack(self._model, scene, box, self._time)
            except (ValueError, RuntimeError):
                return
            if other.mask is None or not track.is_like(scene, other.mask) or not other.stands_out(scene):
                return
            self._add(scene, None, other)

    def _add(self, scene: Scene, name: str | None, track: MaskTrack) -> None:
        new = _Thing(name, track, track.whole)
        for other in self._things:
            if track.mask is not None and other.track.is_like(scene, track.mask):
                other.lookalikes.append(new)
                new.lookalikes.append(other)
        self._things.append(new)
        if self._solids and scene is self._scene:
            self._solids.add(track)

    def _follow_depth(self, depth: DecodedFrame | None, camera: Motion) -> None:
        """Keep up the model of the solids in view, which begins again when the camera has come to rest."""
        if camera is not NO_MOTION:
            self._solids = None
        elif self._solids:
            self._solids.see(depth, self._scene)
        elif depth:
            self._solids = Solids(depth, self._scene)
            for thing in self._things:
                self._solids.add(thing.track)

    def _follow_things(self, scene: Scene, camera: Motion, changed: Mask) -> None:
        """Advance each track, and note those that may have changed places with a look-alike."""
        were_hidden = {thing for thing in self._things if thing.track.mask is None}
        before = {thing: move_points(np.array(thing.track.centre), camera) for thing in self._things}
        for thing in self._things:
            # The mask of a much larger thing may take in one that lies on it.
            peers = [t for t in self._things if t is not thing and t.track.area < 4 * thing.track.area]
            others = self._pixels(scene, among=peers)
            if self._solids:
                self._solids.follow(thing.track, self._time, changed, others)
            else:
                thing.track.follow(scene, self._time, camera, changed, others)
            thing.origin = move_points(thing.origin, camera)
            origin = bounds_of(thing.origin)
            is_away = dist(origin.centre, thing.track.centre) > 0.5 * origin.width
            thing.frames_away += is_away and thing.track.mask is not None
        steps = {thing: dist(before[thing], thing.track.centre) for thing in self._things}
        moved = {thing for thing, step in steps.items() if step > MIN_STEP * thing.track.area**0.5}
        for thing in self._things:
            for other in thing.lookalikes:
                other_stayed = not (other in moved or other in were_hidden or other.track.mask is None)
                was_as_near = dist(before[other], thing.track.centre) < 1.5 * steps[thing]
                may_be_other = thing in moved and not other_stayed and (was_as_near or thing.track.has_jumped)
                if may_be_other or _are_on_one_thing(thing, other):
                    thing.is_confused = other.is_confused = True

    def _pixels(self, scene: Scene, among: list[_Thing] | None = None) -> Mask:
        """Return the pixels of the things that are in sight, by default of all."""
        pixels = scene.empty_mask()
        for thing in self._things if among is None else among:
            if thing.track.mask is not None:
                pixels |= thing.track.mask
        return pixels

    def _estimate(self, thing: _Thing) -> TrackEstimate:
        scene, track = self._scene, thing.track
        confidence = 1 / (1 + len(thing.lookalikes)) if thing.is_confused else 1.0
        if track.mask is None:
            return TrackEstimate(None, confidence)
        visible, whole = hull_of(track.mask) / scene.scale, track.whole / scene.scale
        share = track.mask.sum() / track.area
        held = thing.carrier.holds and not (self._solids and self._solids.stands_free(track))
        silhouette = Silhouette(track.mask, visible, whole, share, held, has_moved=thing.frames_away > 1)
        return TrackEstimate(bounds_of(whole), confidence, silhouette)


def _are_on_one_thing(a: _Thing, b: _Thing) -> bool:
    """Return whether two tracks have mostly the same pixels."""
    first, second = a.track.mask, b.track.mask
    return first is not None and second is not None and (first & second).sum() > 0.6 * (first | second).sum()
