"""The filters by place and by nearness that narrow a search."""

from collections.abc import Callable
from contextlib import suppress

from waylog.errors import InvalidInputError, NotFoundError
from waylog.models.embedding import Embedder
from waylog.projections.views import EventRefused, ScopeView
from waylog.queries.neighbours import near_filter
from waylog.queries.object_ids import full_id
from waylog.queries.objects import NodeFilter
from waylog.queries.text_search import TextSearch
from waylog.queries.visibility import Visibility
from waylog.schemas.records import Position


def inside_place(view: ScopeView, name: str | None) -> Callable[[Position], bool]:
    """Return a test of whether a position is in a named place. Without a name, every position passes."""
    if name is None:
        return lambda position: True
    if (place := view.map.place(str(name).strip())) is None:
        known = ", ".join(place.name for place in view.map.places()) or "none; `waylog place` names one"
        raise NotFoundError(f"There is no place {name!r}. The places are: {known}.")
    return place.contains


def near_anchor(view: ScopeView, anchor: str | None, embed: Embedder, *, all: bool) -> NodeFilter:
    """Return a test of whether an object is near an anchor: a place, an object's id, or what a text finds.

    A word such as "cafe" could begin an id, so it is taken for a prefix only if no label matches it.
    """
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
    if not (hits := list(TextSearch(view.map.labels, anchor, embed, view.settings).hits())):
        with suppress(EventRefused):
            return near_filter(view, [view.map.named(full_id(view.map, anchor.lower()))])
    visibility = Visibility(view.map, all=all)
    nodes = {node.number: node for hit in hits for node in visibility.labelled(hit.text)}
    return near_filter(view, (node for node in nodes.values() if node.state.status == "present"))
