"""Whether a sighting can be of a node, going by place alone."""

import math

from waylog.projections.graph.estimate import Estimate
from waylog.projections.graph.rays import NEAREST, alike_in_size, disagreement, distance, dot, passing
from waylog.schemas.records import Position, Ray, Sighting
from waylog.schemas.settings import Settings

WIDTHS = 1.25
ERROR_BY_RANGE = {"measured": 0.05, "triangulated": 0.15}
"""Metres of error for each metre from the camera."""
PLACED, BEARINGS, VICINITY = range(3)

Fit = tuple[int, float]
"""The kind of agreement, the surest first, and by how much it misses."""


def fit(node: Estimate, sighting: Sighting, settings: Settings) -> Fit | None:
    is_measured = sighting.position_source == "measured"
    if is_measured and node.source != "observer":
        error = ERROR_BY_RANGE[node.source] * math.sqrt(dot(sighting.relative, sighting.relative))
        apart = distance(node.position, sighting.position)
        return (
            (PLACED, apart) if apart <= reach(max(node.size, sighting.size or 0), error, settings) else None
        )
    if is_measured and node.rays:
        return _passes(node.rays.last, sighting.position, sighting.size or 0, BEARINGS, settings)
    if sighting.ray and node.source != "observer":
        return _passes(sighting.ray, node.position, node.size, PLACED, settings)
    # An observer's height says nothing of the object's.
    dx, dy = node.position[0] - sighting.position[0], node.position[1] - sighting.position[1]
    if (squared := dx * dx + dy * dy) > settings.graph_radius * settings.graph_radius:
        return None
    if sighting.ray and node.rays:
        miss = disagreement(node.rays.last, sighting.ray, settings.graph_range)
        if miss is None or disagreement(node.rays.first, sighting.ray, settings.graph_range) is None:
            return None
        return BEARINGS, miss
    return VICINITY, squared


def reach(size: float, error: float, settings: Settings) -> float:
    """How far apart two positions of one thing may be."""
    return min(settings.graph_radius, max(settings.graph_tolerance, WIDTHS * size, error))


def _passes(ray: Ray, point: Position, size: float, kind: int, settings: Settings) -> Fit | None:
    along, beside = passing(ray, point)
    if not NEAREST <= along <= settings.graph_range or (size and not alike_in_size(size, ray.spread * along)):
        return None
    error = ERROR_BY_RANGE["measured"] * along
    return (kind, beside) if beside <= reach(max(size, ray.spread * along) / 2, error, settings) else None
