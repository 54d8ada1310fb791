"""The scenes that could answer a question, picked from a history too long to read in full."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from waylog.models.embedding import Embedder
from waylog.projections.views import ObjectNode, Pose, ScopeView, TextsView, floor_point, nearness
from waylog.projections.words import first_phrase, query_phrases
from waylog.queries.questions.ranking import NEIGHBOUR_SECONDS
from waylog.queries.questions.scenes import QueryBounds, Scene, scenes_in
from waylog.queries.text_search import by_descending_cosine, containing_all_words
from waylog.queries.visibility import Visibility
from waylog.schemas.records import Position

FULL_SCAN_LIMIT = 4000
"""The most observations, or captions, that are read in full for a question."""
BACKGROUND_SCENES = 500
"""How many ordinary scenes are read, to set the scale of the scores."""
MATCHES_PER_ORDER = 100
"""How many matches are kept for each order that a question may ask for."""
SIGHTINGS_PER_END = 5
"""How many sightings are kept from each end of an object's history."""


def needs_shortlist(view: ScopeView, bounds: QueryBounds) -> bool:
    """Return whether the bounds hold too many observations or captions to read them all."""
    graph, captions, span = view.map, view.captions, (bounds.since, bounds.until)
    tables = graph.raw_observations(*span), captions.rows(*span)
    return any(next(islice(rows, FULL_SCAN_LIMIT, None), None) for rows in tables)


class Shortlist:
    """A selection of the scenes that could answer a question, made through the text indexes.

    Whatever order a question asks for, its answer is among the best matches, the first, the last, or the
    nearest to the robot or to `time`. Each brings its neighbours, and some ordinary scenes set the scale.
    `has_every_match` turns false once a match has been left out.
    """

    def __init__(
        self, view: ScopeView, bounds: QueryBounds, embed: Embedder, pose: Pose | None, time: float
    ) -> None:
        self._view, self._bounds, self._embed = view, bounds, embed
        self._robot_position, self._time = pose.position if pose else (0.0, 0.0, 0.0), time
        self._visibility, self.has_every_match = Visibility(view.map), True

    def scenes(self, subject: str) -> list[Scene]:
        """Return the shortlisted scenes for a subject, by robot and then by time."""
        if not self._has_anything_like(subject):
            return []
        since, until = self._bounds.span
        times = {*self._background_times()}
        if query_phrases(subject):
            if self._bounds.mode != "vector":
                times.update(self._sighting_times(first_phrase(subject, self._visibility.thesaurus)))
            if self._bounds.mode != "graph":
                times.update(self._caption_times(subject))
        spans: list[list[float]] = []
        for time in sorted(times):
            if not spans or spans[-1][1] < time - NEIGHBOUR_SECONDS:
                spans.append([max(since, time - NEIGHBOUR_SECONDS), time])
            spans[-1][1] = min(until, time + NEIGHBOUR_SECONDS)
        windows = (replace(self._bounds, since=first, until=last) for first, last in spans)
        found = chain.from_iterable(scenes_in(self._view, window) for window in windows)
        return sorted(found, key=lambda scene: (scene.robot, scene.time))

    def _has_anything_like(self, subject: str) -> bool:
        """Return whether any label or caption has a word of a subject, or resembles it."""
        [vector], thesaurus = self._embed([subject]), self._visibility.thesaurus
        stems = set().union(*query_phrases(subject, thesaurus))
        return any(
            (index.cosines(vector, -math.inf, math.inf) >= self._view.settings.search_similar).any()
            or containing_all_words(index, [stems], thesaurus).any()
            for index in (self._view.map.labels, self._view.captions.texts)
        )

    def _background_times(self) -> Iterator[float]:
        """Yield the times of ordinary scenes: many before the time asked about, the next, and the first."""
        captions, (since, until) = self._view.captions, self._bounds.span
        for first, last, backwards in (
            (since, min(until, self._time), True),
            (max(since, self._time), until, False),
            (since, until, False),
        ):
            count = BACKGROUND_SCENES if backwards else 1
            observations = self._visibility.observations(first, last, backwards=backwards)
            yield from (observation.time for observation in islice(observations, count))
            rows = captions.rows(first, last, backwards=backwards)
            yield from (row.caption.time for row in islice(rows, count))

    def _sighting_times(self, label: str) -> Iterator[float]:
        """Yield the times worth reading at which objects with this label, or a similar one, were seen."""
        graph, (since, until) = self._view.map, self._bounds.span
        best, matches = self._search(graph.labels, label, (-math.inf, math.inf))

        def is_in_bounds(node: ObjectNode) -> bool:
            return since <= node.state.last_seen and node.state.first_seen <= until

        def nodes(entries: list[int]) -> Iterator[ObjectNode]:
            labels = (graph.labels.entry(entry).text for entry in dict.fromkeys(entries))
            return filter(is_in_bounds, chain.from_iterable(map(self._visibility.labelled, labels)))

        def times(node: ObjectNode, *, newest_first: bool = False) -> Iterator[float]:
            sightings = graph.sightings(node.number, newest_first=newest_first)
            return (stored.sighting.time for stored in sightings if since <= stored.sighting.time <= until)

        matching = list({node.number: node for node in nodes(matches)}.values())
        states = [node.state for node in matching]
        spans = [(node.state.first_seen, node.state.last_seen, floor_point(node)) for node in matching]
        chosen = self._extremes(spans)
        self.has_every_match &= all(state.sightings <= 2 * SIGHTINGS_PER_END for state in states)
        for node in [*islice(nodes(best), MATCHES_PER_ORDER), *(matching[index] for index in chosen)]:
            yield from islice(times(node, newest_first=True), SIGHTINGS_PER_END)
            yield from islice(times(node), SIGHTINGS_PER_END)
            if node.state.first_seen < self._time < min(until, node.state.last_seen):
                yield min(times(node), key=lambda time: abs(time - self._time), default=self._time)

    def _caption_times(self, subject: str) -> list[float]:
        """Return the times worth reading at which a caption matches the subject."""
        captions = self._view.captions
        best, matches = self._search(captions.texts, subject, self._bounds.span)
        matching = map(captions.by_number, matches)
        chosen = self._extremes([(caption.time, caption.time, caption.position) for caption in matching])
        return [captions.by_number(number).time for number in (*best, *(matches[index] for index in chosen))]

    def _search(self, index: TextsView, text: str, span: tuple[float, float]) -> tuple[list[int], list[int]]:
        """Return the numbers of the entries closest to a text in meaning, and of those with its words.

        The second are all that have the words of every phrase or, if there are none, of the first phrase.
        """
        cosines = index.cosines(self._embed([text])[0], *span)
        phrases = query_phrases(text, thesaurus := self._visibility.thesaurus)
        masks = [containing_all_words(index, [{stem} for stem in phrase], thesaurus) for phrase in phrases]
        has_first = masks[0] & (cosines > -np.inf)
        has_all = np.logical_and.reduce([has_first, *masks])
        masked = (np.where(mask, cosines, -np.inf) for mask in (has_all, has_first, np.True_))
        rankings = (islice(by_descending_cosine(index, values), MATCHES_PER_ORDER) for values in masked)
        best = [scored.numbers[-1] for ranking in rankings for scored in ranking]
        return best, np.flatnonzero(has_all if has_all.any() else has_first).tolist()

    def _extremes(self, matches: list[tuple[float, float, Position]]) -> set[int]:
        """Return the indexes of the earliest and latest matches, and of the nearest in time and position.

        Each match is a first time, a last time and a position.
        """
        keys = (
            [first for first, _, _ in matches],
            [-last for _, last, _ in matches],
            [max(first - self._time, self._time - last) for first, last, _ in matches],
            [nearness(position, self._robot_position, self._view.settings)[0] for _, _, position in matches],
        )
        indexes = range(len(matches))
        chosen = set().union(*(heapq.nsmallest(MATCHES_PER_ORDER, indexes, key.__getitem__) for key in keys))
        self.has_every_match &= len(chosen) == len(matches)
        return chosen
