"""Which two pieces of evidence about one thing cannot both stand. The gate and the revision both ask."""

from waylog.projections.tasks.entities import Entity, EntityTable, Evidence
from waylog.projections.tasks.predicates import AT


def in_conflict(things: EntityTable, a: Evidence, b: Evidence) -> bool:
    predicates = things.predicates
    if a.value != b.value and predicates.same(a.fact, b.fact):
        return True
    holds = [each for each in (a, b) if each.value and predicates.is_hold(each.fact)]
    places = [each for each in (a, b) if each.fact[0] == AT]
    if len(holds) == 2 or (len(places) == 2 and a.value and b.value):
        return a.fact != b.fact
    if not (holds and places):
        return False
    [hold], [at] = holds, places
    holder, place = things.holder(hold.fact), at.fact[2]
    was_there = holder is not None and _was_at(holder, place, max(a.time, b.time))
    if not at.value:
        return was_there
    is_there = holder is not None and holder.location == place
    return not (was_there or is_there or seen_together(things[at.fact[1]], hold, at))


def seen_together(thing: Entity, a: Evidence, b: Evidence) -> bool:
    """Whether an observation of either also shows the other's fact, even if that has yet to pass the gate."""
    return observations_show(thing, a.observations, b) or observations_show(thing, b.observations, a)


def observations_show(thing: Entity, observations: tuple[str, ...], evidence: Evidence) -> bool:
    """Whether any of these observations shows the fact that the evidence is for."""
    alike = (each for each in (evidence, *thing.recent) if each.value and each.fact == evidence.fact)
    return any(observation in observations for each in alike for observation in each.observations)


def _was_at(holder: Entity, place: str, time: float) -> bool:
    if holder.is_place:
        return holder.name == place
    at = holder.find((AT, holder.name, place), True)
    return at is not None and at.began <= time and (at.active or time < at.barrier)
