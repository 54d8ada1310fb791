"""The map as it is drawn. However much it holds, any part of it comes to a bounded number of markers."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from waylog.projections.views import ObjectNode, ScopeView
from waylog.queries.visibility import Visibility
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectStatus, Place

MAX_CELLS_PER_SIDE = 64
"""The most grid cells along the longer side of a drawing. The objects of one cell share a marker."""
MAX_PATH_POINTS = 10_000
"""The most points drawn of each robot's trajectory."""

Points = NDArray[np.float64]


class MapBounds(NamedTuple):
    """A rectangle of the floor plan, in metres."""

    left: float
    bottom: float
    right: float
    top: float

    def contains(self, points: Points) -> NDArray[np.bool_]:
        """Return, for each row of x and y, whether it is inside the rectangle or on its edge."""
        return np.logical_and.reduce((points >= self[:2]) & (points <= self[2:]), axis=1)  # type: ignore[no-any-return]

    @property
    def cell_size(self) -> float:
        """The side of a grid cell in metres. A power of two, so that panning moves no marker."""
        side = max(self.right - self.left, self.top - self.bottom, 0.1)
        return 2.0 ** math.ceil(math.log2(side / MAX_CELLS_PER_SIDE))


class MapMarker(Value, frozen=True):
    """One marker for the `count` objects of a grid cell.

    The position, in metres, and the other fields are those of the most often seen, a present one if there is
    any.
    """

    x: float
    y: float
    count: int
    id: str
    label: str
    status: ObjectStatus
    extent: list[float] | None = None
    """Its sizes along x and y in metres, if they were measured."""


class RobotPath(Value, frozen=True):
    """The part of one robot's trajectory that is drawn."""

    robot: str
    lines: list[list[list[float]]]
    """Polylines of x and y, in metres."""
    pose: list[float]
    """The robot's last x and y in metres, and yaw in radians."""


class MapDrawing(Value, frozen=True):
    """What to draw for one rectangle of the map: markers, trajectories and places."""

    extent: MapBounds | None
    """The bounds of the whole map, or None if it is empty."""
    cell: float
    """The side of a grid cell, in metres."""
    marks: list[MapMarker]
    tracks: list[RobotPath]
    places: list[Place]


_NUMERIC_FIELDS = [("point", float, 2), ("number", int), ("first_seen", float), ("settled", float)]
_OTHER_FIELDS = [("id", object), ("label", object), ("status", object), ("extent", object)]
OBJECT_DTYPE = np.dtype([*_NUMERIC_FIELDS, ("level", float), ("hidden", bool), *_OTHER_FIELDS])
"""One object of a chart. `settled` is the time from which it has been as it is now.

A hidden object has a row too, as it may have been shown at an earlier time.
"""


@dataclass(frozen=True, eq=False)
class MapChart:
    """A copy of all that can be drawn of a map, which outlives the view that it was read from."""

    objects: NDArray[np.void]
    """Rows of `OBJECT_DTYPE`: what is present first, and then the most often seen."""
    poses: dict[str, Points]
    """For each robot, rows of x, y, yaw and time."""
    places: list[Place]
    gap: float
    """The most seconds between two poses that a line joins."""
    reach: float = 1.0

    @classmethod
    def of(cls, view: ScopeView, until: float | None) -> Self:
        """Copy the objects and places of a view, and its poses up to the time `until`."""
        nodes = sorted(view.map.nodes(), key=_marker_priority)
        all_poses = (pose for pose in view.poses.all() if until is None or pose.time <= until)
        poses = {
            robot: np.array(
                [(*pose.position[:2], pose.yaw, pose.time, pose.position[2]) for pose in trajectory]
            )
            for robot, trajectory in groupby(all_poses, lambda pose: pose.robot)
        }
        visibility = Visibility(view.map)
        objects = np.fromiter((_object_row(node, visibility) for node in nodes), OBJECT_DTYPE)
        return cls(objects, poses, list(view.map.places()), view.settings.pose_gap, view.settings.graph_floor)

    def at(self, time: float, view: ScopeView) -> Self:
        """Return the chart as it was at an earlier time.

        It equals the chart of a rewound view, but only the objects that have changed since are read.
        """
        graph, objects = view.map, self.objects[self.objects["first_seen"] <= time]
        visibility = Visibility(graph)
        for row in np.flatnonzero(objects["settled"] > time):
            node = graph.node(int(objects["number"][row]))
            if past := graph.node_at(node, time):
                objects[row] = _object_row(past, visibility)
        poses = {robot: rows[rows[:, 3] <= time] for robot, rows in self.poses.items() if rows[0, 3] <= time}
        return replace(self, objects=objects, poses=poses)

    def on_floor(self, floor: float | None) -> Self:
        """Return the part of the chart that is within `graph.floor` of a height."""
        if floor is None:
            return self
        poses = {robot: rows[abs(rows[:, 4] - floor) <= self.reach] for robot, rows in self.poses.items()}
        return replace(
            self,
            objects=self.objects[abs(self.objects["level"] - floor) <= self.reach],
            poses={robot: rows for robot, rows in poses.items() if len(rows)},
            places=[p for p in self.places if p.floor is None or abs(p.floor - floor) <= self.reach],
        )

    @cached_property
    def extent(self) -> MapBounds | None:
        """The bounds of all objects, poses and places, or None if there are none."""
        parts = (
            self.objects["point"][~self.objects["hidden"]],
            *self.poses.values(),
            *map(_corners, self.places),
        )
        drawn = np.concatenate([rows[:, :2] for rows in parts])
        return MapBounds(*drawn.min(0).tolist(), *drawn.max(0).tolist()) if len(drawn) else None

    def drawing(self, bounds: MapBounds | None = None) -> MapDrawing:
        """Return what to draw for a rectangle, by default the whole map."""
        bounds = bounds or self.extent or MapBounds(0, 0, 0, 0)
        paths = [self._path(robot, bounds) for robot in self.poses]
        return MapDrawing(self.extent, bounds.cell_size, self._markers(bounds), paths, self.places)

    def _markers(self, bounds: MapBounds) -> list[MapMarker]:
        """Return one marker for each grid cell that has objects, in the order of `objects`."""
        points, cell_size = self.objects["point"], bounds.cell_size
        inside = np.flatnonzero(bounds.contains(points) & ~self.objects["hidden"])
        columns, rows = (np.floor(points[inside] / cell_size) - np.floor(np.array(bounds[:2]) / cell_size)).T
        cells = columns * 2 * MAX_CELLS_PER_SIDE + rows
        _, firsts, counts = np.unique(cells, return_index=True, return_counts=True)
        order = np.argsort(firsts)
        leaders = zip(self.objects[inside[firsts[order]]].tolist(), counts[order].tolist(), strict=True)
        return [
            MapMarker(float(x), float(y), count, id, label, status, extent)
            for ((x, y), *_, id, label, status, extent), count in leaders
        ]

    def _path(self, robot: str, bounds: MapBounds) -> RobotPath:
        """Return a robot's trajectory within the bounds, thinned to at most `MAX_PATH_POINTS`.

        A line ends where the robot leaves the bounds, and where its poses have a gap.
        """
        rows = self.poses[robot]
        points = rows[:, :2]
        starts, ends = points[:-1], points[1:]
        crosses = (np.minimum(starts, ends) <= bounds[2:]) & (np.maximum(starts, ends) >= bounds[:2])
        segments = np.flatnonzero(crosses.all(1) & (np.diff(rows[:, 3]).round(6) <= self.gap))
        line_ids = np.cumsum(np.diff(segments, prepend=-2) > 1)
        resolution = bounds.cell_size / 16
        moves = (starts[segments] // resolution != ends[segments] // resolution).any(1)
        segments, line_ids = segments[moves], line_ids[moves]
        stride = max(1, math.ceil(2 * len(segments) / MAX_PATH_POINTS))
        segments, line_ids = segments[::stride], line_ids[::stride]
        pieces = np.split(segments, np.flatnonzero(np.diff(line_ids)) + 1)
        lines = [points[[piece[0], *(piece + 1)]].round(3).tolist() for piece in pieces if len(piece)]
        return RobotPath(robot, lines, rows[-1, :3].tolist())


def _marker_priority(node: ObjectNode) -> tuple[bool, int, str]:
    """Return the key that sorts objects by their claim to name a marker: present, then most often seen.

    Ties go by id. An id is a hash, so the names of equals are spread over the map.
    """
    return node.state.status != "present", -node.state.sightings, node.state.id


def _object_row(node: ObjectNode, visibility: Visibility) -> tuple[object, ...]:
    """Return an object as a row of `OBJECT_DTYPE`."""
    state = node.state
    settled = math.inf if node.missing_intervals else state.last_seen
    numbers = state.position[:2], node.number, state.first_seen, settled
    extent = state.extent and state.extent[:2]
    return *numbers, node.level, not visibility.shows(node), state.id, state.label, state.status, extent


def _corners(place: Place) -> Points:
    """Return the corners of a place's polygon, or two opposite corners of the square round its circle."""
    if place.polygon:
        return np.array(place.polygon)
    (x, y), radius = place.centre or (0, 0), place.radius or 0
    return np.array([[x - radius, y - radius], [x + radius, y + radius]])
