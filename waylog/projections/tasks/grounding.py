"""Which facts stood on an object of the graph that has moved, gone missing or been retracted."""

from waylog.projections.step import BindingUpdate, Step
from waylog.projections.task_map import TaskMap
from waylog.projections.tasks.entities import Belief
from waylog.projections.tasks.navigation import is_within
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.revision import BeliefRevision


class FactGrounding:
    """The rule that withdraws facts about an entity when its object moves, goes missing or is retracted."""

    def __init__(self, revision: BeliefRevision, map: TaskMap, robots: list[str], step: Step) -> None:
        self._revision, self._entities, self._settings = revision, revision.entities, step.settings
        self._map, self._robots, self._step = map, robots, step

    def apply(self, update: BindingUpdate, now: float) -> None:
        """Record where a bound object was last seen, and withdraw the facts that its change undermines."""
        revision, entities, entity = self._revision, self._entities, self._entities[update.entity]
        entity.last_seen = update.last_seen
        entities.save(entity)
        if update.kind in ("bound", "chosen"):
            entity.read_to = {}
            entity.recent = [old for old in entity.recent if old.source != "map"]
        if update.kind == "chosen":
            entity.candidates = []
        if update.kind in ("bound", "seen"):
            return
        is_disowned = update.kind in ("disowned", "chosen")
        time = now if is_disowned else update.time
        revision.withdraw(entity, [old for old in entity.beliefs if self._is_undermined(old, update)], time)
        if is_disowned or entity.is_place:
            for other in list(entities) if entity.is_place else entities.contents(entity):
                onto = (belief for belief in other.beliefs if belief.fact[2:] == (entity.name,))
                revision.withdraw(other, [old for old in onto if self._is_undermined(old, update)], time)

    def _is_undermined(self, belief: Belief, update: BindingUpdate) -> bool:
        """Return whether a change of the bound object takes away the support of an observed belief."""
        kind, evidence = self._entities.predicates.kind(belief.fact), belief.evidence
        if update.kind == "chosen":
            return belief.observed
        if not (belief.observed and belief.value and evidence) or kind == "state":
            return False
        if update.kind == "disowned":
            return True
        if kind == "grip" or evidence.time >= update.time:
            return False
        places = [name.casefold() for name in update.last_seen.places] if update.last_seen else []
        if update.kind == "moved" and belief.fact[0] == AT and belief.fact[2].casefold() in places:
            return False
        readings = self._map.readings(belief.fact, -1, self._step) if update.kind == "moved" else []
        if readings and readings[-1].value and readings[-1].ledger_time >= update.time:
            return False  # It holds at the new position too, as for a cup that was carried on its tray.
        # A fact that began after the object was last seen at its old position may be of the move itself,
        # as when the robot has delivered it. Then it stood near where the robot saw it.
        is_older = belief.began <= update.previously_seen
        return is_older or (update.kind == "moved" and self._was_far(evidence.time, update))

    def _was_far(self, time: float, update: BindingUpdate) -> bool:
        """Return whether at a time every robot was over `graph.radius` from the new position."""
        positions = list(filter(None, (self._map.robot_position(robot, time) for robot in self._robots)))
        seen_at, radius = update.last_seen.position if update.last_seen else (), self._settings.graph_radius
        return bool(positions) and not any(is_within(position, seen_at, radius) for position in positions)
