"""Whether a task's goals can all be reached, in the order that it gives."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from waylog.projections.outputs import EventRefused, UnknownName
from waylog.projections.tasks.entities import EntityTable
from waylog.projections.tasks.ordering import GoalOrder
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.tasks import Goal
from waylog.schemas.task_events import Fact, Wanted, format_fact


def check_goals(entities: EntityTable, goals: Sequence[Wanted], declared: Collection[str]) -> None:
    """Refuse the goals of a new task if they are not valid, or cannot all be reached.

    `declared` are the names that the task is about to add as entities.
    """
    check_facts(entities, goals, declared)
    check_reachable(entities, [Goal.of(goal) for goal in goals])


def check_facts(entities: EntityTable, goals: Sequence[Wanted], declared: Collection[str] = ()) -> None:
    """Refuse goals that repeat a name, or whose facts are malformed or name an unknown entity."""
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


def check_reachable(entities: EntityTable, goals: Sequence[Goal]) -> None:
    """Refuse goals that have no order, or of which one could only be reached by undoing another."""
    order, wanted = GoalOrder(goals), [goal for goal in goals if not goal.cancelled]
    lasting = [goal for goal in wanted if not goal.once]
    if reason := contradiction_among(entities, lasting):
        raise EventRefused(reason)
    steps = [goal for goal in wanted if goal.once]
    for goal in wanted if steps and contradiction_among(entities, wanted) else ():
        for step in (goal, *(step for step in steps if order.may_be_kept(step, goal))):
            kept = [other for other in lasting if all(order.may_be_kept(other, own) for own in (goal, step))]
            if reason := contradiction_among(entities, [*kept, step, goal]):
                raise EventRefused(f"{reason}; make the earlier one `once`, and put the later one `after` it")


def contradiction_among(entities: EntityTable, goals: Iterable[Goal]) -> str | None:
    """Return why the goals cannot all hold at once, or None if they can."""
    facts: dict[bool, list[Fact]] = {True: [], False: []}
    for goal in goals:
        facts[goal.value].append(goal.fact)
    true, false = facts[True], facts[False]
    return find_contradiction(entities, true) or _find_denial(entities, true, false)


def _find_denial(entities: EntityTable, true: list[Fact], false: list[Fact]) -> str | None:
    """Return why some facts cannot be false while others, which agree on holds and places, are true."""
    predicates = entities.predicates
    for facts, value in ((true, True), (false, False)):
        for fact in facts:
            if (opposite := predicates.opposite(fact)) and opposite in facts:
                both = f"{format_fact(fact, value)} and {format_fact(opposite, value)}"
                return f"the goals contradict: {both} are opposites"
    for denied in false:
        if cause := _fact_implying(entities, denied, true):
            return f"the goals contradict: {format_fact(cause)} rules out {format_fact(denied, False)}"
    return None


def _fact_implying(entities: EntityTable, fact: Fact, true: list[Fact]) -> Fact | None:
    """Return one of the true facts from which, with the holds among them, this fact follows."""
    if fact[0] != AT:
        return next((other for other in true if entities.predicates.same(other, fact)), None)
    holds = {other[1]: other for other in true if entities.predicates.kind(other) == "hold"}

    def outermost(name: str) -> str:
        while name in holds and name != fact[2]:
            name = holds[name][2]
        return name

    if (root := outermost(fact[1])) == fact[2]:
        return holds[fact[1]]
    places = (other for other in true if other[0] == AT and other[2] == fact[2])
    return next((other for other in places if outermost(other[1]) == root), None)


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
