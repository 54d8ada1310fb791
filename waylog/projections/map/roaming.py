"""The index of where each object may have stood at any time, by which the past is searched by position."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from waylog.projections.map.cells import cell_of
from waylog.projections.store.tables import TableStore
from waylog.schemas.records import Position, Sighting

MAX_CELLS = 64
"""An object that has ranged over more cells is taken to have stood anywhere."""


class CellBox(NamedTuple):
    """A rectangle of grid cells: its first column and row, and its last."""

    left: int
    bottom: int
    right: int
    top: int

    def cells(self) -> Iterator[tuple[int, int]]:
        return product(range(self.left, self.right + 1), range(self.bottom, self.top + 1))


ANYWHERE = CellBox(-(2**62), -(2**62), 2**62, 2**62)


class RoamingIndex:
    """For each node, a box of cells around all of its sightings and stages. A box only grows.

    A position at any time is a weighted mean of those, so it is in the box. Bearings may cross anywhere.
    """

    def __init__(self, store: TableStore, scope: str) -> None:
        self._boxes = store.table(scope, "roamed boxes", CellBox)
        self._by_cell = store.archive(scope, "nodes by roamed cell", tuple[int, int, int])
        self._anywhere = store.archive(scope, "nodes roaming anywhere", int)

    def in_cell(self, column: int, row: int) -> Iterator[int]:
        """Yield the numbers of the nodes that may have stood in a cell, but for those of `anywhere`."""
        return (number for *_, number in self._by_cell.scan((column, row)))

    def cells(self, first: tuple[float, ...], last: tuple[float, ...] | None) -> set[tuple[int, int]]:
        """Return the cells in a range of keys for which `in_cell` has any node."""
        return {(column, row) for column, row, _ in self._by_cell.scan(first, last)}

    def within(self, left: float, bottom: float, right: float, top: float) -> set[int]:
        """Return the numbers of the nodes that may have stood in a rectangle, which is in metres."""
        (first, low), (last, high) = cell_of((left, bottom)), cell_of((right, top))
        numbers = set(self.anywhere())
        while (entry := next(self._by_cell.scan((first,), (last,)), None)) is not None:
            numbers.update(number for *_, number in self._by_cell.scan((entry[0], low), (entry[0], high)))
            first = entry[0] + 1
        return numbers

    def anywhere(self) -> Iterator[int]:
        """Yield the numbers of the nodes that may have stood in any cell."""
        return self._anywhere.scan()

    def add_sighting(self, number: int, sighting: Sighting) -> None:
        """Grow a node's box to hold wherever a sighting may put it."""
        if sighting.ray is None or sighting.position_source == "measured":
            self.add(number, sighting.position)
        elif self._boxes.get(number) != ANYWHERE:
            self._release(number)

    def add(self, number: int, position: Position) -> None:
        """Grow a node's box to hold a position."""
        (column, row), old = cell_of(position), self._boxes.get(number)
        if old and old.left <= column <= old.right and old.bottom <= row <= old.top:
            return
        left, bottom, right, top = old or (column, row, column, row)
        box = CellBox(min(left, column), min(bottom, row), max(right, column), max(top, row))
        if (box.right - box.left + 1) * (box.top - box.bottom + 1) > MAX_CELLS:
            self._release(number)
            return
        self._boxes.put((number,), box)
        for cell in set(box.cells()).difference(old.cells() if old else ()):
            self._by_cell.put((*cell, number), (*cell, number))

    def _release(self, number: int) -> None:
        """Record that a node may have stood anywhere."""
        self._boxes.put((number,), ANYWHERE)
        self._anywhere.put((number,), number)
