"""Floor plans: the event that sets or forgets one, and what the map keeps of it."""

import hashlib
import math
import zlib
from typing import Annotated

from msgspec import Meta

from waylog.schemas import fields
from waylog.schemas.edits import MapEdit
from waylog.schemas.events import NestedRecord
from waylog.schemas.records import Mutation

MAX_GRID_SIDE = 4096
"""In cells. A phone's browser draws no larger picture."""
MAX_GRID_BYTES = 1 << 20
MIN_RESOLUTION, MAX_RESOLUTION = 1e-4, 1e4
FREE, OCCUPIED, UNKNOWN = 0, 100, 255
"""A cell holds its occupancy in per cent, as in ROS. `UNKNOWN` is ROS's -1."""

GridSide = Annotated[int, Meta(ge=1, le=MAX_GRID_SIDE)]


class OccupancyGrid(NestedRecord, frozen=True):
    """The cells of a floor plan, and where they lie in the map."""

    origin: fields.Point
    """The x and y in metres of the first cell's outer corner, and the yaw of a row in radians."""
    resolution: Annotated[float, Meta(ge=MIN_RESOLUTION, le=MAX_RESOLUTION)]
    """The side of a cell, in metres."""
    columns: GridSide
    rows: GridSide
    cells: Annotated[bytes, Meta(max_length=MAX_GRID_BYTES)]
    """A byte for each cell, row by row from the origin, compressed with zlib."""

    def __post_init__(self) -> None:
        stream, count = zlib.decompressobj(), self.columns * self.rows
        try:
            unpacked = stream.decompress(self.cells, count + 1)
        except zlib.error:
            raise ValueError("a grid's cells must be compressed with zlib") from None
        if len(unpacked) != count or not stream.eof or stream.unused_data:
            raise ValueError(f"the grid's cells are not {self.columns} by {self.rows}")


class SetFloorPlan(MapEdit, frozen=True, tag="floor_plan"):
    """A command that gives one floor its plan, in place of any that it has. Without a grid, it forgets it."""

    grid: OccupancyGrid | None = None
    floor: fields.Coordinate = 0.0
    """The z of the floor, in metres."""
    name: fields.Name = "floor plan"
    """The file or topic that it came from."""
    from_robot: bool = False
    """Whether a robot published it. Such a plan never replaces one that a person has set."""

    @property
    def summary(self) -> "FloorPlan | None":
        """The plan that it sets, without the cells."""
        if not (grid := self.grid):
            return None
        layout = grid.origin, grid.resolution, grid.columns, grid.rows
        checksum = hashlib.sha256(grid.cells).hexdigest()[:16]
        return FloorPlan(self.name, self.floor, self.from_robot, *layout, checksum)


class FloorPlan(fields.Value, frozen=True):
    """One floor's plan, without its cells. The fields are those of its event and its grid."""

    name: str
    floor: float
    from_robot: bool
    origin: list[float]
    resolution: float
    columns: int
    rows: int
    checksum: str
    """Of the cells."""

    @property
    def corners(self) -> list[tuple[float, float]]:
        """The x and y of each of its corners in the map, anticlockwise from its origin."""
        (x, y, yaw), width, height = self.origin, self.columns * self.resolution, self.rows * self.resolution
        cos, sin = math.cos(yaw), math.sin(yaw)
        own = (0, 0), (width, 0), (width, height), (0, height)
        return [(x + u * cos - v * sin, y + u * sin + v * cos) for u, v in own]


class FloorPlanChanged(Mutation, frozen=True, tag="floor_plan"):
    """A mutation that sets, replaces or forgets a floor's plan."""

    before: FloorPlan | None
    after: FloorPlan | None
