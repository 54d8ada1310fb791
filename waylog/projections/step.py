"""One step of the fold: a ledger record, what it has emitted so far, and what the map tells the others."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, Protocol

import msgspec

from waylog.projections.outputs import Cause
from waylog.projections.store.tables import Key
from waylog.schemas.events import LabelsSeen, SceneCaptioned
from waylog.schemas.fields import Value
from waylog.schemas.ledger import Entry
from waylog.schemas.records import ObjectState, Output, Place, Position, SynonymGroup
from waylog.schemas.settings import Settings


class LastSeen(Value, frozen=True):
    """Where the object that is bound to an entity was last seen, from where, and in which named places."""

    position: Position
    viewpoint: list[float] | None
    places: list[str]


class BindingUpdate(NamedTuple):
    """A change to the map's object that is bound to an entity, as the map tells it to the tasks."""

    entity: str
    kind: Literal["bound", "chosen", "seen", "moved", "missing", "disowned"]
    """`bound`: a person changed the binding. `chosen`: the fold did, so the entity is another thing.

    `disowned`: a person marked the object missing, or retracted it.
    """
    last_seen: LastSeen | None
    previously_seen: float = 0.0
    """The ledger time at which it had last been seen before this change."""
    time: float = 0.0
    """The ledger time of its newest sighting, or of the first empty view if it went missing."""
    causes: tuple[int, ...] = ()


class Arrival(NamedTuple):
    """The sighting with which an object's stay in a place began: its robot, timestamp and offset."""

    robot: str
    time: float
    offset: int


class ObjectLookup(Protocol):
    """All that alerts can ask of the map. Objects go by their numbers, and no place means the whole map."""

    def place(self, name: str) -> Place | None:
        """Return the place of this name, if there is one."""

    def synonyms(self) -> tuple[SynonymGroup, ...]:
        """Return the scope's declared synonyms."""

    def state(self, number: int) -> ObjectState:
        """Return an object, whatever its status."""

    def present(self, number: int) -> ObjectState | None:
        """Return an object if it is present, has a name, and is not doubtful."""

    def is_unconfirmed(self, number: int) -> bool:
        """Return whether an object has been missed in a row more often than it was seen, or to the limit."""

    def is_in(self, place: Place | None, number: int) -> bool:
        """Return whether an object's position is in a place."""

    def arrivals(self, kind: str, place: Place | None) -> dict[int, Arrival]:
        """Return the objects of a kind that are present in a place, each with its arrival there."""

    def last_sightings(self, numbers: Iterable[int]) -> Iterator[int]:
        """Yield the ledger offset of each object's newest sighting."""


class PendingObservation(Value, frozen=True):
    """An observation or caption that waits for its robot's pose, with its ledger offset and time."""

    event: LabelsSeen | SceneCaptioned
    offset: int
    ledger_time: float

    @property
    def key(self) -> Key:
        """Its key in a table: robot, time and offset."""
        return self.event.robot, self.event.time, self.offset


class Step(msgspec.Struct):
    """The ledger record that is being folded, with its results so far. Every handler is given it."""

    entry: Entry
    offset: int
    cause: Cause
    settings: Settings
    ledger_time: float = 0.0
    """The time by which the event is compared with other evidence."""
    outputs: list[Output] = []
    binding_updates: list[BindingUpdate] = []
    changed_objects: dict[int, tuple[int, ...]] = {}
    """The number of each object that has changed, with the ledger offsets that the change rests on."""
    updated_by: PendingObservation | None = None
    """The last observation that changed a bound object. A fault in the fold of the tasks is laid to it."""
