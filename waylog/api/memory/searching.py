"""Objects and captions, by text, position and time, and what has become of them."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from waylog.api import arguments
from waylog.api.memory.handle import DEFAULT_LIMIT, Handle
from waylog.errors import WaylogError
from waylog.projections.views import EventRefused, ScopeView
from waylog.queries.captions import CaptionResults, CaptionSearch
from waylog.queries.neighbours import ObjectDetails, near_filter, object_details
from waylog.queries.object_history import MapChange, ObjectHistory, map_changes, object_history
from waylog.queries.objects import NodeFilter, ObjectResults, all_objects, by_label, by_position, by_time
from waylog.queries.text_search import TextSearch
from waylog.schemas.records import ObjectState, Place, Position
from waylog.schemas.times import TimeArgument


class Searching(Handle):
    def objects(self, *, place: str | None = None) -> list[ObjectState]:
        """Every object, or those in a named place: what is present first, and then the most often seen."""
        with self._view() as view:
            inside = _inside(view, place)
            return [state for state in all_objects(view.map) if inside(state.position)]

    def find(
        self, text: str, *, near: str | None = None, place: str | None = None, limit: int = DEFAULT_LIMIT
    ) -> ObjectResults:
        """The `objects` that were seen as `text`, and apart from them the merely `similar`.

        They may have to be in a named `place`, or `near` a place, an object's id, or what a text finds.
        """
        with self._view() as view:
            embed, inside, is_near = (
                self._embedder(view),
                _inside(view, place),
                self._near(view, near),
            )
            return by_label(
                view,
                text,
                embed,
                arguments.count(limit),
                lambda n: inside(n.state.position) and is_near(n),
            )

    def show(self, object: str, *, limit: int = DEFAULT_LIMIT) -> ObjectDetails:
        """An object, with those `near` it, those `alike` in meaning, and those seen `together` with it."""
        with self._view() as view:
            now = view.now if self._at is None else self._at
            return object_details(view, view.map.named(arguments.id(object)), now, arguments.count(limit))

    def history(self, object: str) -> ObjectHistory:
        """An object's `changes`, `edits` and `sightings`."""
        with self._view() as view:
            return object_history(view, view.map.named(arguments.id(object)))

    def changes(
        self, since: TimeArgument | None = None, until: TimeArgument | None = None
    ) -> list[MapChange]:
        """What appeared, moved, went missing or returned, oldest first."""
        with self._view() as view:
            return map_changes(view, *arguments.time_range(since, until))

    def places(self) -> list[Place]:
        with self._view() as view:
            return list(view.map.places())

    def near(
        self, x: float, y: float, *, radius: float = math.inf, limit: int = DEFAULT_LIMIT
    ) -> list[ObjectState]:
        """The objects nearest to a point of the floor plan."""
        with self._view() as view:
            point, radius = arguments.point((x, y)), arguments.radius(radius)
            return by_position(view.map, *point, arguments.count(limit), radius)

    def when(self, time: TimeArgument, *, limit: int = DEFAULT_LIMIT) -> list[ObjectState]:
        """The objects that were seen nearest to a time."""
        with self._view() as view:
            return by_time(view.map, arguments.time(time), arguments.count(limit))

    def captions(
        self,
        text: str | None = None,
        *,
        near: tuple[float, float] | None = None,
        radius: float | None = None,
        time: TimeArgument | None = None,
        since: TimeArgument | None = None,
        until: TimeArgument | None = None,
        robot: str | None = None,
        place: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> CaptionResults:
        """The `captions` that pass every filter, ranked by the first of `text`, `near` and `time` given."""
        query = arguments.caption_query(text, near, radius, time, since, until, robot)
        with self._view() as view:
            query = replace(query, inside=_inside(view, place)) if place else query
            search = CaptionSearch(self.scope, self._embedder(view), self._milvus)
            return search(view, query, arguments.count(limit))

    def _near(self, view: ScopeView, near: str | None) -> NodeFilter:
        if near is None:
            return lambda node: True
        if not isinstance(near, str):
            raise WaylogError(
                "`near` is a place's name, an object's id or a text. `Memory.near` takes a point."
            )
        if place := view.map.place(near := near.strip()):
            return lambda node: place.contains(node.state.position)
        with suppress(EventRefused):
            return near_filter(view, [view.map.named(near.lower())])
        graph = view.map
        hits = TextSearch(graph.labels, near, self._embedder(view), view.settings).hits()
        anchors = map(graph.node, {number for each in hits for number in graph.nodes_with_label(each.text)})
        return near_filter(view, (node for node in anchors if node.state.status == "present"))


def _inside(view: ScopeView, name: str | None) -> Callable[[Position], bool]:
    if name is None:
        return lambda position: True
    if (place := view.map.place(str(name).strip())) is None:
        known = ", ".join(each.name for each in view.map.places()) or "none; `waylog place` names one"
        raise WaylogError(f"There is no place {name!r}. The places are: {known}.")
    return place.contains
