"""The map as it was at a time, by all that is known now. An object is turned back only once it is read."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from waylog.projections.map.cells import cell_of
from waylog.projections.map.census import Census, GraphCounts
from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.grid import GridCell, SpatialGrid
from waylog.projections.map.label_index import labels_lost
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.map.stages import folded_onto
from waylog.projections.store.tables import TableStore
from waylog.schemas.settings import Settings

Cell = tuple[int, int]


class TurnedBack(NamedTuple):
    """A node as it is and as it was. If it has not changed since, the two are one."""

    present: ObjectNode
    past: ObjectNode
    lost_labels: set[str] | None = None
    """The labels that find it now and did not then, if it had been seen by then and has changed since."""

    @property
    def is_unseen(self) -> bool:
        """Whether it had yet to be seen."""
        return self.present.is_listed and not self.past.is_listed


class PastGraph(ObjectGraph):
    """A graph that is only read, without the sightings and missing intervals that are later than a time.

    A search by label, id or position turns back only the objects that it meets. Counts and checksums turn
    back all that have changed since.
    """

    def __init__(self, store: TableStore, scope: str, time: float, settings: Settings) -> None:
        super().__init__(store, scope)
        self._present, self._settings, self.horizon = ObjectGraph(store, scope), settings, time
        self._turned: dict[int, TurnedBack] = {}
        self.grid = PastGrid(self, self._present)
        self.nodes_with_label, self.present_count = self._nodes_with_label, self._present_count

    @property
    def counts(self) -> GraphCounts:
        now, change = self._present.counts, self._census_change.counts
        return replace(now, listed=now.listed + change.listed, doubtful=now.doubtful + change.doubtful)

    def node(self, number: int) -> ObjectNode:
        return self.turned_back(number).past

    def all_nodes(self, first: int = 0, last: float = math.inf) -> Iterator[ObjectNode]:
        return (self._turn(node).past for node in self._present.all_nodes(first, last))

    def changed_nodes(self) -> Iterator[ObjectNode]:
        numbers = {node.number for node in self._present.changed_nodes()}
        numbers.update(past.number for _, past, _ in self._changes if past.moves or past.missing_intervals)
        return map(self.node, sorted(numbers))

    def overruled(self) -> Iterator[int]:
        return (number for number in self._present.overruled() if not self.turned_back(number).is_unseen)

    def checksums(self) -> tuple[bytes, bytes]:
        present, past = ([change[side] for change in self._changes] for side in (0, 1))
        return self._checksum(present, past), self._observations.checksum(self.horizon)

    def turned_back(self, number: int) -> TurnedBack:
        """Return the numbered node as it is and as it was."""
        return self._turned.get(number) or self._turn(self._present.node(number))

    def _turn(self, node: ObjectNode) -> TurnedBack:
        """Return a node with its past, which is worked out once."""
        if not node.is_listed or settled_at(node) <= self.horizon:
            return TurnedBack(node, node)
        if node.number not in self._turned:
            past, earlier, later = _turned_back(self._present, node, self.horizon, self._settings)
            if past:
                unseen = {stored.sighting.label for stored in later}.union(node.state.labels)
                unseen.difference_update((stored.sighting.label for stored in earlier), past.state.labels)
                self._turned[node.number] = TurnedBack(node, past, labels_lost(node, past, unseen))
            else:
                gone = replace(
                    node, state=replace(node.state, status="merged", sightings=0), match_label=None
                )
                self._turned[node.number] = TurnedBack(node, gone)
        return self._turned[node.number]

    def _nodes_with_label(self, label: str) -> Iterator[int]:
        for number in self._present.nodes_with_label(label):
            turned = self.turned_back(number)
            if not (turned.is_unseen or label in (turned.lost_labels or ())):
                yield number

    def _present_count(self, label: str | None) -> int:
        return self._present.present_count(label) + self._census_change.present_count(label)

    @cached_property
    def _changes(self) -> list[TurnedBack]:
        """Every node that has changed since."""
        turned = map(self._turn, _changed_after(self._present, self.horizon))
        return [change for change in turned if change.past is not change.present]

    @cached_property
    def _census_change(self) -> Census:
        """What turning back every node adds to each count."""
        census = Census(TableStore(), "")
        for present, past, _ in self._changes:
            census.recount(present, past)
        return census


class PastGrid(SpatialGrid):
    """The spatial index of a past graph. Each cell is made from the nodes that may ever have stood in it."""

    def __init__(self, past: PastGraph, present: ObjectGraph) -> None:
        self._past, self._present = past, present
        self._made: dict[Cell, GridCell | None] = {}

    def cell(self, column: int, row: int) -> GridCell | None:
        if (column, row) not in self._made:
            self._made[column, row] = self._make((column, row))
        return self._made[column, row]

    def cells(self, first: float = -math.inf, last: float = math.inf) -> Iterator[GridCell]:
        keys = {(cell.column, cell.row) for cell in self._present.grid.cells(first, last)}
        keys |= self._present.roaming.cells((first,), (last,))
        keys.update(key for key in self._roamers if first <= key[0] <= last)
        return filter(None, (self.cell(*key) for key in sorted(keys)))

    def _make(self, key: Cell) -> GridCell | None:
        """Return a copy of today's cell, in which each node that has changed is moved to where it was."""
        grid = SpatialGrid(TableStore(), "")
        numbers = {*self._present.roaming.in_cell(*key), *self._roamers.get(key, ())}
        if cell := self._present.grid.cell(*key):
            grid._cells.put(key, deepcopy(cell))
            numbers.update(*cell.nodes.values())
        for present, past, _ in map(self._past.turned_back, sorted(numbers)):
            if past is not present:
                grid.move(present if cell_of(present.state.position) == key else None, past)
        return grid.cell(*key)

    @cached_property
    def _roamers(self) -> dict[Cell, list[int]]:
        """The numbers of the nodes that may have stood anywhere, by the cell that they did stand in."""
        by_cell = defaultdict(list)
        for number in self._present.roaming.anywhere():
            by_cell[cell_of(self._past.node(number).state.position)].append(number)
        return by_cell


def settled_at(node: ObjectNode) -> float:
    """Return the time from which an object has been as it is now."""
    if not node.missing_intervals:
        return node.state.last_seen
    gone = max(interval.since_stamp for interval in node.missing_intervals)
    return max(node.state.last_seen, math.nextafter(gone, math.inf))


def node_at(graph: ObjectGraph, node: ObjectNode, time: float, settings: Settings) -> ObjectNode | None:
    """Return an object as it was at a time, or None if it had not been seen by then."""
    return _turned_back(graph, node, min(time, graph.horizon), settings)[0]


def _changed_after(graph: ObjectGraph, time: float) -> Iterable[ObjectNode]:
    """Return the nodes that were seen or went missing after a time.

    The observations since then tell which were seen, unless it is quicker to look at every node.
    """
    numbers, to_read = set(graph.missing_after(time)), 8 * graph.counts.nodes
    for observation in graph.raw_observations(math.nextafter(time, math.inf), None):
        numbers.update(observation.nodes)
        if (to_read := to_read - len(observation.nodes) - 8) < 0:
            return (n for n in graph.all_nodes() if n.state.last_seen > time or n.number in numbers)
    return map(graph.node, sorted(numbers))


def _turned_back(
    graph: ObjectGraph, node: ObjectNode, time: float, settings: Settings
) -> tuple[ObjectNode | None, list[StoredSighting], list[StoredSighting]]:
    """Return an object as it was at a time, with the sightings up to then and after that had to be read."""
    if node.state.first_seen > time:
        return None, [], []
    base = graph.stages.before(node, math.nextafter(time, math.inf))
    earlier, later = list[StoredSighting](), list[StoredSighting]()
    for stored in graph.sightings(node.number, start=base.start if base else 0):
        (earlier if stored.sighting.time <= time else later).append(stored)
        if len(later) > 8 and graph.stages.is_in_order_from(node.number, stored.number):
            break
    if not (base or earlier):
        return None, earlier, later
    evidence = folded_onto(base.evidence(node) if base else None, node.number, earlier, settings)
    begun = [interval for interval in node.missing_intervals if interval.since_stamp <= time]
    intervals = chain.from_iterable(
        [interval]
        if interval.until_stamp is None or interval.until_stamp <= time
        else evidence.with_missing_intervals([interval], earlier).missing_intervals
        for interval in begun
    )
    past = node.with_evidence_of(evidence, settings, list(intervals))
    # Whether it existed is judged by all that is known now.
    return (
        past if node.existence.has_passed else past.with_state(confidence=node.state.confidence),
        earlier,
        later,
    )
