"""The map as it is drawn. However much it holds, any part of it comes to a bounded number of markers."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from waylog.projections.views import ScopeView
from waylog.queries.chart_objects import ChartObjects, are_within
from waylog.queries.chart_trails import TIME, YAW, Trail, X, Y, Z
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectStatus, Place
from waylog.schemas.settings import Settings

MAX_CELLS_PER_SIDE = 64
"""The most grid cells along the longer side of a drawing. The objects of one cell share a marker."""
MAX_PATH_POINTS = 10_000
"""The most points drawn of each robot's trajectory."""
MAX_POSES, MIN_TRAIL_POSES = 100_000, 2000
"""How many of the newest poses a chart holds, and the fewest of those that each robot may have."""

Numbers = NDArray[np.float64]


class MapBounds(NamedTuple):
    """A rectangle of the floor plan, in metres."""

    left: float
    bottom: float
    right: float
    top: float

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
    extent: tuple[float, float] | None = None
    """Its sizes along x and y in metres, if they were measured."""
    hidden: bool = False
    """Whether it is doubtful or ignored."""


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


@dataclass(frozen=True, eq=False)
class MapChart:
    """A copy of all that can be drawn of a map, which outlives the view that it was read from.

    It starts empty. It is never changed, so any thread may draw from it while another makes the next.
    """

    objects: ChartObjects = field(default_factory=ChartObjects)
    trails: dict[str, Trail] = field(default_factory=dict)
    places: list[Place] = field(default_factory=list)
    settings: Settings = field(default_factory=Settings)
    floor: float | None = None
    """The height of the one floor to draw, or None for all."""
    has_hidden: bool = False
    """Whether the doubtful and ignored objects are drawn too."""

    def updated(self, view: ScopeView, until: float = math.inf, max_poses: int | None = None) -> Self:
        """Return the chart of a view, with its poses up to a time. Only what this chart lacks is read."""
        objects = self.objects.updated(view)
        trails = _trails(view, self._trails_beside(objects), until, max_poses or MAX_POSES)
        return type(self)(objects, trails, list(view.map.places()), view.settings)

    def at(self, time: float, view: ScopeView, known: "MapChart", bounds: MapBounds | None = None) -> Self:
        """Return the chart as it was at a time. `view` must be the one that this chart is of.

        It equals the chart of a view of that time. `known` is any earlier result, which saves reading.
        With `bounds`, only they can be drawn, and `extent` counts other objects where they are now.
        """
        trails = self.trails | {
            robot: trail
            for robot, trail in known._trails_beside(self.objects).items()
            if robot in self.trails and self.trails[robot].rows[0, TIME] > time
        }
        objects = self.objects.at(time, view, known.objects, bounds)
        return replace(self, objects=objects, trails=_trails(view, trails, time, MAX_POSES))

    def on_floor(self, floor: float | None) -> Self:
        """Return the part of the chart that is within `graph.floor` of a height."""
        if floor is None:
            return self
        reach = self.settings.graph_floor
        places = [place for place in self.places if place.floor is None or abs(place.floor - floor) <= reach]
        return replace(self, places=places, floor=floor)

    def with_hidden(self) -> Self:
        """Return the chart with its doubtful and ignored objects."""
        return replace(self, has_hidden=True)

    @cached_property
    def shown(self) -> NDArray[np.intp]:
        """The numbers of the objects that are drawn."""
        rows = self.objects.rows
        is_drawn = rows["shown"] | rows["hidden"] if self.has_hidden else rows["shown"]
        return np.flatnonzero(is_drawn & self._is_on_floor(rows["level"]))

    @cached_property
    def extent(self) -> MapBounds | None:
        """The bounds of all objects, poses and places, or None if there are none."""
        objects = self.objects.rows["x"][self.shown], self.objects.rows["y"][self.shown]
        parts = [objects, *((rows[:, X], rows[:, Y]) for rows in self._poses.values())]
        boxes = [(xs.min(), ys.min(), xs.max(), ys.max()) for xs, ys in parts if len(xs)]
        if not (boxes := boxes + [place.bounds for place in self.places]):
            return None
        return MapBounds(*np.min(boxes, 0)[:2].tolist(), *np.max(boxes, 0)[2:].tolist())

    def drawing(self, bounds: MapBounds | None = None) -> MapDrawing:
        """Return what to draw for a rectangle, by default the whole map."""
        bounds = bounds or self.extent or MapBounds(0, 0, 0, 0)
        paths = [self._path(robot, bounds) for robot in self._poses]
        return MapDrawing(self.extent, bounds.cell_size, self._markers(bounds), paths, self.places)

    @cached_property
    def _poses(self) -> dict[str, Numbers]:
        """The rows of each robot that has any to draw."""
        poses = {robot: trail.rows for robot, trail in self.trails.items()}
        if self.floor is not None:
            poses = {robot: rows[self._is_on_floor(rows[:, Z])] for robot, rows in poses.items()}
        return {robot: rows for robot, rows in poses.items() if len(rows)}

    def _is_on_floor(self, heights: Numbers) -> NDArray[np.bool_] | bool:
        return self.floor is None or abs(heights - self.floor) <= self.settings.graph_floor

    def _trails_beside(self, objects: ChartObjects) -> dict[str, Trail]:
        """Return the trails, unless the scope was purged between them and some newer objects."""
        ours, theirs = self.objects.basis, objects.basis
        return self.trails if ours and theirs and ours.purge == theirs.purge else {}

    def _markers(self, bounds: MapBounds) -> list[MapMarker]:
        """Return one marker for each grid cell that has objects, in order of rank."""
        objects, size = self.objects.rows, bounds.cell_size
        numbers = self.shown[are_within(objects, bounds)[self.shown]]
        xs, ys = objects["x"][numbers], objects["y"][numbers]
        columns = np.floor(xs / size) - math.floor(bounds.left / size)
        rows = np.floor(ys / size) - math.floor(bounds.bottom / size)
        cells, ranks = (columns * 2 * MAX_CELLS_PER_SIDE + rows).astype(int), objects["rank"][numbers]
        counts = np.bincount(cells)
        np.minimum.at(best := np.full(len(counts), np.iinfo(np.int64).max), cells, ranks)
        tied = np.flatnonzero(ranks == best[cells])
        leaders = tied[np.unique(cells[tied], return_index=True)[1]]
        leaders = leaders[np.argsort(ranks[leaders], kind="stable")]
        fields = (column[leaders].tolist() for column in (xs, ys, counts[cells], numbers))
        hidden = self.objects.rows["hidden"][numbers[leaders]].tolist()
        return [
            MapMarker(x, y, count, id, label, status, extent, is_hidden)
            for x, y, count, number, is_hidden in zip(*fields, hidden, strict=True)
            for id, label, status, extent in [self.objects.names[number]]
        ]

    def _path(self, robot: str, bounds: MapBounds) -> RobotPath:
        """Return a robot's trajectory within the bounds, thinned to at most `MAX_PATH_POINTS`.

        A line ends where the robot leaves the bounds, and where its poses have a gap.
        """
        rows = self._poses[robot]
        xs, ys, points = rows[:, X], rows[:, Y], rows[:, :2]
        sides = xs < bounds.left, xs > bounds.right, ys < bounds.bottom, ys > bounds.top
        segments = np.flatnonzero(~np.logical_or.reduce([beyond[:-1] & beyond[1:] for beyond in sides]))
        seconds = rows[segments + 1, TIME] - rows[segments, TIME]
        segments = segments[seconds.round(6) <= self.settings.pose_gap]
        line_ids = np.cumsum(np.diff(segments, prepend=-2) > 1)
        starts, ends = (np.floor(points[segments + end] * (16 / bounds.cell_size)) for end in (0, 1))
        moves = (starts[:, X] != ends[:, X]) | (starts[:, Y] != ends[:, Y])
        segments, line_ids = segments[moves], line_ids[moves]
        stride = max(1, math.ceil(2 * len(segments) / MAX_PATH_POINTS))
        segments, line_ids = segments[::stride], line_ids[::stride]
        pieces = np.split(segments, np.flatnonzero(np.diff(line_ids)) + 1)
        lines = [points[np.append(piece[0], piece + 1)].round(3).tolist() for piece in pieces if len(piece)]
        return RobotPath(robot, lines, rows[-1, [X, Y, YAW]].tolist())


def _trails(view: ScopeView, known: dict[str, Trail], until: float, max_poses: int) -> dict[str, Trail]:
    """Return each robot's trail up to a time. The robots share `max_poses` equally."""
    robots = list(view.poses.robots())
    most = max(max_poses // max(len(robots), 1), MIN_TRAIL_POSES)
    return {robot: known.get(robot, Trail()).updated(view.poses, robot, until, most) for robot in robots}
