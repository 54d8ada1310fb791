"""Captions by text, position and time, in any combination."""

import math
from dataclasses import dataclass

from waylog.models.embedding import Embedder
from waylog.projections.scope import Projection
from waylog.recall.matching import match
from waylog.schemas.fields import Value
from waylog.schemas.records import Caption, Position


class ScoredCaption(Value, frozen=True):
    text: str
    score: float
    time: float
    position: Position
    yaw: float
    robot: str


class FoundCaptions(Value, frozen=True):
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

    def admits(self, caption: Caption) -> bool:
        return self.robot in (None, caption.robot) and self.metres(caption) <= self.radius

    def metres(self, caption: Caption) -> float:
        return 0.0 if self.near is None else math.dist(self.near, caption.position[:2])

    def seconds(self, caption: Caption) -> float:
        return 0.0 if self.time is None else abs(caption.time - self.time)


def search_captions(
    projection: Projection, query: CaptionQuery, embed: Embedder, limit: int
) -> FoundCaptions:
    captions = list(filter(query.admits, projection.captions.between(query.since, query.until)))
    captions.sort(key=lambda caption: (query.metres(caption), query.seconds(caption)))
    if query.text is None:
        away = query.seconds if query.near is None else query.metres
        return FoundCaptions([_scored(caption, away(caption)) for caption in captions[:limit]], [])

    texts = list(dict.fromkeys(caption.text for caption in captions))
    matches = match(query.text, texts, projection.vectors.of(texts), embed, projection.settings)

    def ranked(hit: bool) -> list[ScoredCaption]:
        found = [_scored(c, m.cosine) for c in captions if (m := matches.get(c.text)) and m.hit == hit]
        return sorted(found, key=lambda caption: -caption.score)[:limit]

    return FoundCaptions(captions=ranked(hit=True), similar=ranked(hit=False))


def _scored(caption: Caption, score: float) -> ScoredCaption:
    return ScoredCaption(caption.text, score, caption.time, caption.position, caption.yaw, caption.robot)
