"""Telling another floor from a slope. Each point here has the z of a robot that stood on its floor."""

import math
from collections.abc import Sequence

from waylog.projections.map.nodes import ObjectNode
from waylog.schemas.records import Position
from waylog.schemas.settings import Settings

RAMP_RUN = 12.0
"""Metres along for each metre up, on the steepest ground that counts as one floor: a wheelchair ramp."""


def floor_point(node: ObjectNode) -> Position:
    """Return an object's x and y, with the z of the robot that last saw it."""
    x, y, _ = node.state.position
    return x, y, node.level


def on_one_floor(a: Sequence[float], b: Sequence[float], settings: Settings) -> bool:
    """Return whether two points are within `graph.floor` in height, or no steeper apart than a ramp."""
    return _ramp_length(a, b, settings) <= math.dist(a[:2], b[:2])


def nearness(a: Sequence[float], b: Sequence[float], settings: Settings) -> tuple[float, float]:
    """Return the key that sorts by metres on the floor plan, with another floor at least a ramp away."""
    metres = math.dist(a[:2], b[:2])
    return max(metres, _ramp_length(a, b, settings)), metres


def _ramp_length(a: Sequence[float], b: Sequence[float], settings: Settings) -> float:
    """Return the length of a ramp from one point's height to the other's, or 0 within `graph.floor`."""
    rise = abs(a[2] - b[2])
    return RAMP_RUN * rise if rise > settings.graph_floor else 0.0
