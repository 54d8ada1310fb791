"""The filters by place and by nearness that narrow a search."""

from collections.abc import Callable
from contextlib import suppress

from waylog.errors import InvalidInputError, NotFoundError
from waylog.models.embedding import Embedder
from waylog.projections.views import EventRefused, ScopeView
from waylog.queries.neighbours import near_filter
from waylog.queries.objects import NodeFilter
from waylog.queries.text_search import TextSearch
from waylog.schemas.records import Position


def inside_place(view: ScopeView, name: str | None) -> Callable[[Position], bool]:
    """Return a test of whether a position is in a named place. Without a name, every position passes."""
    if name is None:
        return lambda position: True
    if (place := view.map.place(str(name).strip())) is None:
        known = ", ".join(place.name for place in view.map.places()) or "none; `waylog place` names one"
        raise NotFoundError(f"There is no place {name!r}. The places are: {known}.")
    return place.contains


def near_anchor(view: ScopeView, anchor: str | None, embed: Embedder) -> NodeFilter:
    """Return a test of whether an object is near an anchor: a place, an object's id, or what a text finds."""
    if anchor is None:
        return lambda node: True
    if not isinstance(anchor, str):
        raise InvalidInputError(
            "`near` is a place's name, an object's id or a text. `Memory.near` takes a point."
        )
    if place := view.map.place(anchor := anchor.strip()):
        return lambda node: place.contains(node.state.position)
    with suppress(EventRefused):
        return near_filter(view, [view.map.named(anchor.lower())])
    hits = TextSearch(view.map.labels, anchor, embed, view.settings).hits()
    nodes = map(view.map.node, {number for hit in hits for number in view.map.nodes_with_label(hit.text)})
    return near_filter(view, (node for node in nodes if node.state.status == "present"))
