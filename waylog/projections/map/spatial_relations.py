"""Spatial relations between two objects, from their axis-aligned bounding boxes alone.

A measured box holds what a camera saw: a table's top without its legs, or the near side of a cup. Noise and
rotation also make it too large, the more so the larger the object. So no rule asks for faces that touch.
"""

import math
from typing import Literal, NamedTuple

from typing_extensions import Self

from waylog.projections.map.estimate import extent_of
from waylog.projections.map.nodes import ObjectNode
from waylog.schemas.records import Position, Sighting

SpatialRelation = Literal["on", "in", "under", "next to"]

DEPTH_NOISE = 0.05
"""Metres by which a face of any box may be off."""
TOP_NOISE_SHARE = 0.1
"""A box's top may lie above the real surface by this share of its width."""
MAX_HIDDEN_BASE = 0.15
"""Metres of an object's base that may go unseen, so that it seems to hover."""
CORE_SHARE = 0.7
"""The middle of a footprint, along each axis. The rim beyond it may be empty space."""
MAX_AREA_SHARE = 0.8
"""An object that is on, in or sheltered by another has at most this share of the other's footprint."""
MIN_HOLLOW_SHARE = 0.25
"""A box that is lower than this share of its width is a surface, and has no inside."""
MIN_TABLE_HEIGHT = 0.5
"""From this height in metres, a box that is much wider than it is high is taken to stand on legs."""
MIN_TABLE_ASPECT = 1.2
MAX_HEADROOM = 1.0
"""The most metres of air between an object and what it is under."""
MIN_REACH, MAX_REACH = 0.15, 0.6
"""The widest gap between neighbours is the first plus the narrower one's width, up to the second."""


class BoundingBox(NamedTuple):
    """An object's measured position, and its size along x, y and z."""

    centre: Position
    size: Position
    has_extent: bool = True
    """False if `size` is only a cube of the object's width, or zeros."""

    @classmethod
    def of(cls, node: ObjectNode) -> Self | None:
        """Return an object's box, or None if its position was not measured."""
        state, estimate = node.state, node.estimate
        if state.position_source != "measured":
            return None
        size = estimate.extent if estimate.size or state.extent else (0.0, 0.0, 0.0)
        return cls(state.position, size, state.extent is not None)

    @classmethod
    def of_sighting(cls, sighting: Sighting) -> Self | None:
        """Return the box that one sighting shows, or None if its position was not measured."""
        if sighting.position_source != "measured":
            return None
        return cls(sighting.position, extent_of(sighting), sighting.extent is not None)

    @property
    def bottom(self) -> float:
        return self.centre[2] - self.size[2] / 2

    @property
    def top(self) -> float:
        return self.centre[2] + self.size[2] / 2

    @property
    def width(self) -> float:
        return max(self.size[:2])

    @property
    def area(self) -> float:
        return self.size[0] * self.size[1]

    def covers(self, other: "BoundingBox", share: float = 1.0) -> bool:
        """Return whether the other's centre is over or under the middle `share` of this footprint."""
        return all(abs(other.centre[n] - self.centre[n]) <= share * self.size[n] / 2 for n in (0, 1))


def relation_between(
    subject: BoundingBox | None, other: BoundingBox | None
) -> SpatialRelation | Literal["none", "unknown"]:
    """Return the relation of the subject to the other: a cup is "on" a table, and the table "under" the cup.

    It is "none" if none of the four holds, and "unknown" if a position or a size that would tell is lacking.
    """
    if subject is None or other is None:
        return "unknown"
    if relation := _within_footprint(subject, other):
        return relation
    if converse := _within_footprint(other, subject):
        return "under" if converse == "on" else "none"
    smaller, larger = sorted((subject, other), key=lambda box: box.area)
    if not smaller.width or (larger.covers(smaller) and not larger.has_extent):
        return "unknown"
    is_stacked = larger.covers(smaller) and (smaller.bottom > larger.top or smaller.top < larger.bottom)
    reach = min(MAX_REACH, MIN_REACH + min(subject.width, other.width))
    return "next to" if not is_stacked and _gap(subject, other) <= reach else "none"


def rules_out(relation: SpatialRelation, subject: BoundingBox, other: BoundingBox) -> bool:
    """Return whether two boxes are so far from being in a relation that noise cannot explain it."""
    if not other.width:
        return False
    if relation == "next to":
        return _gap(subject, other) > MAX_REACH + DEPTH_NOISE
    if any(
        abs(subject.centre[n] - other.centre[n]) > other.size[n] / 2 + max(subject.size[n] / 2, DEPTH_NOISE)
        for n in (0, 1)
    ):
        return True
    if relation == "under":
        return subject.bottom > other.top
    if relation == "in":
        return subject.bottom > other.top + DEPTH_NOISE or subject.top < other.bottom - DEPTH_NOISE
    hovers = subject.bottom > other.top + MAX_HIDDEN_BASE + DEPTH_NOISE
    return hovers or subject.top < _lowest_surface(other, subject) - MAX_HIDDEN_BASE


def _within_footprint(small: BoundingBox, large: BoundingBox) -> SpatialRelation | None:
    """Return whether an object within a larger one's footprint is on it, in it or under it, if any."""
    if not (large.has_extent and large.covers(small) and small.area <= MAX_AREA_SHARE * large.area):
        return None
    if _lowest_surface(large, small) <= small.bottom <= large.top + MAX_HIDDEN_BASE:
        return "on"
    if -DEPTH_NOISE <= large.bottom - small.top <= MAX_HEADROOM and small.centre[2] < large.bottom:
        return "under"
    is_enclosed = large.bottom - DEPTH_NOISE <= small.bottom < large.top and all(
        abs(small.centre[n] - large.centre[n]) + small.size[n] / 2 <= large.size[n] / 2 + DEPTH_NOISE
        for n in (0, 1)
    )
    if not is_enclosed:
        return None
    has_legs = MIN_TABLE_HEIGHT <= large.size[2] <= large.width / MIN_TABLE_ASPECT
    if has_legs and small.bottom <= large.bottom + MAX_HIDDEN_BASE:
        return "under" if small.top < large.top else None
    return "in" if large.size[2] >= MIN_HOLLOW_SHARE * large.width else None


def _lowest_surface(support: BoundingBox, load: BoundingBox) -> float:
    """Return the lowest z at which the support's upper surface may lie, where the load is.

    That is in the upper half of its box. The rim gets less allowance, as a chair's back may stand there.
    """
    middle = min(support.centre[2], support.top - DEPTH_NOISE)
    allowance = DEPTH_NOISE if support.covers(load, CORE_SHARE) else 0.0
    return max(middle - allowance, support.top - max(TOP_NOISE_SHARE * support.width, DEPTH_NOISE / 2))


def _gap(a: BoundingBox, b: BoundingBox) -> float:
    """Return the metres between the nearest points of two boxes."""
    gaps = (abs(a.centre[n] - b.centre[n]) - (a.size[n] + b.size[n]) / 2 for n in range(3))
    return math.hypot(*(max(gap, 0.0) for gap in gaps))
