"""Where an object is thought to be and how large it is, and how one more sighting changes that."""

import math

from msgspec.structs import replace
from typing_extensions import Self

from waylog.projections.map.rays import RayBundle, project_onto_ray
from waylog.schemas.fields import Value
from waylog.schemas.records import Position, PositionSource, Sighting
from waylog.schemas.settings import Settings

AVERAGING_WINDOW = 50
"""Past this many measurements the old ones fade, so that a node follows an object that creeps."""
ZERO = 0.0, 0.0, 0.0


class PositionEstimate(Value, frozen=True, array_like=True):
    """The running estimate of an object's position and size, and how the position was found."""

    position: Position
    source: PositionSource
    size: float = 0.0
    """The width, or 0 if no sighting gave one."""
    measurements: int = 0
    rays: RayBundle | None = None
    mean_extent: Position = ZERO
    """The mean of what the sightings showed of it, along x, y and z."""
    variance: Position = ZERO
    """Of the sightings' positions, along x, y and z."""
    extent: Position = ZERO
    """The size along x, y and z: that of a sighting, and two standard deviations of their positions.

    So an object that is seen in parts is as large as the parts together.
    """

    @classmethod
    def of(cls, sighting: Sighting) -> Self:
        """Return the estimate that one sighting gives by itself."""
        rays, extent = RayBundle.of(sighting.ray) if sighting.ray else None, extent_of(sighting)
        return cls(sighting.position, sighting.position_source, sighting.width, 1, rays, extent, ZERO, extent)

    @property
    def length(self) -> float:
        """The greatest side of what a sighting shows of it, or 0 if that is not known."""
        return max(self.mean_extent)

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
                cube = size, size, size
                return PositionEstimate(point, "triangulated", size, 0, rays, cube, ZERO, cube)
        if self.source == "triangulated":
            return self
        return PositionEstimate(_midpoint(self.position, sighting.position), "observer", rays=rays)

    def _averaged(self, sighting: Sighting) -> "PositionEstimate":
        """Return the estimate with a measured position averaged in.

        A box shows one side of an object, so all sides are averaged. A position with no size moves it
        halfway.
        """
        count = self.measurements + 1
        if not (width := sighting.width):
            return replace(self, position=_midpoint(self.position, sighting.position), measurements=count)
        share = 1 / (count if count < AVERAGING_WINDOW else AVERAGING_WINDOW)
        (x, y, z), (seen_x, seen_y, seen_z), (vx, vy, vz) = self.position, sighting.position, self.variance
        dx, dy, dz, keep = seen_x - x, seen_y - y, seen_z - z, 1 - share
        position = x + share * dx, y + share * dy, z + share * dz
        vx, vy, vz = (
            (vx + dx * dx * share) * keep,
            (vy + dy * dy * share) * keep,
            (vz + dz * dz * share) * keep,
        )

        share = share if self.size else 1.0
        size = self.size + share * (width - self.size)
        (x, y, z), (seen_x, seen_y, seen_z) = self.mean_extent, extent_of(sighting)
        mean_extent = x + share * (seen_x - x), y + share * (seen_y - y), z + share * (seen_z - z)
        return measured_estimate(position, size, count, mean_extent, (vx, vy, vz))


def measured_estimate(
    position: Position, size: float, count: int, mean_extent: Position, variance: Position
) -> PositionEstimate:
    """Return the estimate that has these averages of some measurements, with the extent that follows."""
    (x, y, z), (vx, vy, vz) = mean_extent, variance
    extent = x + 2 * math.sqrt(vx), y + 2 * math.sqrt(vy), z + 2 * math.sqrt(vz)
    return PositionEstimate(position, "measured", size, count, None, mean_extent, variance, extent)


def extent_of(sighting: Sighting) -> Position:
    """Return a sighting's size along x, y and z: a cube with a width alone, and a point with no size."""
    if extent := sighting.extent:
        return extent[0], extent[1], extent[2]
    size = sighting.size or 0.0
    return size, size, size


def _midpoint(a: Position, b: Position) -> Position:
    return (a[0] + b[0]) / 2, (a[1] + b[1]) / 2, (a[2] + b[2]) / 2
