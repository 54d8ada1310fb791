"""The positioned nodes around one observation, as arrays that rule most of them out at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from waylog.projections.map.depth_views import DepthPicture
from waylog.projections.map.estimate import ZERO, extent_of
from waylog.projections.map.grid import ENTRY, GridCell, packed_entries
from waylog.projections.map.spatial_match import GATE_EXTENTS, range_of
from waylog.schemas.records import Position, Sighting
from waylog.schemas.settings import Settings


class Surroundings:
    """The nodes of some grid cells that have a position of their own, as they were before an observation.

    Each search may give nodes that do not qualify, and leaves out none that does.
    """

    def __init__(self, cells: Sequence[GridCell], *, unnamed: bool = False) -> None:
        """Take the nodes that a detector has named or, with `unnamed`, the others."""
        rows = np.frombuffer(packed_entries(cells), "<f8").reshape(-1, ENTRY.size // 8)
        self.are_all_placed = len(rows) == sum(sum(map(len, cell.nodes.values())) for cell in cells)
        """Whether no other node is in the cells: none that stands where a robot stood."""
        columns = rows.T.compress(rows[:, 6] == unnamed, axis=1)
        self._points, (self._sizes, self._errors, self._latest) = columns[:3], columns[3:6]
        self._numbers = columns[7].astype(int)

    def __len__(self) -> int:
        return len(self._numbers)

    def in_gates(self, sightings: Sequence[Sighting], settings: Settings) -> list[list[int]]:
        """Return, for each sighting with a position or a bearing, the nodes in its gate, nearest first."""
        probes = np.array(list(map(_probe, sightings))).T
        seen, nodes = self._candidates(probes, settings)
        probes = probes.take(seen, axis=1)
        origins, directions, (spreads, sizes, ranges) = probes[:3], probes[3:6], probes[6:]
        offsets = self._points.take(nodes, axis=1) - origins
        along = (offsets * directions).sum(axis=0)
        apart = np.sqrt(np.square(offsets - along * directions).sum(axis=0))
        gates = np.maximum(
            GATE_EXTENTS * (self._sizes[nodes] + sizes + spreads * along) / 2,
            self._errors[nodes] * (ranges + along),
        )
        [near] = ((apart <= np.maximum(gates, settings.graph_tolerance) + 1e-6) & (along >= 0)).nonzero()
        near = near[np.lexsort((self._numbers[nodes[near]], apart[near]))]
        found: list[list[int]] = [[] for _ in sightings]
        for index, number in zip(seen[near].tolist(), self._numbers[nodes[near]].tolist(), strict=True):
            found[index].append(number)
        return found

    def _candidates(self, probes: NDArray[np.float64], settings: Settings) -> tuple[NDArray[np.intp], ...]:
        """Return the indexes of the probes and nodes in each pair that x and y alone do not rule out."""
        x, y, *_, spreads, sizes, ranges = probes
        widest = np.maximum(GATE_EXTENTS * sizes / 2, self._errors.max(initial=0) * ranges)
        widest = np.where(spreads > 0, np.inf, widest + (settings.graph_tolerance + 1e-5))[:, None]
        node_x, node_y, half = self._points[0], self._points[1], GATE_EXTENTS * self._sizes / 2
        is_near = (node_x + half >= x[:, None] - widest) & (node_x - half <= x[:, None] + widest)
        is_near &= (node_y + half >= y[:, None] - widest) & (node_y - half <= y[:, None] + widest)
        return np.divmod(np.flatnonzero(is_near), len(self) or 1)

    def in_view(self, picture: DepthPicture) -> list[int]:
        """Return the numbers of the nodes whose middles lie inside a camera's picture."""
        view, (right, down, ahead) = picture.view.grid, picture.camera.relative(self._points)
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
        return sorted(self._numbers[mask].tolist())


def _probe(sighting: Sighting) -> tuple[float, ...]:
    """Return a sighting as an origin, a direction (zero for a position), a spread, a size and a range."""
    if ray := sighting.ray:
        return *ray.origin, *ray.direction, ray.spread, 0.0, 0.0
    return *sighting.position, *ZERO, 0.0, max(extent_of(sighting)), range_of(sighting)
