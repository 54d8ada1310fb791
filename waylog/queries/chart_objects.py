"""A copy of a map's objects for drawing, which follows the map by reading only the parts that changed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from waylog.projections.views import NODES_A_PART, ObjectNode, ScopeView, settled_at
from waylog.queries.visibility import Visibility
from waylog.schemas.records import ObjectStatus

OBJECT_DTYPE = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "level", "first_seen", "settled")),
        ("rank", "i8"),
        ("shown", "?"),
        ("hidden", "?"),
    ],
    align=True,
)
"""One node. `settled` is the time from which it has been as it is now. The lowest `rank` names a marker.

It is `hidden` if it is doubtful or ignored, and neither that nor `shown` if no list has it.
"""
MAX_RANKED_SIGHTINGS = 2**29 - 1

Name = tuple[str, str, ObjectStatus, tuple[float, float] | None]
"""An object's id, label and status, and its sizes along x and y if they were measured."""


class Basis(NamedTuple):
    """What every row depends on, beside its own node."""

    purge: int | None
    ignored: tuple[object, ...]
    """The kinds that are ignored, and if there are any, the synonyms by which they are matched."""
    past: tuple[object, ...] = ()
    """For rows of the past, their time and the settings under which they were worked out."""


@dataclass(frozen=True, eq=False)
class ChartObjects:
    """Every node of a map, by number. It is never changed, so any thread may draw from it."""

    rows: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, OBJECT_DTYPE))
    names: list[Name] = field(default_factory=list)
    basis: Basis | None = None
    counts: dict[int, int] = field(default_factory=dict)
    """How often each part of the nodes had changed, by its first number."""
    bound: frozenset[int] = frozenset()
    """The nodes that entities are bound to, which are never ignored."""
    pending: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    """In a copy of the past, the nodes that are still as they are now, since they were out of view."""

    def updated(self, view: ScopeView) -> Self:
        """Return the objects of a view. Only the parts that differ from this copy's are read."""
        graph, purge = view.map, view.last_full_purge
        kinds = tuple(graph.ignored_kinds())
        basis = Basis(purge.offset if purge else None, kinds and (kinds, *graph.synonyms()))
        rows = np.zeros(graph.node_count(), OBJECT_DTYPE)
        kept = min(len(rows), len(self.rows))
        rows[:kept] = self.rows[:kept]
        new = type(self)(
            rows, self.names[:kept], basis, graph.change_counts(), frozenset(graph.bound_entities())
        )
        visibility = Visibility(graph)
        for start in new._parts_unlike(self):
            nodes = list(graph.all_nodes(start, start + NODES_A_PART - 1))
            rows[start : start + len(nodes)] = [_row(node, visibility) for node in nodes]
            new.names[start : start + len(nodes)] = map(_name, nodes)
        return new

    def at(self, time: float, view: ScopeView, known: "ChartObjects", bounds: Sequence[float] | None) -> Self:
        """Return the objects as they were at a time. `view` must be the one that this copy is of.

        Only those that have changed since are read, and none that `known` already has as they were then.
        With `bounds`, those that cannot have been within them are left pending.
        """
        assert self.basis is not None
        basis = self.basis._replace(past=(time, view.settings))
        rows, names = self.rows.copy(), self.names.copy()
        past, is_seen = replace(self, rows=rows, names=names, basis=basis), rows["first_seen"] <= time
        rows["shown"] &= is_seen
        rows["hidden"] &= is_seen
        changed = np.flatnonzero(is_seen & (rows["settled"] > time))
        is_new = np.isin(changed - changed % NODES_A_PART, past._parts_unlike(known))
        is_new |= np.isin(changed, known.pending)
        rows[changed[~is_new]] = known.rows[changed[~is_new]]
        for number in changed[~is_new].tolist():
            names[number] = known.names[number]
        wanted, pending = changed[is_new], changed[:0]
        if bounds and len(wanted):
            is_near = np.isin(wanted, list(view.map.ever_within(*bounds))) | are_within(rows[wanted], bounds)
            wanted, pending = wanted[is_near], wanted[~is_near]
        visibility = Visibility(view.map)
        for number in wanted.tolist():
            if node := view.map.node_at(view.map.node(number), time):
                rows[number], names[number] = _row(node, visibility), _name(node)
            else:
                rows["shown"][number] = rows["hidden"][number] = False
        return replace(past, pending=pending)

    def unsettled_at(self, time: float) -> list[int]:
        """Return the numbers of the nodes that may have changed at a time or since."""
        return list(map(int, np.flatnonzero(self.rows["settled"] >= time)))

    def _parts_unlike(self, other: "ChartObjects") -> list[int]:
        """Return the first number of each part that may be different in another copy."""
        starts: Iterable[int] = range(0, len(self.rows), NODES_A_PART)
        if self.basis == other.basis:
            rebound = {number - number % NODES_A_PART for number in self.bound ^ other.bound}
            starts = (s for s in starts if self.counts.get(s) != other.counts.get(s) or s in rebound)
        return list(starts)


def are_within(rows: NDArray[np.void], bounds: Sequence[float]) -> NDArray[np.bool_]:
    """Return, for each row, whether it is inside a rectangle or on its edge."""
    (left, bottom, right, top), xs, ys = bounds, rows["x"], rows["y"]
    return np.asarray((xs >= left) & (xs <= right) & (ys >= bottom) & (ys <= top))


def _row(
    node: ObjectNode, visibility: Visibility
) -> tuple[float, float, float, float, float, int, bool, bool]:
    """Return a node as a row of `OBJECT_DTYPE`.

    What is shown ranks first, then what is present, and then the most often seen. Ties go by id. An id begins
    with a hash, so the names of equals are spread over the map.
    """
    state, is_shown = node.state, visibility.shows(node)
    is_hidden = not is_shown and node.is_listed and not node.is_unnamed
    rank = (
        is_hidden << 30 | (state.status != "present") << 29 | max(MAX_RANKED_SIGHTINGS - state.sightings, 0)
    )
    settled = settled_at(node) if node.is_listed else state.first_seen
    x, y, _ = state.position
    return (
        x,
        y,
        node.level,
        state.first_seen,
        settled,
        rank << 32 | int(state.id[:8], 16),
        is_shown,
        is_hidden,
    )


def _name(node: ObjectNode) -> Name:
    state = node.state
    return state.id, state.label, state.status, (state.extent[0], state.extent[1]) if state.extent else None
