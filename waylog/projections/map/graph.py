"""The stored graph and its indexes. A sighting costs the same however often its object was seen."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from waylog.projections.map.grid import SpatialGrid
from waylog.projections.map.nodes import ObjectNode, StoredSighting
from waylog.projections.outputs import UnknownName
from waylog.projections.store.tables import TableStore
from waylog.projections.store.text_index import TextIndex, TimedText
from waylog.schemas.fields import Value
from waylog.schemas.identity import EVENT_HASH_DIGITS
from waylog.schemas.records import Position, Sighting


def sighting_id(frame: str, index: int) -> str:
    return f"{frame}{index:03x}"


class FrameObservation(NamedTuple):
    """One `labels` event: each of its labels, and the node that it was taken for.

    It is also the edge "seen together", which thus costs a number for each label and not one for each pair.
    """

    time: float
    robot: str
    position: Position
    labels: list[str]
    nodes: list[int]
    offset: int


class NodeChange(NamedTuple):
    before: ObjectNode | None
    after: ObjectNode
    rule: str
    sighting: Sighting | None = None
    causes: tuple[int, ...] = ()
    """Ledger records that it rests on, beside the one that is being folded."""


class GraphCounts(Value, frozen=True, array_like=True):
    nodes: int = 0
    listed: int = 0
    sightings: int = 0
    last_sighting: str | None = None


class FrameIndexEntry(NamedTuple):
    """Where the sightings of one `labels` event are, so that each can be found by its id."""

    time: float
    offset: int
    first_number: int
    ids: list[int]
    """For each slot of the glimpse, the number that the sighting's id ends in."""


class ObjectGraph:
    def __init__(self, store: TableStore, scope: str) -> None:
        self.grid = SpatialGrid(store, scope)
        self._nodes = store.table(scope, "nodes", ObjectNode)
        self._numbers = store.archive(scope, "nodes by id", int)
        self._counts = store.table(scope, "graph counts", GraphCounts)
        self._sightings = store.archive(scope, "sightings", StoredSighting)
        self.labels = TextIndex(store, scope, "label", lambda number: TimedText(self._labels[number,], 0.0))
        """Every label that a node was seen under."""
        self._labels = store.table(scope, "labels by number", str)
        self._known = store.table(scope, "labels", bool)
        self._by_label = store.archive(scope, "nodes by label", int)
        self._glimpses = store.archive(scope, "glimpses", FrameObservation)
        self._frames = store.archive(scope, "frames by id", FrameIndexEntry)
        self._overruled = store.table(scope, "overruled", int)

    def __len__(self) -> int:
        return self.counts.listed

    @property
    def counts(self) -> GraphCounts:
        return self._counts.get() or GraphCounts()

    def node(self, number: int) -> ObjectNode:
        return self._nodes[number,]

    def resolve_merges(self, number: int) -> ObjectNode:
        """The node, or the one that it has since been merged into."""
        while (node := self.node(number)).into is not None:
            number = node.into
        return node

    def named(self, id: str) -> ObjectNode:
        """Return the object with this id, or else the one that holds the sighting with this id."""
        if (number := self._numbers.get(id)) is None and (found := self.locate(id)):
            number, _ = found
        if number is None or not self.node(number).state.sightings:
            raise UnknownName(f"there is no object {id!r}; `waylog find` and `waylog objects` give the ids")
        return self.node(number)

    def has_object(self, id: str) -> bool:
        """Whether this is the id of an object, of any status, and not only of a sighting."""
        return self._numbers.get(id) is not None

    def locate(self, id: str) -> tuple[int, int] | None:
        """Return the number of the node that holds the sighting with this id, and the sighting's number."""
        frame = self._frames.get(id[:EVENT_HASH_DIGITS])
        if frame and (glimpse := self._glimpses.get(frame.time, frame.offset)):
            for slot, index in enumerate(frame.ids):
                if sighting_id(id[:EVENT_HASH_DIGITS], index) == id:
                    return glimpse.nodes[slot], frame.first_number + slot
        return None

    def nodes(self) -> Iterator[ObjectNode]:
        """Those that are present or missing."""
        return (node for node in self._nodes.scan() if node.is_listed)

    def all_nodes(self) -> Iterator[ObjectNode]:
        return self._nodes.scan()

    def sightings(self, number: int, *, newest_first: bool = False) -> Iterator[StoredSighting]:
        return self._sightings.scan((number,), reverse=newest_first)

    def nodes_with_label(self, label: str) -> Iterator[int]:
        return self._by_label.scan((label,))

    def observation_of(self, seen: StoredSighting) -> FrameObservation:
        return self._glimpses[seen.sighting.time, seen.offset]

    def observations(
        self, since: float | None, until: float | None, *, backwards: bool = False
    ) -> Iterator[FrameObservation]:
        """As people have since overruled them: without what was retracted, and with the new labels."""
        return self._reviewed(self.raw_observations(since, until, backwards=backwards))

    def raw_observations(
        self, since: float | None, until: float | None, *, backwards: bool = False
    ) -> Iterator[FrameObservation]:
        first, last = (() if each is None else (each,) for each in (since, until))
        return self._glimpses.scan(first, last, reverse=backwards)

    def record(self, before: ObjectNode | None, after: ObjectNode, seen: StoredSighting) -> None:
        """One more sighting."""
        self._put(before, after, seen.sighting.id)
        self._sightings.put((after.number, seen.number), seen)
        if before is None or (seen.sighting.label != after.state.label and not _is_overruled(after)):
            self._index(seen.sighting.label, after.number)

    def rewrite(
        self, before: ObjectNode | None, after: ObjectNode, sightings: Sequence[StoredSighting] | None = None
    ) -> None:
        """Any other change, with all of the node's sightings if they change too."""
        number = after.number
        if sightings is not None or not before or _search_key(before) != _search_key(after):
            old = list(self.sightings(number))
            for label in _search_labels(before, old) if before else ():
                self._by_label.put((label, number), None)
            for label in _search_labels(after, old if sightings is None else sightings):
                self._index(label, number)
            if sightings is not None:
                self._replace_sightings(number, old, sightings)
            self._overruled.put(
                (number,), number if after.state.status != "merged" and _is_overruled(after) else None
            )
        self._put(before, after, None)

    def record_observation(self, glimpse: FrameObservation) -> None:
        self._glimpses.put((glimpse.time, glimpse.offset), glimpse)

    def record_frame(self, id: str, frame: FrameIndexEntry) -> None:
        self._frames.put((id,), frame)

    def forget_observation(self, glimpse: FrameObservation) -> None:
        self._glimpses.put((glimpse.time, glimpse.offset), None)

    def contents(self) -> Iterator[object]:
        for node in self._nodes.scan():
            yield node
            yield from ((seen.sighting, seen.is_move) for seen in self.sightings(node.number))

    def _put(self, before: ObjectNode | None, after: ObjectNode, sighting: str | None) -> None:
        self._nodes.put((after.number,), after)
        self.grid.move(before, after)
        if before is None or before.state.id != after.state.id:
            self._numbers.put((after.state.id,), after.number)
        old, gain = self.counts, after.is_listed - (before is not None and before.is_listed)
        nodes, sightings = old.nodes + (before is None), old.sightings + (sighting is not None)
        self._counts.put((), GraphCounts(nodes, old.listed + gain, sightings, sighting or old.last_sighting))

    def _index(self, label: str, number: int) -> None:
        self._by_label.put((label, number), number)
        if not self._known.get(label):
            self._known.put((label,), True)
            self._labels.put((len(self.labels),), label)
            self.labels.grow()

    def _replace_sightings(
        self, number: int, old: Sequence[StoredSighting], new: Sequence[StoredSighting]
    ) -> None:
        had = {seen.number: seen for seen in old}
        for seen in new:
            if (earlier := had.pop(seen.number, None)) != seen:
                self._sightings.put((number, seen.number), seen)
            if earlier is None:
                (glimpse := self.observation_of(seen)).nodes[seen.slot] = number
                self.record_observation(glimpse)
        for gone in had:
            self._sightings.put((number, gone), None)

    def _reviewed(self, glimpses: Iterable[FrameObservation]) -> Iterator[FrameObservation]:
        overruled = {number: self.node(number) for number in self._overruled.scan()}
        for glimpse in glimpses:
            if overruled and not overruled.keys().isdisjoint(glimpse.nodes):
                pairs = [
                    (overruled[number].state.label if number in overruled else label, number)
                    for label, number in zip(glimpse.labels, glimpse.nodes, strict=True)
                    if number not in overruled or overruled[number].is_listed
                ]
                glimpse = glimpse._replace(labels=[label for label, _ in pairs], nodes=[n for _, n in pairs])
            if glimpse.nodes:
                yield glimpse


def _is_overruled(node: ObjectNode) -> bool:
    return not node.is_listed or node.state.label != node.key


def _search_key(node: ObjectNode) -> tuple[bool, str]:
    return node.is_listed, node.state.label


def _search_labels(node: ObjectNode, sightings: Iterable[StoredSighting]) -> set[str]:
    """A person's label replaces all that the detector has said."""
    if _is_overruled(node):
        return {node.state.label} if node.is_listed else set()
    return {node.state.label, *(seen.sighting.label for seen in sightings)}
