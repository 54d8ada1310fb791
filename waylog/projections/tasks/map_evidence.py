"""The map as evidence: sightings of bound objects, and robots' poses, go through the gates like any other."""

from collections.abc import Sequence
from contextlib import suppress

from waylog.projections.outputs import EventRefused
from waylog.projections.step import Step
from waylog.projections.task_map import Reading, TaskMap
from waylog.projections.tasks import gate
from waylog.projections.tasks.choice import bans, sightings_to_break
from waylog.projections.tasks.entities import Belief, Entity, Evidence, GateObservation
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.revision import BeliefRevision
from waylog.projections.tasks.tasks import Goal, Task, TaskTable
from waylog.schemas.task_events import Fact, Thing, format_fact


class MapEvidence:
    """The rule that revises the facts of goals by what the map has learnt since it was last asked.

    The map is asked only about tasks in force. So a goal that comes into force catches up with the last
    sightings, and all others cost nothing.
    """

    def __init__(self, revision: BeliefRevision, tasks: TaskTable, map: TaskMap, step: Step) -> None:
        self._revision, self._entities, self._map, self._step = revision, revision.entities, map, step
        self._tasks = tasks

    def apply(self, tasks: Sequence[Task]) -> list[int]:
        """Revise the beliefs, and return the ledger offsets of the evidence that has changed any."""
        offsets, placed = list[int](), set[str]()
        for fact in self._facts(tasks):
            entity, key = self._entities[fact[1]], format_fact(fact)
            if not (readings := self._map.readings(fact, entity.read_to.get(key, -1), self._step)):
                continue
            entity.read_to[key] = max(reading.offset for reading in readings)
            self._entities.save(entity)
            is_placed = entity.name in placed
            if fact[0] == AT and readings[-1].value:
                placed.add(entity.name)  # Places may overlap, but an entity is at one.
            for reading in readings:
                is_held_back = reading.in_motion or self._is_in_hand(entity) or (fact[0] == AT and is_placed)
                if not (reading.value and is_held_back):
                    offsets += self._admit(entity, fact, reading)
        return offsets

    def apply_bans(self, tasks: Sequence[Task], now: float) -> bool:
        """Revise the facts of the bans that have no object to go by, and return whether any has changed."""
        changes = [
            self._apply_ban(ban, thing, now)
            for task in tasks
            for name, thing in task.things.items()
            for ban in bans(self._map, task, name)
            if not (ban.has_served or self._entities.is_true(ban.fact))
        ]
        return any(changes)

    def _apply_ban(self, ban: Goal, thing: Thing, now: float) -> bool:
        """Believe a ban's fact false if its object is gone, or while the map has no such thing there."""
        entity, state = self._entities[ban.fact[1]], self._map.bound_object(ban.fact[1])
        if state and state.status == "present":
            return False
        is_clear = bool(state) or self._map.is_clear(thing, ban.fact, sightings_to_break(ban), self._step)
        denial = _denial(entity, ban.fact)
        if is_clear and not denial:
            self._revision.accept(Evidence(ban.fact, False, "map", now, now, 1.0, (), (self._step.offset,)))
        elif not is_clear and denial and denial.evidence and denial.evidence.source == "map":
            self._revision.withdraw(entity, [denial], now)
        return _denial(entity, ban.fact) is not denial

    def _facts(self, tasks: Sequence[Task]) -> list[Fact]:
        """Return the facts that the tasks' goals are about, those of the newest steps under way first."""
        goals = [goal for task in tasks for goal in reversed(task.goals.values()) if not goal.cancelled]
        goals.sort(key=lambda goal: bool(goal.waiting or goal.has_served))
        return list(dict.fromkeys(goal.fact for goal in goals))

    def _is_in_hand(self, entity: Entity) -> bool:
        """Return whether a gripper holds the entity during a skill, so that it has not been put anywhere."""
        return self._entities.is_held(entity) and any(robot.running for robot in self._tasks.robots.values())

    def _admit(self, entity: Entity, fact: Fact, reading: Reading) -> tuple[int, ...]:
        """Put a reading through the gates, and return the offsets of any new belief's evidence."""
        observed = GateObservation(
            fact,
            reading.value,
            reading.source,
            since=reading.ledger_time,
            time=reading.ledger_time,
            confidence=reading.confidence,
            observations=(reading.observation,),
            offsets=(reading.offset,),
            stamp=reading.stamp,
        )
        denied = fact, not reading.value
        entity.candidates = [old for old in entity.candidates if (old.fact, old.value) != denied]
        with suppress(EventRefused):  # A weak sighting is listed as a candidate, and is no faulty input.
            if evidence := gate.admit(self._entities, observed, self._step.settings):
                known = entity.find(fact, reading.value)
                is_new = not (known and known.observed)
                self._revision.accept(evidence)
                return evidence.offsets if is_new else ()
        return ()


def _denial(entity: Entity, fact: Fact) -> Belief | None:
    """Return the observed belief that a fact is false, if there is one."""
    belief = entity.find(fact, False)
    return belief if belief and belief.observed else None
