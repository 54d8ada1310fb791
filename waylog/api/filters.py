"""The filters by place and by nearness that narrow a search."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from waylog.errors import InvalidInputError, NotFoundError
from waylog.projections.views import EventRefused, ScopeView, on_one_floor
from waylog.queries.find import ObjectFinder
from waylog.queries.neighbours import near_filter
from waylog.queries.object_ids import full_id
from waylog.queries.objects import NodeFilter, floor_filter
from waylog.schemas.records import Place, Position

MAX_ANCHORS = 12
"""How many matches by appearance an anchor may have. All that its label finds count."""

logger = logging.getLogger(__name__)


def inside_place(view: ScopeView, name: str | None) -> NodeFilter:
    """Return a test of whether an object is in a named place. Without a name, every object passes."""
    return (lambda node: True) if name is None else partial(view.map.place_holds, named_place(view, name))


def on_floor(view: ScopeView, point: tuple[float, float], floor: float | None) -> NodeFilter:
    """Return a test of whether an object is on the floor with this z at a point. With no z, all pass."""
    return (lambda node: True) if floor is None else floor_filter(view, (*point, floor))


def robot_position(
    view: ScopeView, name: str | None, near: tuple[float, float] | None, floor: float | None
) -> Callable[[Position], bool]:
    """Return a test of whether a robot stood in a named place, and on the floor that has this z at `near`."""
    place = named_place(view, name) if name else None

    def passes(position: Position) -> bool:
        is_on_floor = floor is None or on_one_floor((*(near or position[:2]), floor), position, view.settings)
        return is_on_floor and (place is None or place.contains(position))

    return passes


def named_place(view: ScopeView, name: str) -> Place:
    """Return the place that has a name, or raise an error that lists the names."""
    if (place := view.map.place(str(name).strip())) is None:
        known = ", ".join(place.name for place in view.map.places()) or "none; `waylog place` names one"
        raise NotFoundError(f"There is no place {name!r}. The places are: {known}.")
    return place


def near_anchor(view: ScopeView, anchor: str | None, finder: ObjectFinder, *, all: bool) -> NodeFilter:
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
        return partial(view.map.place_holds, place)
    with suppress(EventRefused):
        return near_filter(view, [view.map.named(anchor.lower())])
    if not (nodes := list(finder.labelled(anchor, all=all))):
        with suppress(EventRefused):
            return near_filter(view, [view.map.named(full_id(view.map, anchor.lower()))])
    if view.map.crops:
        nodes += (view.map.named(state.id) for state in finder.by_text(anchor, MAX_ANCHORS, all=all).objects)
    if not (present := {node.number: node for node in nodes if node.state.status == "present"}):
        logger.info("No object that is present matches %r, so nothing is near it.", anchor)
    return near_filter(view, present.values())
