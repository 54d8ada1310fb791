"""The cameras' coarse depth pictures, and whether one shows an object's position, or shows it empty."""

import heapq
import math
import struct
from collections.abc import Iterator

from msgspec.structs import replace
from typing_extensions import Self

from waylog.projections.map.cells import cell_of, cells_around
from waylog.projections.map.estimate import PositionEstimate
from waylog.projections.map.rays import distance, to_camera_coordinates
from waylog.projections.map.trajectory_correction import TrajectoryCorrection
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import LabelsSeen, View
from waylog.schemas.fields import Value
from waylog.schemas.records import Position

MIN_DEPTH = 0.3
"""Depth cameras are blind, or wrong, at less."""
DEFAULT_OBJECT_WIDTH = 0.1
CLEARANCE, CLEARANCE_BY_RANGE = 0.03, 0.02
"""How far behind an object's middle every depth must lie: in metres, and per metre of range."""
OCCLUSION_MARGIN, OCCLUSION_MARGIN_BY_RANGE = 0.1, 0.03
"""How far before an object's front a depth must lie to hide it, in the same units."""


class DepthView(Value, frozen=True, array_like=True):
    """A coarse grid of depths from one camera frame, with the camera's pose and time."""

    robot: str
    time: float
    offset: int
    camera_pose: list[float]
    grid: View
    ledger_time: float

    @property
    def origin(self) -> Position:
        """The camera's position."""
        return self.camera_pose[0], self.camera_pose[1], self.camera_pose[2]

    @classmethod
    def of(cls, frame: LabelsSeen, offset: int, ledger_time: float) -> Self | None:
        """Return an observation's depth view, or None if it lacks the depths or the camera's pose."""
        if not (frame.view and frame.camera_pose):
            return None
        return cls(frame.robot, frame.time, offset, frame.camera_pose, frame.view, ledger_time)


class DepthViews:
    """The depth views of one scope, by robot and time, and by the map cell that the camera was in.

    They are kept because a corrected trajectory changes what each of them shows.
    """

    def __init__(self, store: TableStore, scope: str) -> None:
        self._views = store.archive(scope, "looks", DepthView)
        self._by_cell = store.archive(scope, "looks by cell", tuple[str, float, int])

    def add(self, view: DepthView) -> None:
        self._views.put(key := (view.robot, view.time, view.offset), view)
        self._by_cell.put((*cell_of(view.camera_pose), view.time, view.offset), key)

    def remove(self, robot: str, time: float, offset: int) -> None:
        """Drop the view of an observation, if it had one."""
        if view := self._views.get(robot, time, offset):
            self._views.put((robot, time, offset), None)
            self._by_cell.put((*cell_of(view.camera_pose), time, offset), None)

    def around(self, point: Position, radius: float, since: float, until: float) -> Iterator[DepthView]:
        """Yield the views taken in a time range from the map cells around a point, in order of time."""
        scans = (self._by_cell.scan((*cell, since), (*cell, until)) for cell in cells_around(point, radius))
        return (self._views[key] for key in heapq.merge(*scans, key=lambda key: key[1:]))

    def correct(self, robot: str, correction: TrajectoryCorrection) -> Iterator[DepthView]:
        """Move a robot's views by a trajectory correction, and yield each that moves, before and after."""
        for view in list(self._views.scan((robot, correction.since), (robot, correction.until))):
            if correction.moves(view.time):
                self._by_cell.put((*cell_of(view.camera_pose), view.time, view.offset), None)
                moved = replace(view, camera_pose=correction.camera_pose(view.time, view.camera_pose))
                self.add(moved)
                yield from (view, moved)


def is_seen_empty(estimate: PositionEstimate, view: DepthView, sight: float) -> bool:
    """Return whether the camera saw right through where an object stood, at most `sight` metres ahead."""
    grid, (right, down, ahead) = view.grid, to_camera_coordinates(estimate.position, view.camera_pose)
    if not MIN_DEPTH <= ahead <= sight:
        return False
    fx, fy, cx, cy = grid.intrinsics
    radius = (estimate.size or DEFAULT_OBJECT_WIDTH) / 2 / ahead
    if 2 * radius * fx < 0.5:  # A grid says little of what is far smaller than a cell.
        return False
    columns, rows = (
        range(math.floor(middle - radius * focal / 4), math.floor(middle + radius * focal / 4) + 1)
        for middle, focal in ((fx * right / ahead + cx, fx), (fy * down / ahead + cy, fy))
    )
    if min(columns.start, rows.start) < 0 or columns.stop > grid.columns or rows.stop > grid.rows:
        return False
    behind = ahead * (1 + CLEARANCE_BY_RANGE) + CLEARANCE
    return all(_depth_at(grid, column, row) > behind for row in rows for column in columns)


def is_in_clear_view(estimate: PositionEstimate, view: DepthView, sight: float) -> bool:
    """Return whether an object's middle is in the picture, within `sight` metres, with nothing before it."""
    return distance(estimate.position, view.origin) <= sight and (_depth_past(estimate, view) or 0) >= 0


def shows_surface(estimate: PositionEstimate, view: DepthView) -> bool:
    """Return whether the view has a depth that could be the object's own, where its middle should be."""
    return _depth_past(estimate, view) == 0


def _depth_past(estimate: PositionEstimate, view: DepthView) -> int | None:
    """Return whether the depth towards an object's middle lies before it (-1), at it (0) or behind it (1).

    Outside the picture it counts as before. None is for no reading.
    """
    grid, (right, down, ahead) = view.grid, to_camera_coordinates(estimate.position, view.camera_pose)
    if ahead < MIN_DEPTH:
        return -1
    fx, fy, cx, cy = grid.intrinsics
    column, row = math.floor(fx * right / ahead + cx), math.floor(fy * down / ahead + cy)
    if not (0 <= column < grid.columns and 0 <= row < grid.rows):
        return -1
    if not (depth := _depth_at(grid, column, row)):
        return None
    if depth < ahead * (1 - OCCLUSION_MARGIN_BY_RANGE) - estimate.size / 2 - OCCLUSION_MARGIN:
        return -1
    return int(depth > ahead * (1 + CLEARANCE_BY_RANGE) + CLEARANCE)


def _depth_at(grid: View, column: int, row: int) -> float:
    """Return the depth in a cell in metres, or 0 if it has no reading."""
    return float(struct.unpack_from("<H", grid.depths, 2 * (row * grid.columns + column))[0] / 1000)
