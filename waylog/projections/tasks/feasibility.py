"""Whether a task's goals can all hold at once."""

from collections import Counter
from collections.abc import Collection, Sequence

from waylog.projections.outputs import EventRefused
from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.predicates import AT
from waylog.schemas.task_events import Fact, Wanted, format_fact


def check_goals(things: EntityTable, goals: Sequence[Wanted], entities: Collection[str]) -> None:
    for name, count in Counter(goal.goal for goal in goals).items():
        if count > 1:
            raise EventRefused(f"two goals are named {name!r}")
    for goal in goals:
        things.predicates.check(goal.fact)
        for name in things.predicates.entities(goal.fact):
            if name not in entities and name not in things:
                raise EventRefused(
                    f"unknown entity {name!r} in goal {goal.goal!r}; list it in the task's `entities`"
                )
    if reason := find_contradiction(things, [goal.fact for goal in goals]):
        raise EventRefused(reason)


def find_contradiction(things: EntityTable, facts: Sequence[Fact]) -> str | None:
    holds: dict[str, Fact] = {}
    for fact in filter(things.predicates.is_hold, facts):
        if not things.predicates.same(other := holds.setdefault(fact[1], fact), fact):
            return (
                f"the goals contradict: {format_fact(other)} and {format_fact(fact)} give {fact[1]} two holds"
            )

    chains: dict[str, list[Fact]] = {}
    for name in holds:
        chain = chains[name] = [holds[name]]
        while things.predicates.kind(chain[-1]) == "hold" and (link := holds.get(chain[-1][2])):
            if link in chain:
                return f"the goals form a cycle: {', '.join(map(format_fact, chain[chain.index(link) :]))}"
            chain.append(link)

    places = {fact[2] for fact in facts if fact[0] == AT}
    wanted_of: dict[str, Fact] = {}
    for fact in (fact for fact in facts if fact[0] == AT):
        root, rival = fact[1], None
        for link in chains.get(root, []):
            if things.predicates.kind(link) == "grip":
                return f"the goals contradict: {format_fact(link)} leaves no place for {format_fact(fact)}"
            root = link[2]
            if root in places or (root in things and things[root].is_place):
                rival = link
                break
        rival = rival or wanted_of.setdefault(root, fact)
        if rival[2] != fact[2]:
            return (
                f"the goals contradict: {format_fact(rival)} and {format_fact(fact)} "
                f"give {rival[1]} two places"
            )
    return None
