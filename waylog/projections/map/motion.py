"""An object's recent motion, by an alpha-beta filter of its measured positions."""

import math

from waylog.projections.map.rays import add_scaled, distance
from waylog.schemas.fields import Value
from waylog.schemas.records import Position
from waylog.schemas.settings import Settings

MIN_SPEED = 0.15
"""Metres a second. What is slower is at rest."""
MIN_INTERVAL = 0.05
"""Seconds. Sightings that are closer, as from two cameras, say nothing of a speed."""
FILTER_SECONDS = 0.8
"""The filter fits a line to about this much of the past, and to at least three positions."""
MIN_STEADY_COSINE = 0.7
STOP_SHARE = 0.25
"""An object that makes less than this share of its expected step has stopped."""


class Motion(Value, frozen=True, array_like=True):
    """The filtered position and velocity of an object at the ledger time of its last measurement."""

    time: float
    position: Position
    start: Position
    """Where it was when it last turned sharply or stood still."""
    velocity: Position = (0.0, 0.0, 0.0)
    points: int = 1
    """The number of positions since the last gap of more than `graph.track`."""
    has_rested: bool = False
    """Whether it has ever been seen to stay in one spot."""
    speed: float = 0.0

    def predict(self, time: float) -> Position:
        """Return where the object would be at a ledger time, if it kept its velocity."""
        return add_scaled(self.position, self.velocity, time - self.time)

    def plus(self, time: float, point: Position, settings: Settings) -> "Motion":
        """Return the motion after one more measured position."""
        if (interval := time - self.time) > settings.graph_track:
            return Motion(time, point, point, has_rested=True)
        if interval < MIN_INTERVAL:
            return self
        memory = 3 if interval > FILTER_SECONDS / 3 else round(FILTER_SECONDS / interval)
        count = self.points + 1 if self.points < memory else memory
        gain = 2 / (count * (count + 1))
        alpha, beta = gain * (2 * count - 1), 3 * gain / interval
        (x, y, z), (ux, uy, uz) = self.position, self.velocity
        x, y, z = x + interval * ux, y + interval * uy, z + interval * uz
        dx, dy, dz = point[0] - x, point[1] - y, point[2] - z
        position = x + alpha * dx, y + alpha * dy, z + alpha * dz
        vx, vy, vz = velocity = ux + beta * dx, uy + beta * dy, uz + beta * dz
        speed = math.sqrt(vx * vx + vy * vy + vz * vz)
        is_steady = vx * ux + vy * uy + vz * uz >= MIN_STEADY_COSINE * speed * self.speed
        start = position if speed < MIN_SPEED else self.start if is_steady else self.position
        has_rested = self.has_rested or (count == memory and speed < MIN_SPEED)
        return Motion(time, position, start, velocity, self.points + 1, has_rested, speed)

    def stops_at(self, time: float, last: Position, point: Position, settings: Settings) -> bool:
        """Return whether a position, after the `last` that was measured, shows the object to have stopped."""
        step = self.speed * (time - self.time)
        is_sudden = step > settings.graph_tolerance and distance(point, last) < STOP_SHARE * step
        return is_sudden or self.plus(time, point, settings).speed < MIN_SPEED
