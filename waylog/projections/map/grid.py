"""The spatial index: square cells of the map, each listing its nodes by label."""

import heapq
import math
import struct
from collections.abc import Collection, Iterable, Iterator, Sequence

import msgspec

from waylog.projections.map.cells import CELL_METRES, cell_of, cell_range
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.spatial_match import ERROR_BY_RANGE
from waylog.projections.store.tables import TableStore

MAX_CELL_LOOKUPS = 1000
MAX_OBJECT_METRES = 20.0
"""The longest object that is sure to be found from its far end."""

ENTRY = struct.Struct("<8d")
"""A node's x, y and z, its greatest extent, its error by range, the ledger time of its last sighting, whether
it is a region, and its number."""

FloorPoint = tuple[float, float]


class GridCell(msgspec.Struct, array_like=True, gc=False):
    """One square of the floor plan, `CELL_METRES` wide, with the nodes that stand in it."""

    column: int
    row: int
    nodes: dict[str, dict[int, FloorPoint]] = {}
    """Each node's x and y, by its `match_label` and then its number."""
    placed: dict[int, bytes] = {}
    """An `ENTRY` for each node whose position is its own. They are packed, so as to make an array at once."""


class SpatialGrid:
    """A uniform grid over the floor plan, which finds the nodes near a point."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._cells = store.table(scope, "cells", GridCell)

    def cell(self, column: int, row: int) -> GridCell | None:
        """Return a cell, or None if it is empty."""
        return self._cells.get(column, row)

    def cells(self, first: float = -math.inf, last: float = math.inf) -> Iterator[GridCell]:
        """Yield the cells of a range of columns that are not empty."""
        return self._cells.scan((first,), (last,))

    def move(self, before: ObjectNode | None, after: ObjectNode) -> None:
        """File a node under its new position and label. One that sightings should not find is left out."""
        number, label, key = after.number, after.filed_label, cell_of(position := after.state.position)
        cell = self._cells.get(*key)
        if label is None or cell is None or number not in cell.nodes.get(label, ()):
            if before is not None and before.filed_label is not None:
                self._remove(before, before.filed_label)
            if label is None:
                return
            (cell := self._cells.get(*key) or GridCell(*key)).nodes.setdefault(label, {})
        cell.nodes[label][number] = position[:2]
        if after.estimate.source == "observer":
            cell.placed.pop(number, None)
        else:
            cell.placed[number] = entry_of(after)
        self._cells.put(key, cell)

    def nearest(self, x: float, y: float, radius: float) -> Iterator[tuple[float, int]]:
        """Yield the distance in metres and the number of each node within the radius, the nearest first."""
        found: list[tuple[float, int]] = []
        for cell_distance, key in self._cells_by_distance(x, y):
            while found and found[0][0] < cell_distance:
                yield heapq.heappop(found)
            if cell_distance > radius:
                break
            for points in cell.nodes.values() if (cell := self.cell(*key)) else ():
                for number, point in points.items():
                    if (metres := math.dist((x, y), point)) <= radius:
                        heapq.heappush(found, (metres, number))
        yield from sorted(found)

    def near_any(self, points: Collection[FloorPoint], radius: float) -> list[tuple[str, int]]:
        """Return the label and the number of each node within the radius of any of the points.

        With several points, some nodes beyond the radius come too, as those are quicker to give than to tell
        apart.
        """
        if len(points) == 1:
            [(x, y)] = points
            return [
                (label, number)
                for cell in self._cells_near(x, y, radius)
                for label, nodes in cell.nodes.items()
                for number, entry in nodes.items()
                if (entry[0] - x) * (entry[0] - x) + (entry[1] - y) * (entry[1] - y) <= radius * radius
            ]
        cells = self.cells_near(points, radius)
        return [(label, number) for cell in cells for label, nodes in cell.nodes.items() for number in nodes]

    def within(self, point: Sequence[float], radius: float) -> list[int]:
        """Return the numbers of the nodes whose own position is within a distance of a point."""
        entries = self._entries(self._cells_near(point[0], point[1], radius))
        return [int(number) for x, y, z, *_, number in entries if math.dist((x, y, z), point) <= radius]

    def reaching(self, point: Sequence[float], metres: float) -> list[int]:
        """Return the numbers of the nodes whose extent may come within some metres of a point."""
        entries = self._entries(self._cells_near(point[0], point[1], metres + MAX_OBJECT_METRES / 2))
        return [
            int(number)
            for x, y, _, size, *_, number in entries
            if max(abs(x - point[0]), abs(y - point[1])) <= metres + size / 2
        ]

    def unplaced_near(self, point: Sequence[float], radius: float) -> list[int]:
        """Return the numbers of the nodes near a point that stand where a robot stood, and some beyond."""
        cells = self._cells_near(point[0], point[1], radius)
        return [n for cell in cells for nodes in cell.nodes.values() for n in nodes if n not in cell.placed]

    def cells_near(self, points: Collection[FloorPoint], radius: float) -> list[GridCell]:
        """Return the cells that hold every node within the radius of any of the points, each once."""
        spans = {(cell_range(x, radius), cell_range(y, radius)): (x, y) for x, y in points}
        cells = (cell for x, y in spans.values() for cell in self._cells_near(x, y, radius))
        return list({(cell.column, cell.row): cell for cell in cells}.values())

    def _remove(self, node: ObjectNode, label: str) -> None:
        """Take a node out of the cell that it is filed in."""
        cell = self._cells[key := cell_of(node.state.position)]
        cell.placed.pop(node.number, None)
        del cell.nodes[label][node.number]
        if not cell.nodes[label]:
            del cell.nodes[label]
        self._cells.put(key, cell if cell.nodes else None)

    @staticmethod
    def _entries(cells: Iterable[GridCell]) -> Iterator[tuple[float, ...]]:
        return ENTRY.iter_unpack(packed_entries(cells))

    def _cells_near(self, x: float, y: float, radius: float) -> Iterator[GridCell]:
        """Yield the cells that hold every node within the radius, and some nodes beyond it."""
        columns, rows = cell_range(x, radius), cell_range(y, radius)
        if len(columns) * len(rows) > MAX_CELL_LOOKUPS:
            return (cell for cell in self.cells(columns[0], columns[-1]) if cell.row in rows)
        return (cell for column in columns for row in rows if (cell := self.cell(column, row)))

    def _cells_by_distance(self, x: float, y: float) -> Iterator[tuple[float, tuple[int, int]]]:
        """Yield each cell's least distance from the point and its key, the nearest first. Some are empty."""

        def with_distance(key: tuple[int, int]) -> tuple[float, tuple[int, int]]:
            left, bottom = key[0] * CELL_METRES, key[1] * CELL_METRES
            dx, dy = max(left - x, 0, x - left - CELL_METRES), max(bottom - y, 0, y - bottom - CELL_METRES)
            return math.hypot(dx, dy), key

        frontier, reached = [with_distance(cell_of((x, y)))], {cell_of((x, y))}
        while len(reached) <= MAX_CELL_LOOKUPS:
            yield (nearest := heapq.heappop(frontier))
            column, row = nearest[1]
            for key in {(column - 1, row), (column + 1, row), (column, row - 1), (column, row + 1)} - reached:
                reached.add(key)
                heapq.heappush(frontier, with_distance(key))
        rest = {(cell.column, cell.row) for cell in self.cells()} - reached
        yield from sorted([*frontier, *map(with_distance, rest)])


def entry_of(node: ObjectNode) -> bytes:
    """Return the `ENTRY` of a node whose position is its own."""
    (x, y, z), estimate = node.state.position, node.estimate
    size, error = max(estimate.extent), ERROR_BY_RANGE[estimate.source]
    return ENTRY.pack(x, y, z, size, error, node.latest, node.is_region, node.number)


def packed_entries(cells: Iterable[GridCell]) -> bytes:
    """Return the entries of some cells, one after another."""
    return b"".join([b"".join(cell.placed.values()) for cell in cells])
