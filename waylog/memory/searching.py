"""Objects and captions, by text, position and time."""

import math

from waylog import arguments
from waylog.memory.handle import LIMIT, Handle
from waylog.recall.captions import CaptionSearch, FoundCaptions
from waylog.recall.objects import Found, by_label, by_position, by_time, everything
from waylog.schemas.records import ObjectState
from waylog.schemas.times import When


class Searching(Handle):
    def objects(self) -> list[ObjectState]:
        """Every object, the most often seen first."""
        with self._view() as projection:
            return everything(projection.graph)

    def find(self, text: str, *, limit: int = LIMIT) -> Found:
        """The `objects` that were seen as `text`, and apart from them the merely `similar`."""
        with self._view() as projection:
            return by_label(projection, text, self._embedder(projection), arguments.count(limit))

    def near(self, x: float, y: float, *, radius: float = math.inf, limit: int = LIMIT) -> list[ObjectState]:
        """The objects nearest to a point of the floor plan."""
        with self._view() as projection:
            point, radius = arguments.point((x, y)), arguments.radius(radius)
            return by_position(projection.graph, *point, arguments.count(limit), radius)

    def when(self, time: When, *, limit: int = LIMIT) -> list[ObjectState]:
        """The objects that were seen nearest to a time."""
        with self._view() as projection:
            return by_time(projection.graph, arguments.time(time), arguments.count(limit))

    def captions(
        self,
        text: str | None = None,
        *,
        near: tuple[float, float] | None = None,
        radius: float | None = None,
        time: When | None = None,
        since: When | None = None,
        until: When | None = None,
        robot: str | None = None,
        limit: int = LIMIT,
    ) -> FoundCaptions:
        """The `captions` that pass every filter, ranked by the first of `text`, `near` and `time` given."""
        query = arguments.caption_query(text, near, radius, time, since, until, robot)
        with self._view() as projection:
            search = CaptionSearch(self.scope, self._embedder(projection), self._parts.milvus)
            return search(projection, query, arguments.count(limit))
