"""Task state as users see it, and the supports under a fact."""

from collections.abc import Iterator

from waylog.errors import WaylogError
from waylog.projections.views import (
    Belief,
    EventRefused,
    Evidence,
    FactsView,
    RobotState,
    ScopeView,
    Task,
    UnacceptedFact,
)
from waylog.schemas.fields import Value
from waylog.schemas.task_events import Fact
from waylog.schemas.task_records import Bound, FactState, FactStatus, GoalState, SkillState, TaskStatus
from waylog.schemas.watches import Track


class TaskView(Value, frozen=True):
    task: str
    robot: str
    live: bool
    status: TaskStatus
    reason: str | None
    """Why the task is not moving, if it should be."""
    goals: list[GoalState]
    active: SkillState | None
    queue: list[SkillState]
    tracks: dict[str, tuple[Track, ...]]
    """By camera."""


class TaskOverview(Value, frozen=True):
    tasks: list[TaskView]
    facts: list[FactState]
    candidates: list[UnacceptedFact]
    bindings: list[Bound]


class Support(Value, frozen=True):
    depth: int
    fact: Fact
    value: bool
    status: FactStatus
    derived: bool
    time: float | None
    confidence: float | None
    evidence: Evidence | None


class FactExplanation(Value, frozen=True):
    supports: list[Support]
    """A tree in pre-order. A derived fact's parents follow it, one deeper."""
    candidates: list[UnacceptedFact]


def task_overview(view: ScopeView) -> TaskOverview:
    things = list(view.facts.entities())
    facts = [belief.state for thing in things for belief in thing.beliefs]
    return TaskOverview(
        tasks=[_view(task, view.tasks.robots[task.robot]) for task in view.tasks.all()],
        facts=sorted(facts, key=lambda each: (each.fact[1], each.status == "active", each.fact, each.value)),
        candidates=[candidate for thing in things for candidate in thing.candidates],
        bindings=view.map.bindings(),
    )


def explain_fact(things: FactsView, fact: Fact) -> FactExplanation:
    try:
        things.check_fact(fact)
        if unknown := [name for name in things.entities_of(fact) if not things.has_entity(name)]:
            raise EventRefused(f"no task has named the entity {unknown[0]!r}")
    except EventRefused as error:
        raise WaylogError(f"Cannot explain that fact: {error}") from None
    thing = things.entity(fact[1])
    beliefs = sorted((b for b in thing.beliefs if things.meets(b.fact, fact)), key=lambda b: not b.active)
    return FactExplanation(
        supports=[support for belief in beliefs for support in _support_tree(things, belief)],
        candidates=[each for each in thing.candidates if things.meets(each.fact, fact)],
    )


def _support_tree(things: FactsView, root: Belief) -> Iterator[Support]:
    pending = [(0, root)]
    while pending:
        depth, belief = pending.pop()
        state = belief.state
        time, confidence = (belief.support.time, belief.support.confidence) if belief.active else (None, None)
        evidence = belief.evidence if belief.observed or not belief.active else None
        yield Support(depth, state.fact, state.value, state.status, state.derived, time, confidence, evidence)
        if belief.derived:
            pending += [
                (depth + 1, parent) for parent in reversed(things.parents(things.entity(belief.fact[1])))
            ]


def _view(task: Task, robot: RobotState) -> TaskView:
    plan, running = task.plan(robot), robot.running_for(task)
    status, reason = task.status, task.reason
    if running and (running.problem or running.stopping):
        problem = running.problem or "waiting for the executor to confirm that the robot has stopped"
        reason = f"{reason}; {problem}" if reason else problem
    elif status == "watching":
        reason = "`waylog task resume` makes it act"
    elif status == "open" and robot.task != task.name:
        reason = (
            None
            if task.errand and not any(g.is_wanted for g in task.goals.values())
            else f"the robot works on the newer task {robot.task!r}"
        )
    elif status == "open" and task.outdated:
        status, reason = "paused", "Waylog's rules have changed since it was started"
    elif status == "open" and robot.running and not running:
        reason = f"waiting for a skill of task {robot.running.instruction.task!r} to end"
    tracks = {task.watches[watch].camera: each for watch, each in task.tracks.items()}
    return TaskView(
        task.name, task.robot, task.live, status, reason, task.goal_states(), plan.active, plan.queue, tracks
    )
