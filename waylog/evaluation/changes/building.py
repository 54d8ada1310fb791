"""A generated building: rooms along a corridor, with objects that are moved and taken away."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from waylog.schemas.records import Position

ROOM_WIDTH, CORRIDOR_WIDTH, DOOR_WIDTH, WALL_HEIGHT, TABLE_HEIGHT = 6.0, 2.0, 1.2, 2.6, 0.75
ROOMS_PER_SIDE = 6
OBJECTS_PER_ROOM = 8
MOVED_PER_VISIT, REMOVED_PER_VISIT = 14, 11
"""How many objects change between two visits."""
ON_TABLES = {"cup": 0.12, "bottle": 0.14, "book": 0.2, "laptop": 0.32, "kettle": 0.22, "telephone": 0.2}
ON_FLOORS = {"chair": 0.5, "backpack": 0.35, "potted plant": 0.45, "waste bin": 0.35, "toolbox": 0.4}
SIZES = ON_TABLES | ON_FLOORS
"""The side of each kind of object, in metres. All are cubes."""


class AlignedBox(NamedTuple):
    """An axis-aligned box in 3D, given by its lowest and highest corners."""

    low: Position
    high: Position

    @classmethod
    def standing(cls, x: float, y: float, floor: float, width: float, height: float) -> "AlignedBox":
        """Make a box with a square base, centred on x and y, that stands at the height `floor`."""
        half = width / 2
        return cls((x - half, y - half, floor), (x + half, y + half, floor + height))


class PlacedObject(NamedTuple):
    """A simulated object at one position. Once moved, it is another `PlacedObject`."""

    label: str
    position: Position

    @property
    def solid(self) -> AlignedBox:
        """The cube that the object fills."""
        (x, y, z), size = self.position, SIZES[self.label]
        return AlignedBox.standing(x, y, z - size / 2, size, size)


class TrueChange(NamedTuple):
    """An object's real move between two visits, or its removal if `after` is None."""

    before: PlacedObject
    after: PlacedObject | None


class Room(NamedTuple):
    """A room beside the corridor, given by the x of its door and the side that it is on."""

    x: float
    side: int
    """1 to the north of the corridor, and -1 to the south."""

    def point(self, across: float, inward: float) -> tuple[float, float]:
        """Return the map's x and y of a point that is measured from the middle of the room's door."""
        return self.x + across, self.side * (CORRIDOR_WIDTH / 2 + inward)

    @property
    def tables(self) -> list[tuple[float, float]]:
        """The centres of the room's two tables."""
        return [self.point(-2.2, 4.8), self.point(2.2, 2.0)]


@dataclass
class Building:
    """A simulated building, whose rooms are filled with objects at random."""

    rng: Random
    is_crowded: bool = False
    """Whether objects may almost touch, and people stay where they are for good."""
    rooms: list[Room] = field(init=False)
    objects: list[PlacedObject] = field(default_factory=list)
    _people: dict[Room, list[AlignedBox]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        centres = [(n + 0.5) * ROOM_WIDTH for n in range(ROOMS_PER_SIDE)]
        self.rooms = [Room(x, side) for side in (1, -1) for x in centres]
        for room in self.rooms * OBJECTS_PER_ROOM:
            self.objects.append(self._random_placement(self.rng.choice(list(SIZES)), room))

    @property
    def solids(self) -> list[AlignedBox]:
        """The boxes of all that blocks a view: first the objects, in their order, then the fixtures."""
        return [*(placed.solid for placed in self.objects), *self._fixtures()]

    def people(self, room: Room) -> list[AlignedBox]:
        """Return the boxes of a room's two people. They move between calls, unless it is crowded."""
        if not (self.is_crowded and room in self._people):
            uniform = self.rng.uniform
            spots = (room.point(side * uniform(0.7, 2.5), uniform(0.5, 5.5)) for side in (-1, 1))
            self._people[room] = [AlignedBox.standing(x, y, 0.0, 0.5, 1.8) for x, y in spots]
        return self._people[room]

    def change(self) -> list[TrueChange]:
        """Move some objects and remove others at random, as between two visits, and return the changes."""
        chosen, changes = self.rng.sample(self.objects, MOVED_PER_VISIT + REMOVED_PER_VISIT), []
        for placed in chosen[:MOVED_PER_VISIT]:
            self.objects.append(after := self._random_placement(placed.label, self.rng.choice(self.rooms)))
            changes.append(TrueChange(placed, after))
        self.objects = [placed for placed in self.objects if placed not in chosen]
        return changes + [TrueChange(placed, None) for placed in chosen[MOVED_PER_VISIT:]]

    def _random_placement(self, label: str, room: Room) -> PlacedObject:
        """Return an object at a random free position in a room, or in another if that is crowded.

        It is clear of the other objects, and of the robots' way up the middle.
        """
        size, uniform = SIZES[label], self.rng.uniform
        spacing, margin = (0.71, 0.0) if self.is_crowded else (1.0, 0.1)
        while True:
            if label in ON_TABLES:
                x, y = self.rng.choice(room.tables)
                x, y, floor = x + uniform(-0.5, 0.5), y + uniform(-0.5, 0.5), TABLE_HEIGHT
            else:
                across = self.rng.choice((-1, 1)) * uniform(1.0, 2.6)
                (x, y), floor = room.point(across, uniform(0.5, 5.5)), 0.0
            is_clear = all(
                math.dist((x, y), other.position[:2]) > spacing * (size + SIZES[other.label]) + margin
                for other in self.objects
            )
            if is_clear and (floor or all(math.dist((x, y), table) > 1.3 for table in room.tables)):
                return PlacedObject(label, (x, y, floor + size / 2))
            room = room if self.rng.random() < 0.95 else self.rng.choice(self.rooms)

    def _fixtures(self) -> Iterator[AlignedBox]:
        """Yield the boxes of the floor, the ceiling, the walls and the tables."""
        length, depth = ROOMS_PER_SIDE * ROOM_WIDTH, CORRIDOR_WIDTH / 2 + ROOM_WIDTH
        yield AlignedBox((0, -depth, -0.1), (length, depth, 0))
        yield AlignedBox((0, -depth, WALL_HEIGHT), (length, depth, WALL_HEIGHT + 0.1))
        yield from (_wall((x, -depth), (x, depth)) for x in (0, length))
        for room in self.rooms:
            edge = ROOM_WIDTH / 2
            yield _wall(room.point(-edge, ROOM_WIDTH), room.point(edge, ROOM_WIDTH))
            yield _wall(room.point(edge, 0), room.point(edge, ROOM_WIDTH))
            for way in (-1, 1):
                yield _wall(room.point(way * DOOR_WIDTH / 2, 0), room.point(way * edge, 0))
            yield from (AlignedBox.standing(x, y, 0.0, 1.4, TABLE_HEIGHT) for x, y in room.tables)


def _wall(a: tuple[float, float], b: tuple[float, float]) -> AlignedBox:
    """Return the box of a wall between two points, along one of the axes."""
    (west, east), (south, north) = sorted((a[0], b[0])), sorted((a[1], b[1]))
    return AlignedBox((west - 0.05, south - 0.05, 0), (east + 0.05, north + 0.05, WALL_HEIGHT))
