"""What one piece of accepted evidence does to the beliefs: to its own thing's, and to all that it holds."""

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

    def __init__(self, things: EntityTable, evidence: Evidence | None) -> None:
        self.things, self.evidence, self._since = things, evidence, evidence.since if evidence else -math.inf
        self._before: dict[tuple[Fact, bool], tuple[FactState | None, Belief]] = {}
        self.new_places: set[str] = set()

    def changes(self) -> Iterator[tuple[FactState | None, FactState]]:
        """Each belief whose status or kind of support has changed, before and after."""
        return ((before, belief.state) for before, belief in self._before.values() if before != belief.state)

    def name_place(self, name: str) -> None:
        place = self.things[name]
        if not place.is_place:
            place.is_place = True
            self.new_places.add(name)
            self.things.save(place)
            for thing in self.things.contents(place):
                self._settle(thing, moved_by=None)

    def accept(self, evidence: Evidence) -> None:
        things, fact = self.things, evidence.fact
        thing, is_hold = things[fact[1]], evidence.value and things.predicates.is_hold(fact)
        if fact[0] == AT:
            self.name_place(fact[2])
        known, hold = thing.find(fact, evidence.value), things.hold(thing)
        is_new = not (known and known.observed)
        if known and known.evidence and known.evidence.time > evidence.time:
            return
        if is_hold and hold and hold.fact != fact and things.meets(hold.fact, fact):
            return  # It only repeats, more vaguely, what the gripper has said.
        lost = self._outdated(thing, evidence)
        if is_hold and is_new and not lost:
            lost = self._break_cycle(evidence)

        # Even evidence that has itself been overtaken ends what was older still.
        denies_place = fact[0] == AT and not evidence.value and thing.place in (None, fact[2])
        for rival in thing.beliefs:
            # What a hold does to an observed place is decided as the thing settles.
            settles = is_hold and rival.value and rival.fact[0] == AT
            older = rival.evidence if rival.observed and not settles else None
            if older and older.time <= evidence.time and in_conflict(things, evidence, older):
                self._end(rival, "superseded")
        if not lost:
            belief = self._support(thing, fact, evidence.value, evidence.since)
            belief.evidence, belief.observed = evidence, True
            things.index(belief)
        elif known is None:  # Late evidence is kept, as history.
            belief = self._open(thing, fact, evidence.value)
            belief.evidence, belief.ending = evidence, lost
        self._settle(thing, moved_by=evidence if is_new and (is_hold or denies_place) else None)

    def withdraw(self, thing: Entity, beliefs: Sequence[Belief], time: float) -> None:
        """End beliefs that have lost their ground. They are unsupported, and not false."""
        for belief in beliefs:
            self._end(belief, "invalidated")
            belief.barrier = max(belief.barrier, time)
        if beliefs:
            self._settle(thing, moved_by=None)
            move = Evidence((AT, thing.name), False, "vision", time, time, 1.0, (), ())
            for content in [] if thing.is_place else self.things.contents(thing):
                self._settle(content, moved_by=move)

    def _outdated(self, thing: Entity, evidence: Evidence) -> FactStatus | None:
        """How newer evidence would have ended this, had it come in order."""
        is_place = evidence.value and evidence.fact[0] == AT
        for belief in thing.beliefs:
            newer = belief.evidence
            if newer and newer.time > evidence.time and in_conflict(self.things, evidence, newer):
                return "invalidated" if is_place and newer.fact[0] != AT else "superseded"
        if is_place and evidence.time < thing.moved and not self._follows(thing, evidence.fact[2]):
            return "invalidated"
        return None

    def _break_cycle(self, evidence: Evidence) -> FactStatus | None:
        """If the hold would close a cycle, supersede the oldest link. Says so if that is the hold itself."""
        links: list[Belief] = []
        holder = self.things.holder(evidence.fact)
        while holder and holder.name != evidence.fact[1] and (hold := self.things.hold(holder)):
            links.append(hold)
            holder = self.things.holder(hold.fact)
        if holder is None or holder.name != evidence.fact[1]:
            return None
        oldest = min(links, key=lambda link: link.support.time)
        if oldest.support.time >= evidence.time:
            return "superseded"
        self._end(oldest, "superseded")
        self._settle(self.things[oldest.fact[1]], moved_by=None)
        return None

    def _settle(self, root: Entity, moved_by: Evidence | None) -> None:
        """Work out the place of a thing, and then of its contents, to any depth."""
        pending = [root]
        while pending:
            thing = pending.pop()
            if moved_by:
                self._forget_place(thing, moved_by)
            self._derive_place(thing)
            if not thing.is_place:
                pending += reversed(self.things.contents(thing))

    def _forget_place(self, thing: Entity, move: Evidence) -> None:
        thing.moved = max(thing.moved, move.time)
        self.things.save(thing)
        if (at := thing.at) and at.observed and at.evidence and at.evidence.time < move.time:
            stands = self._follows(thing, at.fact[2]) or observations_show(
                thing, move.observations, at.evidence
            )
            if not stands:
                self._end(at, "invalidated")

    def _derive_place(self, thing: Entity) -> None:
        derivation = self._derivation(thing)
        for belief in thing.beliefs:
            if derivation and belief.observed and belief.fact[0] == AT:
                agrees = belief.value == (belief.fact[2] == derivation.place)
                if not agrees and not self._prevails(thing, derivation, belief):
                    derivation = None
        for belief in thing.beliefs:
            if belief.derived and not (derivation and belief.fact[2] == derivation.place):
                self._open(thing, belief.fact, True).derived = None
                if not belief.observed:
                    belief.barrier = max(belief.barrier, self._since)
        if derivation:
            self._support(
                thing, (AT, thing.name, derivation.place), True, derivation.since
            ).derived = derivation

    def _prevails(self, thing: Entity, derivation: Derivation, observed: Belief) -> bool:
        """A derived place against an observation that denies it. The newer wins; on a tie, the latter."""
        hold = self.things.parents(thing)[0]
        for_hold, against = cast("tuple[Evidence, Evidence]", (hold.evidence, observed.evidence))
        if derivation.time > against.time:
            self._end(observed, "superseded")
            return True
        coexist = against.value and (
            derivation.time == against.time or seen_together(thing, for_hold, against)
        )
        if not coexist:
            self._end(hold, "superseded")
        return False

    def _derivation(self, thing: Entity) -> Derivation | None:
        parents = self.things.parents(thing)
        if not parents or parents[-1].fact[2] == thing.name:
            return None
        return Derivation(
            parents[-1].fact[2],
            since=max(parent.began for parent in parents),
            time=max(parent.support.time for parent in parents),
            confidence=min(parent.support.confidence for parent in parents),
        )

    def _follows(self, thing: Entity, place: str) -> bool:
        derivation = self._derivation(thing)
        return derivation is not None and derivation.place == place

    def _support(self, thing: Entity, fact: Fact, value: bool, since: float) -> Belief:
        """The belief, about to be given a support."""
        belief = self._open(thing, fact, value)
        if not belief.active:
            belief.began, belief.ending = since, "invalidated"
        return belief

    def _end(self, belief: Belief, how: FactStatus) -> None:
        self._open(self.things[belief.fact[1]], belief.fact, belief.value)
        belief.observed, belief.ending = False, how
        belief.barrier = max(belief.barrier, self._since)
        self.things.index(belief)

    def _open(self, thing: Entity, fact: Fact, value: bool) -> Belief:
        """The belief, about to be changed."""
        known = thing.find(fact, value)
        belief = known or Belief(fact, value)
        if known is None:
            thing.beliefs.append(belief)
        self._before.setdefault((fact, value), (known.state if known else None, belief))
        self.things.save(thing)
        return belief
