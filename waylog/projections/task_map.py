"""All that the fold of tasks can ask of the map, and the types of the answers."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from waylog.projections.step import Step
from waylog.schemas.records import ObjectState, Place, Position
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import Fact, Thing

MapSource = Literal["map", "pose"]
"""Evidence that the fold draws from a sighting of a bound object, or from a robot's pose."""


class Reading(NamedTuple):
    """What one sighting or pose shows of a fact."""

    value: bool
    source: MapSource
    observation: str
    """The sighting's id, or the robot's name."""
    confidence: float
    stamp: float
    """Its time by its robot's clock."""
    ledger_time: float
    offset: int
    in_motion: bool = False


class ObjectRequest(NamedTuple):
    """A described entity that needs an object."""

    entity: str
    thing: Thing
    robot: str
    facts: Sequence[Fact]
    """Its goals' facts. An object of which they all hold already is preferred."""


class TaskMap(Protocol):
    """The map as tasks know it: by the names of entities, places and robots."""

    def robot_position(self, robot: str, time: float = ...) -> Position | None:
        """Return a robot's last known position at a time."""

    def position(self, name: str) -> Position | None:
        """Return where an entity's object is, unless it is gone, or else a point in the place so named."""

    def place(self, name: str) -> Place | None:
        """Return the named place, if there is one."""

    def point_in(self, place: Place) -> Position:
        """Return a point well inside a place, on its floor."""

    def bound_object(self, entity: str) -> ObjectState | None:
        """Return the object that an entity is bound to, if any."""

    def is_bound_by_person(self, entity: str) -> bool:
        """Return whether an entity has an object that the fold did not choose."""

    def is_in(self, entity: str, place: str) -> bool:
        """Return whether an entity's object is present in a named place."""

    def readings(self, fact: Fact, after: float, step: Step) -> list[Reading]:
        """Return what the last sightings or the last pose show of a fact, oldest first.

        Only those from later than the ledger offset `after` count.
        """

    def nearest(self, text: str, robot: str, settings: Settings) -> ObjectState | None:
        """Return the present object nearest to a robot whose label has the words of a text."""

    def choose(self, request: ObjectRequest, is_taken: Callable[[str], bool], step: Step) -> bool:
        """Bind an entity to the nearest object that fits a description, and return whether there is one.

        It leaves alone the objects of the entities that are taken, and those that a person has bound.
        """

    def choose_delivered(self, thing: Thing, fact: Fact, after: int, step: Step) -> bool:
        """Bind a fact's entity to a new object that makes the fact true, and return whether there is one.

        The object must be of the thing's kind, and first seen after the ledger offset `after`.
        """

    def release(self, entity: str, step: Step) -> None:
        """Unbind an entity, if it is bound."""
