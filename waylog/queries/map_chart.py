"""The map as it is drawn: however much it holds, any part of it comes to a bounded number of marks."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from waylog.projections.views import ObjectNode, ScopeView
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectStatus, Place

MAX_CELLS_PER_SIDE = 64
"""The most along a box's longer side. The objects of one cell share a mark."""
MAX_PATH_POINTS = 10_000
"""Of each robot's trajectory."""

Points = NDArray[np.float64]


class MapBounds(NamedTuple):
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
        return 2.0 ** math.ceil(math.log2(side / MAX_CELLS_PER_SIDE))


class MapMarker(Value, frozen=True):
    """The objects of a cell, named for the most often seen."""

    x: float
    y: float
    count: int
    id: str
    label: str
    status: ObjectStatus


class RobotPath(Value, frozen=True):
    robot: str
    lines: list[list[list[float]]]
    pose: list[float]
    """The last x, y and yaw."""


class MapDrawing(Value, frozen=True):
    extent: MapBounds | None
    """Of the whole map."""
    cell: float
    marks: list[MapMarker]
    tracks: list[RobotPath]
    places: list[Place]


OBJECT_DTYPE = np.dtype(
    [
        ("point", float, 2),
        ("number", int),
        ("first_seen", float),
        ("settled", float),  # From then on, it was as it is now.
        ("id", object),
        ("label", object),
        ("status", object),
    ]
)


@dataclass(frozen=True, eq=False)
class MapChart:
    """A copy of all that is drawn, which outlives the view that it was read from."""

    objects: NDArray[np.void]
    """What is present first, and then the most often seen."""
    poses: dict[str, Points]
    """By robot: x, y, yaw and time."""
    places: list[Place]
    gap: float

    @classmethod
    def of(cls, view: ScopeView, until: float | None) -> Self:
        nodes = sorted(view.map.nodes(), key=_rank)
        every = (pose for pose in view.poses.all() if until is None or pose.time <= until)
        poses = {
            robot: np.array([(*pose.position[:2], pose.yaw, pose.time) for pose in own])
            for robot, own in groupby(every, lambda pose: pose.robot)
        }
        objects = np.fromiter(map(_row, nodes), OBJECT_DTYPE)
        return cls(objects, poses, list(view.map.places()), view.settings.pose_gap)

    def at(self, time: float, view: ScopeView) -> Self:
        """What a rewound projection would give, but reading only the objects that have changed since."""
        graph, objects = view.map, self.objects[self.objects["first_seen"] <= time]
        for row in np.flatnonzero(objects["settled"] > time):
            node = graph.node(int(objects["number"][row]))
            spells = [spell for spell in node.spells if spell.since_stamp <= time]
            if sightings := [seen for seen in graph.sightings(node.number) if seen.sighting.time <= time]:
                objects[row] = _row(node.recomputed_from(sightings, view.settings, spells))
        poses = {robot: rows[rows[:, 3] <= time] for robot, rows in self.poses.items() if rows[0, 3] <= time}
        return replace(self, objects=objects, poses=poses)

    @cached_property
    def extent(self) -> MapBounds | None:
        parts = (self.objects["point"], *self.poses.values(), *map(_corners, self.places))
        drawn = np.concatenate([rows[:, :2] for rows in parts])
        return MapBounds(*drawn.min(0).tolist(), *drawn.max(0).tolist()) if len(drawn) else None

    def drawing(self, box: MapBounds | None = None) -> MapDrawing:
        box = box or self.extent or MapBounds(0, 0, 0, 0)
        tracks = [
            RobotPath(robot, self._lines(rows, box), rows[-1, :3].tolist())
            for robot, rows in self.poses.items()
        ]
        return MapDrawing(self.extent, box.cell, self._marks(box), tracks, self.places)

    def _marks(self, box: MapBounds) -> list[MapMarker]:
        points = self.objects["point"]
        inside = np.flatnonzero(box.holds(points))
        columns, rows = (np.floor(points[inside] / box.cell) - np.floor(np.array(box[:2]) / box.cell)).T
        _, firsts, counts = np.unique(
            columns * 2 * MAX_CELLS_PER_SIDE + rows, return_index=True, return_counts=True
        )
        order = np.argsort(firsts)
        leaders = zip(self.objects[inside[firsts[order]]].tolist(), counts[order].tolist(), strict=True)
        return [
            MapMarker(float(x), float(y), count, id, label, status)
            for ((x, y), *_, id, label, status), count in leaders
        ]

    def _lines(self, rows: Points, box: MapBounds) -> list[list[list[float]]]:
        """A line ends where the robot leaves the box, and where its poses have a gap."""
        points = rows[:, :2]
        starts, ends = points[:-1], points[1:]
        crosses = (np.minimum(starts, ends) <= box[2:]) & (np.maximum(starts, ends) >= box[:2])
        drawn = np.flatnonzero(crosses.all(1) & (np.diff(rows[:, 3]).round(6) <= self.gap))
        line = np.cumsum(np.diff(drawn, prepend=-2) > 1)
        grain = box.cell / 16
        moves = (starts[drawn] // grain != ends[drawn] // grain).any(1)
        drawn, line = drawn[moves], line[moves]
        stride = max(1, math.ceil(2 * len(drawn) / MAX_PATH_POINTS))
        drawn, line = drawn[::stride], line[::stride]
        pieces = np.split(drawn, np.flatnonzero(np.diff(line)) + 1)
        return [points[[each[0], *(each + 1)]].round(3).tolist() for each in pieces if len(each)]


def _rank(node: ObjectNode) -> tuple[bool, int, str]:
    """An id is a hash, so the names of equals are spread over the map."""
    return node.state.status != "present", -node.state.sightings, node.state.id


def _row(node: ObjectNode) -> tuple[object, ...]:
    state = node.state
    settled = math.inf if node.spells else state.last_seen
    return state.position[:2], node.number, state.first_seen, settled, state.id, state.label, state.status


def _corners(place: Place) -> Points:
    if place.polygon:
        return np.array(place.polygon)
    (x, y), radius = place.centre or (0, 0), place.radius or 0
    return np.array([[x - radius, y - radius], [x + radius, y + radius]])
