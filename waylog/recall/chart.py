"""The map as it is drawn: however much it holds, any part of it comes to a bounded number of marks."""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waylog.projections.scope import Projection
from waylog.recall.objects import everything
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectStatus, Place

CELLS = 48
"""The most along a box's longer side. The objects of one cell share a mark."""
MOST_POINTS = 10_000
"""Of each robot's trajectory."""

Points = NDArray[np.float64]


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    def holds(self, points: Points) -> NDArray[np.bool_]:
        return np.logical_and.reduce((points >= self[:2]) & (points <= self[2:]), axis=1)  # type: ignore[no-any-return]

    @property
    def cell(self) -> float:
        """A power of two, so that marks stay where they are while the map is panned."""
        side = max(self.right - self.left, self.top - self.bottom, 0.1)
        return 2.0 ** math.ceil(math.log2(side / CELLS))


class Mark(Value, frozen=True):
    """The objects of a cell, named for the most often seen."""

    x: float
    y: float
    count: int
    id: str
    label: str
    status: ObjectStatus


class Track(Value, frozen=True):
    robot: str
    lines: list[list[list[float]]]
    pose: list[float]
    """The last x, y and yaw."""


class Sheet(Value, frozen=True):
    extent: Box | None
    """Of the whole map."""
    cell: float
    marks: list[Mark]
    tracks: list[Track]
    places: list[Place]


class Chart:
    """A copy of all that is drawn, which outlives the view that it was read from."""

    def __init__(self, projection: Projection, until: float = math.inf) -> None:
        states = everything(projection.graph)
        self._names = [(state.id, state.label, state.status) for state in states]
        self._points = np.array([state.position[:2] for state in states]).reshape(-1, 2)
        self._places, self._gap = list(projection.world.places), projection.settings.pose_gap
        poses = (pose for pose in projection.join.trajectories.all() if pose.time <= until)
        self._poses = {
            robot: np.array([(*pose.position[:2], pose.yaw, pose.time) for pose in own])
            for robot, own in groupby(poses, lambda pose: pose.robot)
        }
        drawn = np.concatenate([self._points, *(rows[:, :2] for rows in self._poses.values())])
        self.extent = Box(*drawn.min(0).tolist(), *drawn.max(0).tolist()) if len(drawn) else None

    def sheet(self, box: Box | None = None) -> Sheet:
        box = box or self.extent or Box(0, 0, 0, 0)
        tracks = [
            Track(robot, self._lines(rows, box), rows[-1, :3].tolist()) for robot, rows in self._poses.items()
        ]
        return Sheet(self.extent, box.cell, self._marks(box), tracks, self._places)

    def _marks(self, box: Box) -> list[Mark]:
        inside = np.flatnonzero(box.holds(self._points))
        columns, rows = (self._points[inside] // box.cell - np.array(box[:2]) // box.cell).T
        _, firsts, counts = np.unique(columns * 2 * CELLS + rows, return_index=True, return_counts=True)
        leaders = sorted(zip(inside[firsts].tolist(), counts.tolist(), strict=True))
        return [Mark(*self._points[n].tolist(), count, *self._names[n]) for n, count in leaders]  # type: ignore[call-arg]

    def _lines(self, rows: Points, box: Box) -> list[list[list[float]]]:
        """A line ends where the robot leaves the box, and where its poses have a gap."""
        points = rows[:, :2]
        starts, ends = points[:-1], points[1:]
        crosses = (np.minimum(starts, ends) <= box[2:]) & (np.maximum(starts, ends) >= box[:2])
        drawn = np.flatnonzero(crosses.all(1) & (np.diff(rows[:, 3]).round(6) <= self._gap))
        line = np.cumsum(np.diff(drawn, prepend=-2) > 1)
        grain = box.cell / 16
        moves = (starts[drawn] // grain != ends[drawn] // grain).any(1)
        drawn, line = drawn[moves], line[moves]
        stride = max(1, math.ceil(2 * len(drawn) / MOST_POINTS))
        drawn, line = drawn[::stride], line[::stride]
        pieces = np.split(drawn, np.flatnonzero(np.diff(line)) + 1)
        return [points[[each[0], *(each + 1)]].round(3).tolist() for each in pieces if len(each)]
