"""Of a history too long to read for each question, the scenes that could answer one."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from waylog.models.embedding import Embedder
from waylog.projections.views import ObjectNode, Pose, ScopeView, TextsView
from waylog.queries.questions.ranking import NEIGHBOUR_SECONDS
from waylog.queries.questions.scenes import QueryBounds, Scene, scenes_in
from waylog.queries.text_search import by_descending_cosine, containing_phrase
from waylog.queries.words import first_phrase, query_phrases
from waylog.schemas.records import Position

FULL_SCAN_LIMIT = 4000
"""Frames, or captions."""
BACKGROUND_SCENES = 500
MATCHES_PER_ORDER = 100
SIGHTINGS_PER_END = 5
"""From each end of an object's history."""


def needs_shortlist(view: ScopeView, bounds: QueryBounds) -> bool:
    graph, captions, span = view.map, view.captions, (bounds.since, bounds.until)
    rows = graph.raw_observations(*span), captions.rows(*span)
    return any(next(islice(each, FULL_SCAN_LIMIT, None), None) for each in rows)


class Shortlist:
    """Whatever order a question asks for, its answer is among the best matches, the first, the last, or the
    nearest to the robot or to a time. Each brings its neighbours, and some ordinary scenes set the scale."""

    def __init__(
        self, view: ScopeView, bounds: QueryBounds, embed: Embedder, pose: Pose | None, moment: float
    ) -> None:
        self._view, self._bounds, self._embed = view, bounds, embed
        self._here, self._moment = pose.position[:2] if pose else (0.0, 0.0), moment
        self.has_every_match = True

    def scenes(self, subjects: list[str]) -> list[Scene]:
        since, until = self._bounds.span
        times = {*self._background()}
        for subject in filter(query_phrases, subjects):
            if self._bounds.mode != "vector":
                times.update(self._sighted(first_phrase(subject)))
            if self._bounds.mode != "graph":
                times.update(self._captioned(subject))
        spans: list[list[float]] = []
        for time in sorted(times):
            if not spans or spans[-1][1] < time - NEIGHBOUR_SECONDS:
                spans.append([max(since, time - NEIGHBOUR_SECONDS), time])
            spans[-1][1] = min(until, time + NEIGHBOUR_SECONDS)
        windows = (replace(self._bounds, since=first, until=last) for first, last in spans)
        found = chain.from_iterable(scenes_in(self._view, window) for window in windows)
        return sorted(found, key=lambda scene: (scene.robot, scene.time))

    def _background(self) -> Iterator[float]:
        graph, captions, (since, until) = self._view.map, self._view.captions, self._bounds.span
        for first, last, backwards in (
            (since, min(until, self._moment), True),
            (max(since, self._moment), until, False),
            (since, until, False),
        ):
            count = BACKGROUND_SCENES if backwards else 1
            yield from (
                each.time for each in islice(graph.observations(first, last, backwards=backwards), count)
            )
            rows = captions.rows(first, last, backwards=backwards)
            yield from (row.caption.time for row in islice(rows, count))

    def _sighted(self, thing: str) -> Iterator[float]:
        graph, (since, until) = self._view.map, self._bounds.span
        best, matches = self._texts(graph.labels, thing, (-math.inf, math.inf))

        def nodes(labels: list[int]) -> list[ObjectNode]:
            numbers = (
                number for each in labels for number in graph.nodes_with_label(graph.labels.entry(each).text)
            )
            found = map(graph.node, dict.fromkeys(numbers))
            return [n for n in found if since <= n.state.last_seen and n.state.first_seen <= until]

        matching = nodes(matches)
        states = [each.state for each in matching]
        chosen = self._extremes([(each.first_seen, each.last_seen, each.position) for each in states])
        self.has_every_match &= all(each.sightings <= 2 * SIGHTINGS_PER_END for each in states)
        for node in [*nodes(best)[:MATCHES_PER_ORDER], *(matching[index] for index in chosen)]:
            for newest_first in (True, False):
                times = (
                    seen.sighting.time for seen in graph.sightings(node.number, newest_first=newest_first)
                )
                yield from islice((time for time in times if since <= time <= until), SIGHTINGS_PER_END)
            if node.state.first_seen < self._moment < min(until, node.state.last_seen):
                times = (seen.sighting.time for seen in graph.sightings(node.number))
                within = (time for time in times if since <= time <= until)
                yield min(within, key=lambda time: abs(time - self._moment), default=self._moment)

    def _captioned(self, subject: str) -> list[float]:
        captions = self._view.captions
        best, matches = self._texts(captions.texts, subject, self._bounds.span)
        found = [(each.time, each.time, each.position) for each in map(captions.numbered, matches)]
        numbers = [*best, *(matches[index] for index in self._extremes(found))]
        return [captions.numbered(number).time for number in numbers]

    def _texts(self, index: TextsView, text: str, span: tuple[float, float]) -> tuple[list[int], list[int]]:
        """The nearest in meaning, and all that have the words of every phrase, or else of the first."""
        cosines = index.cosines(self._embed([text])[0], *span)
        masks = [containing_phrase(index, [{stem} for stem in phrase]) for phrase in query_phrases(text)]
        thing = masks[0] & (cosines > -np.inf)
        whole = np.logical_and.reduce([thing, *masks])
        ranked = (
            by_descending_cosine(index, np.where(mask, cosines, -np.inf)) for mask in (whole, thing, np.True_)
        )
        best = [each.numbers[-1] for some in ranked for each in islice(some, MATCHES_PER_ORDER)]
        return best, np.flatnonzero(whole if whole.any() else thing).tolist()

    def _extremes(self, things: list[tuple[float, float, Position]]) -> set[int]:
        """Each is a first time, a last time and a position. Returns indexes."""
        keys = (
            [first for first, _, _ in things],
            [-last for _, last, _ in things],
            [max(first - self._moment, self._moment - last) for first, last, _ in things],
            [math.dist(position[:2], self._here) for _, _, position in things],
        )
        chosen = {
            n for key in keys for n in heapq.nsmallest(MATCHES_PER_ORDER, range(len(key)), key.__getitem__)
        }
        self.has_every_match &= len(chosen) == len(things)
        return chosen
