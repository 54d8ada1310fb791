"""Search captions by text, position and time, in any combination."""

import heapq
import logging
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import attrgetter

from waylog.models.embedding import Embedder
from waylog.projections.views import ScopeView
from waylog.projections.words import thesaurus_of
from waylog.queries.milvus import MAX_MILVUS_RESULTS, MilvusIndex, MilvusUnavailable
from waylog.queries.text_match import NEAR_MISS_TEXTS, match_texts, validate_query
from waylog.queries.text_search import ScoredText, TextSearch
from waylog.schemas.fields import Value
from waylog.schemas.identity import short_hash
from waylog.schemas.records import Caption, Position

MILVUS_SEARCH_LIMITS = (256, 2048, MAX_MILVUS_RESULTS)
"""How many captions to ask Milvus for, on each successive try."""
FLOAT32_ERROR = 1e-5
"""How far a cosine from Milvus may differ from the one computed in process."""

logger = logging.getLogger(__name__)


class ScoredCaption(Value, frozen=True):
    """A caption that a search found, with the pose of the robot that saw it."""

    text: str
    score: float
    """What the search ranked by: the cosine to `text`, else metres from `near`, else seconds from `time`.

    It is 0 if the search gave none of the three.
    """
    time: float
    """When the frame was taken, in Unix seconds."""
    position: Position
    """Where the robot stood: x, y and z in metres, in the map's coordinate frame."""
    yaw: float
    """The robot's heading, in radians."""
    robot: str


class CaptionResults(Value, frozen=True):
    """The result of a caption search. Each list has the best first."""

    captions: list[ScoredCaption]
    """The captions that match."""
    similar: list[ScoredCaption]
    """Near misses, which only resemble the text. Empty if the search gave no text."""


@dataclass(frozen=True)
class CaptionQuery:
    """The terms and filters of a caption search.

    Results are ranked by the first of `text`, `near` and `time` that is given, and otherwise oldest first.
    """

    text: str | None
    near: tuple[float, float] | None
    radius: float
    time: float | None
    since: float | None
    until: float | None
    robot: str | None
    inside: Callable[[Position], bool] = field(default=lambda position: True)

    def passes_filters(self, caption: Caption) -> bool:
        """Return whether a caption passes the filters on position and robot. Time is not checked."""
        is_near = self.metres_away(caption) <= self.radius
        return is_near and self.robot in (None, caption.robot) and self.inside(caption.position)

    def sort_key(self, caption: Caption) -> tuple[float, float, float, str, str]:
        """Return the key that orders captions by distance, then by time. It also breaks ties of cosine."""
        return (
            self.metres_away(caption),
            self.seconds_away(caption),
            caption.time,
            caption.robot,
            caption.text,
        )

    def metres_away(self, caption: Caption) -> float:
        """Return the caption's distance from `near` on the floor plan, or 0 if there is no `near`."""
        return 0.0 if self.near is None else math.dist(self.near, caption.position[:2])

    def seconds_away(self, caption: Caption) -> float:
        """Return how far the caption's time is from `time`, or 0 if there is no `time`."""
        return 0.0 if self.time is None else abs(caption.time - self.time)


class CaptionSearch:
    """A search of one scope's captions. Text is looked up in Milvus if that answers, or else in process."""

    def __init__(self, scope: str, embed: Embedder, milvus: MilvusIndex | None) -> None:
        self._scope, self._embed, self._milvus = scope, embed, milvus

    def __call__(self, view: ScopeView, query: CaptionQuery, limit: int) -> CaptionResults:
        """Return at most `limit` captions that match the query, and as many near misses."""
        if query.text is not None and self._milvus and len(view.captions):
            try:
                if results := self._search_milvus(
                    self._milvus, view, query, validate_query(query.text), limit
                ):
                    return results
            except MilvusUnavailable as error:
                logger.warning("%s Searching in process.", error)
        if query.text is not None:
            return self._search_index(view, query, query.text, limit)
        captions = filter(query.passes_filters, view.captions.between(query.since, query.until))
        distance = query.seconds_away if query.near is None else query.metres_away
        nearest = heapq.nsmallest(limit, captions, query.sort_key)
        return CaptionResults([_scored(caption, distance(caption)) for caption in nearest], [])

    def _search_index(self, view: ScopeView, query: CaptionQuery, text: str, limit: int) -> CaptionResults:
        """Search by text in the projection's own index, without Milvus."""
        captions = view.captions
        since = -math.inf if query.since is None else query.since
        span = since, captions.horizon if query.until is None else min(query.until, captions.horizon)

        def admits(number: int) -> bool:
            return query.passes_filters(captions.by_number(number))

        def scored(matches: Iterable[ScoredText]) -> Iterator[ScoredCaption]:
            for cosine, tied in groupby(matches, attrgetter("cosine")):
                equals = (captions.by_number(number) for match in tied for number in match.numbers)
                yield from (_scored(caption, cosine) for caption in sorted(equals, key=query.sort_key))

        thesaurus = thesaurus_of(view.map.synonyms())
        search = TextSearch(captions.texts, text, self._embed, view.settings, span, admits, thesaurus)
        hits, near_misses = scored(search.hits()), scored(search.near_misses())
        return CaptionResults(list(islice(hits, limit)), list(islice(near_misses, limit)))

    def _search_milvus(
        self, milvus: MilvusIndex, view: ScopeView, query: CaptionQuery, text: str, limit: int
    ) -> CaptionResults | None:
        """Search by text in Milvus. Return None if its largest search is too small to be sure of the result.

        It asks for ever more of the nearest captions, until nothing further off could change the result.
        """
        filters = [milvus.catch_up(self._scope, view), *_milvus_filters(query)]
        [vector] = self._embed([text])
        for count in MILVUS_SEARCH_LIMITS:
            nearest = milvus.nearest(vector, filters, count)
            floor = nearest[-1][1] + FLOAT32_ERROR if len(nearest) == count else -math.inf
            listed = (view.captions.by_number(number) for number, _ in nearest)
            captions = sorted(filter(query.passes_filters, listed), key=query.sort_key)
            results = self._rank_by_text(view, text, captions, limit)
            above = {view.captions.by_number(number).text for number, cosine in nearest if cosine > floor}
            has_enough = len(results.captions) == limit and results.captions[-1].score > floor
            has_near_misses = len(above & {caption.text for caption in captions}) > NEAR_MISS_TEXTS
            if len(nearest) < count or (has_enough and has_near_misses):
                return results
        return None

    def _rank_by_text(
        self, view: ScopeView, text: str, captions: list[Caption], limit: int
    ) -> CaptionResults:
        """Sort the given captions into hits and near misses for the text, by descending cosine."""
        texts = list(dict.fromkeys(caption.text for caption in captions))
        thesaurus = thesaurus_of(view.map.synonyms())
        matches = match_texts(text, texts, view.vectors(texts), self._embed, view.settings, thesaurus)

        def ranked(hit: bool) -> list[ScoredCaption]:
            scores = {matched: match.cosine for matched, match in matches.items() if match.hit == hit}
            matching = (caption for caption in captions if caption.text in scores)
            scored = (_scored(caption, scores[caption.text]) for caption in matching)
            return sorted(scored, key=lambda caption: -caption.score)[:limit]

        return CaptionResults(captions=ranked(hit=True), similar=ranked(hit=False))


def _milvus_filters(query: CaptionQuery) -> Iterator[str]:
    """Yield the query's filters as Milvus expressions. The box round `near` is cut to a circle afterwards."""
    if query.since is not None:
        yield f"time >= {query.since!r}"
    if query.until is not None:
        yield f"time <= {query.until!r}"
    if query.robot is not None:
        yield f'robot == "{short_hash(query.robot)}"'
    if query.near is not None and math.isfinite(query.radius):
        for axis, centre in zip("xy", query.near, strict=True):
            reach = query.radius + 1e-6
            yield f"{axis} >= {centre - reach!r} and {axis} <= {centre + reach!r}"


def _scored(caption: Caption, score: float) -> ScoredCaption:
    """Return a caption as a search result with the given score."""
    return ScoredCaption(caption.text, score, caption.time, caption.position, caption.yaw, caption.robot)
