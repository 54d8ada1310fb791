"""What is believed of each entity that a task names, with the supports of each belief."""

import math
from collections.abc import Iterable, Iterator

import msgspec

from waylog.projections.step import LastSeen
from waylog.projections.store.tables import TableStore
from waylog.projections.task_map import MapSource
from waylog.projections.tasks.predicates import AT, PredicateTable
from waylog.schemas.fields import Value
from waylog.schemas.task_events import EvidenceSource, Fact
from waylog.schemas.task_records import FactState, FactStatus


class Evidence(Value, frozen=True, array_like=True):
    """The evidence that a fact is true or false: one observation, or two that passed the gate together."""

    fact: Fact
    value: bool
    source: EvidenceSource | MapSource
    since: float
    """The ledger time of its first observation."""
    time: float
    """The ledger time of its last observation."""
    confidence: float
    observations: tuple[str, ...]
    """The ids of its observations, whose ledger offsets are in `offsets`."""
    offsets: tuple[int, ...]

    @property
    def is_standing(self) -> bool:
        """Whether it holds however old it is: a last pose, or that the map has no such thing."""
        return self.source == "pose" or not self.observations


class GateObservation(Evidence, frozen=True, array_like=True):
    """One observation that the gate keeps, to pair it with another."""

    stamp: float
    """Its time by its robot's clock, which spaces it from others. Its other times are ledger times."""

    @property
    def evidence(self) -> Evidence:
        """This observation as evidence by itself."""
        return Evidence(*msgspec.structs.astuple(self)[:-1])


class Derivation(Value, frozen=True, array_like=True):
    """The support for an entity's place that was inferred from what holds it, and not observed.

    It follows from the entity's hold, and from its holder's place unless the holder is itself a place.
    """

    place: str
    since: float
    time: float
    confidence: float


class Belief(msgspec.Struct, array_like=True):
    """A belief that one fact is true, or that it is false. An observation or a derivation keeps it active."""

    fact: Fact
    value: bool
    evidence: Evidence | None = None
    """The newest that was accepted. It stays when it stops counting, so that late evidence can be told."""
    observed: bool = False
    derived: Derivation | None = None
    ending: FactStatus = "invalidated"
    """The status that it shows while it is not active."""
    began: float = math.inf
    barrier: float = -math.inf
    """The ledger time at which the evidence that last ended it began. Nothing older can bring it back."""

    @property
    def active(self) -> bool:
        """Whether an observation or a derivation supports it now."""
        return self.observed or self.derived is not None

    @property
    def support(self) -> Evidence | Derivation:
        """The newer of its supports, or the last evidence if it has none."""
        supports = [self.evidence if self.observed or not self.derived else None, self.derived]
        return max(filter(None, supports), key=lambda support: support.time)

    @property
    def state(self) -> FactState:
        """The belief as mutations show it."""
        status = "active" if self.active else self.ending
        return FactState(self.fact, self.value, status, self.observed, self.derived is not None)


class UnacceptedFact(Value, frozen=True):
    """The last observation of a fact that the gate did not let through."""

    fact: Fact
    value: bool
    time: float
    reason: str


class Entity(msgspec.Struct, array_like=True):
    """Something that a task names, such as a cup or a table, with all that is believed of it."""

    name: str
    is_place: bool = False
    beliefs: list[Belief] = []
    moved: float = -math.inf
    """When it, or something that held it, last got a new hold or had its place denied."""
    recent: list[GateObservation] = []
    """The observations that the gate keeps, to pair them with later ones."""
    candidates: list[UnacceptedFact] = []
    last_seen: LastSeen | None = None
    read_to: dict[str, int] = {}
    """For each of its facts, the ledger offset of the last sighting or pose that the map has read for it."""
    needs_care: bool = False
    """Whether vision's last observation of it was `careful`, so that a wrong or blocked view may last."""
    put_down: int = -1
    """The ledger offset of the last report that a skill which places it had finished, while it was held."""

    def find(self, fact: Fact, value: bool) -> Belief | None:
        """Return the belief that this fact has this value, active or not, or None."""
        return next((belief for belief in self.beliefs if (belief.fact, belief.value) == (fact, value)), None)

    @property
    def at(self) -> Belief | None:
        """The active belief that says which place it is at, or None."""
        active = (belief for belief in self.beliefs if belief.value and belief.active)
        return next((belief for belief in active if belief.fact[0] == AT), None)

    @property
    def place(self) -> str | None:
        """The name of the place that it is believed to be at, or None."""
        return at.fact[2] if (at := self.at) else None

    @property
    def location(self) -> str | None:
        """The place of whatever it holds: itself if it is a place, or else the place that it is at."""
        return self.name if self.is_place else self.place


class EntityTable:
    """The entities of one scope with their beliefs, the predicates, and an index of what holds what."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self.predicates = PredicateTable(store, scope)
        self._entities = store.table(scope, "things", Entity)
        self._contents = store.table(scope, "contents", str)

    def __contains__(self, name: str) -> bool:
        return self._entities.get(name) is not None

    def __getitem__(self, name: str) -> Entity:
        return self._entities[name,]

    def __iter__(self) -> Iterator[Entity]:
        return self._entities.scan()

    def save(self, entity: Entity) -> None:
        self._entities.put((entity.name,), entity)

    def add_missing(self, names: Iterable[str]) -> None:
        """Create an entity for each of these names that has none."""
        for name in names:
            if name not in self:
                self.save(Entity(name))

    def is_true(self, fact: Fact) -> bool:
        """Return whether an active belief makes the fact true."""
        beliefs = self[fact[1]].beliefs
        return any(belief.value and belief.active and self.meets(belief.fact, fact) for belief in beliefs)

    def holds(self, fact: Fact, value: bool) -> bool:
        """Return whether the beliefs give a fact this value. One that is unknown has neither."""
        opposite = self.predicates.opposite(fact)
        if self.is_true(fact) or (opposite and self._is_denied(opposite)):
            return value
        return not value and (self._is_denied(fact) or bool(opposite and self.is_true(opposite)))

    def grounds(self, fact: Fact, value: bool) -> list[Belief]:
        """Return the active beliefs that give a fact this value: its own, its opposite's, or a rival."""
        if not self.holds(fact, value):
            return []
        entity, predicates = self[fact[1]], self.predicates
        opposite, rival = predicates.opposite(fact), None
        if not value and predicates.kind(fact) != "state":
            rival = self.hold(entity) if predicates.is_hold(fact) else entity.at
        return [
            belief
            for belief in entity.beliefs
            if belief.active
            and (predicates.same(belief.fact, fact) or belief.fact == opposite or belief is rival)
        ]

    def _is_denied(self, fact: Fact) -> bool:
        """Return whether a fact that is not believed was seen to be false, or has a rival hold or place."""
        entity, predicates = self[fact[1]], self.predicates
        own = [belief for belief in entity.beliefs if predicates.same(belief.fact, fact)]
        if any(belief.active and not belief.value for belief in own):
            return True
        if predicates.kind(fact) == "state":
            return False
        rival = self.hold(entity) if predicates.is_hold(fact) else entity.at
        if rival:
            return not predicates.same(rival.fact, fact)
        return any(belief.value and belief.ending == "superseded" for belief in own)

    def last_began(self, fact: Fact) -> float | None:
        """Return the ledger time at which a fact last came to be believed, or None if it never did."""
        beliefs = (old for old in self[fact[1]].beliefs if old.value and self.meets(old.fact, fact))
        return max((belief.began for belief in beliefs if belief.began < math.inf), default=None)

    def meets(self, believed: Fact, wanted: Fact) -> bool:
        """Return whether a believed fact satisfies a wanted one, as `held(cup, left)` does `held(cup)`."""
        return self.predicates.same(believed, wanted) and len(believed) >= len(wanted)

    def hold(self, entity: Entity) -> Belief | None:
        """Return the observed belief that says what holds the entity, such as `on(cup, tray)`, or None."""
        observed = (belief for belief in entity.beliefs if belief.value and belief.observed)
        return next((belief for belief in observed if self.predicates.is_hold(belief.fact)), None)

    def is_held(self, entity: Entity) -> bool:
        """Return whether the entity is in a gripper."""
        return (hold := self.hold(entity)) is not None and self.predicates.kind(hold.fact) == "grip"

    def holder(self, fact: Fact) -> Entity | None:
        """Return the entity that a `hold` fact names as the holder, or None for another kind of fact."""
        return self[fact[2]] if self.predicates.kind(fact) == "hold" else None

    def parents(self, entity: Entity) -> list[Belief]:
        """Return the beliefs from which the entity's place would follow, or none if one is missing."""
        if not (hold := self.hold(entity)) or not (holder := self.holder(hold.fact)):
            return []
        return [hold] if holder.is_place else [hold, holder.at] if holder.at else []

    def contents(self, holder: Entity) -> list[Entity]:
        """Return the entities that a holder holds directly."""
        return [self[name] for name in self._contents.scan((holder.name,))]

    def index(self, belief: Belief) -> None:
        """Update the index of what holds what, for a belief that has begun or ended."""
        if belief.value and (holder := self.holder(belief.fact)):
            self._contents.put((holder.name, belief.fact[1]), belief.fact[1] if belief.observed else None)
