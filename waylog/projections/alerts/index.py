"""The index from an object to the rules that find it, by which a frame's cost does not grow with them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import lru_cache
from typing import NamedTuple

from waylog.projections.alerts.alert import Alert
from waylog.projections.step import ObjectLookup
from waylog.projections.words import has_words_of, query_phrases, text_stems, thesaurus_of
from waylog.schemas.records import Place

CELL_METRES = 2.0
CACHED_CELLS = 50_000
NOTHING: Set[int] = frozenset()


class Query(NamedTuple):
    """A kind of thing in a place, with the alerts that watch it. Their rules may differ in all else."""

    find: str
    place: Place | None
    bounds: tuple[float, float, float, float] | None
    alerts: list[Alert]

    def reaches(self, column: int, row: int) -> bool:
        """Return whether the place may overlap a cell of the floor plan."""
        if self.bounds is None:
            return True
        left, bottom, right, top = self.bounds
        return left <= column <= right and bottom <= row <= top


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
        for index, query in enumerate(self._queries):
            for phrase in query_phrases(query.find, self._thesaurus)[:1]:
                self._by_stem[min(phrase)].append(index)
            for number in query.alerts[0].inside:
                self._answered[number] = {*self._answered.get(number, ()), index}
        self._with_label = lru_cache(CACHED_CELLS)(self._find_with_label)
        self._near = lru_cache(CACHED_CELLS)(self._find_near)

    def update(self, number: int) -> list[tuple[Alert, bool]]:
        """Look at a changed object. Return the alerts that it has entered, with True, or has left."""
        before, after = self._answered.get(number, NOTHING), self._queries_finding(number)
        if before == after:
            return []
        self._answered[number] = after
        changed = sorted(before ^ after)
        return [(alert, index in after) for index in changed for alert in self._queries[index].alerts]

    def _queries_finding(self, number: int) -> Set[int]:
        """Return the indexes of the queries that find an object."""
        if not (state := self._objects.present(number)) or not self._with_label(state.label):
            return NOTHING
        nearby = self._near(state.label, state.position[0] // CELL_METRES, state.position[1] // CELL_METRES)
        return {index for index in nearby if self._objects.is_in(self._queries[index].place, number)}

    def _find_with_label(self, label: str) -> list[int]:
        """Return the indexes of the queries for the kind of thing that has this label."""
        stems, queries = text_stems(label, self._thesaurus), self._queries
        indexes = sorted(index for stem in stems for index in self._by_stem.get(stem, ()))
        return [index for index in indexes if has_words_of(label, queries[index].find, self._thesaurus)]

    def _find_near(self, label: str, column: int, row: int) -> list[int]:
        """Return the indexes of the queries for a label whose places may overlap a cell."""
        return [index for index in self._with_label(label) if self._queries[index].reaches(column, row)]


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
