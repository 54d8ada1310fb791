"""The geometric gate of data association: whether a sighting can be of a node, by position alone."""

import math

from waylog.projections.map import rays
from waylog.projections.map.estimate import PositionEstimate
from waylog.schemas.records import Position, Ray, Sighting
from waylog.schemas.settings import Settings

MATCH_RADIUS_WIDTHS = 1.25
ERROR_BY_RANGE = {"measured": 0.05, "triangulated": 0.15}
"""Metres of error for each metre from the camera."""
POSITION_MATCH, BEARING_MATCH, VICINITY_MATCH = range(3)

SpatialMatch = tuple[int, float]
"""The kind of agreement, the surest first, and by how much it misses."""


def match_position(node: PositionEstimate, sighting: Sighting, settings: Settings) -> SpatialMatch | None:
    """Return how well a sighting fits a node's position, or None if it cannot be of that node."""
    is_measured = sighting.position_source == "measured"
    if is_measured and node.source != "observer":
        error = ERROR_BY_RANGE[node.source] * math.sqrt(rays.dot(sighting.relative, sighting.relative))
        apart = rays.distance(node.position, sighting.position)
        radius = match_radius(max(node.size, sighting.size or 0), error, settings)
        return (POSITION_MATCH, apart) if apart <= radius else None
    if is_measured and node.rays:
        return _match_ray(node.rays.last, sighting.position, sighting.size or 0, BEARING_MATCH, settings)
    if sighting.ray and node.source != "observer":
        return _match_ray(sighting.ray, node.position, node.size, POSITION_MATCH, settings)
    # An observer's height says nothing of the object's.
    dx, dy = node.position[0] - sighting.position[0], node.position[1] - sighting.position[1]
    if (squared := dx * dx + dy * dy) > settings.graph_radius * settings.graph_radius:
        return None
    if sighting.ray and node.rays:
        miss = rays.angular_error(node.rays.last, sighting.ray, settings.graph_range)
        if miss is None or rays.angular_error(node.rays.first, sighting.ray, settings.graph_range) is None:
            return None
        return BEARING_MATCH, miss
    return VICINITY_MATCH, squared


def match_radius(size: float, error: float, settings: Settings) -> float:
    """Return how many metres apart two positions of one object may be, given its width and the error."""
    return min(settings.graph_radius, max(settings.graph_tolerance, MATCH_RADIUS_WIDTHS * size, error))


def _match_ray(ray: Ray, point: Position, size: float, kind: int, settings: Settings) -> SpatialMatch | None:
    """Return how closely a ray passes an object at `point`, or None if it cannot be of that object."""
    along, beside = rays.project_onto_ray(ray, point)
    width, is_in_range = ray.spread * along, rays.MIN_RAY_DISTANCE <= along <= settings.graph_range
    if not is_in_range or (size and not rays.is_similar_size(size, width)):
        return None
    radius = match_radius(max(size, width) / 2, ERROR_BY_RANGE["measured"] * along, settings)
    return (kind, beside) if beside <= radius else None
