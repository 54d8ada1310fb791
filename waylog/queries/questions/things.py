"""What a plan works on: things, whether objects, scenes, places or visits, and the setting of a question."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from waylog.models.embedding import Embedder
from waylog.projections.views import ObjectNode, Pose, ScopeView
from waylog.queries.find import ObjectFinder
from waylog.queries.questions.scenes import QueryBounds, Scene, latest_pose, present_time
from waylog.queries.visibility import Visibility
from waylog.schemas.records import Place, Position, PositionSource

VISIT_GAP_SECONDS = 30.0
"""Sightings that are further apart than this belong to two occasions."""

Span = tuple[float, float]
"""A start and an end, in Unix seconds."""


@dataclass(frozen=True)
class Thing:
    """One thing that a selection gives: an object where it stood, a scene, a named place, or a visit."""

    text: str
    position: Position
    position_source: PositionSource
    floor: Position
    """Its x and y, with the z of a robot beside it."""
    first: float
    """When it was first seen there, within the period if it was seen in that."""
    last: float
    node: ObjectNode | None = None
    scene: Scene | None = None
    place: Place | None = None
    offsets: tuple[int, ...] = ()
    """The ledger records that show it. An object's are looked up when they are needed."""
    is_missing: bool = False
    is_lookalike: bool = False
    """Whether it was found by its appearance, and not by a label."""
    changed: float | None = None
    """When it underwent the change that was asked about."""
    doubts: tuple[str, ...] = ()
    """Why it may not be what was asked for. With none, it surely is."""
    caveats: tuple[str, ...] = ()
    """Why a robot should not rely on it, though it is what was asked for."""

    @property
    def is_located(self) -> bool:
        """Whether its position is its own, and not just where the robot stood."""
        return self.position_source != "observer"

    @property
    def is_sighting(self) -> bool:
        """Whether it is something that was seen, and not a named place or the robot itself."""
        return bool(self.node or self.scene)

    @property
    def is_countable(self) -> bool:
        """Whether it is one thing. A caption or a likeness may be of any number."""
        return bool(self.node or self.place) and not self.is_lookalike

    def surrounds(self, other: "Thing") -> bool:
        """Return whether it is a place that another's position is in."""
        return bool(self.place and self.place.contains(other.position))

    def is_same_as(self, other: "Thing") -> bool:
        """Return whether two things are one object, or one place."""
        if self.node and other.node:
            return self.node.number == other.node.number
        return self.place is not None and self.place == other.place

    def doubting(self, doubt: str | None) -> "Thing":
        """Return the thing with one more doubt, if there is one."""
        return replace(self, doubts=(*self.doubts, doubt)) if doubt and doubt not in self.doubts else self


class Setting:
    """What a question is asked of: a view, the bounds and the period within it, and the models."""

    def __init__(self, view: ScopeView, bounds: QueryBounds, embed: Embedder, finder: ObjectFinder) -> None:
        self.view, self.bounds, self.embed, self.finder = view, bounds, embed, finder
        self.graph, self.visibility = view.map, Visibility(view.map)
        self.pose: Pose | None = latest_pose(view, bounds)
        self.now = present_time(view, bounds, self.pose)
        self.notes: list[str] = []
        """What the reader of the answer should know about how it was found."""

    @cached_property
    def places(self) -> list[Place]:
        return list(self.graph.places())

    def place_names_of(self, thing: Thing) -> list[str]:
        """Return the names of the places that a thing is in, or is."""
        if thing.place:
            return [thing.place.name]
        if thing.node and thing.is_located:
            return self.graph.place_names_of(thing.node)
        return [place.name for place in self.places if place.contains(thing.position)]


@dataclass(frozen=True)
class Tense:
    """How time bears on a selection: see `Plan.tense`. The span is the period, within the bounds."""

    kind: str
    since: float = -math.inf
    until: float = math.inf
    moment: float | None = None
    """The instant that was asked about, if the span is only the time around it."""

    @property
    def is_bounded(self) -> bool:
        return self.since > -math.inf or self.until < math.inf

    def holds(self, time: float) -> bool:
        return self.since <= time <= self.until

    def narrowed(self, bounds: QueryBounds) -> QueryBounds:
        """Return some bounds with this span."""
        since, until = (end if math.isfinite(end) else None for end in (self.since, self.until))
        return replace(bounds, since=since, until=until)


def place_thing(place: Place, level: float) -> Thing:
    """Return a named place as a thing at its middle. One that spans all floors is at the height `level`."""
    points = [place.centre] if place.centre else place.polygon or []
    x, y = (sum(point[axis] for point in points) / len(points) for axis in (0, 1))
    z = level if place.floor is None else place.floor
    return Thing(place.name, (x, y, z), "measured", (x, y, z), -math.inf, -math.inf, place=place)


def occasions(times: Iterable[float]) -> list[Span]:
    """Return the runs of some times that have no gap of more than `VISIT_GAP_SECONDS`, in order."""
    spans: list[Span] = []
    for time in sorted(times):
        is_new = not spans or time - spans[-1][1] > VISIT_GAP_SECONDS
        spans.append((time if is_new else spans.pop()[0], time))
    return spans
