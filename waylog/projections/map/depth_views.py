"""What cameras with depth have seen through, by time and by place."""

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
"""How far behind an object's middle every reading must lie."""


class DepthView(Value, frozen=True, array_like=True):
    robot: str
    time: float
    offset: int
    camera_pose: list[float]
    view: View
    ledger_time: float


class DepthViews:
    """They are kept because a corrected trajectory changes what each of them shows."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._looks = store.archive(scope, "looks", DepthView)
        self._by_cell = store.archive(scope, "looks by cell", tuple[str, float, int])

    def add(self, look: DepthView) -> None:
        self._looks.put(key := (look.robot, look.time, look.offset), look)
        self._by_cell.put((*cell_of(look.camera_pose), look.time, look.offset), key)

    def around(self, point: Position, radius: float, since: float) -> list[DepthView]:
        """In order of time."""
        keys = (
            key for cell in cells_around(point, radius) for key in self._by_cell.scan((*cell, since), cell)
        )
        return [self._looks[key] for key in sorted(keys, key=lambda key: key[1:])]

    def correct(self, robot: str, warp: TrajectoryCorrection) -> Iterator[DepthView]:
        """Yields each that moves, before and after."""
        for look in list(self._looks.scan((robot, warp.since), (robot, warp.until))):
            if warp.moves(look.time):
                self._by_cell.put((*cell_of(look.camera_pose), look.time, look.offset), None)
                self.add(moved := replace(look, camera_pose=warp.placement(look.time, look.camera_pose)))
                yield from (look, moved)


def is_seen_empty(node: ObjectNode, look: DepthView, settings: Settings) -> bool:
    """Whether the camera saw right through the middle of where the object stood."""
    view, (right, down, ahead) = look.view, _to_camera_coordinates(node.state.position, look.camera_pose)
    if not MIN_DEPTH <= ahead <= settings.graph_sight:
        return False
    fx, fy, cx, cy = view.intrinsics
    radius = (node.estimate.size or DEFAULT_OBJECT_WIDTH) / 2 / ahead
    if 2 * radius * fx < 0.5:  # A grid says little of what is far smaller than a cell.
        return False
    columns, rows = (
        range(math.floor(middle - radius * focal / 4), math.floor(middle + radius * focal / 4) + 1)
        for middle, focal in ((fx * right / ahead + cx, fx), (fy * down / ahead + cy, fy))
    )
    height = len(view.depths) // (2 * view.columns)
    if min(columns.start, rows.start) < 0 or columns.stop > view.columns or rows.stop > height:
        return False
    least = 1000 * (ahead * (1 + CLEARANCE_BY_RANGE) + CLEARANCE)
    return all(
        struct.unpack_from("<H", view.depths, 2 * (r * view.columns + c))[0] > least
        for r in rows
        for c in columns
    )


def _to_camera_coordinates(point: Position, camera_pose: list[float]) -> Position:
    x, y, z, qx, qy, qz, qw = camera_pose
    offset, axis = add_scaled(point, (x, y, z), -1), (-qx, -qy, -qz)
    twist, scale = cross(axis, offset), 2 / (qx * qx + qy * qy + qz * qz + qw * qw)
    return add_scaled(add_scaled(offset, twist, scale * qw), cross(axis, twist), scale)
