"""How often the simulated detector errs, and which of its errors last.

The rates follow DETR's boxes in a real kitchen. docs/figures.md sets the two side by side.
"""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from waylog.evaluation.changes.building import ROOM_WIDTH, SIZES, TABLE_HEIGHT, PlacedObject, Room
from waylog.evaluation.changes.camera import COLUMNS, ROWS, Pose2D
from waylog.perception.transform import FloatArray
from waylog.schemas.records import Position

DETECTOR_RANGE, FAR = 5.0, 2.5
"""In metres: the range of the detector, and that from which an object is far."""
MISS_RATE = 0.2
CONFUSABLE = {
    "cup": ("bowl", "bottle", "vase"),
    "bottle": ("cup", "vase"),
    "book": ("laptop", "keyboard"),
    "laptop": ("tv", "book", "keyboard"),
    "kettle": ("vase", "cup", "bottle"),
    "telephone": ("remote", "mouse", "book"),
    "chair": ("bench", "couch"),
    "backpack": ("handbag", "suitcase"),
    "potted plant": ("vase", "waste bin"),
    "waste bin": ("bucket", "potted plant", "toilet"),
    "toolbox": ("suitcase", "backpack"),
}
NAMES = sorted({*CONFUSABLE}.union(*CONFUSABLE.values()))
"""Every name that the detector knows."""
SIDES = 6
STRAY_NAME_RATE, STRAY_BOX_RATE = 0.005, 0.02
"""The errors that do not last: a wrong name for a box, and a false box for a frame."""
DECOYS_PER_ROOM, DECOY_RATE, DECOY_ANGLE = 2, 0.5, math.radians(15)
"""A decoy gets a box in this share of the frames that show it within this angle of its misleading side."""
BACKGROUND_RATE = 0.02
"""The share of boxes whose depth is that of something behind the object."""
DEPTH_NOISE = 0.002
"""The standard deviation of a depth reading at 1 m. It grows with the square of the range."""
HOLE_RATE, HOLE_CELLS = 0.05, 4
"""The share of the depth grid that a frame loses at random, and the side of each lost patch."""
MIN_DEPTH_COVERAGE = 0.15
MIN_SCORE = 0.7
TRUE_SCORE, WRONG_SCORE, DOUBLE_SCORE = (2.0, 0.4), (1.0, 1.1), (0.8, 1.7)
"""Beta distributions over the scores from `MIN_SCORE` to 1, with means of 0.95, 0.84 and 0.80."""


class Aspect(NamedTuple):
    """The lasting errors of one object as seen from one side, from near or from far."""

    wrong_name: str
    wrong_name_rate: float
    double_name: str
    double_rate: float
    hole_rate: float
    """The share of frames in which the object gives no depth."""
    offset: Position
    """How far the middle of its boxes lies from its own, in the map."""
    range_scale: float
    size_scale: float


class Decoy(NamedTuple):
    """A patch of wall or of a table that looks like an object from one direction."""

    text: str
    position: Position
    size: float
    heading: float
    """The direction in which a camera that it misleads sees it."""

    def misleads(self, pose: Pose2D) -> bool:
        """Return whether a camera is in range, and on the side from which this looks like an object."""
        dx, dy = self.position[0] - pose.x, self.position[1] - pose.y
        turn = math.remainder(math.atan2(dy, dx) - self.heading, math.tau)
        return abs(turn) < DECOY_ANGLE and math.hypot(dx, dy) < DETECTOR_RANGE


def aspect_of(placed: PlacedObject, pose: Pose2D, seed: int) -> Aspect:
    """Return an object's errors from a pose. They are the same for every robot and on every visit."""
    (x, y, _), size = placed.position, SIZES[placed.label]
    own = Random(f"{seed} {placed.label} {x:.3f} {y:.3f}")
    side = math.floor(SIDES * (math.atan2(pose.y - y, pose.x - x) / math.tau + own.random())) % SIDES
    is_far = math.dist((x, y), pose[:2]) > FAR
    view = Random(f"{own.random()} {side} {is_far}")
    others = [name for name in NAMES if name != placed.label]
    wrong_name = own.choice(CONFUSABLE[placed.label] if own.random() < 0.85 else others)
    is_dark = own.random() < 0.05
    misleads, is_shiny = (view.random() < (0.09 if is_far else 0.05) for _ in range(2))
    return Aspect(
        wrong_name=wrong_name,
        wrong_name_rate=0.7 if misleads else 0.0,
        double_name=wrong_name if view.random() < 0.1 else placed.label,
        double_rate=0.4 if view.random() < 0.17 else 0.0,
        hole_rate=0.9 if is_dark or is_shiny else 0.0,
        offset=(own.gauss(0, 0.12 * size), own.gauss(0, 0.12 * size), own.gauss(0, 0.12 * size)),
        range_scale=own.gauss(1, 0.01),
        size_scale=view.lognormvariate(0, 0.15),
    )


def decoys_in(room: Room, rng: Random) -> Iterator[Decoy]:
    """Yield a room's decoys. Each misleads a camera that is somewhere on the way up the middle."""
    for _ in range(DECOYS_PER_ROOM):
        if rng.random() < 0.5:
            x, y = room.point(rng.choice((-1, 1)) * (ROOM_WIDTH / 2 - 0.05), rng.uniform(0.5, 5.5))
            z = rng.uniform(0.2, 1.8)
        else:
            x, y = rng.choice(room.tables)
            x, y, z = x + rng.uniform(-0.6, 0.6), y + rng.uniform(-0.6, 0.6), TABLE_HEIGHT
        from_x, from_y = room.point(0.0, rng.uniform(1.0, 5.0))
        yield Decoy(rng.choice(NAMES), (x, y, z), rng.uniform(0.1, 0.5), math.atan2(y - from_y, x - from_x))


def degrade_depth(depths: FloatArray, noise: np.random.Generator) -> FloatArray:
    """Return a depth grid with noise that grows with range, and with patches that have no reading."""
    patches = noise.random((ROWS // HOLE_CELLS, COLUMNS // HOLE_CELLS)) < HOLE_RATE
    is_lost = patches.repeat(HOLE_CELLS, axis=0).repeat(HOLE_CELLS, axis=1).ravel()
    return np.where(is_lost, 0, noise.normal(depths, DEPTH_NOISE * depths**2))


def random_score(distribution: tuple[float, float], rng: Random) -> float:
    """Draw a box's score."""
    return round(MIN_SCORE + (1 - MIN_SCORE) * rng.betavariate(*distribution), 3)
