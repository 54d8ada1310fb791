"""The coarse depth pictures that cameras took, and whether one shows that an object is gone."""

import math
import struct
from collections.abc import Iterator

from msgspec.structs import replace

from waylog.projections.map.grid import cell_of, cells_around
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.rays import add_scaled, cross
from waylog.projections.map.trajectory_correction import TrajectoryCorrection
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import View
from waylog.schemas.fields import Value
from waylog.schemas.records import Position
from waylog.schemas.settings import Settings

MIN_DEPTH = 0.3
"""Depth cameras are blind, or wrong, at less."""
DEFAULT_OBJECT_WIDTH = 0.1
CLEARANCE, CLEARANCE_BY_RANGE = 0.03, 0.02
"""How far behind an object's middle every depth must lie: in metres, and per metre of range."""


class DepthView(Value, frozen=True, array_like=True):
    """A coarse grid of depths from one camera frame, with the camera's pose and time."""

    robot: str
    time: float
    offset: int
    camera_pose: list[float]
    grid: View
    ledger_time: float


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

    def around(self, point: Position, radius: float, since: float) -> list[DepthView]:
        """Return the views taken since a time from the map cells around a point, in order of time."""
        cells = cells_around(point, radius)
        keys = (key for cell in cells for key in self._by_cell.scan((*cell, since), cell))
        return [self._views[key] for key in sorted(keys, key=lambda key: key[1:])]

    def correct(self, robot: str, correction: TrajectoryCorrection) -> Iterator[DepthView]:
        """Move a robot's views by a trajectory correction, and yield each that moves, before and after."""
        for view in list(self._views.scan((robot, correction.since), (robot, correction.until))):
            if correction.moves(view.time):
                self._by_cell.put((*cell_of(view.camera_pose), view.time, view.offset), None)
                moved = replace(view, camera_pose=correction.camera_pose(view.time, view.camera_pose))
                self.add(moved)
                yield from (view, moved)


def is_seen_empty(node: ObjectNode, view: DepthView, settings: Settings) -> bool:
    """Return whether the camera saw right through the middle of where the object stood."""
    grid, (right, down, ahead) = view.grid, _to_camera_coordinates(node.state.position, view.camera_pose)
    if not MIN_DEPTH <= ahead <= settings.graph_sight:
        return False
    fx, fy, cx, cy = grid.intrinsics
    radius = (node.estimate.size or DEFAULT_OBJECT_WIDTH) / 2 / ahead
    if 2 * radius * fx < 0.5:  # A grid says little of what is far smaller than a cell.
        return False
    columns, rows = (
        range(math.floor(middle - radius * focal / 4), math.floor(middle + radius * focal / 4) + 1)
        for middle, focal in ((fx * right / ahead + cx, fx), (fy * down / ahead + cy, fy))
    )
    height = len(grid.depths) // (2 * grid.columns)
    if min(columns.start, rows.start) < 0 or columns.stop > grid.columns or rows.stop > height:
        return False
    min_millimetres = 1000 * (ahead * (1 + CLEARANCE_BY_RANGE) + CLEARANCE)
    cells = (row * grid.columns + column for row in rows for column in columns)
    return all(struct.unpack_from("<H", grid.depths, 2 * cell)[0] > min_millimetres for cell in cells)


def _to_camera_coordinates(point: Position, camera_pose: list[float]) -> Position:
    """Return a point of the map as metres right of, below and ahead of the camera."""
    x, y, z, qx, qy, qz, qw = camera_pose
    offset, axis = add_scaled(point, (x, y, z), -1), (-qx, -qy, -qz)
    twist, scale = cross(axis, offset), 2 / (qx * qx + qy * qy + qz * qz + qw * qw)
    return add_scaled(add_scaled(offset, twist, scale * qw), cross(axis, twist), scale)
