"""The budget for embedding: which of a frame's boxes are new, or are seen better than before."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from waylog.perception import crops
from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.regions import overlap, propose_regions
from waylog.perception.transform import RigidTransform
from waylog.projections.views import Footprint, footprint_of
from waylog.schemas.events import Label
from waylog.schemas.fields import UNNAMED
from waylog.schemas.frames import Detection

CROPS_PER_VIEWPOINT = 8
"""What a frame may embed, less what was embedded of its view from the same spot."""
FIRST_FRAME_CROPS = 24
"""What a frame may embed where nothing is known yet."""
CROPS_PER_REVISIT = 0.5
"""The rate at which a viewpoint that has had its share goes on to what it left out, or what has changed."""
SAME_VIEWPOINT_METRES, SAME_VIEWPOINT_COSINE = 0.04, 0.8

SAME_PATCH, SAME_WIDTH = 0.45, 1.6
"""Two crops show one patch if their centres are within this share of its width, and their widths this ratio."""
SAME_COLOURS = 22.0
COLOUR_WEIGHTS = 0.25, 1, 1, 0.25, 1, 1
"""Lightness counts for little, since a camera's exposure changes."""
BETTER_QUALITY = 1.3
OTHER_SIDE_COSINE, MAX_SIDES = 0.8, 3
BETTER_WORTH, OTHER_SIDE_WORTH = 0.5, 0.3
"""What a better crop of a known patch is worth, and one from another side, against 1 for a new patch."""
DETECTION_WORTH = 30.0
"""What a detection counts for, in the units of a region's contrast. Few regions have as much."""
MAX_DETECTION_OVERLAP = 0.5
MAX_CANDIDATE_DETECTIONS = 100
DEPTH_STRIDE = 13


class Candidate(NamedTuple):
    """A box that could be embedded."""

    label: Label
    index: int | None
    """Its index among the frame's detections, or None for a region."""
    footprint: Footprint
    salience: float


class KnownFootprints:
    """The footprints of the crops that have been embedded around a camera, as arrays."""

    def __init__(self, footprints: Sequence[Footprint]) -> None:
        self._rows = np.array([_row(footprint) for footprint in footprints]).reshape(-1, 14)

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, footprint: Footprint) -> None:
        self._rows = np.vstack([self._rows, _row(footprint)])

    def novelty(self, footprint: Footprint) -> float:
        """Return what a crop adds to those that are known: 1 if its patch is new or has changed, and 0 if nothing."""
        rows, row, width = self._rows, np.array(_row(footprint)), footprint.width
        rows = rows[(rows[:, 6] <= SAME_WIDTH * width) & (width <= SAME_WIDTH * rows[:, 6])]
        rows = rows[np.linalg.norm(rows[:, :3] - row[:3], axis=1) <= SAME_PATCH * (rows[:, 6] + width) / 2]
        rows = rows[np.linalg.norm((rows[:, 8:] - row[8:]) * COLOUR_WEIGHTS, axis=1) <= SAME_COLOURS]
        if not len(rows):
            return 1.0
        if footprint.quality > BETTER_QUALITY * rows[:, 7].max():
            return BETTER_WORTH
        is_other_side = (_unit(rows[:, 3:6]) @ _unit(row[3:6])).max() < OTHER_SIDE_COSINE
        return OTHER_SIDE_WORTH if is_other_side and len(rows) < MAX_SIDES else 0.0

    def count_from(self, camera_pose: Sequence[float] | None) -> int:
        """Return how many were taken from a camera's position, and lie in front of it."""
        centres, to_camera = self._rows[:, :3], self._rows[:, 3:6]
        if camera_pose is None:
            return 0
        camera = RigidTransform.of(camera_pose)
        is_from_here = np.linalg.norm(centres + to_camera - camera.translation, axis=1) <= SAME_VIEWPOINT_METRES
        return int((-_unit(to_camera[is_from_here]) @ camera.rotation[:, 2] >= SAME_VIEWPOINT_COSINE).sum())


class CropBudget:
    """The choice of the crops to embed, frame by frame, for one camera."""

    def __init__(self) -> None:
        self._credit = 0.0

    def choose(self, frame: DecodedFrame, labels: Sequence[Label], known: KnownFootprints) -> list[Candidate]:
        """Return the detections and regions that are most worth embedding, and add them to `known`.

        A detection that is new does not wait for credit, since it may be all that tells two objects apart.
        """
        share = CROPS_PER_VIEWPOINT if known else FIRST_FRAME_CROPS
        self._credit += max(share - known.count_from(frame.frame.camera_pose), CROPS_PER_REVISIT)
        allowance, self._credit = divmod(self._credit, 1)
        candidates = [*_detections(frame, labels), *(_regions(frame, labels) if allowance else ())]
        worths = [candidate.salience * known.novelty(candidate.footprint) for candidate in candidates]
        chosen: list[Candidate] = []
        for worth, candidate in sorted(zip(worths, candidates, strict=True), key=lambda pair: -pair[0]):
            is_new_detection = candidate.index is not None and worth == candidate.salience
            has_room = len(chosen) < (max(allowance, share) if is_new_detection else allowance)
            if worth and has_room and known.novelty(candidate.footprint):
                known.add(candidate.footprint)
                chosen.append(candidate)
        return chosen


def _detections(frame: DecodedFrame, labels: Sequence[Label]) -> Iterator[Candidate]:
    """Yield the detections that have a box in the picture, the surest first."""
    ranked = sorted(enumerate(labels), key=lambda pair: -(pair[1].score or 1))
    for index, label in ranked[:MAX_CANDIDATE_DETECTIONS]:
        yield from _candidate(frame, label, index, DETECTION_WORTH)


def _regions(frame: DecodedFrame, labels: Sequence[Label]) -> Iterator[Candidate]:
    """Yield the regions that depth can place, and that no detection covers."""
    for box, contrast in propose_regions(frame.picture) if frame.can_measure else ():
        if all(overlap(box, label.box) <= MAX_DETECTION_OVERLAP for label in labels if label.box):
            region = frame.label(Detection(UNNAMED, box=box), DEPTH_STRIDE)
            if region.position and region.size:
                yield from _candidate(frame, region, None, contrast)


def _candidate(frame: DecodedFrame, label: Label, index: int | None, salience: float) -> Iterator[Candidate]:
    """Yield a label as a candidate, unless it has no box in the picture."""
    with suppress(ValueError):
        if label.box:
            footprint = footprint_of(label, frame.frame.camera_pose, *crops.measure(frame.picture, label.box))
            yield Candidate(label, index, footprint, salience)


def _row(footprint: Footprint) -> tuple[float, ...]:
    return *footprint.centre, *footprint.to_camera, footprint.width, footprint.quality, *footprint.colours


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))
