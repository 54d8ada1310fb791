"""Whether a task's goals can all hold at once."""

from collections import Counter
from collections.abc import Collection, Sequence

from waylog.projections.outputs import EventRefused, UnknownName
from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.predicates import AT
from waylog.schemas.task_events import Fact, Wanted, format_fact


def check_goals(entities: EntityTable, goals: Sequence[Wanted], declared: Collection[str]) -> None:
    """Refuse goals that repeat a name, are malformed, name an unknown entity or contradict each other.

    `declared` are the names that the task is about to add as entities.
    """
    for name, count in Counter(goal.goal for goal in goals).items():
        if count > 1:
            raise EventRefused(f"two goals are named {name!r}")
    for goal in goals:
        entities.predicates.check(goal.fact)
        for name in entities.predicates.entities(goal.fact):
            if name not in declared and name not in entities:
                raise UnknownName(
                    f"unknown entity {name!r} in goal {goal.goal!r}; list it in the task's `entities`"
                )
    if reason := find_contradiction(entities, [goal.fact for goal in goals]):
        raise EventRefused(reason)


def find_contradiction(entities: EntityTable, facts: Sequence[Fact]) -> str | None:
    """Return why the facts cannot all be true at once, or None if they can.

    They cannot if they give an entity two holds or two places, or if their holds form a cycle.
    """
    holds: dict[str, Fact] = {}
    for fact in filter(entities.predicates.is_hold, facts):
        if not entities.predicates.same(other := holds.setdefault(fact[1], fact), fact):
            both = f"{format_fact(other)} and {format_fact(fact)}"
            return f"the goals contradict: {both} give {fact[1]} two holds"

    chains: dict[str, list[Fact]] = {}
    for name in holds:
        chain = chains[name] = [holds[name]]
        while entities.predicates.kind(chain[-1]) == "hold" and (link := holds.get(chain[-1][2])):
            if link in chain:
                return f"the goals form a cycle: {', '.join(map(format_fact, chain[chain.index(link) :]))}"
            chain.append(link)

    places = {fact[2] for fact in facts if fact[0] == AT}
    place_goals: dict[str, Fact] = {}
    for fact in (fact for fact in facts if fact[0] == AT):
        root, rival = fact[1], None
        for link in chains.get(root, []):
            if entities.predicates.kind(link) == "grip":
                return f"the goals contradict: {format_fact(link)} leaves no place for {format_fact(fact)}"
            root = link[2]
            if root in places or (root in entities and entities[root].is_place):
                rival = link
                break
        rival = rival or place_goals.setdefault(root, fact)
        if rival[2] != fact[2]:
            both = f"{format_fact(rival)} and {format_fact(fact)}"
            return f"the goals contradict: {both} give {rival[1]} two places"
    return None
