"""Objects and captions, by text, position and time, and what has become of them."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from waylog import arguments
from waylog.errors import WaylogError
from waylog.memory.handle import LIMIT, Handle
from waylog.projections.outputs import Refused
from waylog.projections.places import contains
from waylog.projections.scope import Projection
from waylog.recall.captions import CaptionSearch, FoundCaptions
from waylog.recall.edges import Shown, beside, show
from waylog.recall.lookup import Lookup
from waylog.recall.objects import Admits, Found, by_label, by_position, by_time, everything
from waylog.recall.stories import Happening, History, changes, history
from waylog.schemas.records import ObjectState, Place, Position
from waylog.schemas.times import When


class Searching(Handle):
    def objects(self, *, place: str | None = None) -> list[ObjectState]:
        """Every object, or those in a named place: what is present first, and then the most often seen."""
        with self._view() as projection:
            inside = _inside(projection, place)
            return [state for state in everything(projection.graph) if inside(state.position)]

    def find(
        self, text: str, *, near: str | None = None, place: str | None = None, limit: int = LIMIT
    ) -> Found:
        """The `objects` that were seen as `text`, and apart from them the merely `similar`.

        They may have to be in a named `place`, or `near` a place, an object's id, or what a text finds.
        """
        with self._view() as projection:
            embed, inside, is_near = (
                self._embedder(projection),
                _inside(projection, place),
                self._near(projection, near),
            )
            return by_label(
                projection,
                text,
                embed,
                arguments.count(limit),
                lambda n: inside(n.state.position) and is_near(n),
            )

    def show(self, object: str, *, limit: int = LIMIT) -> Shown:
        """An object, with those `near` it, those `alike` in meaning, and those seen `together` with it."""
        with self._view() as projection:
            now = projection.clocks.now if self._at is None else self._at
            return show(projection, projection.graph.named(arguments.id(object)), now, arguments.count(limit))

    def history(self, object: str) -> History:
        """An object's `changes`, `edits` and `sightings`."""
        with self._view() as projection:
            return history(projection, projection.graph.named(arguments.id(object)))

    def changes(self, since: When | None = None, until: When | None = None) -> list[Happening]:
        """What appeared, moved, went missing or returned, oldest first."""
        with self._view() as projection:
            return changes(projection, *arguments.span(since, until))

    def places(self) -> list[Place]:
        with self._view() as projection:
            return list(projection.world.places)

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
        place: str | None = None,
        limit: int = LIMIT,
    ) -> FoundCaptions:
        """The `captions` that pass every filter, ranked by the first of `text`, `near` and `time` given."""
        query = arguments.caption_query(text, near, radius, time, since, until, robot)
        with self._view() as projection:
            query = replace(query, inside=_inside(projection, place)) if place else query
            search = CaptionSearch(self.scope, self._embedder(projection), self._milvus)
            return search(projection, query, arguments.count(limit))

    def _near(self, projection: Projection, near: str | None) -> Admits:
        if near is None:
            return lambda node: True
        if not isinstance(near, str):
            raise WaylogError(
                "`near` is a place's name, an object's id or a text. `Memory.near` takes a point."
            )
        if place := projection.world.places.get(near := near.strip()):
            return lambda node: contains(place, node.state.position)
        with suppress(Refused):
            return beside(projection, [projection.graph.named(near.lower())])
        graph = projection.graph
        hits = Lookup(graph.labels, near, self._embedder(projection), projection.settings).hits()
        anchors = map(graph.node, {number for each in hits for number in graph.seen_as(each.text)})
        return beside(projection, (node for node in anchors if node.state.status == "present"))


def _inside(projection: Projection, name: str | None) -> Callable[[Position], bool]:
    if name is None:
        return lambda position: True
    if (place := projection.world.places.get(str(name).strip())) is None:
        known = ", ".join(each.name for each in projection.world.places) or "none; `waylog place` names one"
        raise WaylogError(f"There is no place {name!r}. The places are: {known}.")
    return partial(contains, place)
