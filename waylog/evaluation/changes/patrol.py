"""A simulated patrol, with a depth camera, a detector that misses, odometry that drifts, and a mapper."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

import numpy as np

from waylog.evaluation.changes.building import SIZES, AlignedBox, Building, PlacedObject, Room
from waylog.perception.transform import FloatArray
from waylog.projections.views import rotate_about_z

COLUMNS, ROWS, FOCAL, CAMERA_HEIGHT = 48, 36, 34.0, 1.1
"""The depth grid, which spans 70 degrees, and the camera's height."""
INTRINSICS = [FOCAL, FOCAL, COLUMNS / 2, ROWS / 2]
CAMERA_RANGE = 5.0
MISS_RATE = 0.2
KEYFRAME_EVERY = 4

JsonEvent = dict[str, Any]


class Pose2D(NamedTuple):
    """A position and a heading on the floor, in metres and radians."""

    x: float
    y: float
    yaw: float

    def to(self, other: "Pose2D") -> "Pose2D":
        """Return another pose in this pose's coordinate frame."""
        x, y, _ = rotate_about_z((other.x - self.x, other.y - self.y, 0), -self.yaw)
        return Pose2D(x, y, math.remainder(other.yaw - self.yaw, math.tau))

    def then(self, x: float, y: float, yaw: float) -> "Pose2D":
        """Return the pose after a step that is given in this pose's coordinate frame."""
        dx, dy, _ = rotate_about_z((x, y, 0), self.yaw)
        return Pose2D(self.x + dx, self.y + dy, math.remainder(self.yaw + yaw, math.tau))

    @property
    def camera(self) -> list[float]:
        """The pose of a forward-looking camera's optical coordinate frame: a position and a quaternion."""
        cos, sin = math.cos(self.yaw / 2) / 2, math.sin(self.yaw / 2) / 2
        return [self.x, self.y, CAMERA_HEIGHT, -cos - sin, cos - sin, sin - cos, cos + sin]


@dataclass
class Patrol:
    """One robot's simulated round of a building, with the events and keyframes that it records."""

    robot: str
    rng: Random
    frames_per_turn: int
    events: list[JsonEvent] = field(default_factory=list)
    keyframes: list[JsonEvent] = field(default_factory=list)
    shown: dict[tuple[str, float], list[PlacedObject]] = field(default_factory=dict)
    """For the scorer alone: by robot and time, what each label was really of."""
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
            self.events.append(self._observe(building.objects, solids, true, odometry, time))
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
                people = (room.point(side * uniform(0.7, 2.5), uniform(0.5, 5.5)) for side in (-1, 1))
                solids = np.array([*static, *(AlignedBox.standing(x, y, 0.0, 0.5, 1.8) for x, y in people)])
                (x, y), first = room.point(uniform(-0.2, 0.2), inward), uniform(0, math.tau)
                yield from ((Pose2D(x, y, first + math.tau * n / frames), solids) for n in range(frames))

    def _observe(
        self, objects: list[PlacedObject], solids: FloatArray, true: Pose2D, odometry: Pose2D, time: float
    ) -> JsonEvent:
        """Return the `labels` event for one frame: noisy detections, and a ray-cast depth view."""
        depths, hit = _cast_rays(solids, true)
        cells, gauss = np.bincount(hit, minlength=len(objects)), self.rng.gauss
        labels, shown = [], self.shown.setdefault((self.robot, time), [])
        for placed, count in zip(objects, cells, strict=False):
            x, y, z = placed.position
            ahead, left, _ = true.to(Pose2D(x, y, 0.0))
            size = SIZES[placed.label]
            # The detector needs half of the object in sight, and even then may miss it.
            is_clear = 0 < ahead < CAMERA_RANGE and count >= max(1, (FOCAL * size / ahead) ** 2 / 2)
            if is_clear and self.rng.random() >= MISS_RATE:
                error = 0.01 + 0.01 * ahead
                x, y, _ = odometry.then(gauss(ahead, error), gauss(left, error), 0.0)
                position = [x, y, gauss(z, error / 2)]
                labels.append({"text": placed.label, "position": position, "size": size * gauss(1, 0.1)})
                shown.append(placed)
        millimetres = np.where(depths < 2 * CAMERA_RANGE, 1000 * depths, 0).astype("<u2")
        view = {"intrinsics": INTRINSICS, "columns": COLUMNS, "depths": millimetres.tobytes()}
        fields = {"labels": labels, "camera_pose": odometry.camera, "view": view}
        return {"type": "labels", "robot": self.robot, "time": time, **fields}


def _cast_rays(solids: FloatArray, pose: Pose2D) -> tuple[FloatArray, Any]:
    """Return, for each cell of the depth grid, the depth and index of the first solid that its ray meets."""
    down, right = (np.mgrid[:ROWS, :COLUMNS].reshape(2, -1) + 0.5 - [[ROWS / 2], [COLUMNS / 2]]) / FOCAL
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    rays = np.array([cos + right * sin, sin - right * cos, -down], np.float32)
    corners = (solids - (pose.x, pose.y, CAMERA_HEIGHT)).astype(np.float32)
    reach = 2 * CAMERA_RANGE
    [near] = np.nonzero((corners[:, 0] < reach).all(axis=1) & (corners[:, 1] > -reach).all(axis=1))
    low, high = (corners[near, corner, :, None] / rays for corner in (0, 1))
    enters, leaves = np.minimum(low, high).max(axis=1), np.maximum(low, high).min(axis=1)
    depths = np.where((enters > 0) & (enters <= leaves), enters, np.inf)
    return depths.min(axis=0), near[depths.argmin(axis=0)]
