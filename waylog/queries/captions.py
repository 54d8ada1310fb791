"""Captions by text, position and time, in any combination."""

import heapq
import logging
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import attrgetter

from waylog.models.embedding import Embedder
from waylog.projections.views import ScopeView
from waylog.queries.milvus import MAX_MILVUS_RESULTS, MilvusIndex, MilvusUnavailable
from waylog.queries.text_match import NEAR_MISS_TEXTS, match_texts, validate_query
from waylog.queries.text_search import ScoredText, TextSearch
from waylog.schemas.fields import Value
from waylog.schemas.identity import short_hash
from waylog.schemas.records import Caption, Position

MILVUS_SEARCH_LIMITS = (256, 2048, MAX_MILVUS_RESULTS)
FLOAT32_ERROR = 1e-5

logger = logging.getLogger(__name__)


class ScoredCaption(Value, frozen=True):
    text: str
    score: float
    time: float
    position: Position
    yaw: float
    robot: str


class CaptionResults(Value, frozen=True):
    captions: list[ScoredCaption]
    similar: list[ScoredCaption]


@dataclass(frozen=True)
class CaptionQuery:
    """Ranked by the first of `text`, `near` and `time` that is given, and otherwise oldest first."""

    text: str | None
    near: tuple[float, float] | None
    radius: float
    time: float | None
    since: float | None
    until: float | None
    robot: str | None
    inside: Callable[[Position], bool] = field(default=lambda position: True)

    def admits(self, caption: Caption) -> bool:
        """By the filters of place and robot."""
        is_near = self.metres(caption) <= self.radius
        return is_near and self.robot in (None, caption.robot) and self.inside(caption.position)

    def order(self, caption: Caption) -> tuple[float, float, float, str, str]:
        """In which ties are broken."""
        return self.metres(caption), self.seconds(caption), caption.time, caption.robot, caption.text

    def metres(self, caption: Caption) -> float:
        return 0.0 if self.near is None else math.dist(self.near, caption.position[:2])

    def seconds(self, caption: Caption) -> float:
        return 0.0 if self.time is None else abs(caption.time - self.time)


class CaptionSearch:
    def __init__(self, scope: str, embed: Embedder, milvus: MilvusIndex | None) -> None:
        self._scope, self._embed, self._milvus = scope, embed, milvus

    def __call__(self, view: ScopeView, query: CaptionQuery, limit: int) -> CaptionResults:
        if query.text is not None and self._milvus and len(view.captions):
            try:
                if found := self._through(self._milvus, view, query, validate_query(query.text), limit):
                    return found
            except MilvusUnavailable as error:
                logger.warning("%s Searching in process.", error)
        if query.text is not None:
            return self._look_up(view, query, query.text, limit)
        captions = filter(query.admits, view.captions.between(query.since, query.until))
        away = query.seconds if query.near is None else query.metres
        nearest = heapq.nsmallest(limit, captions, query.order)
        return CaptionResults([_scored(caption, away(caption)) for caption in nearest], [])

    def _look_up(self, view: ScopeView, query: CaptionQuery, text: str, limit: int) -> CaptionResults:
        captions = view.captions
        since = -math.inf if query.since is None else query.since
        span = since, captions.horizon if query.until is None else min(query.until, captions.horizon)
        lookup = TextSearch(
            captions.texts,
            text,
            self._embed,
            view.settings,
            span,
            lambda n: query.admits(captions.numbered(n)),
        )

        def scored(texts: Iterable[ScoredText]) -> Iterator[ScoredCaption]:
            for cosine, tied in groupby(texts, attrgetter("cosine")):
                alike = (captions.numbered(number) for each in tied for number in each.numbers)
                yield from (_scored(caption, cosine) for caption in sorted(alike, key=query.order))

        return CaptionResults(
            *([*islice(scored(each), limit)] for each in (lookup.hits(), lookup.near_misses()))
        )

    def _through(
        self, milvus: MilvusIndex, view: ScopeView, query: CaptionQuery, text: str, limit: int
    ) -> CaptionResults | None:
        """Ask for ever more of the nearest, until nothing further off could change the answer."""
        filters = [milvus.catch_up(self._scope, view), *_milvus_filters(query)]
        [vector] = self._embed([text])
        for asked in MILVUS_SEARCH_LIMITS:
            nearest = milvus.nearest(vector, filters, asked)
            floor = nearest[-1][1] + FLOAT32_ERROR if len(nearest) == asked else -math.inf
            listed = (view.captions.numbered(number) for number, _ in nearest)
            captions = sorted(filter(query.admits, listed), key=query.order)
            found = self._rank(view, text, captions, limit)
            above = {view.captions.numbered(number).text for number, cosine in nearest if cosine > floor}
            has_enough = len(found.captions) == limit and found.captions[-1].score > floor
            if len(nearest) < asked or (
                has_enough and len(above & {c.text for c in captions}) > NEAR_MISS_TEXTS
            ):
                return found
        return None

    def _rank(self, view: ScopeView, text: str, captions: list[Caption], limit: int) -> CaptionResults:
        texts = list(dict.fromkeys(caption.text for caption in captions))
        matches = match_texts(text, texts, view.vectors(texts), self._embed, view.settings)

        def ranked(hit: bool) -> list[ScoredCaption]:
            found = [_scored(c, m.cosine) for c in captions if (m := matches.get(c.text)) and m.hit == hit]
            return sorted(found, key=lambda caption: -caption.score)[:limit]

        return CaptionResults(captions=ranked(hit=True), similar=ranked(hit=False))


def _milvus_filters(query: CaptionQuery) -> Iterator[str]:
    """In Milvus's language. The box round a position is cut to a circle afterwards."""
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
    return ScoredCaption(caption.text, score, caption.time, caption.position, caption.yaw, caption.robot)
