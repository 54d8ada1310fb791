"""The stored graph and its indexes. A sighting costs the same however often its object was seen."""

from collections.abc import Iterator
from typing import NamedTuple

from waylog.projections.graph.grid import Grid
from waylog.projections.graph.nodes import Node
from waylog.projections.store import Store
from waylog.schemas.records import Position, Sighting


class Glimpse(NamedTuple):
    """One `labels` event: each of its labels, and the node that it was taken for."""

    time: float
    robot: str
    position: Position
    labels: list[str]
    nodes: list[int]
    offset: int


class Graph:
    def __init__(self, store: Store, scope: str) -> None:
        self.grid = Grid(store, scope)
        self._nodes = store.table(scope, "nodes", Node)
        self._count = store.table(scope, "node count", int)
        self._sightings = store.table(scope, "sightings", Sighting)
        self._labels = store.table(scope, "labels", str)
        self._by_label = store.table(scope, "nodes by label", int)
        self._glimpses = store.table(scope, "glimpses", Glimpse)

    def __len__(self) -> int:
        return self._count.get() or 0

    def node(self, number: int) -> Node:
        return self._nodes[number,]

    def nodes(self) -> Iterator[Node]:
        return self._nodes.scan()

    def labels(self) -> Iterator[str]:
        """Every label that a node was seen under."""
        return self._labels.scan()

    def seen_as(self, label: str) -> Iterator[int]:
        return self._by_label.scan((label,))

    def moments_from(self, time: float, *, backwards: bool) -> Iterator[Glimpse]:
        return self._glimpses.scan((), (time,), reverse=True) if backwards else self.glimpses(time, None)

    def glimpses(self, since: float | None, until: float | None) -> Iterator[Glimpse]:
        return self._glimpses.scan(() if since is None else (since,), () if until is None else (until,))

    def record(self, before: Node | None, after: Node, sighting: Sighting) -> None:
        self._nodes.put((after.number,), after)
        self._sightings.put((after.number, after.state.sightings), sighting)
        self.grid.move(before, after)
        if before is None:
            self._count.put((), after.number + 1)
        if before is None or sighting.label != after.state.label:
            self._by_label.put((sighting.label, after.number), after.number)
            if self._labels.get(sighting.label) is None:
                self._labels.put((sighting.label,), sighting.label)

    def record_glimpse(self, glimpse: Glimpse) -> None:
        self._glimpses.put((glimpse.time, glimpse.offset), glimpse)

    def contents(self) -> Iterator[object]:
        yield from self._nodes.scan()
        yield from self._sightings.scan()
