"""Where an object is thought to be, and how one more sighting changes that."""

from typing import NamedTuple, Self

from waylog.projections.map.rays import RayBundle, add_scaled, project_onto_ray
from waylog.schemas.records import Position, PositionSource, Sighting
from waylog.schemas.settings import Settings

AVERAGING_WINDOW = 50
"""Past this many measurements the old ones fade, so that a node follows an object that creeps."""


class PositionEstimate(NamedTuple):
    """The running estimate of an object's position and width, and how the position was found."""

    position: Position
    source: PositionSource
    size: float = 0.0
    """The width, or 0 if no sighting gave one."""
    measurements: int = 0
    rays: RayBundle | None = None

    @classmethod
    def of(cls, sighting: Sighting) -> Self:
        """Return the estimate that one sighting gives by itself."""
        rays = RayBundle.of(sighting.ray) if sighting.ray else None
        return cls(sighting.position, sighting.position_source, sighting.size or 0.0, 1, rays)

    def plus(self, sighting: Sighting, settings: Settings) -> "PositionEstimate":
        """Return the estimate updated by one more sighting.

        A measured position beats a triangulated one, which beats the observer's own. A better kind replaces
        the estimate, and a worse one moves nothing.
        """
        if sighting.position_source == "measured":
            return self._averaged(sighting) if self.source == "measured" else PositionEstimate.of(sighting)
        if self.source == "measured":
            return self
        rays = self.rays
        if sighting.ray:
            rays = rays.plus(sighting.ray) if rays else RayBundle.of(sighting.ray)
            has_parallax = self.source == "triangulated" or rays.has_baseline(settings)
            if has_parallax and (point := rays.triangulate(settings)):
                size = sighting.ray.spread * project_onto_ray(sighting.ray, point)[0]
                return PositionEstimate(point, "triangulated", size, rays=rays)
        if self.source == "triangulated":
            return self
        return PositionEstimate(_midpoint(self.position, sighting.position), "observer", rays=rays)

    def _averaged(self, sighting: Sighting) -> "PositionEstimate":
        """Return the estimate with a measured position averaged in.

        A box shows one side of an object, so all sides are averaged. A position with no size moves it
        halfway.
        """
        count = self.measurements + 1
        if sighting.size is None:
            return PositionEstimate(_midpoint(self.position, sighting.position), "measured", self.size, count)
        share = 1 / min(count, AVERAGING_WINDOW)
        size = self.size + share * (sighting.size - self.size) if self.size else sighting.size
        position = add_scaled(self.position, add_scaled(sighting.position, self.position, -1), share)
        return PositionEstimate(position, "measured", size, count)


def _midpoint(a: Position, b: Position) -> Position:
    return (a[0] + b[0]) / 2, (a[1] + b[1]) / 2, (a[2] + b[2]) / 2
