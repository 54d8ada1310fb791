"""Rooms on both sides of a corridor, with things on tables and floors that are moved and taken away."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from random import Random
from typing import NamedTuple

from waylog.schemas.records import Position

ROOM, CORRIDOR, DOOR, HEIGHT, TABLE = 6.0, 2.0, 1.2, 2.6, 0.75
ROOMS_A_SIDE = 6
THINGS_A_ROOM = 8
MOVED, REMOVED = 14, 11
"""Between two visits."""
ON_TABLES = {"cup": 0.12, "bottle": 0.14, "book": 0.2, "laptop": 0.32, "kettle": 0.22, "telephone": 0.2}
ON_FLOORS = {"chair": 0.5, "backpack": 0.35, "potted plant": 0.45, "waste bin": 0.35, "toolbox": 0.4}
SIZES = ON_TABLES | ON_FLOORS


class Solid(NamedTuple):
    """A box along the axes."""

    low: Position
    high: Position

    @classmethod
    def standing(cls, x: float, y: float, floor: float, width: float, height: float) -> "Solid":
        half = width / 2
        return cls((x - half, y - half, floor), (x + half, y + half, floor + height))


class Thing(NamedTuple):
    """One thing at one place. Moved, it is another `Thing`."""

    label: str
    position: Position

    @property
    def solid(self) -> Solid:
        (x, y, z), size = self.position, SIZES[self.label]
        return Solid.standing(x, y, z - size / 2, size, size)


class Change(NamedTuple):
    before: Thing
    after: Thing | None


class Room(NamedTuple):
    x: float
    side: int
    """1 to the north of the corridor, and -1 to the south."""

    def point(self, across: float, inward: float) -> tuple[float, float]:
        """From the middle of its door."""
        return self.x + across, self.side * (CORRIDOR / 2 + inward)

    @property
    def tables(self) -> list[tuple[float, float]]:
        return [self.point(-2.2, 4.8), self.point(2.2, 2.0)]


@dataclass
class Building:
    random: Random
    rooms: list[Room] = field(init=False)
    things: list[Thing] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.rooms = [Room((n + 0.5) * ROOM, side) for side, n in product((1, -1), range(ROOMS_A_SIDE))]
        for room in self.rooms * THINGS_A_ROOM:
            self.things.append(self._placed(self.random.choice(list(SIZES)), room))

    @property
    def solids(self) -> list[Solid]:
        """The things first, in their order."""
        return [*(thing.solid for thing in self.things), *self._fixtures()]

    def change(self) -> list[Change]:
        chosen, changes = self.random.sample(self.things, MOVED + REMOVED), []
        for number, thing in enumerate(chosen):
            after = self._placed(thing.label, self.random.choice(self.rooms)) if number < MOVED else None
            self.things += [after] if after else []
            changes.append(Change(thing, after))
        self.things = [thing for thing in self.things if thing not in chosen]
        return changes

    def _placed(self, label: str, room: Room) -> Thing:
        """Clear of the other things, and of the robots' way up the middle."""
        size, uniform = SIZES[label], self.random.uniform
        while True:
            if label in ON_TABLES:
                x, y = self.random.choice(room.tables)
                x, y, floor = x + uniform(-0.5, 0.5), y + uniform(-0.5, 0.5), TABLE
            else:
                across = self.random.choice((-1, 1)) * uniform(1.0, 2.6)
                (x, y), floor = room.point(across, uniform(0.5, 5.5)), 0.0
            gaps = (math.dist((x, y), other.position[:2]) - SIZES[other.label] for other in self.things)
            is_clear = min(gaps, default=math.inf) > size + 0.1
            if is_clear and (floor or all(math.dist((x, y), table) > 1.3 for table in room.tables)):
                return Thing(label, (x, y, floor + size / 2))
            room = room if self.random.random() < 0.95 else self.random.choice(self.rooms)

    def _fixtures(self) -> Iterator[Solid]:
        length, depth = ROOMS_A_SIDE * ROOM, CORRIDOR / 2 + ROOM
        yield Solid((0, -depth, -0.1), (length, depth, 0))
        yield Solid((0, -depth, HEIGHT), (length, depth, HEIGHT + 0.1))
        yield from (_wall((x, -depth), (x, depth)) for x in (0, length))
        for room in self.rooms:
            edge = ROOM / 2
            yield _wall(room.point(-edge, ROOM), room.point(edge, ROOM))
            yield _wall(room.point(edge, 0), room.point(edge, ROOM))
            yield from (_wall(room.point(way * DOOR / 2, 0), room.point(way * edge, 0)) for way in (-1, 1))
            yield from (Solid.standing(x, y, 0.0, 1.4, TABLE) for x, y in room.tables)


def _wall(a: tuple[float, float], b: tuple[float, float]) -> Solid:
    (west, east), (south, north) = sorted((a[0], b[0])), sorted((a[1], b[1]))
    return Solid((west - 0.05, south - 0.05, 0), (east + 0.05, north + 0.05, HEIGHT))
