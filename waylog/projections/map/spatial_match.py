"""The geometric gate of data association: whether a sighting can be of a node, by position alone."""

import math

from waylog.projections.map import rays
from waylog.projections.map.estimate import PositionEstimate, extent_of
from waylog.schemas.records import Position, Ray, Sighting
from waylog.schemas.settings import Settings

GATE_EXTENTS = 1.0
"""Along each axis, two boxes of one object may lie this many of their mean extents apart: they must touch."""
ERROR_BY_RANGE = {"measured": 0.05, "triangulated": 0.15}
"""Metres of error for each metre from the camera."""
OTHER_LABEL_GATE = 0.5
"""Under different labels, two boxes of one object must lie within this share of the gate."""
OTHER_LABEL_SIZE_RATIO = 2.0
"""Nor may they differ in size by more than this factor."""
POSITION_MATCH, BEARING_MATCH, VICINITY_MATCH = range(3)

SpatialMatch = tuple[int, float]
"""The kind of agreement, the surest first, and by how much it misses.

For a `POSITION_MATCH` that is the square of the share of the gate, from 0 to 1.
"""


def match_position(node: PositionEstimate, sighting: Sighting, settings: Settings) -> SpatialMatch | None:
    """Return how well a sighting fits a node's position, or None if it cannot be of that node."""
    is_measured = sighting.position_source == "measured"
    if is_measured and node.source != "observer":
        error = ERROR_BY_RANGE[node.source] * range_of(sighting)
        miss = box_miss(node, sighting.position, extent_of(sighting), error, settings)
        return (POSITION_MATCH, miss) if miss <= 1 else None
    if is_measured and node.rays:
        return _match_ray(node.rays.last, sighting.position, sighting.width, BEARING_MATCH, settings)
    if sighting.ray and node.source != "observer":
        return _match_ray(sighting.ray, node.position, node.size, POSITION_MATCH, settings)
    dx, dy = node.position[0] - sighting.position[0], node.position[1] - sighting.position[1]
    if (squared := dx * dx + dy * dy) > settings.graph_radius * settings.graph_radius:
        return None
    if sighting.ray and node.rays:
        miss_angle = rays.angular_error(node.rays.last, sighting.ray, settings.graph_range)
        if (
            miss_angle is None
            or rays.angular_error(node.rays.first, sighting.ray, settings.graph_range) is None
        ):
            return None
        return BEARING_MATCH, miss_angle
    return VICINITY_MATCH, squared


def box_miss(
    node: PositionEstimate, position: Position, extent: Position, error: float, settings: Settings
) -> float:
    """Return the squared distance from a node to a box, in units of the ellipsoid that is their gate."""
    least, most = (
        error if error > settings.graph_tolerance else settings.graph_tolerance,
        settings.graph_radius,
    )
    here, sizes, miss = node.position, node.extent, 0.0
    for axis in (0, 1, 2):  # This is `match_radius` for each, written out as every pair comes here.
        radius = GATE_EXTENTS * (sizes[axis] + extent[axis]) / 2
        radius = least if radius < least else radius
        share = (position[axis] - here[axis]) / ((most if radius > most else radius) or 1e-9)
        miss += share * share
    return miss


def miss_under_other_label(miss: float, size: float, other_size: float) -> float:
    """Return what a `POSITION_MATCH`'s miss becomes if the labels differ. Over 1 it is no match."""
    is_same_size = size_ratio(size, other_size) <= OTHER_LABEL_SIZE_RATIO
    return miss / (OTHER_LABEL_GATE * OTHER_LABEL_GATE) if is_same_size else math.inf


def size_ratio(a: float, b: float) -> float:
    """Return the greater of two sizes over the lesser, or 1 if either is not known."""
    return (a / b if a > b else b / a) if a and b else 1.0


def match_radius(size: float, error: float, settings: Settings) -> float:
    """Return how many metres apart two positions of one object may be, given its size and the error."""
    return min(settings.graph_radius, max(settings.graph_tolerance, GATE_EXTENTS * size, error))


def range_of(sighting: Sighting) -> float:
    """Return the metres from the robot to a sighting, or 0 if its position was not measured."""
    x, y, z = sighting.relative
    return math.sqrt(x * x + y * y + z * z)


def _match_ray(ray: Ray, point: Position, size: float, kind: int, settings: Settings) -> SpatialMatch | None:
    """Return how closely a ray passes an object at `point`, or None if it cannot be of that object."""
    along, beside = rays.project_onto_ray(ray, point)
    width, is_in_range = ray.spread * along, rays.MIN_RAY_DISTANCE <= along <= settings.graph_range
    if not is_in_range or (size and not rays.is_similar_size(size, width)):
        return None
    radius = match_radius((size + width) / 2, ERROR_BY_RANGE["measured"] * along, settings)
    return (kind, _squared_share(beside, radius)) if beside <= radius else None


def _squared_share(length: float, radius: float) -> float:
    """Return the square of a length as a share of a radius, which may be 0."""
    share = length / max(radius, 1e-9)
    return share * share
