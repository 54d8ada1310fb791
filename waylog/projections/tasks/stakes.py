"""Which goals a piece of evidence would change, and whether a robot's own work explains it."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from waylog.projections.tasks.conflicts import in_conflict
from waylog.projections.tasks.entities import EntityTable, Evidence
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.skills import would_hold
from waylog.projections.tasks.tasks import Goal, GoalAtStake, RobotState, Task, TaskTable
from waylog.schemas.task_events import Fact


class Stakes(NamedTuple):
    """The goals that need lasting evidence before they change."""

    goals: tuple[GoalAtStake, ...]
    is_expected: bool
    """Whether a robot has been working towards this very evidence."""


def stakes_of(entities: EntityTable, tasks: TaskTable, evidence: Evidence) -> Stakes:
    """Return the goals in force that evidence would reach or undo, if a mistake about them would be costly.

    None is at stake in a first sighting of what a goal asks for. In what a robot was asked to bring about,
    only a `once` goal is, as any other is withdrawn if the evidence proves wrong.
    """
    known = entities[evidence.fact[1]].find(evidence.fact, evidence.value)
    if known and known.observed:
        return Stakes((), False)
    named = tasks.naming(_with_contents(entities, evidence.fact[1]))
    in_force = [task for task in named if task.follows_facts and tasks.is_current(task)]
    changed = [
        (task, goal)
        for task in in_force
        for goal in task.goals.values()
        if _changes(entities, evidence, goal)
    ]
    if is_expected := any(
        _is_asked_for(task, tasks.robots[task.robot], goal, evidence) for task, goal in changed
    ):
        costly = [(task, goal) for task, goal in changed if goal.once and not goal.is_kept]
    else:
        costly = [
            (task, goal)
            for task, goal in changed
            if goal.is_kept or entities.holds(goal.fact, not goal.value)
        ]
    return Stakes(tuple(GoalAtStake.of(task, goal) for task, goal in costly), is_expected)


def _with_contents(entities: EntityTable, name: str) -> Iterator[str]:
    """Yield the name of an entity, and those of all that would move with it."""
    pending = [entities[name]]
    while pending:
        yield (entity := pending.pop()).name
        pending += [] if entity.is_place else entities.contents(entity)


def _changes(entities: EntityTable, evidence: Evidence, goal: Goal) -> bool:
    """Return whether evidence would undo a goal that is kept, or reach one that is unmet."""
    if goal.cancelled or goal.has_served:
        return False
    return (_denies if goal.is_kept == goal.value else _shows)(entities, evidence, goal.fact)


def _shows(entities: EntityTable, evidence: Evidence, fact: Fact) -> bool:
    """Return whether evidence would make a fact true."""
    if not evidence.value:
        return entities.predicates.opposite(evidence.fact) == fact
    is_carried = fact[0] == AT and not entities.is_true(fact) and would_hold(entities, fact, [evidence.fact])
    return is_carried or entities.meets(evidence.fact, fact)


def _denies(entities: EntityTable, evidence: Evidence, fact: Fact) -> bool:
    """Return whether evidence contradicts a fact, or any belief from which the fact is derived."""
    facts, beliefs = [fact], entities.grounds(fact, True)
    while beliefs:
        if (belief := beliefs.pop()).derived:
            parents = entities.parents(entities[belief.fact[1]])
            facts += [parent.fact for parent in parents]
            beliefs += parents
    claims = (replace(evidence, fact=own, value=True, observations=()) for own in facts)
    return any(
        claim.fact[1] == evidence.fact[1] and in_conflict(entities, evidence, claim) for claim in claims
    )


def _is_asked_for(task: Task, robot: RobotState, goal: Goal, evidence: Evidence) -> bool:
    """Return whether evidence that changes a goal is what the robot's present or last skill was to cause."""
    if robot.running:
        skill = robot.running.skill
        if evidence.fact in (skill.steps if evidence.value else skill.undo):
            return True
    elif robot.settling and robot.settling.is_for_doubt and not goal.fruitless:
        return False
    return goal is robot.goal_in_hand(task) and not goal.is_kept
