"""Where an object is thought to be, and how one more sighting changes that."""

from typing import NamedTuple, Self

from waylog.projections.map.rays import RayBundle, add_scaled, project_onto_ray
from waylog.schemas.records import Position, PositionSource, Sighting
from waylog.schemas.settings import Settings

AVERAGING_WINDOW = 50
"""Past this many measurements the old ones fade, so that a node follows a thing that creeps."""


class PositionEstimate(NamedTuple):
    position: Position
    source: PositionSource
    size: float = 0.0
    """The width, or 0 if no sighting gave one."""
    measurements: int = 0
    rays: RayBundle | None = None

    @classmethod
    def of(cls, sighting: Sighting) -> Self:
        rays = RayBundle.of(sighting.ray) if sighting.ray else None
        return cls(sighting.position, sighting.position_source, sighting.size or 0.0, 1, rays)

    def plus(self, sighting: Sighting, settings: Settings) -> "PositionEstimate":
        """A better kind of position replaces, and a worse one moves nothing."""
        if sighting.position_source == "measured":
            return self._averaged(sighting) if self.source == "measured" else PositionEstimate.of(sighting)
        if self.source == "measured":
            return self
        rays = self.rays
        if sighting.ray:
            rays = rays.plus(sighting.ray) if rays else RayBundle.of(sighting.ray)
            if (self.source == "triangulated" or rays.has_baseline(settings)) and (
                point := rays.meeting(settings)
            ):
                size = sighting.ray.spread * project_onto_ray(sighting.ray, point)[0]
                return PositionEstimate(point, "triangulated", size, rays=rays)
        if self.source == "triangulated":
            return self
        return PositionEstimate(_midpoint(self.position, sighting.position), "observer", rays=rays)

    def _averaged(self, sighting: Sighting) -> "PositionEstimate":
        """A box shows one side of a thing, so all sides are averaged. A bare position moves it halfway."""
        count = self.measurements + 1
        if sighting.size is None:
            return PositionEstimate(_midpoint(self.position, sighting.position), "measured", self.size, count)
        share = 1 / min(count, AVERAGING_WINDOW)
        size = self.size + share * (sighting.size - self.size) if self.size else sighting.size
        position = add_scaled(self.position, add_scaled(sighting.position, self.position, -1), share)
        return PositionEstimate(position, "measured", size, count)


def _midpoint(a: Position, b: Position) -> Position:
    return (a[0] + b[0]) / 2, (a[1] + b[1]) / 2, (a[2] + b[2]) / 2
