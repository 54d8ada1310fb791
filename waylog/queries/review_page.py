"""One page of the objects that a person goes through by eye."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from waylog.projections.views import MapView, ScopeView, UnknownName
from waylog.queries.review_queue import ReviewItem, review_queue
from waylog.queries.visibility import Visibility
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState

PAGE_CARDS = 48
Pile = Literal["queue", "doubtful", "all"]
"""The review queue, the objects that are hidden as doubtful, or all that are shown."""


class ReviewCard(Value, frozen=True):
    """An object as it is reviewed."""

    object: ObjectState
    places: list[str]
    is_in_pile: bool
    reason: str | None
    double: ObjectState | None
    """The object of which it may be a duplicate."""


class ReviewPage(Value, frozen=True):
    """Some cards of a pile."""

    cards: list[ReviewCard]
    total: int
    """How many objects the whole pile has."""
    is_current: bool
    """Whether the cards are those that the page would have if none were kept."""
    lost_edits: list[ReviewItem]
    """The edits that were not carried over, whose objects the map may lack."""
    has_pictures: bool = False


def review_page(view: ScopeView, pile: Pile, skip: int, kept: Sequence[str]) -> ReviewPage:
    """Return the cards of a pile after the first `skip`.

    The objects that are `kept` come first and in that order, even if they have left the pile. Others only
    fill the room that remains. So a page that is asked for again does not shift.
    """
    graph, items = view.map, _items_of(view, pile)
    by_id = {item.object.id: item for item in items if not item.edit}

    def card(id: str) -> ReviewCard:
        node, item = graph.named(id), by_id.get(id)
        double = graph.named(item.other).state if item and item.other else None
        reason = item.reason if item else None
        return ReviewCard(node.state, graph.place_names_of(node), item is not None, reason, double)

    current = list(by_id)[skip : skip + PAGE_CARDS]
    ids = list(dict.fromkeys([*_still_known(graph, kept), *current]))[:PAGE_CARDS]
    lost_edits = [item for item in items if item.edit]
    return ReviewPage(list(map(card, ids)), len(by_id), set(ids) == set(current), lost_edits)


def _still_known(graph: MapView, ids: Sequence[str]) -> Iterator[str]:
    """Yield each object's id in this map, unless it was purged or, in the past, is yet to be seen."""
    for id in ids:
        with suppress(UnknownName):
            yield graph.named(id).state.id


def _items_of(view: ScopeView, pile: Pile) -> list[ReviewItem]:
    """Return a whole pile. Outside the queue, objects of one label lie together, where an odd one shows."""
    if pile == "queue":
        return review_queue(view, sys.maxsize)
    visibility = Visibility(view.map)
    states = [
        node.state
        for node in view.map.nodes()
        if node.is_doubtful == (pile == "doubtful")
        and not node.is_unnamed
        and visibility.may_match_by_appearance(node)
    ]
    states.sort(key=lambda state: (state.label, state.position))
    return [ReviewItem(state, f"its confidence is {state.confidence:.2f}", 0) for state in states]
