"""The map's answers to the alerts, which know objects by number and open none of its tables."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from waylog.projections.map.existence import MAX_MISSES_IN_A_ROW
from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.map.places import PlaceTable
from waylog.projections.map.sightings import StoredSighting
from waylog.projections.step import Arrival
from waylog.projections.store.synonyms import SynonymTable
from waylog.projections.words import is_kind_of, thesaurus_of
from waylog.schemas.records import ObjectState, Place, SynonymGroup

MAX_SIGHTINGS_READ = 200


class MapLookup:
    """The map's side of `ObjectLookup`, where each method is described."""

    def __init__(self, graph: ObjectGraph, places: PlaceTable, synonyms: SynonymTable) -> None:
        self._graph, self._places, self._synonyms = graph, places, synonyms

    def place(self, name: str) -> Place | None:
        return self._places.get(name)

    def synonyms(self) -> tuple[SynonymGroup, ...]:
        return self._synonyms.groups()

    def state(self, number: int) -> ObjectState:
        return self._graph.node(number).state

    def present(self, number: int) -> ObjectState | None:
        node = self._graph.node(number)
        return node.state if _is_present(node) else None

    def is_unconfirmed(self, number: int) -> bool:
        node = self._graph.node(number)
        misses = 0.0 if node.is_trusted else node.existence.recent_misses
        return misses > node.state.sightings or misses >= MAX_MISSES_IN_A_ROW

    def is_in(self, place: Place | None, number: int) -> bool:
        return place is None or self._places.holds(place, self._graph.node(number))

    def arrivals(self, kind: str, place: Place | None) -> dict[int, Arrival]:
        thesaurus = thesaurus_of(self.synonyms())
        return {
            node.number: self._arrival(node, place)
            for node in (self._nodes_around(place) if place else self._graph.nodes())
            if _is_present(node)
            and is_kind_of(node.state.label, kind, thesaurus)
            and self.is_in(place, node.number)
        }

    def last_sightings(self, numbers: Iterable[int]) -> Iterator[int]:
        for number in numbers:
            yield from (last.offset for last in islice(self._graph.sightings(number, newest_first=True), 1))

    def _nodes_around(self, place: Place) -> Iterator[ObjectNode]:
        """Yield the nodes that may be in a place, the oldest first."""
        left, bottom, right, top = place.bounds
        middle, diagonal = ((left + right) / 2, (bottom + top) / 2), math.hypot(right - left, top - bottom)
        nearby = self._graph.grid.near_any([middle], diagonal)
        return map(self._graph.node, sorted(number for _, number in nearby))

    def _arrival(self, node: ObjectNode, place: Place | None) -> Arrival:
        """Return the first of an object's sightings since it was last missing, or seen outside a place.

        Only its newest sightings are read, and then its first, if it has never moved.
        """
        ends = (interval.until for interval in node.missing_intervals if interval.until is not None)
        returned = max(ends, default=-math.inf)

        def is_of_stay(stored: StoredSighting) -> bool:
            is_measured = stored.sighting.position_source == "measured"
            is_outside = place and is_measured and not place.contains(stored.sighting.position[:2])
            return not is_outside and stored.ledger_time >= returned

        sightings = islice(self._graph.sightings(node.number, newest_first=True), MAX_SIGHTINGS_READ)
        stay = [next(sightings), *takewhile(is_of_stay, sightings)]
        if len(stay) == MAX_SIGHTINGS_READ and not node.moves:
            stay += filter(is_of_stay, islice(self._graph.sightings(node.number), 1))
        first = stay[-1]
        return Arrival(first.sighting.robot, first.sighting.time, first.offset)


def _is_present(node: ObjectNode) -> bool:
    return node.state.status == "present" and not (node.is_doubtful or node.is_unnamed)
