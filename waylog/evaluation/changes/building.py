"""Rooms on both sides of a corridor, with things on tables and floors that are moved and taken away."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from random import Random
from typing import NamedTuple

from waylog.schemas.records import Position

ROOM_WIDTH, CORRIDOR_WIDTH, DOOR_WIDTH, WALL_HEIGHT, TABLE_HEIGHT = 6.0, 2.0, 1.2, 2.6, 0.75
ROOMS_PER_SIDE = 6
OBJECTS_PER_ROOM = 8
MOVED_PER_VISIT, REMOVED_PER_VISIT = 14, 11
"""Between two visits."""
ON_TABLES = {"cup": 0.12, "bottle": 0.14, "book": 0.2, "laptop": 0.32, "kettle": 0.22, "telephone": 0.2}
ON_FLOORS = {"chair": 0.5, "backpack": 0.35, "potted plant": 0.45, "waste bin": 0.35, "toolbox": 0.4}
SIZES = ON_TABLES | ON_FLOORS


class AlignedBox(NamedTuple):
    """A box along the axes."""

    low: Position
    high: Position

    @classmethod
    def standing(cls, x: float, y: float, floor: float, width: float, height: float) -> "AlignedBox":
        half = width / 2
        return cls((x - half, y - half, floor), (x + half, y + half, floor + height))


class PlacedObject(NamedTuple):
    """One thing at one place. Moved, it is another `PlacedObject`."""

    label: str
    position: Position

    @property
    def solid(self) -> AlignedBox:
        (x, y, z), size = self.position, SIZES[self.label]
        return AlignedBox.standing(x, y, z - size / 2, size, size)


class TrueChange(NamedTuple):
    before: PlacedObject
    after: PlacedObject | None


class Room(NamedTuple):
    x: float
    side: int
    """1 to the north of the corridor, and -1 to the south."""

    def point(self, across: float, inward: float) -> tuple[float, float]:
        """From the middle of its door."""
        return self.x + across, self.side * (CORRIDOR_WIDTH / 2 + inward)

    @property
    def tables(self) -> list[tuple[float, float]]:
        return [self.point(-2.2, 4.8), self.point(2.2, 2.0)]


@dataclass
class Building:
    random: Random
    rooms: list[Room] = field(init=False)
    things: list[PlacedObject] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.rooms = [
            Room((n + 0.5) * ROOM_WIDTH, side) for side, n in product((1, -1), range(ROOMS_PER_SIDE))
        ]
        for room in self.rooms * OBJECTS_PER_ROOM:
            self.things.append(self._placed(self.random.choice(list(SIZES)), room))

    @property
    def solids(self) -> list[AlignedBox]:
        """The things first, in their order."""
        return [*(thing.solid for thing in self.things), *self._fixtures()]

    def change(self) -> list[TrueChange]:
        chosen, changes = self.random.sample(self.things, MOVED_PER_VISIT + REMOVED_PER_VISIT), []
        for number, thing in enumerate(chosen):
            after = (
                self._placed(thing.label, self.random.choice(self.rooms))
                if number < MOVED_PER_VISIT
                else None
            )
            self.things += [after] if after else []
            changes.append(TrueChange(thing, after))
        self.things = [thing for thing in self.things if thing not in chosen]
        return changes

    def _placed(self, label: str, room: Room) -> PlacedObject:
        """Clear of the other things, and of the robots' way up the middle."""
        size, uniform = SIZES[label], self.random.uniform
        while True:
            if label in ON_TABLES:
                x, y = self.random.choice(room.tables)
                x, y, floor = x + uniform(-0.5, 0.5), y + uniform(-0.5, 0.5), TABLE_HEIGHT
            else:
                across = self.random.choice((-1, 1)) * uniform(1.0, 2.6)
                (x, y), floor = room.point(across, uniform(0.5, 5.5)), 0.0
            gaps = (math.dist((x, y), other.position[:2]) - SIZES[other.label] for other in self.things)
            is_clear = min(gaps, default=math.inf) > size + 0.1
            if is_clear and (floor or all(math.dist((x, y), table) > 1.3 for table in room.tables)):
                return PlacedObject(label, (x, y, floor + size / 2))
            room = room if self.random.random() < 0.95 else self.random.choice(self.rooms)

    def _fixtures(self) -> Iterator[AlignedBox]:
        length, depth = ROOMS_PER_SIDE * ROOM_WIDTH, CORRIDOR_WIDTH / 2 + ROOM_WIDTH
        yield AlignedBox((0, -depth, -0.1), (length, depth, 0))
        yield AlignedBox((0, -depth, WALL_HEIGHT), (length, depth, WALL_HEIGHT + 0.1))
        yield from (_wall((x, -depth), (x, depth)) for x in (0, length))
        for room in self.rooms:
            edge = ROOM_WIDTH / 2
            yield _wall(room.point(-edge, ROOM_WIDTH), room.point(edge, ROOM_WIDTH))
            yield _wall(room.point(edge, 0), room.point(edge, ROOM_WIDTH))
            yield from (
                _wall(room.point(way * DOOR_WIDTH / 2, 0), room.point(way * edge, 0)) for way in (-1, 1)
            )
            yield from (AlignedBox.standing(x, y, 0.0, 1.4, TABLE_HEIGHT) for x, y in room.tables)


def _wall(a: tuple[float, float], b: tuple[float, float]) -> AlignedBox:
    (west, east), (south, north) = sorted((a[0], b[0])), sorted((a[1], b[1]))
    return AlignedBox((west - 0.05, south - 0.05, 0), (east + 0.05, north + 0.05, WALL_HEIGHT))
