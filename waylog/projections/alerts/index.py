"""The index from an object to the rules that find it, by which a frame's cost does not grow with them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from waylog.projections.alerts.alert import Alert
from waylog.projections.step import ObjectLookup
from waylog.projections.words import is_kind_of, query_phrases, text_stems, thesaurus_of
from waylog.schemas.records import ObjectState, Place, Position

CELL_METRES = 2.0
CACHED_CELLS = 50_000
NOTHING: Set[int] = frozenset()


class Query(NamedTuple):
    """A kind of thing in a place, with the alerts that watch it. Their rules may differ in all else."""

    find: str
    place: Place | None
    bounds: tuple[float, float, float, float] | None
    """The first column and row of the cells that the place may overlap, and then the last."""
    alerts: list[Alert]

    def reaches(self, column: float, row: float) -> bool:
        """Return whether the place may overlap a cell of the floor plan, or one beside it."""
        if self.bounds is None:
            return True
        left, bottom, right, top = self.bounds
        return left - 1 <= column <= right + 1 and bottom - 1 <= row <= top + 1


class Judgement(NamedTuple):
    """An object as it was last compared with the queries. Most sightings move it too little to matter."""

    label: str
    at: Position
    leeway: float
    """The metres that it can move without crossing the edge of any query's place."""


class RuleIndex:
    """The alerts' queries, by word and by cell, and the queries that each object is known to answer.

    It lives in memory, and is made again when a rule, a place or a synonym has changed.
    """

    def __init__(self, alerts: Iterable[Alert], objects: ObjectLookup) -> None:
        self._objects, self._thesaurus = objects, thesaurus_of(objects.synonyms())
        self._queries = list(_group_by_query(alerts, objects))
        self._by_stem: defaultdict[str, list[int]] = defaultdict(list)
        self._answered: dict[int, Set[int]] = {}
        """By an object's number, the indexes of the queries that find it."""
        self._judged: dict[int, Judgement] = {}
        for index, query in enumerate(self._queries):
            for phrase in query_phrases(query.find, self._thesaurus)[:1]:
                self._by_stem[min(phrase)].append(index)
            for number in query.alerts[0].inside:
                self._answered[number] = {*self._answered.get(number, ()), index}
        self._with_label = lru_cache(CACHED_CELLS)(self._find_with_label)
        self._near = lru_cache(CACHED_CELLS)(self._find_near)

    def update(self, number: int) -> list[tuple[Alert, bool]]:
        """Look at a changed object. Return the alerts that it has entered, with True, or has left."""
        state, last = self._objects.present(number), self._judged.get(number)
        if state and last and state.label == last.label and math.dist(state.position, last.at) < last.leeway:
            return []
        self._judged.pop(number, None)
        before, after = self._answered.get(number, NOTHING), self._judge(number, state) if state else NOTHING
        if before == after:
            return []
        self._answered[number] = after
        changed = sorted(before ^ after)
        return [(alert, index in after) for index in changed for alert in self._queries[index].alerts]

    def _judge(self, number: int, state: ObjectState) -> Set[int]:
        """Return the indexes of the queries that find an object, and note how far that holds."""
        x, y, _ = state.position
        nearby = self._near(state.label, x // CELL_METRES, y // CELL_METRES)
        leeway = min([CELL_METRES, *(_metres_to_edge(place, x, y) for _, place in nearby if place)])
        self._judged[number] = Judgement(state.label, state.position, leeway / 2)  # Rounding cannot matter.
        return {index for index, place in nearby if self._objects.is_in(place, number)}

    def _find_with_label(self, label: str) -> list[int]:
        """Return the indexes of the queries for the kind of thing that has this label."""
        stems, queries = text_stems(label, self._thesaurus), self._queries
        indexes = sorted(index for stem in stems for index in self._by_stem.get(stem, ()))
        return [index for index in indexes if is_kind_of(label, queries[index].find, self._thesaurus)]

    def _find_near(self, label: str, column: float, row: float) -> list[tuple[int, Place | None]]:
        """Return the index and the place of each query for a label whose place is near a cell."""
        queries = ((index, self._queries[index]) for index in self._with_label(label))
        return [(index, query.place) for index, query in queries if query.reaches(column, row)]


def _group_by_query(alerts: Iterable[Alert], objects: ObjectLookup) -> Iterator[Query]:
    """Yield the distinct queries of the alerts, without those whose place has been forgotten."""
    groups: defaultdict[tuple[str, str | None], list[Alert]] = defaultdict(list)
    for alert in alerts:
        groups[alert.rule.find, alert.rule.place].append(alert)
    for (find, name), group in groups.items():
        if name is None:
            yield Query(find, None, None, group)
        elif place := objects.place(name):
            left, bottom, right, top = (edge // CELL_METRES for edge in place.bounds)
            yield Query(find, place, (left, bottom, right, top), group)


def _metres_to_edge(place: Place, x: float, y: float) -> float:
    """Return no more than the distance from a point to a place's edge. A floor has edges of other kinds."""
    if place.floor is not None:
        return 0.0
    if place.centre and place.radius:
        return abs(math.dist((x, y), place.centre) - place.radius)
    corners = place.polygon or []
    return min(
        max(min(ax, bx) - x, x - max(ax, bx), min(ay, by) - y, y - max(ay, by), 0.0)  # To the side's box.
        for (ax, ay), (bx, by) in pairwise([*corners, corners[0]])
    )
