"""The four invariants of task state, checked from the outside, with none of the fold's own reasoning."""

from collections import Counter

from waylog.projections.views import ScopeView
from waylog.queries.tasks import task_overview

CARRYING = ("inside", "on", "covered_by")
HOLDS = (*CARRYING, "held")


def places_from_nothing(things):
    """Each thing's place, worked out from the observed facts alone."""
    observed = [b for thing in things for b in thing.beliefs if b.observed and b.value]
    holder = {b.fact[1]: b.fact[2] for b in observed if b.fact[0] in CARRYING}
    seen_at = {b.fact[1]: b.fact[2] for b in observed if b.fact[0] == "at"}

    def place(name):
        if name in seen_at or name not in holder:
            return seen_at.get(name)
        found = holder[name] if things[holder[name]].is_place else place(holder[name])
        return None if found == name else found

    return {thing.name: found for thing in things if (found := place(thing.name))}


def check_facts(projection):
    active = [fact for fact in task_overview(ScopeView(projection)).facts if fact.status == "active"]
    true, false = ({each.fact for each in active if each.value == value} for value in (True, False))
    assert not true & false
    slots = Counter((fact[1], fact[0] == "at") for fact in true)
    assert set(slots.values()) <= {1}, "a thing has two holds or two places"
    holder = {fact[1]: fact[2] for fact in true if fact[0] in CARRYING}
    for name in holder:
        path = [name]
        while path[-1] in holder:
            path.append(holder[path[-1]])
            assert len(path) == len(set(path)), "the holds form a cycle"
    assert {fact[1]: fact[2] for fact in true if fact[0] == "at"} == places_from_nothing(
        projection.tasks.entities
    )
    return true


def check(projection):
    true = check_facts(projection)
    for task in task_overview(ScopeView(projection)).tasks:
        goals = {goal.goal: goal for goal in task.goals}
        assert all((goal.status == "satisfied") == (goal.fact in true) for goal in task.goals)
        queued = [skill.goal for skill in task.queue]
        assert len(queued) == len(set(queued)), "a goal is queued twice"
        if projection.tasks.tasks.robots[task.robot].task != task.task or task.status == "cancelled":
            assert queued == []
            continue
        skills = [*task.queue, *filter(None, [task.active])]
        for goal in task.goals:
            if goal.status in ("pending", "withdrawn") and not goal.cancelled:
                own = any(skill.goal == goal.goal for skill in skills)
                could_cover = any(
                    s.repair and (goal.fact[0] == "at" or goals[s.goal].fact == goal.fact) for s in skills
                )
                assert own or (goal.status == "withdrawn" and could_cover), f"{goal} is forgotten"
            assert goal.status != "failed" or goal.reason
