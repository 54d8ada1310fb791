"""The cameras' coarse depth pictures, and whether one shows an object's position, or shows it empty."""

import heapq
import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec.structs import replace
from typing_extensions import Self

from waylog.projections.map.cells import cell_of, cells_around
from waylog.projections.map.rays import CameraFrame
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

Depth = Literal["hidden", "unread", "surface", "behind"]
"""What a camera measures towards an object: something before it, nothing, the object, or what is behind."""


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

    def around(
        self, point: Position, radius: float, since: float, until: float, *, backwards: bool = False
    ) -> Iterator[DepthView]:
        """Yield the views taken in a time range from the map cells around a point, in order of time."""
        scans = (
            self._by_cell.scan((*cell, since), (*cell, until), reverse=backwards)
            for cell in cells_around(point, radius)
        )
        return (self._views[key] for key in heapq.merge(*scans, key=lambda key: key[1:], reverse=backwards))

    def correct(self, robot: str, correction: TrajectoryCorrection) -> Iterator[DepthView]:
        """Move a robot's views by a trajectory correction, and yield each that moves, before and after."""
        for view in list(self._views.scan((robot, correction.since), (robot, correction.until))):
            if correction.moves(view.time):
                self._by_cell.put((*cell_of(view.camera_pose), view.time, view.offset), None)
                moved = replace(view, camera_pose=correction.camera_pose(view.time, view.camera_pose))
                self.add(moved)
                yield from (view, moved)


class DepthPicture:
    """A depth view, made ready to be asked about many positions. These are in the camera's coordinates."""

    def __init__(self, view: DepthView) -> None:
        self.view, self.camera = view, CameraFrame(view.camera_pose)
        self._intrinsics, self._columns, self._rows = view.grid.intrinsics, view.grid.columns, view.grid.rows
        self._metres = (np.frombuffer(view.grid.depths, "<u2") / 1000).data

    def is_seen_empty(self, relative: Position, size: float, sight: float = math.inf) -> bool:
        """Return whether the camera saw right through where an object stood, at most `sight` metres ahead."""
        (right, down, ahead), (fx, fy, cx, cy) = relative, self._intrinsics
        if not MIN_DEPTH <= ahead <= sight:
            return False
        radius = (size or DEFAULT_OBJECT_WIDTH) / 2 / ahead
        if 2 * radius * fx < 0.5:  # A grid says little of what is far smaller than a cell.
            return False
        u, v, across, up = fx * right / ahead + cx, fy * down / ahead + cy, radius * fx / 4, radius * fy / 4
        if u < across or v < up or u + across >= self._columns or v + up >= self._rows:
            return False
        first, stop, behind = (
            int(u - across),
            int(u + across) + 1,
            ahead * (1 + CLEARANCE_BY_RANGE) + CLEARANCE,
        )
        for start in range(int(v - up) * self._columns, int(v + up) * self._columns + 1, self._columns):
            if min(self._metres[start + first : start + stop]) <= behind:
                return False
        return True

    def outline(self, relative: Position, size: float) -> list[float]:
        """Return the left, top, right and bottom of an object ahead, as shares of the picture's sides."""
        (right, down, ahead), (fx, fy, cx, cy) = relative, self._intrinsics
        half = (size or DEFAULT_OBJECT_WIDTH) / 2
        return [
            share
            for edge in (-half, half)
            for share in (
                (fx * (right + edge) / ahead + cx) / self._columns,
                (fy * (down + edge) / ahead + cy) / self._rows,
            )
        ]

    def depth_towards(self, relative: Position, size: float) -> Depth:
        """Return where the depth towards an object's middle lies. Outside the picture it is `hidden`."""
        (right, down, ahead), (fx, fy, cx, cy) = relative, self._intrinsics
        if ahead < MIN_DEPTH:
            return "hidden"
        u, v = fx * right / ahead + cx, fy * down / ahead + cy
        if not (0 <= u < self._columns and 0 <= v < self._rows):
            return "hidden"
        if not (depth := self._metres[int(v) * self._columns + int(u)]):
            return "unread"
        if depth < ahead * (1 - OCCLUSION_MARGIN_BY_RANGE) - size / 2 - OCCLUSION_MARGIN:
            return "hidden"
        return "behind" if depth > ahead * (1 + CLEARANCE_BY_RANGE) + CLEARANCE else "surface"
