"""A robot that circles one crowded stockroom for ever, with the errors of the simulated detector.

It misses things, misnames them from some sides, boxes them twice and loses their depth. People walk by.
"""

import base64
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import numpy as np

from waylog.evaluation.changes.building import SIZES, AlignedBox, PlacedObject
from waylog.evaluation.changes.camera import COLUMNS, INTRINSICS, Pose2D, cell_of
from waylog.evaluation.changes.detector import Detector, SimulatedBox

THINGS, LAP, FRAME_SECONDS, START = 220, 30, 2, 1_750_000_000
ROUTE_RADIUS, SHELF_RADII, WALL = 0.5, (3.2, 5.0), 5.6
WALLS = [
    AlignedBox((-WALL, -WALL, -1), (WALL, WALL, 0)),
    *(
        AlignedBox.standing(2 * WALL * x, 2 * WALL * y, -1, 2 * WALL, 6)
        for x, y in [(1, 0), (0, 1), (-1, 0), (0, -1)]
    ),
]


@dataclass
class Stockroom:
    """As much of a building as the detector needs: things on shelves round a small route."""

    rng: Random
    objects: list[PlacedObject] = field(default_factory=list)
    rooms: tuple = ()

    def __post_init__(self) -> None:
        while len(self.objects) < THINGS:
            position = *self.spot(*SHELF_RADII), self.rng.uniform(0.25, 2.3)
            if all(math.dist(position, other.position) > 0.55 for other in self.objects):
                self.objects.append(PlacedObject(self.rng.choice(sorted(SIZES)), position))

    def spot(self, nearest: float, farthest: float) -> tuple[float, float]:
        radius, angle = self.rng.uniform(nearest, farthest), self.rng.uniform(0, math.tau)
        return radius * math.cos(angle), radius * math.sin(angle)


def frames(seed: int = 0) -> Iterator[tuple[dict, dict]]:
    """Yield a pose and its labels for each frame, without end."""
    room = Stockroom(rng := Random(seed))
    detector, fixed = Detector(room, seed, errors=True), [*(thing.solid for thing in room.objects), *WALLS]
    solids = np.array([*fixed, fixed[0]])
    for number in itertools.count():
        angle, time = math.tau * number / LAP, START + FRAME_SECONDS * number
        true = Pose2D(ROUTE_RADIUS * math.cos(angle), ROUTE_RADIUS * math.sin(angle), rng.gauss(angle, 0.1))
        person = room.spot(2.2, 2.8)
        solids[-1] = AlignedBox.standing(*person, 0.0, 0.45, 1.8)
        boxes, depths = detector.look(solids, true)
        if cell_of(point := true.to_camera((*person, 0.9))) is not None:
            boxes.append(SimulatedBox("person", 0.99, point, 0.45, None))
        pose = true.then(rng.gauss(0, 0.02), rng.gauss(0, 0.02), rng.gauss(0, 0.004))
        millimetres = base64.b64encode((1000 * depths).astype("<u2").tobytes()).decode()
        seen = {
            "labels": [box.label(pose) for box in boxes],
            "camera_pose": pose.camera,
            "view": {"intrinsics": INTRINSICS, "columns": COLUMNS, "depths": millimetres},
        }
        yield {"type": "pose", "time": time, **pose._asdict()}, {"type": "labels", "time": time, **seen}


def write(path: Path, count: int) -> Path:
    """Write so many frames as JSON Lines."""
    with path.open("w") as file:
        for events in itertools.islice(frames(), count):
            file.writelines(f"{json.dumps(event)}\n" for event in events)
    return path
