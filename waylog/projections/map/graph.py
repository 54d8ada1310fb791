"""The stored graph, which keeps its tables in step. A sighting costs the same however many came before."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from waylog.projections.map.census import Census, GraphCounts, is_counted
from waylog.projections.map.existence import MIN_CONFIDENCE
from waylog.projections.map.grid import SpatialGrid
from waylog.projections.map.label_index import LabelIndex, search_key
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.observation_table import FrameObservation, ObservationTable
from waylog.projections.map.roaming import RoamingIndex
from waylog.projections.map.sighting_table import SightingTable
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.map.stages import StageTable
from waylog.projections.outputs import UnknownName
from waylog.projections.store.change_counts import ChangeCounts
from waylog.projections.store.crop_vectors import CropVectors
from waylog.projections.store.tables import TableStore
from waylog.schemas.fields import Value
from waylog.schemas.records import Sighting

NODES_A_PART = 128
"""The changes to so many nodes, in order of number, are counted together."""


class NodeChange(Value, frozen=True):
    """A change to one node, with the rule that made it. `before` is None for a new node."""

    before: ObjectNode | None
    after: ObjectNode
    rule: str
    sighting: Sighting | None = None
    causes: tuple[int, ...] = ()
    """Ledger records that it rests on, beside the one that is being folded."""


class ThinnedPast(NamedTuple):
    """How far retention has thinned the sightings: in its periods, to a ledger offset, and to a timestamp."""

    periods: int = 0
    offset: int = 0
    time: float | None = None


class ObjectGraph:
    """The objects of one scope as numbered nodes, with their sightings, observations and indexes."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self.grid, self.crops = SpatialGrid(store, scope), CropVectors(store, scope)
        self._nodes = store.table(scope, "nodes", ObjectNode)
        self._numbers = store.archive(scope, "nodes by id", int)
        self._sightings, self._observations = SightingTable(store, scope), ObservationTable(store, scope)
        self._census, self._labels = Census(store, scope), LabelIndex(store, scope)
        self.labels, self.nodes_with_label = self._labels.texts, self._labels.nodes_with_label
        self.observation, self.observation_of = self._observations.get, self._observations.of
        self.has_observation, self.record_observation = self._observations.has, self._observations.put
        self.present_count = self._census.present_count
        self._changed = store.archive(scope, "changed nodes", int)
        self._moving = store.table(scope, "moving nodes", list[int])
        self._thinned = store.table(scope, "thinned", ThinnedPast)
        self._gone_missing = store.archive(scope, "nodes by missing time", int)
        self.roaming = RoamingIndex(store, scope)
        self.stages = StageTable(store, scope, self.roaming)
        self.changes = ChangeCounts(store, scope, "nodes", NODES_A_PART)
        """It counts every change to a node or to its sightings."""
        self.horizon = math.inf
        """A graph of the past leaves out the sightings and observations that are later."""
        self._checksum = store.checksum(scope, "nodes")

    def __len__(self) -> int:
        return self.counts.listed

    @property
    def counts(self) -> GraphCounts:
        return self._census.counts

    @property
    def node_count(self) -> int:
        return self._census.counts.nodes

    @property
    def thinned(self) -> ThinnedPast:
        return self._thinned.get() or ThinnedPast()

    def node(self, number: int) -> ObjectNode:
        return self._nodes.cache.get((number,)) or self._nodes[number,]

    def resolve_merges(self, number: int) -> ObjectNode:
        """Return the node with this number, or the one that it has since been merged into."""
        while (node := self.node(number)).merged_into is not None:
            number = node.merged_into
        return node

    def named(self, id: str) -> ObjectNode:
        """Return the object with this id, or else the one that holds the sighting with this id."""
        if (number := self._numbers.get(id)) is None and (found := self.locate(id)):
            number, _ = found
        if number is None or not self.node(number).state.sightings:
            raise UnknownName(f"there is no object {id!r}; `waylog find` and `waylog objects` give the ids")
        return self.node(number)

    def with_id_prefix(self, prefix: str) -> list[ObjectNode]:
        """Return the objects, of any status, whose ids begin with a text."""
        numbers = dict.fromkeys(self._numbers.scan((prefix,), (prefix + "\U0010ffff",)))
        return [node for node in map(self.node, numbers) if node.state.sightings]

    def has_object(self, id: str) -> bool:
        """Return whether this is the id of an object, of any status, and not only of a sighting."""
        return self._numbers.get(id) is not None

    def locate(self, id: str) -> tuple[int, int] | None:
        """Return the number of the node that holds the sighting with this id, and the sighting's number."""
        found = self._observations.locate(id, self.horizon)
        # The slot of a sighting that has expired is not pointed on when its node is merged.
        return (self.resolve_merges(found[0]).number, found[1]) if found else None

    def owner_of_crop(self, number: int) -> ObjectNode | None:
        """Return the node that keeps the crop with this number, if any does."""
        found = self.locate(self.crops.sighting(number))
        node = self.node(found[0]) if found else None
        return node if node and any(crop.number == number for crop in node.crops) else None

    def nodes(self) -> Iterator[ObjectNode]:
        """Yield the nodes that are present or missing, and are not unnamed."""
        return filter(is_counted, self.all_nodes())

    def all_nodes(self, first: int = 0, last: float = math.inf) -> Iterator[ObjectNode]:
        """Yield every node in a range of numbers, merged, retracted and unnamed ones too."""
        return self._nodes.scan((first,), (last,))

    def overruled(self) -> Iterator[int]:
        """Yield the numbers of the nodes that a person has retracted or relabelled."""
        return self._labels.overruled()

    def moving(self) -> list[ObjectNode]:
        """Return the nodes that are tracked in motion."""
        return list(map(self.node, self._moving.get() or ()))

    def changed_nodes(self) -> Iterator[ObjectNode]:
        """Yield every node that has ever moved or gone missing."""
        return map(self.node, self._changed.scan())

    def missing_after(self, time: float) -> Iterator[int]:
        """Yield the numbers of the nodes that have gone missing since a time, and of some that have not."""
        return self._gone_missing.scan((time,), ())

    def sightings(
        self, number: int, *, newest_first: bool = False, start: int = 0
    ) -> Iterator[StoredSighting]:
        """Yield a node's sightings in order of arrival, duplicates too, or those from the number `start`."""
        table = self._sightings
        found = table.newest_first(number) if newest_first else table.oldest_first(number, start)
        return found if self.horizon == math.inf else (s for s in found if s.sighting.time <= self.horizon)

    def observations(
        self, since: float | None, until: float | None, *, backwards: bool = False
    ) -> Iterator[FrameObservation]:
        """Yield a time range's observations, with people's labels and no duplicate or retracted object."""
        overruled = {number: self.node(number) for number in self.overruled()}
        for observation in self.raw_observations(since, until, backwards=backwards):
            if observation.offset < self.thinned.offset:
                holders = [self.resolve_merges(number).number for number in observation.nodes]
                observation = observation._replace(nodes=holders)
            if count := observation.duplicates:
                labels, nodes = observation.labels[:-count], observation.nodes[:-count]
                observation = observation._replace(labels=labels, nodes=nodes, duplicates=0)
            if overruled and not overruled.keys().isdisjoint(observation.nodes):
                pairs = [
                    (overruled[number].state.label if number in overruled else label, number)
                    for label, number in zip(observation.labels, observation.nodes, strict=True)
                    if number not in overruled or overruled[number].is_listed
                ]
                labels, nodes = [label for label, _ in pairs], [number for _, number in pairs]
                observation = observation._replace(labels=labels, nodes=nodes)
            if observation.nodes:
                yield observation

    def raw_observations(
        self, since: float | None, until: float | None, *, backwards: bool = False
    ) -> Iterator[FrameObservation]:
        """Yield the observations in a time range, with the labels that the detector gave."""
        last = self.horizon if until is None else min(until, self.horizon)
        return self._observations.between(since, last, backwards)

    def record(self, before: ObjectNode | None, after: ObjectNode, stored: StoredSighting) -> None:
        """Store a node that has gained one sighting, with that sighting."""
        self._put(before, after)
        self._sightings.add(after.number, stored)
        self.roaming.add_sighting(after.number, stored.sighting)
        if before:
            self.stages.note(before, stored)
        self._labels.note(before, after, stored)

    def rewrite(
        self, before: ObjectNode | None, after: ObjectNode, sightings: Sequence[StoredSighting] | None = None
    ) -> None:
        """Store a node that has changed other than by a new sighting, and update the indexes.

        If its sightings change too, `sightings` must be all of them.
        """
        number = after.number
        if sightings is not None or not before or search_key(before) != search_key(after):
            old = list(self.sightings(number))
            self._labels.refile(before, old, after, old if sightings is None else sightings)
            if sightings is not None:
                self._replace_sightings(number, old, sightings)
                self.stages.redo(after, old, sightings)
        self._put(before, after)

    def reassess(self, before: ObjectNode, after: ObjectNode) -> None:
        """Store a node of which only the evidence and the confidence have changed."""
        self._nodes.put((after.number,), after)
        self.changes.note(after.number)
        if (before.state.confidence < MIN_CONFIDENCE) != (after.state.confidence < MIN_CONFIDENCE):
            self._census.recount(before, after)

    def revise(self, before: ObjectNode, after: ObjectNode, unseen: Iterable[str] = ()) -> None:
        """Store a node without reading its sightings. It no longer has any under the `unseen` labels."""
        self._labels.revise(before, after, unseen)
        self._put(before, after)

    def change_sightings(
        self, node: ObjectNode, put: Sequence[StoredSighting], removed: Sequence[StoredSighting]
    ) -> None:
        """Give a node some sightings, in place of any with their numbers, and take others away."""
        self._replace_sightings(node.number, removed, put)
        self._labels.add(node, put)

    def add_observation(self, observation: FrameObservation, first: int, ids: list[str]) -> None:
        """Store a new observation, and index its sightings by id. `first` is the first one's number."""
        self._observations.add(observation, first, ids)
        self._census.count_sightings(first + len(ids), ids[-1])

    def checksums(self) -> tuple[bytes, bytes]:
        """Return the checksums of the nodes, and of the observations up to the horizon."""
        return self._checksum(()), self._observations.checksum(self.horizon)

    def sightings_before(self, number: int, stop: int) -> Iterator[StoredSighting]:
        """Yield a node's sightings with numbers below `stop`, newest first."""
        return self._sightings.before(number, stop)

    def thin(self, number: int, changed: Sequence[StoredSighting], dropped: Sequence[int]) -> None:
        """Drop the numbered sightings of a node, and store those that count them. Their ids stay known."""
        self._sightings.change(number, changed, dropped)
        self.changes.note(number)
        if dropped:
            self.stages.drop_through(number, max(stored.number for stored in changed))

    def set_thinned(self, thinned: ThinnedPast) -> None:
        self._thinned.put((), thinned)

    def contents(self) -> Iterator[object]:
        """Yield every node and sighting, for the full hash."""
        for node in self.all_nodes():
            yield node
            yield from (
                (stored.sighting, stored.is_move, stored.in_motion, stored.misses)
                for stored in self.sightings(node.number)
            )

    def _put(self, before: ObjectNode | None, after: ObjectNode) -> None:
        """Store a node, and update the grid, the index of ids and the counts."""
        self._nodes.put((after.number,), after)
        self.changes.note(after.number)
        self.grid.move(before, after)
        if before is None or before.state.id != after.state.id:
            self._numbers.put((after.state.id,), after.number)
        self._census.recount(before, after)
        if (after.moves or after.missing_intervals) and not (
            before and (before.moves or before.missing_intervals)
        ):
            self._changed.put((after.number,), after.number)
        if after.missing_intervals and not (before and before.missing_intervals == after.missing_intervals):
            latest = max(interval.since_stamp for interval in after.missing_intervals)
            self._gone_missing.put((latest, after.number), after.number)
        if after.state.moving or (before and before.state.moving):
            others = set(self._moving.get() or ()) - {after.number}
            self._moving.put(
                (), sorted([*others, after.number] if after.state.moving and after.is_listed else others)
            )

    def _replace_sightings(
        self, number: int, old: Sequence[StoredSighting], new: Sequence[StoredSighting]
    ) -> None:
        """Make `new` the sightings of a node, and point their observations at it."""
        remaining, changed = {stored.number: stored for stored in old}, []
        for stored in new:
            if (earlier := remaining.pop(stored.number, None)) != stored:
                changed.append(stored)
                self.roaming.add_sighting(number, stored.sighting)
            if earlier is None:
                (observation := self.observation_of(stored)).nodes[stored.slot] = number
                self.record_observation(observation)
        self._sightings.change(number, changed, remaining)
        self.changes.note(number)
