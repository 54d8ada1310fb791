"""The stored graph and its indexes. A sighting costs the same however often its object was seen."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from waylog.projections.map.existence import MIN_CONFIDENCE
from waylog.projections.map.grid import SpatialGrid
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.sighting_table import SightingTable
from waylog.projections.map.sightings import StoredSighting, sighting_id
from waylog.projections.map.stages import StageTable
from waylog.projections.outputs import UnknownName
from waylog.projections.store.crop_vectors import CropVectors
from waylog.projections.store.tables import TableStore
from waylog.projections.store.text_index import TextIndex, TimedText
from waylog.schemas.fields import UNNAMED, Value
from waylog.schemas.identity import EVENT_HASH_DIGITS, id_prefix
from waylog.schemas.records import Position, Sighting


class FrameObservation(NamedTuple):
    """One stored observation: each of its labels, and the node that the label was assigned to.

    It is also the edge "seen together", which thus costs a number for each label and not one for each pair.
    """

    time: float
    robot: str
    position: Position
    labels: list[str]
    nodes: list[int]
    offset: int
    duplicates: int = 0
    """How many of the last labels are second boxes on things that an earlier label has."""


class NodeChange(Value, frozen=True):
    """A change to one node, with the rule that made it. `before` is None for a new node."""

    before: ObjectNode | None
    after: ObjectNode
    rule: str
    sighting: Sighting | None = None
    causes: tuple[int, ...] = ()
    """Ledger records that it rests on, beside the one that is being folded."""


class GraphCounts(Value, frozen=True, array_like=True):
    """The graph's numbers of nodes, listed objects and sightings, and the id of its newest sighting."""

    nodes: int = 0
    listed: int = 0
    sightings: int = 0
    last_sighting: str | None = None
    doubtful: int = 0
    """How many of the listed objects are doubtful."""


class ThinnedPast(NamedTuple):
    """How far retention has thinned the sightings: in its periods, to a ledger offset, and to a timestamp."""

    periods: int = 0
    offset: int = 0
    time: float | None = None


class FrameIndexEntry(NamedTuple):
    """An index entry that finds the sightings of one observation by their ids."""

    time: float
    offset: int
    first_number: int
    ids: list[int]
    """For each slot of the observation, the number that the sighting's id ends in."""


class ObjectGraph:
    """The objects of one scope as numbered nodes, with their sightings, observations and indexes."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self.grid, self.crops = SpatialGrid(store, scope), CropVectors(store, scope)
        self._nodes = store.table(scope, "nodes", ObjectNode)
        self._numbers = store.archive(scope, "nodes by id", int)
        self._counts = store.table(scope, "graph counts", GraphCounts)
        self._sightings = SightingTable(store, scope)
        self.labels = TextIndex(store, scope, "label", lambda number: TimedText(self._labels[number,], 0.0))
        """Every label that a node was seen under."""
        self._labels = store.table(scope, "labels by number", str)
        self._known_labels = store.table(scope, "labels", bool)
        self._by_label = store.archive(scope, "nodes by label", int)
        self._observations = store.archive(scope, "glimpses", FrameObservation)
        self._frames = store.archive(scope, "frames by id", FrameIndexEntry)
        self._overruled = store.table(scope, "overruled", int)
        self._changed = store.archive(scope, "changed nodes", int)
        self._present = store.table(scope, "present by label", int)
        self._moving = store.table(scope, "moving nodes", list[int])
        self._thinned = store.table(scope, "thinned", ThinnedPast)
        self._gone_missing = store.archive(scope, "nodes by missing time", int)
        self.stages = StageTable(store, scope)
        self.horizon = math.inf
        """A reader may set it, to leave out the sightings and observations that are later."""
        self._checksums = (
            store.checksum(scope, "nodes"),
            store.checksum(scope, "glimpses", lambda observation: observation._replace(offset=0)),
        )

    def __len__(self) -> int:
        return self.counts.listed

    @property
    def counts(self) -> GraphCounts:
        return self._counts.get() or GraphCounts()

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
        entry = self._frames.get(id[:EVENT_HASH_DIGITS])
        if (
            entry
            and entry.time <= self.horizon
            and (observation := self._observations.get(entry.time, entry.offset))
        ):
            for slot, index in enumerate(entry.ids):
                if sighting_id(id[:EVENT_HASH_DIGITS], index) == id:
                    # The slot of a sighting that has expired is not pointed on when its node is merged.
                    return self.resolve_merges(observation.nodes[slot]).number, entry.first_number + slot
        return None

    def has_observation(self, key: tuple[str, str, str]) -> bool:
        """Return whether the observation with this key has been folded, and had any sighting."""
        return self._frames.get(id_prefix(key)) is not None

    def owner_of_crop(self, number: int) -> ObjectNode | None:
        """Return the node that keeps the crop with this number, if any does."""
        found = self.locate(self.crops.sighting(number))
        node = self.node(found[0]) if found else None
        return node if node and any(crop.number == number for crop in node.crops) else None

    def nodes(self) -> Iterator[ObjectNode]:
        """Yield the nodes that are present or missing, and are not unnamed."""
        return filter(_is_counted, self._nodes.scan())

    def all_nodes(self) -> Iterator[ObjectNode]:
        """Yield every node, merged, retracted and unnamed ones too."""
        return self._nodes.scan()

    def moving(self) -> list[ObjectNode]:
        """Return the nodes that are tracked in motion."""
        return list(map(self.node, self._moving.get() or ()))

    def changed_nodes(self) -> Iterator[ObjectNode]:
        """Yield every node that has ever moved or gone missing."""
        return map(self.node, self._changed.scan())

    def present_count(self, label: str | None) -> int:
        """Return how many objects are present and not doubtful, with this label of their own or with any."""
        return self._present.get(label or "") or 0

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

    def nodes_with_label(self, label: str) -> Iterator[int]:
        """Yield the numbers of the nodes that a search for exactly this label should find."""
        return self._by_label.scan((label,))

    def observation_of(self, stored: StoredSighting) -> FrameObservation:
        """Return the observation that a sighting was part of."""
        return self._observations[stored.sighting.time, stored.offset]

    def observation(self, time: float, offset: int) -> FrameObservation | None:
        """Return the observation with this time and ledger offset, if it had any sighting."""
        return self._observations.get(time, offset)

    def observations(
        self, since: float | None, until: float | None, *, backwards: bool = False
    ) -> Iterator[FrameObservation]:
        """Yield a time range's observations, with people's labels and no duplicate or retracted object."""
        overruled = {number: self.node(number) for number in self._overruled.scan()}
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
        return self._observations.scan(() if since is None else (since,), (last,), reverse=backwards)

    def record(self, before: ObjectNode | None, after: ObjectNode, stored: StoredSighting) -> None:
        """Store a node that has gained one sighting, with that sighting."""
        self._put(before, after)
        self._sightings.add(after.number, stored)
        if before:
            self.stages.note(before, stored)
        is_new_label = before is None or (
            stored.sighting.label != before.state.label and not _is_overruled(after)
        )
        if is_new_label and not stored.is_region:
            self._index_label(stored.sighting.label, after.number)

    def rewrite(
        self, before: ObjectNode | None, after: ObjectNode, sightings: Sequence[StoredSighting] | None = None
    ) -> None:
        """Store a node that has changed other than by a new sighting, and update the indexes.

        If its sightings change too, `sightings` must be all of them.
        """
        number = after.number
        if sightings is not None or not before or _search_key(before) != _search_key(after):
            old = list(self.sightings(number))
            for label in _search_labels(before, old) if before else ():
                self._by_label.put((label, number), None)
            for label in _search_labels(after, old if sightings is None else sightings):
                self._index_label(label, number)
            if sightings is not None:
                self._replace_sightings(number, old, sightings)
                self.stages.redo(after, old, sightings)
            is_overruled = after.state.status != "merged" and _is_overruled(after)
            self._overruled.put((number,), number if is_overruled else None)
        self._put(before, after)

    def reassess(self, before: ObjectNode, after: ObjectNode) -> None:
        """Store a node of which only the evidence and the confidence have changed."""
        self._nodes.put((after.number,), after)
        if (before.state.confidence < MIN_CONFIDENCE) != (after.state.confidence < MIN_CONFIDENCE):
            self._recount(before, after)

    def revise(self, before: ObjectNode, after: ObjectNode, unseen: Iterable[str] = ()) -> None:
        """Store a node without reading its sightings. It no longer has any under the `unseen` labels."""
        number, is_overruled = after.number, _is_overruled(after)
        labels = _search_labels(after, ())
        for label in {*unseen, before.state.label} - labels - set(() if is_overruled else after.state.labels):
            self._by_label.put((label, number), None)
        for label in labels:
            self._index_label(label, number)
        if after.state.status == "merged":
            self._overruled.put((number,), None)
        self._put(before, after)

    def change_sightings(
        self, node: ObjectNode, put: Sequence[StoredSighting], removed: Sequence[StoredSighting]
    ) -> None:
        """Give a node some sightings, in place of any with their numbers, and take others away."""
        self._replace_sightings(node.number, removed, put)
        for label in _search_labels(node, put):
            self._index_label(label, node.number)

    def record_observation(self, observation: FrameObservation) -> None:
        """Store an observation, in place of any earlier version of it."""
        self._observations.put((observation.time, observation.offset), observation)

    def add_observation(self, observation: FrameObservation, first: int, ids: list[str]) -> None:
        """Store a new observation, and index its sightings by id. `first` is the first one's number."""
        self.record_observation(observation)
        indexes = [int(id[EVENT_HASH_DIGITS:], 16) for id in ids]
        entry = FrameIndexEntry(observation.time, observation.offset, first, indexes)
        self._frames.put((ids[0][:EVENT_HASH_DIGITS],), entry)
        self._counts.put((), replace(self.counts, sightings=first + len(ids), last_sighting=ids[-1]))

    def checksums(self) -> tuple[bytes, bytes]:
        """Return the checksums of the nodes, and of the observations up to the horizon."""
        of_nodes, of_observations = self._checksums
        return of_nodes(()), of_observations(
            self._observations.scan((math.nextafter(self.horizon, math.inf),), ())
        )

    def sightings_before(self, number: int, stop: int) -> Iterator[StoredSighting]:
        """Yield a node's sightings with numbers below `stop`, newest first."""
        return self._sightings.before(number, stop)

    def thin(self, number: int, changed: Sequence[StoredSighting], dropped: Sequence[int]) -> None:
        """Drop the numbered sightings of a node, and store those that count them. Their ids stay known."""
        self._sightings.change(number, changed, dropped)
        if dropped:
            self.stages.drop_through(number, max(stored.number for stored in changed))

    def set_thinned(self, thinned: ThinnedPast) -> None:
        self._thinned.put((), thinned)

    def contents(self) -> Iterator[object]:
        """Yield every node and sighting, for the full hash."""
        for node in self._nodes.scan():
            yield node
            yield from (
                (stored.sighting, stored.is_move, stored.in_motion, stored.misses)
                for stored in self.sightings(node.number)
            )

    def _put(self, before: ObjectNode | None, after: ObjectNode) -> None:
        """Store a node, and update the grid, the index of ids and the counts."""
        self._nodes.put((after.number,), after)
        self.grid.move(before, after)
        if before is None or before.state.id != after.state.id:
            self._numbers.put((after.state.id,), after.number)
        if before is None or not _count_alike(before, after):
            self._recount(before, after)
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

    def _recount(self, before: ObjectNode | None, after: ObjectNode) -> None:
        """Update the counts of objects for a change to one."""
        old = self.counts
        listed = old.listed + _is_counted(after) - (before is not None and _is_counted(before))
        doubtful = old.doubtful + after.is_doubtful - (before is not None and before.is_doubtful)
        self._counts.put(
            (), replace(old, nodes=old.nodes + (before is None), listed=listed, doubtful=doubtful)
        )
        if (old_label := before and _counted_label(before)) != (label := _counted_label(after)):
            for own, step in ((old_label, -1), (label, 1)):
                for key in (own, "") if own else ():
                    self._present.put((key,), self.present_count(key) + step)

    def _index_label(self, label: str, number: int) -> None:
        """File a node under a label, and add the label to the text index if it is new."""
        self._by_label.put((label, number), number)
        if not self._known_labels.get(label):
            self._known_labels.put((label,), True)
            self._labels.put((len(self.labels),), label)
            self.labels.grow()

    def _replace_sightings(
        self, number: int, old: Sequence[StoredSighting], new: Sequence[StoredSighting]
    ) -> None:
        """Make `new` the sightings of a node, and point their observations at it."""
        remaining, changed = {stored.number: stored for stored in old}, []
        for stored in new:
            if (earlier := remaining.pop(stored.number, None)) != stored:
                changed.append(stored)
            if earlier is None:
                (observation := self.observation_of(stored)).nodes[stored.slot] = number
                self.record_observation(observation)
        self._sightings.change(number, changed, remaining)


def _count_alike(a: ObjectNode, b: ObjectNode) -> bool:
    """Return True only if two versions of a node add the same to every count."""
    old, new = a.state, b.state
    is_as_sure = (old.confidence < MIN_CONFIDENCE) == (new.confidence < MIN_CONFIDENCE)
    return (
        is_as_sure
        and old.status == new.status
        and old.label == new.label
        and not (a.is_region or b.is_region)
    )


def _is_counted(node: ObjectNode) -> bool:
    """Return whether the node is among the map's objects: listed, and more than an unnamed region."""
    return node.is_listed and not node.is_unnamed


def _counted_label(node: ObjectNode) -> str | None:
    """Return the label under which a node counts as present, if it does."""
    state = node.state
    is_present = state.status == "present" and state.confidence >= MIN_CONFIDENCE
    return state.label if is_present and not node.is_unnamed else None


def _is_overruled(node: ObjectNode) -> bool:
    """Return whether the node is unlisted, or a person has replaced its label."""
    return not node.is_listed or node.state.label != node.match_label


def _search_key(node: ObjectNode) -> tuple[bool, bool, str]:
    """Return the parts of a node whose change alters the labels that it is filed under."""
    return node.is_listed, _is_overruled(node), node.state.label


def _search_labels(node: ObjectNode, sightings: Iterable[StoredSighting]) -> set[str]:
    """Return the labels to file a node under. A person's label replaces all of the detector's."""
    own = set() if node.is_region and node.state.label == UNNAMED else {node.state.label}
    if _is_overruled(node):
        return own if node.is_listed else set()
    for stored in sightings:
        own.update(
            () if stored.is_region else [stored.sighting.label],
            stored.expired.votes if stored.expired else (),
        )
    return own
