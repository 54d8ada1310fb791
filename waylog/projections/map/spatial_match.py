"""Whether a sighting can be of a node, going by place alone."""

import math

from waylog.projections.map.estimate import PositionEstimate
from waylog.projections.map.rays import (
    MIN_RAY_DISTANCE,
    angular_error,
    distance,
    dot,
    is_similar_size,
    project_onto_ray,
)
from waylog.schemas.records import Position, Ray, Sighting
from waylog.schemas.settings import Settings

MATCH_RADIUS_WIDTHS = 1.25
ERROR_BY_RANGE = {"measured": 0.05, "triangulated": 0.15}
"""Metres of error for each metre from the camera."""
POSITION_MATCH, BEARING_MATCH, VICINITY_MATCH = range(3)

SpatialMatch = tuple[int, float]
"""The kind of agreement, the surest first, and by how much it misses."""


def match_position(node: PositionEstimate, sighting: Sighting, settings: Settings) -> SpatialMatch | None:
    is_measured = sighting.position_source == "measured"
    if is_measured and node.source != "observer":
        error = ERROR_BY_RANGE[node.source] * math.sqrt(dot(sighting.relative, sighting.relative))
        apart = distance(node.position, sighting.position)
        return (
            (POSITION_MATCH, apart)
            if apart <= match_radius(max(node.size, sighting.size or 0), error, settings)
            else None
        )
    if is_measured and node.rays:
        return _match_ray(node.rays.last, sighting.position, sighting.size or 0, BEARING_MATCH, settings)
    if sighting.ray and node.source != "observer":
        return _match_ray(sighting.ray, node.position, node.size, POSITION_MATCH, settings)
    # An observer's height says nothing of the object's.
    dx, dy = node.position[0] - sighting.position[0], node.position[1] - sighting.position[1]
    if (squared := dx * dx + dy * dy) > settings.graph_radius * settings.graph_radius:
        return None
    if sighting.ray and node.rays:
        miss = angular_error(node.rays.last, sighting.ray, settings.graph_range)
        if miss is None or angular_error(node.rays.first, sighting.ray, settings.graph_range) is None:
            return None
        return BEARING_MATCH, miss
    return VICINITY_MATCH, squared


def match_radius(size: float, error: float, settings: Settings) -> float:
    """How far apart two positions of one thing may be."""
    return min(settings.graph_radius, max(settings.graph_tolerance, MATCH_RADIUS_WIDTHS * size, error))


def _match_ray(ray: Ray, point: Position, size: float, kind: int, settings: Settings) -> SpatialMatch | None:
    along, beside = project_onto_ray(ray, point)
    if not MIN_RAY_DISTANCE <= along <= settings.graph_range or (
        size and not is_similar_size(size, ray.spread * along)
    ):
        return None
    error = ERROR_BY_RANGE["measured"] * along
    return (
        (kind, beside) if beside <= match_radius(max(size, ray.spread * along) / 2, error, settings) else None
    )
