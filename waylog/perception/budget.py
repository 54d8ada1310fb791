"""The budget for embedding: which of a frame's boxes are new, or are seen better than before."""

import math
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
from waylog.schemas.identity import short_hash

CROPS_PER_VIEWPOINT = 8
"""What a frame may embed, less what was embedded of its view from the same spot."""
FIRST_FRAME_CROPS = 24
"""What a frame may embed where nothing is known yet."""
REVISIT_PERIOD = 2
"""A viewpoint that has had its share gets one crop in so many frames, for what is left or has changed."""
SAME_VIEWPOINT_METRES, SAME_VIEWPOINT_COSINE = 0.04, 0.8

BETTER_QUALITY = 1.3
MAX_SIDES = 3
BETTER_WORTH, OTHER_SIDE_WORTH = 0.5, 0.3
"""What a better crop of a known patch is worth, and one from another side, against 1 for a new patch."""
DETECTION_WORTH = 30.0
"""What a detection counts for, in the units of a region's contrast. Few regions have as much."""
MAX_DETECTION_OVERLAP = 0.5
MAX_CANDIDATE_DETECTIONS = 100
MAX_REGION_METRES = 8.0
DEPTH_STRIDE = 13


class Candidate(NamedTuple):
    """A box that could be embedded."""

    label: Label
    detection: int | None
    """Its index among the frame's detections, or None for a region."""
    footprint: Footprint
    salience: float


class KnownFootprints:
    """The footprints of the crops that have been embedded around a camera."""

    def __init__(self, footprints: Sequence[Footprint]) -> None:
        self._footprints = list(footprints)
        self._rows = np.array([_row(footprint) for footprint in footprints]).reshape(-1, 6)

    def __len__(self) -> int:
        return len(self._footprints)

    def add(self, footprint: Footprint) -> None:
        self._footprints.append(footprint)
        self._rows = np.vstack([self._rows, _row(footprint)])

    def novelty(self, seen: Footprint) -> float:
        """Return what a crop adds to the known ones, from 0 to the 1 of a patch that is new or changed."""
        is_near = np.linalg.norm(self._rows[:, :3] - seen.centre, axis=1) <= seen.width
        nearby = (self._footprints[index] for index in np.flatnonzero(is_near))
        if not (
            same := [known for known in nearby if seen.is_same_patch(known) and seen.has_colours_of(known)]
        ):
            return 1.0
        if seen.quality > BETTER_QUALITY * max(known.quality for known in same):
            return BETTER_WORTH
        return 0.0 if len(same) >= MAX_SIDES or any(map(seen.is_same_side, same)) else OTHER_SIDE_WORTH

    def count_from(self, camera_pose: Sequence[float] | None) -> int:
        """Return how many were taken from a camera's position, and lie in front of it."""
        if camera_pose is None:
            return 0
        camera, centres, to_camera = RigidTransform.of(camera_pose), self._rows[:, :3], self._rows[:, 3:]
        is_from_here = (
            np.linalg.norm(centres + to_camera - camera.translation, axis=1) <= SAME_VIEWPOINT_METRES
        )
        is_in_front = -to_camera @ camera.rotation[:, 2] >= SAME_VIEWPOINT_COSINE * np.linalg.norm(
            to_camera, axis=1
        )
        return int((is_from_here & is_in_front).sum())


def choose_crops(frame: DecodedFrame, labels: Sequence[Label], known: KnownFootprints) -> list[Candidate]:
    """Return the detections and regions that are most worth embedding, and add them to `known`.

    A new detection is embedded on a revisit too, since its crop may be all that tells two objects apart.
    """
    share = CROPS_PER_VIEWPOINT if known else FIRST_FRAME_CROPS
    is_due = int(short_hash(frame.frame.key), 16) % REVISIT_PERIOD == 0
    allowance = max(share - known.count_from(frame.frame.camera_pose), int(is_due))
    candidates = [*_detections(frame, labels), *(_regions(frame, labels) if allowance else ())]
    worths = [candidate.salience * known.novelty(candidate.footprint) for candidate in candidates]
    chosen: list[Candidate] = []
    for worth, candidate in sorted(zip(worths, candidates, strict=True), key=lambda pair: -pair[0]):
        is_new_detection = candidate.detection is not None and worth == candidate.salience
        has_room = len(chosen) < (share if is_new_detection else allowance)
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
    camera = (frame.frame.camera_pose or [])[:3]
    for box, contrast in propose_regions(frame.picture) if frame.can_measure else ():
        if all(overlap(box, label.box) <= MAX_DETECTION_OVERLAP for label in labels if label.box):
            region = frame.label(Detection(UNNAMED, box=box), DEPTH_STRIDE)
            if region.position and region.size and math.dist(region.position, camera) <= MAX_REGION_METRES:
                yield from _candidate(frame, region, None, contrast)


def _candidate(frame: DecodedFrame, label: Label, index: int | None, salience: float) -> Iterator[Candidate]:
    """Yield a label as a candidate, unless it has no box in the picture."""
    with suppress(ValueError):
        if label.box:
            footprint = footprint_of(label, frame.frame.camera_pose, *crops.measure(frame.picture, label.box))
            yield Candidate(label, index, footprint, salience)


def _row(footprint: Footprint) -> tuple[float, ...]:
    return *footprint.centre, *footprint.to_camera
