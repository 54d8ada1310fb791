"""The objects that one object is on, in, under or next to."""

import math
from collections.abc import Iterator
from typing import get_args

from msgspec.structs import replace

from waylog.projections.views import (
    MAX_REACH,
    BoundingBox,
    ObjectNode,
    ScopeView,
    SpatialRelation,
    floor_point,
    on_one_floor,
    relation_between,
)
from waylog.queries.visibility import Visibility
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState


class RelatedObject(Value, frozen=True):
    """One spatial relation of an object, from its own point of view: a cup is `on` the table."""

    relation: SpatialRelation
    """One of `on`, `in`, `under` and `next to`."""
    object: ObjectState
    """The other object. Its `score` is the metres between the two positions."""


def related_objects(view: ScopeView, node: ObjectNode) -> list[RelatedObject]:
    """Return an object's relations in the order on, in, under and next to, and within each the nearest first.

    Two objects are neighbours only if they rest on the same thing, or on nothing that is known. So a cup on a
    table is not next to the chair that stands at it.
    """
    visibility, related = Visibility(view.map), []
    for relation, other in _relations(view, node):
        if not visibility.shows(other) or (
            relation == "next to" and not are_on_one_support(view, node, other)
        ):
            continue
        metres = math.dist(node.state.position, other.state.position)
        related.append(RelatedObject(relation, replace(other.state, score=metres)))
    order = get_args(SpatialRelation)
    return sorted(related, key=lambda item: (order.index(item.relation), item.object.score, item.object.id))


def are_on_one_support(view: ScopeView, a: ObjectNode, b: ObjectNode) -> bool:
    """Return whether two objects rest on the same thing, or both on nothing that is known."""
    ours, theirs = _supports(view, a), _supports(view, b)
    return not (ours or theirs) or not ours.isdisjoint(theirs)


def _supports(view: ScopeView, node: ObjectNode) -> set[int]:
    """Return the node numbers of the objects that an object is on or in."""
    return {other.number for relation, other in _relations(view, node) if relation in ("on", "in")}


def _relations(view: ScopeView, node: ObjectNode) -> Iterator[tuple[SpatialRelation, ObjectNode]]:
    """Yield each relation that geometry gives a present object with an established one on its floor."""
    if node.state.status != "present" or (box := BoundingBox.of(node)) is None:
        return
    for other in map(view.map.node, view.map.reaching(box.centre, box.width / 2 + MAX_REACH)):
        is_established = other.state.status == "present" and not (other.is_doubtful or other.is_unnamed)
        is_on_floor = on_one_floor(floor_point(node), floor_point(other), view.settings)
        if other.number != node.number and is_established and is_on_floor:
            relation = relation_between(box, BoundingBox.of(other))
            if relation != "none" and relation != "unknown":
                yield relation, other
