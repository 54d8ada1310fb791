"""Finds things by background subtraction in the depth of a still camera, where their looks would mislead.

A thing that is put down may show another side, or lie in shade. But it is a new solid of its own size.
"""

from dataclasses import dataclass
from math import hypot, log
from typing import NamedTuple

import cv2
import numpy as np

from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.tracking.general.scene import NO_MOTION, Pixels, Scene, grow
from waylog.perception.tracking.general.track import MaskTrack
from waylog.perception.tracking.silhouette import Mask

STRIDE, MIN_POINTS = 2, 12
"""Depth is read at one pixel in so many, each way, and a solid needs this many of them."""
STEP = 0.012
"""Depths that differ by more than this share are those of different surfaces."""
NOISE_STEP = 4.5
"""With a noisy sensor the step is this many median errors, which is three standard deviations."""
MAX_DRIFT = 0.1
"""The share by which all the depths of a frame may be off together."""
SURE_FRAMES = 3
"""In how many frames the camera must see behind a surface before that counts as gone."""
LEARNING_RATE = 0.1
MIN_SIZE, MAX_SIZE = 0.45, 1.6
"""Limits on a solid's length, as a share of the thing's. Either may be partly hidden."""
MAX_COLOUR_DISTANCE = 20.0


class Solid(NamedTuple):
    """Some pixels of one surface, with its greatest length in metres and its median colour in Lab space."""

    mask: Mask
    length: float
    colour: Pixels


@dataclass
class _Model:
    """What depth has shown of one thing."""

    first: Solid
    depths: Pixels
    """Those of its first mask."""
    bystanders: Mask
    """The pixels of the solids that stood elsewhere when it was last seen to stand by itself."""
    frames_gone: int = 0
    """In how many frames the camera has seen behind its first depths, since it last saw those."""

    @property
    def has_left(self) -> bool:
        """Whether the camera has seen what was behind it. A flat thing, such as a card, never shows that."""
        return self.frames_gone >= SURE_FRAMES


class _Background:
    """The running mean of each pixel's depth, on the farthest surface that the pixel has lastingly shown."""

    def __init__(self, depth: Pixels) -> None:
        self.depth, self._frames_behind = depth, np.zeros(depth.shape, int)
        self.step = STEP
        """The share by which a depth of the latest frame must differ to be more than noise."""

    def update(self, depth: Pixels) -> Pixels:
        """Learn from a frame's depths, and return them without the drift that they have in common."""
        ratios = depth / self.depth
        if len(alike := ratios[np.abs(ratios - 1) < MAX_DRIFT]) > 0.25 * np.isfinite(depth).sum():
            drift = float(np.median(alike))
            depth, ratios = depth / drift, ratios / drift
            self.step = max(STEP, NOISE_STEP * float(np.median(np.abs(alike - drift))))
        self._frames_behind += ratios > 1 + self.step
        self._frames_behind[ratios <= 1 + self.step] = 0
        mean = self.depth + LEARNING_RATE * np.where(np.abs(ratios - 1) <= self.step, depth - self.depth, 0)
        is_new = np.isnan(mean) | (self._frames_behind >= SURE_FRAMES)
        self.depth, self._frames_behind[is_new] = np.where(is_new, depth, mean), 0
        return depth


class Solids:
    """The solids that have come into the view of a still camera, and which of its things each one is."""

    def __init__(self, frame: DecodedFrame, scene: Scene) -> None:
        self._scene, self._points = scene, frame.point_picture(scene.size, STRIDE)
        self._depth = self._points[..., 2]
        self._background = _Background(self._depth)
        self._models: dict[MaskTrack, _Model] = {}
        self._found: dict[MaskTrack, Mask] = {}
        self._foreground = self._reaching = np.zeros(self._depth.shape, bool)
        """What stands out from the background, and the part that reaches in from an edge, as an arm does."""

    def add(self, track: MaskTrack) -> None:
        """Learn a thing from its mask in the latest frame, if enough of that has a depth."""
        if track.mask is None:
            return
        core = grow(track.mask, -1)[::STRIDE, ::STRIDE] & np.isfinite(self._depth)
        if parts := self._surfaces(core):
            first = self._solid(max(parts, key=np.count_nonzero))
            self._models[track] = _Model(first, self._depth[first.mask], self._foreground)

    def see(self, frame: DecodedFrame | None, scene: Scene) -> None:
        """Take the next frame, and match its free-standing solids to the things that have moved.

        A frame that has no depth is one great hole, and changes nothing that was learnt.
        """
        self._scene = scene
        self._points = (
            frame.point_picture(scene.size, STRIDE) if frame else np.full_like(self._points, np.nan)
        )
        self._depth = self._background.update(self._points[..., 2])
        near, holes = (
            self._depth < self._background.depth * (1 - self._background.step),
            np.isnan(self._depth),
        )
        near |= holes & grow(grow(near, 1), -1)
        self._foreground = grow(grow(near, -1), 1)
        labels = cv2.connectedComponents(self._foreground.astype(np.uint8))[1]
        edges = np.concatenate((labels[0], labels[-1], labels[:, 0], labels[:, -1]))
        self._reaching = self._foreground & np.isin(labels, edges)
        free = self._foreground & ~self._reaching
        solids = [self._solid(part) for part in self._surfaces(free & ~holes)]

        pairs: list[tuple[float, MaskTrack, int]] = []
        for track, model in self._models.items():
            self._check_first_place(track, model)
            if not model.frames_gone:
                model.bystanders = free | (model.bystanders & holes)
            if not model.has_left:
                continue
            last = None if track.mask is None else track.mask[::STRIDE, ::STRIDE]
            costs = (self._cost(model, solid, last) for solid in solids)
            pairs += [(cost, track, n) for n, cost in enumerate(costs) if cost is not None]
        found: dict[MaskTrack, int] = {}
        for _, track, n in sorted(pairs, key=lambda pair: pair[0]):
            if track not in found and n not in found.values():
                found[track], self._models[track].bystanders = n, free & ~solids[n].mask
        self._found = {track: self._enlarged(solids[n].mask) for track, n in found.items()}

    def follow(self, track: MaskTrack, time: float, changed: Mask, others: Mask) -> None:
        """Advance a track: to its solid if it has one, or else by its looks, where depth allows that."""
        if self.stands_free(track):
            track.take(self._scene, self._found[track])
            return
        has_left = track in self._models and self._models[track].has_left
        # A thing that has stood out from the background cannot be where the background shows.
        empty = self._enlarged(~grow(self._foreground, 1) & np.isfinite(self._depth) & has_left)
        others = others | empty | self._enlarged(self._reaching)
        track.follow(self._scene, time, NO_MOTION, changed, others, empty)

    def stands_free(self, track: MaskTrack) -> bool:
        """Return whether a thing is a solid of its own in this frame, with no arm or hand on it."""
        return track in self._found

    def _check_first_place(self, track: MaskTrack, model: _Model) -> None:
        """Count a frame that shows a thing gone from its first place, or begin again if it is back."""
        depths, step = self._depth[model.first.mask], self._background.step
        behind = np.fmax(self._background.depth[model.first.mask], depths)
        if np.mean(np.abs(depths / model.depths - 1) <= step) > 0.7 and not self.stands_free(track):
            model.frames_gone = 0
        elif np.mean(behind > model.depths * (1 + step)) > 0.5:
            model.frames_gone += 1

    def _cost(self, model: _Model, solid: Solid, last: Mask | None) -> float | None:
        """Return how unlike a thing a solid is, or None if it cannot be that thing."""
        size, colour = solid.length / model.first.length, _colour_distance(solid.colour, model.first.colour)
        stays = last is not None and last[solid.mask].mean() > 0.5
        if not MIN_SIZE < size < MAX_SIZE or colour > MAX_COLOUR_DISTANCE:
            return None
        if not stays and model.bystanders[solid.mask].mean() > 0.5:
            return None
        return abs(log(size)) + colour / MAX_COLOUR_DISTANCE - 0.3 * stays

    def _surfaces(self, pixels: Mask) -> list[Mask]:
        """Split pixels at the steps in their depth, and return the parts that are large enough."""
        step = STEP + self._background.step
        depth, is_step = np.where(pixels, self._depth, np.nan), np.zeros_like(pixels)
        is_step[1:] |= np.abs(np.diff(depth, axis=0)) > step * depth[1:]
        is_step[:, 1:] |= np.abs(np.diff(depth, axis=1)) > step * depth[:, 1:]
        _, labels, stats, _ = cv2.connectedComponentsWithStats(
            (pixels & ~is_step).astype(np.uint8), connectivity=4
        )
        return [labels == n for n in np.flatnonzero(stats[:, cv2.CC_STAT_AREA] >= MIN_POINTS) if n]

    def _solid(self, mask: Mask) -> Solid:
        points = self._points[mask] - self._points[mask].mean(axis=0)
        along = points @ np.linalg.eigh(points.T @ points)[1][:, -1]
        return Solid(mask, float(np.ptp(along)), np.median(self._scene.lab[::STRIDE, ::STRIDE][mask], axis=0))

    def _enlarged(self, mask: Mask) -> Mask:
        width, height = self._scene.size
        return np.asarray(mask.repeat(STRIDE, axis=0).repeat(STRIDE, axis=1)[:height, :width])


def _colour_distance(a: Pixels, b: Pixels) -> float:
    """Return a distance in Lab space in which hue counts for most, as light changes that least."""
    chroma = hypot(*a[1:]) - hypot(*b[1:])
    hue = max(0.0, float(np.square(a - b)[1:].sum()) - chroma**2) ** 0.5
    return hypot(0.25 * (a[0] - b[0]), 0.4 * chroma, hue)
