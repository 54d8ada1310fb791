"""From a goal to the steps that reach it from what holds now, without undoing another goal."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from waylog.projections.tasks.entities import Entity, EntityTable
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.tasks import Goal, Skill, Task
from waylog.projections.tasks.watches import search_skill_if_lost, uncover_skill
from waylog.schemas.task_events import FOUND, Fact


def compile_skill(things: EntityTable, task: Task, goal: Goal, *, repair: bool) -> Skill:
    if task.errand:
        return Skill(goal.name, False, goal.wording or "")
    if goal.fact[0] == FOUND and (lift := uncover_skill(things, task, goal, repair)):
        return lift
    kept = [each.fact for each in task.goals.values() if each.is_kept and each is not goal]
    ties = {fact[1]: fact[2] for fact in kept if things.predicates.kind(fact) == "hold"}

    def outermost(name: str) -> str:
        while name in ties and not things[ties[name]].is_place:
            name = ties[name]
        return name

    last = (AT, outermost(goal.fact[1]), goal.fact[2]) if goal.fact[0] == AT else goal.fact
    holder = things.holder(last)
    set_down: dict[Fact, None] = {}
    brought: dict[Fact, None] = {}
    # A holder that is within the thing has to come out first.
    if holder and (place := things[last[1]].place) and last[1] in _holders(things, holder):
        set_down[AT, outermost(holder.name), place] = None
    # A step may carry off what a goal wants left. Bring its new holder to it, or else set it down first.
    places = [fact for fact in kept if fact[0] == AT]
    for _ in places:
        if not (undone := [f for f in places if not would_hold(things, f, [*set_down, *brought, last])]):
            break
        _, thing, place = undone[0]
        if holder and outermost(thing) == last[1]:
            brought[AT, outermost(holder.name), place] = None
        else:
            set_down[AT, outermost(thing), place] = None
    steps = [*set_down, *brought]
    text = [things.predicates.wording(step) for step in steps]
    text.append(
        goal.wording if goal.wording and last == goal.fact else _step_text(things, last, repair and not steps)
    )
    skill = Skill(goal.name, repair, " ".join(text), (*steps, last))
    skill = search_skill_if_lost(things, task, goal, skill) or skill
    return replace(skill, text=skill.text + _last_seen_text(entity_to_fetch(things, skill)))


def _last_seen_text(thing: Entity | None) -> str:
    if not (thing and thing.last_seen):
        return ""
    (x, y, _), places = thing.last_seen.position, thing.last_seen.places
    return (
        f" The {thing.name} was last seen{f' in the {places[0]},' if places else ''} at ({x:z.1f}, {y:z.1f})."
    )


def entity_to_fetch(things: EntityTable, skill: Skill) -> Entity | None:
    """What a repair has to fetch, if the graph knows where that was last seen."""
    moved = (things[step[1]] for step in skill.steps if skill.repair)
    return next((each for each in moved if each.last_seen and not things.is_held(each)), None)


def would_hold(things: EntityTable, fact: Fact, steps: list[Fact]) -> bool:
    """Whether carrying out the steps would make the fact true."""
    return place_after(things, fact[1], steps) == fact[2] if fact[0] == AT else fact in steps


def place_after(things: EntityTable, name: str, steps: Iterable[Fact]) -> str | None:
    """Where a thing would be after the steps."""
    moves = {step[1]: step for step in steps if things.predicates.kind(step) != "state"}
    thing = things[name]
    place, passed = thing.place, set()
    while thing.name not in passed:
        passed.add(thing.name)
        hold = things.hold(thing)
        fact = moves.get(thing.name) or (hold and hold.fact)
        holder = things.holder(fact) if fact else None
        if fact and thing.name in moves:
            place = holder.location if holder else fact[2] if fact[0] == AT else None
        if holder is None or holder.is_place:
            break
        thing = holder
    return place


def skills_overlap(things: EntityTable, a: Skill, b: Skill) -> bool:
    """Whether two skills handle a movable entity in common."""
    first, second = (
        {name for step in skill.steps for name in things.predicates.entities(step)} for skill in (a, b)
    )
    return any(not things[name].is_place for name in first & second)


def _holders(things: EntityTable, thing: Entity) -> Iterator[str]:
    while (hold := things.hold(thing)) and (holder := things.holder(hold.fact)):
        yield holder.name
        thing = holder


def _step_text(things: EntityTable, fact: Fact, say_where: bool) -> str:
    """A repair says where its holder now is, since something has changed that the executor has not seen."""
    holder = things.holder(fact)
    if say_where and holder and not holder.is_place and holder.place:
        return things.predicates.wording(fact, f"{holder.name} at the {holder.place}")
    return things.predicates.wording(fact)
