"""Which facts stood on an object of the graph that has moved, gone missing or been retracted."""

from waylog.projections.step import BindingUpdate, PositionLookup
from waylog.projections.tasks.entities import Belief
from waylog.projections.tasks.navigation import is_within
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.revision import BeliefRevision
from waylog.schemas.settings import Settings


class FactGrounding:
    def __init__(
        self, revision: BeliefRevision, position_of: PositionLookup, robots: list[str], settings: Settings
    ) -> None:
        self._revision, self._things, self._settings = revision, revision.things, settings
        self._position_of, self._robots = position_of, robots

    def apply(self, update: BindingUpdate, now: float) -> None:
        """Record where a bound object was last seen, and withdraw the facts that its change undermines."""
        revision, things, thing = self._revision, self._things, self._things[update.entity]
        thing.last_seen = update.last_seen
        things.save(thing)
        if update.kind == "seen":
            return
        time = now if update.kind == "disowned" else update.time
        revision.withdraw(thing, [each for each in thing.beliefs if self._has_fallen(each, update)], time)
        if update.kind == "disowned" or thing.is_place:
            for other in list(things) if thing.is_place else things.contents(thing):
                onto = (each for each in other.beliefs if each.fact[2:] == (thing.name,))
                revision.withdraw(other, [each for each in onto if self._has_fallen(each, update)], time)

    def _has_fallen(self, belief: Belief, update: BindingUpdate) -> bool:
        kind, evidence = self._things.predicates.kind(belief.fact), belief.evidence
        if not (belief.observed and belief.value and evidence) or kind == "state":
            return False
        if update.kind == "disowned":
            return True
        if kind == "grip" or evidence.time >= update.time:
            return False
        places = [name.casefold() for name in update.last_seen.places] if update.last_seen else []
        if update.kind == "moved" and belief.fact[0] == AT and belief.fact[2].casefold() in places:
            return False
        # A fact that began after the thing was last seen at its old place may be of the move itself,
        # as when the robot has delivered it. Then it stood near where the robot saw it.
        return belief.began <= update.left or (
            update.kind == "moved" and self._was_far(evidence.time, update)
        )

    def _was_far(self, time: float, update: BindingUpdate) -> bool:
        positions = [position for robot in self._robots if (position := self._position_of(robot, time))]
        there, radius = update.last_seen.position if update.last_seen else (), self._settings.graph_radius
        return bool(positions) and not any(is_within(position, there, radius) for position in positions)
