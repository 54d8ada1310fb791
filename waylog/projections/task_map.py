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
    is_taken: Callable[[str], bool]
    """Whether another entity still needs the object that was chosen for it."""


class FinishedSkill(NamedTuple):
    """The ledger offsets at which a skill's instruction was issued, and at which it was reported finished."""

    issued: int
    finished: int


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
        """Return the present object nearest to a robot that is of the kind that a text names."""

    def shows(self, fact: Fact, value: bool, step: Step) -> bool:
        """Return whether the last two sightings of an entity's object give a fact of it this value."""

    def can_show(self, fact: Fact) -> bool:
        """Return whether a sighting could show a fact: it is of a named place, or of an object's box."""

    def is_in_the_way(self, fact: Fact, step: Step) -> bool:
        """Return whether an entity's object is present, and was last seen where a fact puts it."""

    def is_clear(self, thing: Thing, fact: Fact, sightings: int, step: Step) -> bool:
        """Return whether no such thing is at rest where a fact would put it, and seen so many times."""

    def choose(self, request: ObjectRequest, meeting: Sequence[Fact], step: Step) -> bool:
        """Bind an entity to the nearest free object that fits and shows some facts, and return if one does.

        An object is free unless a person has bound it, or its entity is taken.
        """

    def choose_in_the_way(self, request: ObjectRequest, fact: Fact, sightings: int, step: Step) -> bool:
        """Choose as `choose` does, among the objects that `is_clear` looks for."""

    def take_delivery(
        self, request: ObjectRequest, fact: Fact, value: bool, skill: FinishedSkill, step: Step
    ) -> bool:
        """Look for an object that has arrived since a skill was issued, and that gives a fact its value.

        If there is one it becomes the entity's, whose old object has left its position. Returns whether so.
        """

    def take_away(self, entity: str, skill: FinishedSkill, step: Step) -> None:
        """Mark an entity's object as missing, unless it was seen after the skill that moved it."""

    def follow(self, entity: str, step: Step) -> None:
        """Take an object that has just been seen for an entity's own, moved, if the map has no third."""

    def release(self, entity: str, step: Step) -> None:
        """Unbind an entity if it is bound, and have what was observed of it withdrawn in any case."""
