"""Which two pieces of evidence about one entity cannot both stand. The gate and the revision both ask."""

from waylog.projections.tasks.entities import Entity, EntityTable, Evidence
from waylog.projections.tasks.predicates import AT


def in_conflict(entities: EntityTable, a: Evidence, b: Evidence) -> bool:
    """Return whether two pieces of evidence about one entity cannot both be true."""
    predicates = entities.predicates
    if a.value != b.value and predicates.same(a.fact, b.fact):
        return True
    if a.value == b.value and predicates.opposite(a.fact) == b.fact:
        return True
    holds = [side for side in (a, b) if side.value and predicates.is_hold(side.fact)]
    places = [side for side in (a, b) if side.fact[0] == AT]
    if len(holds) == 2 or (len(places) == 2 and a.value and b.value):
        return a.fact != b.fact
    if not (holds and places):
        return False
    [hold], [at] = holds, places
    holder, place = entities.holder(hold.fact), at.fact[2]
    was_there = holder is not None and _was_at(holder, place, max(a.time, b.time))
    if not at.value:
        return was_there
    # A place that the map has read from a position says nothing of what the entity rests on.
    is_there = holder is not None and (holder.location == place or at.source == "map")
    return not (was_there or is_there or seen_together(entities[at.fact[1]], hold, at))


def seen_together(entity: Entity, a: Evidence, b: Evidence) -> bool:
    """Return whether an observation behind either piece of evidence also shows the other's fact.

    That counts even if it has yet to pass the gate.
    """
    return observations_show(entity, a.observations, b) or observations_show(entity, b.observations, a)


def observations_show(entity: Entity, observations: tuple[str, ...], evidence: Evidence) -> bool:
    """Return whether any of these observations shows the fact that the evidence is for."""
    agreeing = (other for other in (evidence, *entity.recent) if other.value and other.fact == evidence.fact)
    return any(observation in observations for other in agreeing for observation in other.observations)


def _was_at(holder: Entity, place: str, time: float) -> bool:
    """Return whether the holder is that place, or was believed to be at it at that time."""
    if holder.is_place:
        return holder.name == place
    at = holder.find((AT, holder.name, place), True)
    return at is not None and at.began <= time and (at.active or time < at.barrier)
