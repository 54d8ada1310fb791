"""The square cells into which the floor plan is divided, to index what stands on it."""

from collections.abc import Iterator, Sequence
from itertools import product

CELL_METRES = 5.0


def cell_of(point: Sequence[float]) -> tuple[int, int]:
    """Return the column and row of the cell that holds a point."""
    return int(point[0] // CELL_METRES), int(point[1] // CELL_METRES)


def cells_around(point: Sequence[float], radius: float) -> Iterator[tuple[int, int]]:
    """Yield the column and row of each cell that the square around a circle touches."""
    return product(cell_range(point[0], radius), cell_range(point[1], radius))


def cell_range(middle: float, radius: float) -> range:
    """Return the cell indexes along one axis that lie within the radius of a coordinate."""
    return range(int((middle - radius) // CELL_METRES), int((middle + radius) // CELL_METRES) + 1)
