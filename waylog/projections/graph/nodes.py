"""An object of the graph, and what one more sighting does to it."""

from typing import Self

from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState, Position, PositionSource, Sighting

QUALITY: dict[PositionSource, int] = {"observer": 0, "triangulated": 1, "measured": 2}


class Node(Value, frozen=True, array_like=True):
    number: int
    """Nodes are numbered as they are made, so the lowest is the oldest."""
    state: ObjectState

    @classmethod
    def first_seen(cls, number: int, id: str, sighting: Sighting, yaw: float) -> Self:
        state = ObjectState(
            id=id,
            label=sighting.label,
            score=_score(sighting),
            position=sighting.position,
            position_source=sighting.position_source,
            yaw=yaw,
            sightings=1,
            first_seen=sighting.time,
            last_seen=sighting.time,
        )
        return cls(number, state)

    def refreshed(self, sighting: Sighting) -> "Node":
        old = self.state
        position, source = self._moved(sighting)
        state = ObjectState(
            id=old.id,
            label=old.label,
            score=max(old.score, _score(sighting)),
            position=position,
            position_source=source,
            yaw=old.yaw,
            sightings=old.sightings + 1,
            first_seen=min(old.first_seen, sighting.time),
            last_seen=max(old.last_seen, sighting.time),
        )
        return Node(self.number, state)

    def squared_distance(self, point: Position, source: PositionSource) -> float:
        """Planar if either position is an observer's, whose height says nothing of the object's."""
        x, y, z = self.state.position
        dx, dy = x - point[0], y - point[1]
        dz = 0.0 if "observer" in (source, self.state.position_source) else z - point[2]
        return dx * dx + dy * dy + dz * dz

    def _moved(self, sighting: Sighting) -> tuple[Position, PositionSource]:
        """Halfway. But a better kind of position replaces, and worse or late evidence moves nothing."""
        old = self.state
        gain = QUALITY[sighting.position_source] - QUALITY[old.position_source]
        if gain < 0 or sighting.time < old.last_seen:
            return old.position, old.position_source
        if gain > 0:
            return sighting.position, sighting.position_source
        (ax, ay, az), (bx, by, bz) = old.position, sighting.position
        return ((ax + bx) / 2, (ay + by) / 2, (az + bz) / 2), old.position_source


def _score(sighting: Sighting) -> float:
    return 1.0 if sighting.score is None else sighting.score
