"""A simulated patrol, with a route, odometry that drifts, and a mapper."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np

from waylog.evaluation.changes.building import Building, Room
from waylog.evaluation.changes.camera import COLUMNS, INTRINSICS, Pose2D
from waylog.evaluation.changes.detector import Detector, SimulatedBox
from waylog.perception.transform import FloatArray

KEYFRAME_EVERY = 4

JsonEvent = dict[str, Any]
BoxesByFrame = dict[tuple[str, float], list[SimulatedBox]]
"""By robot and time, the box behind each of a frame's labels."""


@dataclass
class Patrol:
    """One robot's simulated round of a building, with the events and keyframes that it records."""

    robot: str
    rng: Random
    detector: Detector
    frames_per_turn: int
    events: list[JsonEvent] = field(default_factory=list)
    keyframes: list[JsonEvent] = field(default_factory=list)
    shown: BoxesByFrame = field(default_factory=dict)
    """For the scorer alone: what each label was really of."""
    drift: float = 0.0
    """The odometry's greatest error so far, in metres."""

    def drive(self, building: Building, rooms: Sequence[Room], start: float) -> None:
        """Drive through the rooms from time `start`, recording poses, observations and keyframes.

        The events carry drifting odometry, and the keyframes the mapper's corrected poses.
        """
        route, gauss = list(self._route(building, rooms)), self.rng.gauss
        last = odometry = route[0][0]
        scale, bias = gauss(1, 0.015), gauss(0, 0.001)
        for number, (true, solids) in enumerate(route):
            step, time, last = last.to(true), start + number, true
            turn = step.yaw + gauss(0, 0.003) + bias * math.hypot(step.x, step.y)
            odometry = odometry.then(step.x * scale + gauss(0, 0.01), step.y * scale + gauss(0, 0.01), turn)
            self.drift = max(self.drift, math.dist(odometry[:2], true[:2]))
            self.events.append({"type": "pose", "robot": self.robot, "time": time, **odometry._asdict()})
            self.events.append(self._observe(solids, true, odometry, time))
            if number % KEYFRAME_EVERY == 0 or number == len(route) - 1:
                mapped = true.then(gauss(0, 0.02), gauss(0, 0.02), gauss(0, 0.004))
                self.keyframes.append({"time": time, **mapped._asdict()})

    def _route(self, building: Building, rooms: Sequence[Room]) -> Iterator[tuple[Pose2D, FloatArray]]:
        """Yield the true pose for each frame of the round, with the boxes that block the view there.

        The route goes up the middle of each room, with a full turn at three stops. At each, two people are in
        the way.
        """
        static, uniform, frames = building.solids, self.rng.uniform, self.frames_per_turn
        for room in rooms:
            yield Pose2D(room.x, 0.0, room.side * math.pi / 2), np.array(static)
            for inward in (1.2, 3.0, 4.8):
                solids = np.array([*static, *building.people(room)])
                (x, y), first = room.point(uniform(-0.2, 0.2), inward), uniform(0, math.tau)
                yield from ((Pose2D(x, y, first + math.tau * n / frames), solids) for n in range(frames))

    def _observe(self, solids: FloatArray, true: Pose2D, odometry: Pose2D, time: float) -> JsonEvent:
        """Return the `labels` event for one frame, placed in the map by the odometry."""
        boxes, depths = self.detector.look(solids, true)
        self.shown[self.robot, time] = boxes
        view = {
            "intrinsics": INTRINSICS,
            "columns": COLUMNS,
            "depths": (1000 * depths).astype("<u2").tobytes(),
        }
        fields = {
            "labels": [box.label(odometry) for box in boxes],
            "camera_pose": odometry.camera,
            "view": view,
        }
        return {"type": "labels", "robot": self.robot, "time": time, **fields}
