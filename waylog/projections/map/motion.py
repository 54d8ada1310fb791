"""An object's recent motion, by an alpha-beta filter of its measured positions."""

import math
from typing import NamedTuple

from waylog.projections.map.rays import add_scaled, distance, dot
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


class Motion(NamedTuple):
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

    @property
    def speed(self) -> float:
        return math.sqrt(dot(self.velocity, self.velocity))

    def predict(self, time: float) -> Position:
        """Return where the object would be at a ledger time, if it kept its velocity."""
        return add_scaled(self.position, self.velocity, time - self.time)

    def plus(self, time: float, point: Position, settings: Settings) -> "Motion":
        """Return the motion after one more measured position."""
        if (interval := time - self.time) > settings.graph_track:
            return Motion(time, point, point, has_rested=True)
        if interval < MIN_INTERVAL:
            return self
        memory = max(3, round(FILTER_SECONDS / interval))
        count, predicted = min(self.points + 1, memory), self.predict(time)
        residual, gain = add_scaled(point, predicted, -1), 2 / (count * (count + 1))
        position = add_scaled(predicted, residual, gain * (2 * count - 1))
        velocity = add_scaled(self.velocity, residual, 3 * gain / interval)
        speed = math.sqrt(dot(velocity, velocity))
        is_steady = dot(velocity, self.velocity) >= MIN_STEADY_COSINE * speed * self.speed
        start = position if speed < MIN_SPEED else self.start if is_steady else self.position
        has_rested = self.has_rested or (count == memory and speed < MIN_SPEED)
        return Motion(time, position, start, velocity, self.points + 1, has_rested)

    def stops_at(self, time: float, last: Position, point: Position, settings: Settings) -> bool:
        """Return whether a position, after the `last` that was measured, shows the object to have stopped."""
        step = self.speed * (time - self.time)
        is_sudden = step > settings.graph_tolerance and distance(point, last) < STOP_SHARE * step
        return is_sudden or self.plus(time, point, settings).speed < MIN_SPEED
