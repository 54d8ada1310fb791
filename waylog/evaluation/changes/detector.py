"""A simulated detector and depth sensor, whose errors last and go together, as real ones do."""

import math
from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple

import numpy as np

from waylog.evaluation.changes import error_model as model
from waylog.evaluation.changes.building import SIZES, Building, PlacedObject
from waylog.evaluation.changes.camera import (
    DEPTH_RANGE,
    DOWN,
    FOCAL,
    RIGHT,
    Pose2D,
    cast_rays,
    cell_of,
    pixel_box,
)
from waylog.perception.transform import FloatArray
from waylog.projections.views import rotate_about_z
from waylog.schemas.records import Position


class SimulatedBox(NamedTuple):
    """One box that the detector reports, with the truth about it."""

    text: str
    score: float
    point: Position
    """Where it was measured: ahead of the camera, to its left, and above it."""
    size: float
    real: PlacedObject | None
    """The object that it is on, or None for a false box."""
    has_depth: bool = True
    is_double: bool = False

    @property
    def is_misnamed(self) -> bool:
        """Whether it is on a real object, under a wrong name."""
        return self.real is not None and self.text != self.real.label

    def label(self, pose: Pose2D) -> dict[str, Any]:
        """Return the label that the perceiver would make of it: with a position, or else with a bearing."""
        label = {"text": self.text, "score": self.score, "box": pixel_box(self.point, self.size)}
        if self.has_depth:
            return {**label, "position": pose.to_map(self.point), "size": self.size}
        distance = math.hypot(*self.point)
        bearing = rotate_about_z(_scaled(self.point, 1 / distance), pose.yaw)
        return {**label, "bearing": bearing, "spread": self.size / distance}


class Detector:
    """The detector and depth sensor that all robots in one building carry.

    It always misses things and jitters. Its other errors have their own random numbers, so that a seed gives
    the same building, routes and misses with them and without.
    """

    def __init__(self, building: Building, seed: int, errors: bool) -> None:
        self._building, self._seed, self._errors = building, seed, errors
        self._rng = Random(f"{seed} errors")
        self._noise = np.random.default_rng(self._rng.getrandbits(64))
        self.decoys = [decoy for room in building.rooms for decoy in model.decoys_in(room, self._rng)]

    def look(self, solids: FloatArray, pose: Pose2D) -> tuple[list[SimulatedBox], FloatArray]:
        """Return a frame's boxes, best score first, and its depth grid in metres, with 0 for no reading.

        `solids` begins with the building's objects, in their order.
        """
        true_depths, hit = cast_rays(solids, pose)
        depths = np.where(true_depths < DEPTH_RANGE, true_depths, 0)
        if self._errors:
            depths = model.degrade_depth(depths, self._noise)
        objects, boxes = self._building.objects, list[SimulatedBox]()
        for index in np.unique(hit[hit < len(objects)]):
            placed, cells = objects[index], hit == index
            box = self._detect(placed, pose, int(cells.sum()))
            if not self._errors:
                boxes += [box] if box else []
                continue
            aspect = model.aspect_of(placed, pose, self._seed)
            if self._rng.random() < aspect.hole_rate:
                depths[cells] = 0
            if box:
                has_depth = bool((depths[cells] > 0).mean() >= model.MIN_DEPTH_COVERAGE)
                boxes += self._distort(box._replace(has_depth=has_depth), aspect, pose)
        if self._errors:
            boxes += self._false_boxes(true_depths, depths, pose)
        return sorted(filter(_is_in_picture, boxes), key=lambda box: -box.score), depths

    def _detect(self, placed: PlacedObject, pose: Pose2D, cells: int) -> SimulatedBox | None:
        """Return a rightly named box on an object that fills so many cells, or None if it is missed."""
        (ahead, left, up), size, rng = (
            pose.to_camera(placed.position),
            SIZES[placed.label],
            self._building.rng,
        )
        # The detector needs half of the object in sight, and even then may miss it.
        is_clear = 0 < ahead < model.DETECTOR_RANGE and cells >= (FOCAL * size / ahead) ** 2 / 2
        if not is_clear or rng.random() < model.MISS_RATE:
            return None
        error = 0.01 + 0.01 * ahead
        point = rng.gauss(ahead, error), rng.gauss(left, error), rng.gauss(up, error / 2)
        score = model.random_score(model.TRUE_SCORE, self._rng)
        return SimulatedBox(placed.label, score, point, size * rng.gauss(1, 0.1), placed)

    def _distort(self, box: SimulatedBox, aspect: model.Aspect, pose: Pose2D) -> Iterator[SimulatedBox]:
        """Yield a true box with the errors of its aspect, and perhaps a second on a part of the object."""
        rng, size = self._rng, box.size * aspect.size_scale
        point = _shifted(box.point, rotate_about_z(aspect.offset, -pose.yaw))
        if rng.random() < model.BACKGROUND_RATE:
            scale = 1 + rng.uniform(0.2, 0.8) / point[0]
        else:
            scale = rng.gauss(aspect.range_scale, model.DEPTH_NOISE * point[0])
        box = first = box._replace(point=_scaled(point, scale), size=size * scale)
        if rng.random() < aspect.wrong_name_rate:
            first = box._replace(text=aspect.wrong_name, score=model.random_score(model.WRONG_SCORE, rng))
        elif rng.random() < model.STRAY_NAME_RATE:
            first = box._replace(
                text=rng.choice(model.NAMES), score=model.random_score(model.WRONG_SCORE, rng)
            )
        yield first
        if rng.random() < aspect.double_rate:
            part = box.size * rng.uniform(0.6, 0.95)
            left, up = (rng.uniform(-0.5, 0.5) * (box.size - part) for _ in range(2))
            point = _shifted(box.point, (rng.gauss(0, 0.1 * box.size), left, up))
            score = model.random_score(model.DOUBLE_SCORE, rng)
            yield box._replace(text=aspect.double_name, score=score, point=point, size=part, is_double=True)

    def _false_boxes(
        self, true_depths: FloatArray, depths: FloatArray, pose: Pose2D
    ) -> Iterator[SimulatedBox]:
        """Yield boxes on the decoys that are in sight, and now and then one on any surface."""
        rng, spots = self._rng, list[tuple[str, Position, float, int]]()
        for decoy in self.decoys:
            if (
                decoy.misleads(pose)
                and (cell := cell_of(point := pose.to_camera(decoy.position))) is not None
            ):
                is_hidden = true_depths[cell] < 0.9 * point[0]
                if not is_hidden and rng.random() < model.DECOY_RATE:
                    spots.append((decoy.text, point, decoy.size, cell))
        [in_range] = np.nonzero(true_depths < model.DETECTOR_RANGE)
        if len(in_range) and rng.random() < model.STRAY_BOX_RATE:
            cell = int(in_range[rng.randrange(len(in_range))])
            point = _scaled((1.0, -float(RIGHT[cell]), -float(DOWN[cell])), float(true_depths[cell]))
            spots.append((rng.choice(model.NAMES), point, rng.uniform(0.1, 0.5), cell))
        for text, point, size, cell in spots:
            error = 0.01 + 0.01 * point[0]
            point = _shifted(point, (rng.gauss(0, error), rng.gauss(0, error), rng.gauss(0, error / 2)))
            score, size = model.random_score(model.WRONG_SCORE, rng), size * rng.lognormvariate(0, 0.2)
            yield SimulatedBox(text, score, point, size, None, has_depth=bool(depths[cell]))


def _is_in_picture(box: SimulatedBox) -> bool:
    """Return whether any of a box is left once it is cut to the picture."""
    left, top, right, bottom = pixel_box(box.point, box.size)
    return left < right and top < bottom


def _shifted(point: Position, by: Position) -> Position:
    return point[0] + by[0], point[1] + by[1], point[2] + by[2]


def _scaled(point: Position, factor: float) -> Position:
    return point[0] * factor, point[1] * factor, point[2] * factor
