"""An object of the graph, and what one more sighting does to it."""

from typing import NamedTuple, Self

from waylog.projections.graph.rays import Bundle, passing, step
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState, Position, PositionSource, Sighting
from waylog.schemas.settings import Settings

AVERAGED = 50
"""Past this many measurements the old ones fade, so that a node follows a thing that creeps."""


class Estimate(NamedTuple):
    position: Position
    source: PositionSource
    size: float = 0.0
    """The width, or 0 if no sighting gave one."""
    measurements: int = 0
    rays: Bundle | None = None

    @classmethod
    def of(cls, sighting: Sighting) -> Self:
        rays = Bundle.of(sighting.ray) if sighting.ray else None
        return cls(sighting.position, sighting.position_source, sighting.size or 0.0, 1, rays)

    def plus(self, sighting: Sighting, settings: Settings) -> "Estimate":
        """A better kind of position replaces, and a worse one moves nothing."""
        if sighting.position_source == "measured":
            return self._averaged(sighting) if self.source == "measured" else Estimate.of(sighting)
        if self.source == "measured":
            return self
        rays = self.rays
        if sighting.ray:
            rays = rays.plus(sighting.ray) if rays else Bundle.of(sighting.ray)
            if (self.source == "triangulated" or rays.has_baseline(settings)) and (
                point := rays.meeting(settings)
            ):
                size = sighting.ray.spread * passing(sighting.ray, point)[0]
                return Estimate(point, "triangulated", size, rays=rays)
        if self.source == "triangulated":
            return self
        return Estimate(_halfway(self.position, sighting.position), "observer", rays=rays)

    def _averaged(self, sighting: Sighting) -> "Estimate":
        """A box shows one side of a thing, so all sides are averaged. A bare position moves it halfway."""
        count = self.measurements + 1
        if sighting.size is None:
            return Estimate(_halfway(self.position, sighting.position), "measured", self.size, count)
        share = 1 / min(count, AVERAGED)
        size = self.size + share * (sighting.size - self.size) if self.size else sighting.size
        position = step(self.position, step(sighting.position, self.position, -1), share)
        return Estimate(position, "measured", size, count)


class Node(Value, frozen=True, array_like=True):
    number: int
    """Nodes are numbered as they are made, so the lowest is the oldest."""
    state: ObjectState
    estimate: Estimate

    @classmethod
    def first_seen(cls, number: int, id: str, sighting: Sighting, yaw: float) -> Self:
        state = ObjectState(
            id=id,
            label=sighting.label,
            score=_score(sighting),
            position=sighting.position,
            position_source=sighting.position_source,
            yaw=yaw,
            sightings=1,
            first_seen=sighting.time,
            last_seen=sighting.time,
            viewpoint=sighting.viewpoint,
        )
        return cls(number, state, Estimate.of(sighting))

    def refreshed(self, sighting: Sighting, settings: Settings) -> "Node":
        """Late evidence is counted, and moves nothing."""
        old, is_late = self.state, sighting.time < self.state.last_seen
        estimate = self.estimate if is_late else self.estimate.plus(sighting, settings)
        state = ObjectState(
            id=old.id,
            label=old.label,
            score=max(old.score, _score(sighting)),
            position=estimate.position,
            position_source=estimate.source,
            yaw=old.yaw,
            sightings=old.sightings + 1,
            first_seen=min(old.first_seen, sighting.time),
            last_seen=max(old.last_seen, sighting.time),
            viewpoint=old.viewpoint if is_late else _viewpoint(old, sighting, estimate),
        )
        return Node(self.number, state, estimate)


def _viewpoint(old: ObjectState, sighting: Sighting, estimate: Estimate) -> list[float] | None:
    """Of the poses that saw it, the nearest to it. A label that says no place may be of another thing."""
    if estimate.source != "observer" and sighting.position_source == "observer" and not sighting.ray:
        return old.viewpoint
    if not (old.viewpoint and sighting.viewpoint) or old.position_source != estimate.source:
        return sighting.viewpoint
    x, y, _ = estimate.position
    return min(
        old.viewpoint, sighting.viewpoint, key=lambda v: (v[0] - x) * (v[0] - x) + (v[1] - y) * (v[1] - y)
    )


def _halfway(a: Position, b: Position) -> Position:
    return (a[0] + b[0]) / 2, (a[1] + b[1]) / 2, (a[2] + b[2]) / 2


def _score(sighting: Sighting) -> float:
    return 1.0 if sighting.score is None else sighting.score
