"""Belief revision: what accepted evidence does to the beliefs of its entity, and of all that it holds."""

import math
from collections.abc import Iterator, Sequence
from typing import cast

from waylog.projections.tasks.conflicts import in_conflict, observations_show, seen_together
from waylog.projections.tasks.entities import Belief, Derivation, Entity, EntityTable, Evidence
from waylog.projections.tasks.predicates import AT
from waylog.schemas.task_events import Fact
from waylog.schemas.task_records import FactState, FactStatus


class BeliefRevision:
    """The changes that one ledger record makes to the beliefs. `evidence` is any that it completed."""

    def __init__(self, entities: EntityTable, evidence: Evidence | None) -> None:
        self.entities, self.evidence = entities, evidence
        self._since = evidence.since if evidence else -math.inf
        self._before: dict[tuple[Fact, bool], tuple[FactState | None, Belief]] = {}
        self.new_places: set[str] = set()

    def changes(self) -> Iterator[tuple[FactState | None, FactState]]:
        """Yield the states before and after of each belief whose status or kind of support has changed."""
        return ((before, belief.state) for before, belief in self._before.values() if before != belief.state)

    def mark_as_place(self, name: str) -> None:
        """Mark an entity as a place, and derive that whatever it holds is at it."""
        place = self.entities[name]
        if not place.is_place:
            place.is_place = True
            self.new_places.add(name)
            self.entities.save(place)
            for entity in self.entities.contents(place):
                self._update_places(entity, moved_by=None)

    def accept(self, evidence: Evidence) -> None:
        """Believe a piece of evidence, end the older beliefs that it contradicts, and update derived places.

        Evidence that newer evidence has already overtaken is kept only as history.
        """
        entities, fact, self._since = self.entities, evidence.fact, evidence.since
        entity, is_hold = entities[fact[1]], evidence.value and entities.predicates.is_hold(fact)
        if fact[0] == AT:
            self.mark_as_place(fact[2])
        known, hold = entity.find(fact, evidence.value), entities.hold(entity)
        is_new = not (known and known.observed)
        if known and known.evidence and known.evidence.time > evidence.time:
            return
        if is_hold and hold and hold.fact != fact and entities.meets(hold.fact, fact):
            return  # It only repeats, more vaguely, what the gripper has said.
        ending = self.ending_if_late(entity, evidence)
        if is_hold and is_new and not ending:
            ending = self._break_cycle(evidence)

        # Even evidence that has itself been overtaken ends what was older still.
        denies_place = fact[0] == AT and not evidence.value and entity.place in (None, fact[2])
        for rival in entity.beliefs:
            # What a hold does to an observed place is decided by `_update_places`.
            is_deferred = is_hold and rival.value and rival.fact[0] == AT
            older = rival.evidence if rival.observed and not is_deferred else None
            if older and older.time <= evidence.time and in_conflict(entities, evidence, older):
                self._end(rival, "superseded")
        if not ending:
            belief = self._open_for_support(entity, fact, evidence.value, evidence.since)
            belief.evidence, belief.observed = evidence, True
            entities.index(belief)
        elif known is None:  # Late evidence is kept, as history.
            belief = self._open(entity, fact, evidence.value)
            belief.evidence, belief.ending = evidence, ending
        self._update_places(entity, moved_by=evidence if is_new and (is_hold or denies_place) else None)

    def withdraw(self, entity: Entity, beliefs: Sequence[Belief], time: float) -> None:
        """End an entity's beliefs that have lost their support. They become unknown, and not false."""
        for belief in beliefs:
            self._end(belief, "invalidated")
            belief.barrier = max(belief.barrier, time)
        if beliefs:
            self._update_places(entity, moved_by=None)
            move = Evidence((AT, entity.name), False, "vision", time, time, 1.0, (), ())
            for content in [] if entity.is_place else self.entities.contents(entity):
                self._update_places(content, moved_by=move)

    def ending_if_late(self, entity: Entity, evidence: Evidence) -> FactStatus | None:
        """Return the status with which newer evidence would have ended this, or None if it still stands."""
        is_place = evidence.value and evidence.fact[0] == AT
        for belief in entity.beliefs:
            newer = belief.evidence
            if newer and newer.time > evidence.time and in_conflict(self.entities, evidence, newer):
                return "invalidated" if is_place and newer.fact[0] != AT else "superseded"
        if is_place and evidence.time < entity.moved and not self._is_derived_place(entity, evidence.fact[2]):
            return "invalidated"
        return None

    def _break_cycle(self, evidence: Evidence) -> FactStatus | None:
        """If a new hold would close a cycle of holds, supersede the oldest link.

        Returns `superseded` if that is the new hold itself, and otherwise None.
        """
        links: list[Belief] = []
        holder = self.entities.holder(evidence.fact)
        while holder and holder.name != evidence.fact[1] and (hold := self.entities.hold(holder)):
            links.append(hold)
            holder = self.entities.holder(hold.fact)
        if holder is None or holder.name != evidence.fact[1]:
            return None
        oldest = min(links, key=lambda link: link.support.time)
        if oldest.support.time >= evidence.time:
            return "superseded"
        self._end(oldest, "superseded")
        self._update_places(self.entities[oldest.fact[1]], moved_by=None)
        return None

    def _update_places(self, root: Entity, moved_by: Evidence | None) -> None:
        """Work out the place of an entity, and then of its contents, to any depth."""
        pending = [root]
        while pending:
            entity = pending.pop()
            if moved_by:
                self._forget_place(entity, moved_by)
            self._derive_place(entity)
            if not entity.is_place:
                pending += reversed(self.entities.contents(entity))

    def _forget_place(self, entity: Entity, move: Evidence) -> None:
        """Note that an entity has moved, and end its observed place unless that still has support."""
        entity.moved = max(entity.moved, move.time)
        self.entities.save(entity)
        if (at := entity.at) and at.observed and at.evidence and at.evidence.time < move.time:
            is_derived = self._is_derived_place(entity, at.fact[2])
            if not (is_derived or observations_show(entity, move.observations, at.evidence)):
                self._end(at, "invalidated")

    def _derive_place(self, entity: Entity) -> None:
        """Derive an entity's place from its holder's, and end any derived place that no longer follows."""
        derivation = self._derivation(entity)
        for belief in entity.beliefs:
            if derivation and belief.observed and belief.fact[0] == AT:
                agrees = belief.value == (belief.fact[2] == derivation.place)
                if not agrees and not self._derivation_wins(entity, derivation, belief):
                    derivation = None
        for belief in entity.beliefs:
            if belief.derived and not (derivation and belief.fact[2] == derivation.place):
                self._open(entity, belief.fact, True).derived = None
                if not belief.observed:
                    belief.barrier = max(belief.barrier, self._since)
        if derivation:
            fact = AT, entity.name, derivation.place
            self._open_for_support(entity, fact, True, derivation.since).derived = derivation

    def _derivation_wins(self, entity: Entity, derivation: Derivation, observed: Belief) -> bool:
        """Settle a derived place against an observation that denies it, and return whether it wins.

        The newer wins. On a tie, the observation does.
        """
        hold = self.entities.parents(entity)[0]
        for_hold, against = cast("tuple[Evidence, Evidence]", (hold.evidence, observed.evidence))
        if derivation.time > against.time:
            self._end(observed, "superseded")
            return True
        is_compatible = derivation.time == against.time or against.source == "map"
        if not (against.value and (is_compatible or seen_together(entity, for_hold, against))):
            self._end(hold, "superseded")
        return False

    def _derivation(self, entity: Entity) -> Derivation | None:
        """Return the place that follows from what holds the entity, or None."""
        parents = self.entities.parents(entity)
        if not parents or parents[-1].fact[2] == entity.name:
            return None
        return Derivation(
            parents[-1].fact[2],
            since=max(parent.began for parent in parents),
            time=max(parent.support.time for parent in parents),
            confidence=min(parent.support.confidence for parent in parents),
        )

    def _is_derived_place(self, entity: Entity, place: str) -> bool:
        """Return whether it follows from what holds the entity that it is at this place."""
        derivation = self._derivation(entity)
        return derivation is not None and derivation.place == place

    def _open_for_support(self, entity: Entity, fact: Fact, value: bool, since: float) -> Belief:
        """Open a belief that is about to be given a support, and restart it if it was not active."""
        belief = self._open(entity, fact, value)
        if not belief.active:
            belief.began, belief.ending = since, "invalidated"
        return belief

    def _end(self, belief: Belief, ending: FactStatus) -> None:
        """Take away a belief's observed support, and set the status that it shows once inactive."""
        self._open(self.entities[belief.fact[1]], belief.fact, belief.value)
        belief.observed, belief.ending = False, ending
        belief.barrier = max(belief.barrier, self._since)
        self.entities.index(belief)

    def _open(self, entity: Entity, fact: Fact, value: bool) -> Belief:
        """Return the belief, created if need be, having noted its state before it is changed."""
        known = entity.find(fact, value)
        belief = known or Belief(fact, value)
        if known is None:
            entity.beliefs.append(belief)
        self._before.setdefault((fact, value), (known.state if known else None, belief))
        self.entities.save(entity)
        return belief
