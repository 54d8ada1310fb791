"""The four invariants of task state, checked from the outside, with none of the fold's own reasoning."""

from collections import Counter

from waylog.projections.views import ScopeView
from waylog.queries.tasks import task_overview

CARRYING = ("inside", "on", "covered_by")
HOLDS = (*CARRYING, "held")
OPPOSITES = {"open": "closed", "closed": "open"}


def opposite(fact):
    return OPPOSITES.get(fact[0]), *fact[1:]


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
    for facts in (true, false):
        assert not facts & set(map(opposite, facts)), "a fact and its opposite have one value"
    slots = Counter((fact[1], fact[0] == "at") for fact in true if fact[0] in (*HOLDS, "at"))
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
    return true | {opposite(fact) for fact in false if fact[0] in OPPOSITES}


def check_status(goal, task, true):
    """A lasting goal follows its fact. A step must hold while one that comes after it is still to begin."""
    holds, is_satisfied = (goal.fact in true) == goal.value, goal.status == "satisfied"
    if not goal.once:
        assert is_satisfied == holds if goal.value and not goal.after else holds or not is_satisfied
    elif is_satisfied and not holds:
        for later in (other for other in task.goals if goal.goal in other.after and not other.cancelled):
            is_queued = any(skill.goal == later.goal and not skill.repair for skill in task.queue)
            is_settling = task.active is None and task.queue and task.queue[0].goal == later.goal
            assert later.status != "pending" or not is_queued or is_settling, f"{later} lacks {goal}"


def check(projection):
    true = check_facts(projection)
    for task in task_overview(ScopeView(projection)).tasks:
        goals = {goal.goal: goal for goal in task.goals}
        for goal in task.goals:
            check_status(goal, task, true)
        queued = [skill.goal for skill in task.queue]
        assert len(queued) == len(set(queued)), "a goal is queued twice"
        robot = projection.tasks.tasks.robots[task.robot]
        is_in_force = task.priority is not None or task.task in (robot.task, robot.lead)
        if not is_in_force or task.status in ("cancelled", "done", "scheduled"):
            assert queued == []
            continue
        skills = [*task.queue, *filter(None, [task.active])]
        for goal in task.goals:
            if goal.status in ("pending", "withdrawn") and not (goal.cancelled or goal.reason):
                own = any(skill.goal == goal.goal for skill in skills)
                could_cover = any(
                    s.repair and (goal.fact[0] == "at" or goals[s.goal].fact == goal.fact) for s in skills
                )
                assert own or (goal.status == "withdrawn" and could_cover), f"{goal} is forgotten"
            assert goal.status != "failed" or goal.reason
