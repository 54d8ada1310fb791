"""When an object goes missing: only when its measured place was in clear view, and was seen to be empty."""

import math
import struct
from collections.abc import Collection, Iterator
from typing import NamedTuple

from waylog.projections.graph.nodes import Node, Spell
from waylog.projections.graph.rays import cross, step
from waylog.projections.graph.tables import Change, Graph
from waylog.projections.store import Store
from waylog.schemas.events import LabelsSeen, View
from waylog.schemas.records import Position
from waylog.schemas.settings import Settings

NEAREST = 0.3
"""Depth cameras are blind, or wrong, at less."""
UNKNOWN_SIZE = 0.1
CLEARANCE, CLEARANCE_BY_RANGE = 0.03, 0.02
"""How far behind an object's middle every reading must lie."""


class EmptyView(NamedTuple):
    time: float
    offset: int


class Absences:
    def __init__(self, store: Store, scope: str, graph: Graph) -> None:
        self._graph, self._views = graph, store.table(scope, "empty views", list[EmptyView])

    def fold(
        self, frame: LabelsSeen, seen: Collection[int], settings: Settings, offset: int
    ) -> Iterator[Change]:
        """`seen` are the nodes that the frame's labels were taken for."""
        if not (frame.view and frame.camera_pose):
            return
        x, y, *_ = frame.camera_pose
        for number in sorted(self._graph.grid.numbers_around(x, y, settings.graph_sight)):
            node = self._graph.node(number)
            state = node.state
            if number in seen or (state.status, state.position_source) != ("present", "measured"):
                continue
            if frame.time <= state.last_seen or not _is_empty(node, frame.camera_pose, frame.view, settings):
                continue
            views = [each for each in self._views.get(number) or () if each.time > state.last_seen]
            if any(abs(frame.time - each.time) < settings.gate_spacing for each in views):
                continue  # Two looks in one instant are one look.
            views = sorted([*views, EmptyView(frame.time, offset)])
            self._views.put((number,), views if len(views) < settings.graph_absences else None)
            if len(views) >= settings.graph_absences:
                after = node.with_spells(
                    [*node.spells, Spell(views[0].time, views[-1].time, by_person=False)]
                )
                self._graph.rewrite(node, after)
                yield Change(node, after, "graph.missing", causes=tuple(each.offset for each in views))

    def forget(self, number: int) -> None:
        """The node has been moved, so those were views of another place."""
        self._views.put((number,), None)


def _is_empty(node: Node, camera_pose: list[float], view: View, settings: Settings) -> bool:
    """Whether the camera saw right through the middle of where the object stood."""
    right, down, ahead = _from_camera(node.state.position, camera_pose)
    if not NEAREST <= ahead <= settings.graph_sight:
        return False
    fx, fy, cx, cy = view.intrinsics
    radius = (node.estimate.size or UNKNOWN_SIZE) / 2 / ahead
    column, row, height = (
        fx * right / ahead + cx,
        fy * down / ahead + cy,
        len(view.depths) // (2 * view.columns),
    )
    is_in_view = (
        radius * fx <= column < view.columns - radius * fx and radius * fy <= row < height - radius * fy
    )
    if not is_in_view or 2 * radius * fx < 0.5:  # A grid says little of what is far smaller than a cell.
        return False
    columns, rows = (
        range(math.floor(middle - radius * focal / 4), math.floor(middle + radius * focal / 4) + 1)
        for middle, focal in ((column, fx), (row, fy))
    )
    least = 1000 * (ahead * (1 + CLEARANCE_BY_RANGE) + CLEARANCE)
    return all(
        struct.unpack_from("<H", view.depths, 2 * (r * view.columns + c))[0] > least
        for r in rows
        for c in columns
    )


def _from_camera(point: Position, camera_pose: list[float]) -> Position:
    x, y, z, qx, qy, qz, qw = camera_pose
    offset, axis = step(point, (x, y, z), -1), (-qx, -qy, -qz)
    twist, scale = cross(axis, offset), 2 / (qx * qx + qy * qy + qz * qz + qw * qw)
    return step(step(offset, twist, scale * qw), cross(axis, twist), scale)
