"""From a goal to the steps that reach it from what holds now, without undoing another goal."""

from collections.abc import Iterable

from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.tasks import Goal, Skill, Task
from waylog.projections.tasks.things import Things
from waylog.schemas.task_events import Fact


def compile_skill(things: Things, task: Task, goal: Goal, *, repair: bool) -> Skill:
    kept = [each.fact for each in task.goals.values() if each.is_kept and each is not goal]
    ties = {fact[1]: fact[2] for fact in kept if things.predicates.kind(fact) == "hold"}

    def outermost(name: str) -> str:
        while name in ties and not things[ties[name]].is_place:
            name = ties[name]
        return name

    last = (AT, outermost(goal.fact[1]), goal.fact[2]) if goal.fact[0] == AT else goal.fact
    steps: dict[Fact, None] = {}
    for _, thing, place in (fact for fact in kept if fact[0] == AT):
        if place_after(things, thing, [*steps, last]) != place:
            # The last step would carry the thing off. Bring its new holder to it, or else set it down first.
            holder = things.holder(last) if outermost(thing) == last[1] else None
            steps[AT, outermost(holder.name if holder else thing), place] = None
    text = [things.predicates.wording(step) for step in steps]
    text.append(
        goal.wording if goal.wording and last == goal.fact else _wording(things, last, repair and not steps)
    )
    return Skill(goal.name, repair, " ".join(text), (*steps, last))


def would_hold(things: Things, fact: Fact, steps: list[Fact]) -> bool:
    """Whether carrying out the steps would make the fact true."""
    return place_after(things, fact[1], steps) == fact[2] if fact[0] == AT else fact in steps


def place_after(things: Things, name: str, steps: Iterable[Fact]) -> str | None:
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


def overlap(things: Things, a: Skill, b: Skill) -> bool:
    """Whether two skills handle a movable entity in common."""
    first, second = (
        {name for step in skill.steps for name in things.predicates.entities(step)} for skill in (a, b)
    )
    return any(not things[name].is_place for name in first & second)


def _wording(things: Things, fact: Fact, say_where: bool) -> str:
    """A repair says where its holder now is, since something has changed that the executor has not seen."""
    holder = things.holder(fact)
    if say_where and holder and not holder.is_place and holder.place:
        return things.predicates.wording(fact, f"{holder.name} at the {holder.place}")
    return things.predicates.wording(fact)
