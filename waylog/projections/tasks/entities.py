"""What is believed of each named thing, with the supports of each belief."""

import math
from collections.abc import Iterator

import msgspec

from waylog.projections.step import LastSeen
from waylog.projections.store.tables import TableStore
from waylog.projections.tasks.predicates import AT, PredicateTable
from waylog.schemas.fields import Value
from waylog.schemas.task_events import EvidenceSource, Fact
from waylog.schemas.task_records import FactState, FactStatus


class Evidence(Value, frozen=True, array_like=True):
    """One observation of a fact, or the two that passed the gate together."""

    fact: Fact
    value: bool
    source: EvidenceSource
    since: float
    time: float
    confidence: float
    observations: tuple[str, ...]
    offsets: tuple[int, ...]


class GateObservation(Evidence, frozen=True, array_like=True):
    """One observation that the gate keeps, to pair it with another."""

    stamp: float
    """By its robot's clock, which spaces it from others. Its other times are ledger times."""

    @property
    def evidence(self) -> Evidence:
        return Evidence(*msgspec.structs.astuple(self)[:-1])


class Derivation(Value, frozen=True, array_like=True):
    """A place that follows from a thing's hold, and from its holder's place unless the holder is a place."""

    place: str
    since: float
    time: float
    confidence: float


class Belief(msgspec.Struct, array_like=True):
    """That a fact is true, or that it is false. Either kind of support keeps it active."""

    fact: Fact
    value: bool
    evidence: Evidence | None = None
    """The newest that was accepted. It stays when it stops counting, so that late evidence can be told."""
    observed: bool = False
    derived: Derivation | None = None
    ending: FactStatus = "invalidated"
    began: float = math.inf
    barrier: float = -math.inf
    """The first observation of the evidence that last ended it. Nothing older can bring it back."""

    @property
    def active(self) -> bool:
        return self.observed or self.derived is not None

    @property
    def support(self) -> Evidence | Derivation:
        """The newer of its supports, or the last evidence if it has none."""
        supports = [self.evidence if self.observed or not self.derived else None, self.derived]
        return max(filter(None, supports), key=lambda support: support.time)

    @property
    def state(self) -> FactState:
        status = "active" if self.active else self.ending
        return FactState(self.fact, self.value, status, self.observed, self.derived is not None)


class UnacceptedFact(Value, frozen=True):
    """The last observation of a fact that the gate did not let through."""

    fact: Fact
    value: bool
    time: float
    reason: str


class Entity(msgspec.Struct, array_like=True):
    name: str
    is_place: bool = False
    beliefs: list[Belief] = []
    moved: float = -math.inf
    """When it, or something that held it, last got a new hold or had its place denied."""
    recent: list[GateObservation] = []
    candidates: list[UnacceptedFact] = []
    last_seen: LastSeen | None = None

    def find(self, fact: Fact, value: bool) -> Belief | None:
        return next((belief for belief in self.beliefs if (belief.fact, belief.value) == (fact, value)), None)

    @property
    def at(self) -> Belief | None:
        return next((b for b in self.beliefs if b.fact[0] == AT and b.value and b.active), None)

    @property
    def place(self) -> str | None:
        return at.fact[2] if (at := self.at) else None

    @property
    def location(self) -> str | None:
        """Where whatever it holds is."""
        return self.name if self.is_place else self.place


class EntityTable:
    def __init__(self, store: TableStore, scope: str) -> None:
        self.predicates = PredicateTable(store, scope)
        self._things = store.table(scope, "things", Entity)
        self._contents = store.table(scope, "contents", str)

    def __contains__(self, name: str) -> bool:
        return self._things.get(name) is not None

    def __getitem__(self, name: str) -> Entity:
        return self._things[name,]

    def __iter__(self) -> Iterator[Entity]:
        return self._things.scan()

    def save(self, thing: Entity) -> None:
        self._things.put((thing.name,), thing)

    def is_true(self, fact: Fact) -> bool:
        return any(b.value and b.active and self.meets(b.fact, fact) for b in self[fact[1]].beliefs)

    def meets(self, believed: Fact, wanted: Fact) -> bool:
        return self.predicates.same(believed, wanted) and len(believed) >= len(wanted)

    def hold(self, thing: Entity) -> Belief | None:
        return next(
            (b for b in thing.beliefs if b.value and b.observed and self.predicates.is_hold(b.fact)), None
        )

    def is_held(self, thing: Entity) -> bool:
        return (hold := self.hold(thing)) is not None and self.predicates.kind(hold.fact) == "grip"

    def holder(self, fact: Fact) -> Entity | None:
        """The entity from which the fact's thing takes its place, if it is that kind of fact."""
        return self[fact[2]] if self.predicates.kind(fact) == "hold" else None

    def parents(self, thing: Entity) -> list[Belief]:
        """The beliefs from which the thing's place would follow, or none if one of them is missing."""
        if not (hold := self.hold(thing)) or not (holder := self.holder(hold.fact)):
            return []
        return [hold] if holder.is_place else [hold, holder.at] if holder.at else []

    def contents(self, holder: Entity) -> list[Entity]:
        return [self[name] for name in self._contents.scan((holder.name,))]

    def index(self, belief: Belief) -> None:
        """Keep `contents` in step with a belief that has begun or ended."""
        if belief.value and (holder := self.holder(belief.fact)):
            self._contents.put((holder.name, belief.fact[1]), belief.fact[1] if belief.observed else None)
