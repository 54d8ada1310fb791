"""Vector arithmetic, and the triangulation of bearings.

It uses only arithmetic and square roots, which give the same bits on every machine.
"""

import math
from typing import Any

from typing_extensions import Self

from waylog.schemas.fields import Value
from waylog.schemas.records import Position, Ray
from waylog.schemas.settings import Settings

MIN_RAY_DISTANCE = 0.1
MAX_PARALLAX_COSINE = 0.99
"""The cosine of the least angle at which two bearings fix a distance: 8 degrees."""
TURN_COST = 0.2
MAX_SIZE_RATIO = 2.5
"""How much wider an object may look from one side than from another."""


def dot(a: Position, b: Position) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def add_scaled(start: Position, direction: Position, scale: float) -> Position:
    """Return `start + scale * direction`."""
    return start[0] + scale * direction[0], start[1] + scale * direction[1], start[2] + scale * direction[2]


def distance(a: Position, b: Position) -> float:
    dx, dy, dz = a[0] - b[0], a[1] - b[1], a[2] - b[2]
    return math.sqrt(dx * dx + dy * dy + dz * dz)


def rounded(value: float, steps: int) -> float:
    """Return a value rounded to so many steps in a unit. It takes a third of the time of `round(x, n)`."""
    return math.floor(value * steps + 0.5) / steps


def project_onto_ray(ray: Ray, point: Position) -> tuple[float, float]:
    """Return how far along the ray a point is, and how far beside it."""
    along = dot(add_scaled(point, ray.origin, -1), ray.direction)
    return along, distance(point, add_scaled(ray.origin, ray.direction, along))


def is_similar_size(a: float, b: float) -> bool:
    """Return whether two widths could be of one object, seen from different sides."""
    return a <= MAX_SIZE_RATIO * b and b <= MAX_SIZE_RATIO * a


def angular_error(a: Ray, b: Ray, farthest: float) -> float | None:
    """Return the angle by which two rays miss each other, or None if they cannot be of one object.

    It is in radians, with a penalty for the angle between the rays. `farthest` is the greatest range in
    metres.
    """
    between, cosine = add_scaled(b.origin, a.origin, -1), dot(a.direction, b.direction)
    on_a, on_b, sine_squared = dot(between, a.direction), dot(between, b.direction), 1 - cosine * cosine
    along = []
    if sine_squared > 1e-9:
        along = [(on_a - cosine * on_b) / sine_squared, (cosine * on_a - on_b) / sine_squared]
    if not along or not all(MIN_RAY_DISTANCE <= length <= farthest for length in along):
        along = [farthest, farthest]
    ends = [add_scaled(ray.origin, ray.direction, length) for ray, length in zip((a, b), along, strict=True)]
    miss, sizes = distance(*ends), (a.spread * along[0], b.spread * along[1])
    if miss > max(sizes) + 0.03 * max(along) or not is_similar_size(*sizes):
        return None
    # Rays to objects at one height always cross somewhere. The pair that turns least is the likeliest.
    return miss / max(along) + TURN_COST * math.sqrt(max(sine_squared, 0))


class RayBundle(Value, frozen=True, array_like=True):
    """All of the rays to one object, as the normal equations of a least-squares triangulation.

    The sums take the same room however many rays there are.
    """

    first: Ray
    last: Ray
    matrix: tuple[Position, Position, Position]
    target: Position
    """Measured from the first origin, as a map's coordinates may be too large to square."""

    @classmethod
    def of(cls, ray: Ray) -> Self:
        """Return the bundle of one ray."""
        zero = 0.0, 0.0, 0.0
        return cls(ray, ray, (zero, zero, zero), zero).plus(ray)

    def plus(self, ray: Ray) -> Self:
        """Return the bundle with one more ray."""
        axes = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
        across = [add_scaled(axis, ray.direction, -k) for axis, k in zip(axes, ray.direction, strict=True)]
        origin = add_scaled(ray.origin, self.first.origin, -1)
        x, y, z = (add_scaled(old, new, 1) for old, new in zip(self.matrix, across, strict=True))
        pull = dot(across[0], origin), dot(across[1], origin), dot(across[2], origin)
        return type(self)(self.first, ray, (x, y, z), add_scaled(self.target, pull, 1))

    def has_baseline(self, settings: Settings) -> bool:
        """Return whether the first and last rays are far enough apart, and askew enough, to triangulate."""
        _, sideways = project_onto_ray(self.first, self.last.origin)
        cosine = abs(dot(self.first.direction, self.last.direction))
        return sideways >= settings.graph_baseline and cosine <= MAX_PARALLAX_COSINE

    def triangulate(self, settings: Settings) -> Position | None:
        """Return the point nearest to all of the rays, if it lies ahead and within range."""
        x, y, z = self.matrix
        if (determinant := dot(x, cross(y, z))) < 1e-9:
            return None
        solved = dot(self.target, cross(y, z)), dot(self.target, cross(z, x)), dot(self.target, cross(x, y))
        point = add_scaled(self.first.origin, solved, 1 / determinant)
        ranges = (project_onto_ray(ray, point)[0] for ray in (self.first, self.last))
        return point if all(MIN_RAY_DISTANCE <= along <= settings.graph_range for along in ranges) else None


def cross(a: Position, b: Position) -> Position:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


class CameraFrame:
    """A camera's coordinates: metres to its right, below it and ahead of it."""

    def __init__(self, camera_pose: list[float]) -> None:
        x, y, z, qx, qy, qz, qw = camera_pose
        scale = 2 / (qx * qx + qy * qy + qz * qz + qw * qw)
        self.origin = x, y, z
        self._axes = (
            (1 - scale * (qy * qy + qz * qz), scale * (qx * qy + qz * qw), scale * (qx * qz - qy * qw)),
            (scale * (qx * qy - qz * qw), 1 - scale * (qx * qx + qz * qz), scale * (qy * qz + qx * qw)),
            (scale * (qx * qz + qy * qw), scale * (qy * qz - qx * qw), 1 - scale * (qx * qx + qy * qy)),
        )

    def relative(self, point: Any) -> Any:
        """Return a point of the map in these coordinates. Its parts may be arrays."""
        (x, y, z), (x0, y0, z0), ((a, b, c), (d, e, f), (g, h, i)) = point, self.origin, self._axes
        x, y, z = x - x0, y - y0, z - z0
        return a * x + b * y + c * z, d * x + e * y + f * z, g * x + h * y + i * z
