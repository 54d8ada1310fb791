"""Packing the cells of a map into a grid that fits one record."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from waylog.perception.transform import RigidTransform, rounded
from waylog.schemas.fields import MAX_COORDINATE
from waylog.schemas.floor_plans import (
    MAX_GRID_BYTES,
    MAX_GRID_SIDE,
    MIN_RESOLUTION,
    OCCUPIED,
    UNKNOWN,
    OccupancyGrid,
)

Cells = NDArray[np.uint8]
"""Each cell's occupancy, in rows from the origin. More than 100 is unknown."""

MAX_CELL_METRES = 100.0


def pack_grid(cells: Cells, resolution: float, origin: Sequence[float]) -> OccupancyGrid | None:
    """Return the cells without their unknown margins, at the finest resolution that fits a record.

    `origin` is x, y and yaw. Returns None if no cell is known, and raises `ValueError` for an unfit number.
    """
    if not MIN_RESOLUTION <= resolution <= MAX_CELL_METRES:
        raise ValueError(
            f"its resolution is {resolution:g}, and a cell's side must be from {MIN_RESOLUTION:g} "
            f"to {MAX_CELL_METRES:g} m"
        )
    if not all(abs(number) <= MAX_COORDINATE / 2 for number in origin):
        raise ValueError(f"its origin {', '.join(f'{number:g}' for number in origin)} is no place in a map")
    is_known = cells <= OCCUPIED
    rows, columns = (np.flatnonzero(is_known.any(axis)) for axis in (1, 0))
    if not len(rows):
        return None
    x, y, _ = RigidTransform.planar(*origin)((columns[0] * resolution, rows[0] * resolution, 0))
    cells = cells[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    cells = np.where(cells > OCCUPIED, np.uint8(UNKNOWN), cells)
    while max(cells.shape) > MAX_GRID_SIDE or len(packed := _compressed(cells)) > MAX_GRID_BYTES:
        cells, resolution = _halved(cells), 2 * resolution
    height, width = cells.shape
    if resolution > MAX_CELL_METRES:
        raise ValueError(f"it is so long that its cells would have to be {resolution:g} m wide")
    return OccupancyGrid(rounded([x, y, origin[2]]), resolution, width, height, packed)


def _compressed(cells: Cells) -> bytes:
    """Compress by runs of equal cells, which suits a map and takes the same short time for noise."""
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return compressor.compress(cells.tobytes()) + compressor.flush()


def _halved(cells: Cells) -> Cells:
    """Return one cell for each four, with the highest occupancy among them, so that no wall is lost."""
    signed = np.pad(cells, [(0, side % 2) for side in cells.shape], constant_values=UNKNOWN).view(np.int8)
    signed = np.maximum(signed[::2], signed[1::2])
    halved: Cells = np.maximum(signed[:, ::2], signed[:, 1::2]).view(np.uint8)
    return halved
