"""The spatial index: square cells of the map, each listing its nodes by first label."""

from collections.abc import Iterator, Sequence
from itertools import product

import msgspec

from waylog.projections.graph.nodes import Node
from waylog.projections.store import Store

SIDE = 5.0
MOST_LOOKUPS = 1000


class Cell(msgspec.Struct, array_like=True, gc=False):
    column: int
    row: int
    nodes: dict[str, list[int]]


class Grid:
    def __init__(self, store: Store, scope: str) -> None:
        self._cells = store.table(scope, "cells", Cell)

    def move(self, before: Node | None, after: Node) -> None:
        key = cell_of(after.state.position)
        if before is not None and before.key is not None:
            if (old_key := cell_of(before.state.position)) == key and before.key == after.key:
                return
            cell = self._cells[old_key]
            cell.nodes[before.key].remove(before.number)
            if not cell.nodes[before.key]:
                del cell.nodes[before.key]
            self._cells.put(old_key, cell if cell.nodes else None)
        if after.key is not None:
            cell = self._cells.get(*key) or Cell(*key, {})
            cell.nodes.setdefault(after.key, []).append(after.number)
            self._cells.put(key, cell)

    def numbers_around(self, x: float, y: float, radius: float) -> Iterator[int]:
        return (
            number for cell in self.around(x, y, radius) for each in cell.nodes.values() for number in each
        )

    def around(self, x: float, y: float, radius: float) -> Iterator[Cell]:
        """The cells that hold every node within the radius, and some beyond it."""
        columns, rows = _span(x, radius), _span(y, radius)
        if len(columns) * len(rows) > MOST_LOOKUPS:
            return (cell for cell in self._cells.scan((columns[0],), (columns[-1],)) if cell.row in rows)
        return (cell for column in columns for row in rows if (cell := self._cells.get(column, row)))


def cell_of(point: Sequence[float]) -> tuple[int, int]:
    return int(point[0] // SIDE), int(point[1] // SIDE)


def cells_around(point: Sequence[float], radius: float) -> Iterator[tuple[int, int]]:
    return product(_span(point[0], radius), _span(point[1], radius))


def _span(middle: float, radius: float) -> range:
    return range(int((middle - radius) // SIDE), int((middle + radius) // SIDE) + 1)
