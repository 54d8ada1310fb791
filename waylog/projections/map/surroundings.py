"""The positioned nodes around one observation, as arrays that rule most of them out at once."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from waylog.projections.map.estimate import ZERO, extent_of
from waylog.projections.map.grid import GridCell
from waylog.projections.map.nodes import REGIONS
from waylog.projections.map.rays import to_camera_coordinates
from waylog.projections.map.spatial_match import GATE_EXTENTS, range_of
from waylog.schemas.events import View
from waylog.schemas.records import Position, Sighting
from waylog.schemas.settings import Settings


class Surroundings:
    """The nodes of some grid cells that have a position of their own, as they were before an observation.

    Each search may give nodes that do not qualify, and leaves out none that does.
    """

    def __init__(self, cells: Iterable[GridCell], *, unnamed: bool = False) -> None:
        """Take the nodes that a detector has named or, with `unnamed`, the others."""
        groups = (
            same for cell in cells for label, same in cell.nodes.items() if (label == REGIONS) == unnamed
        )
        entries = {number: entry for same in groups for number, entry in same.items()}
        numbers = sorted(number for number, entry in entries.items() if len(entry) > 2)
        columns = np.array([entries[number] for number in numbers]).reshape(-1, 6).T
        self._numbers, self._points = np.array(numbers, int), columns[:3]
        self._sizes, self._errors, self._latest = columns[3:]

    def __len__(self) -> int:
        return len(self._numbers)

    def in_gates(self, sightings: Sequence[Sighting], settings: Settings) -> Iterator[list[int]]:
        """Yield, for each sighting with a position or a bearing, the nodes in its gate, the nearest first."""
        columns = np.array(list(map(_probe, sightings))).T[:, :, None]
        origins, directions, (spreads, sizes, ranges) = columns[:3], columns[3:6], columns[6:]
        offsets = self._points[:, None, :] - origins
        along = (offsets * directions).sum(axis=0)
        apart = np.sqrt(np.square(offsets - along * directions).sum(axis=0))
        gates = np.maximum(
            GATE_EXTENTS * (self._sizes + sizes + spreads * along) / 2, self._errors * (ranges + along)
        )
        is_near = (apart <= np.maximum(gates, settings.graph_tolerance) + 1e-6) & (along >= 0)
        for distances, mask in zip(apart, is_near, strict=True):
            yield self._numbers[mask][distances[mask].argsort(kind="stable")].tolist()

    def in_view(self, view: View, camera_pose: list[float]) -> list[int]:
        """Return the numbers of the nodes whose middles lie inside a camera's picture."""
        right, down, ahead = to_camera_coordinates(self._points, camera_pose)
        fx, fy, cx, cy = view.intrinsics
        across, below = fx * right + cx * ahead, fy * down + cy * ahead
        is_in_columns = (across >= 0) & (across <= view.columns * ahead)
        return self._where(is_in_columns & (below >= 0) & (below <= view.rows * ahead))

    def within(self, point: Position, radius: float) -> list[int]:
        """Return the numbers of the nodes within a distance of a point."""
        return self._where(np.square(self._points - np.array(point)[:, None]).sum(axis=0) <= radius * radius)

    def seen_between(self, since: float, until: float) -> list[int]:
        """Return the numbers of the nodes last seen at or after one ledger time, and before another."""
        return self._where((self._latest >= since) & (self._latest < until))

    def _where(self, mask: NDArray[np.bool_]) -> list[int]:
        return list(self._numbers[mask].tolist())


def _probe(sighting: Sighting) -> tuple[float, ...]:
    """Return a sighting as an origin, a direction (zero for a position), a spread, a size and a range."""
    if ray := sighting.ray:
        return *ray.origin, *ray.direction, ray.spread, 0.0, 0.0
    return *sighting.position, *ZERO, 0.0, max(extent_of(sighting)), range_of(sighting)
