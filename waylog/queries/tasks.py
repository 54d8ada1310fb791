"""Task state as users see it, and the supports under a fact."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from waylog.errors import InvalidInputError, NotFoundError
from waylog.projections import views
from waylog.schemas.fields import Value
from waylog.schemas.task_events import Fact, format_fact
from waylog.schemas.task_records import Bound, FactState, FactStatus, GoalState, SkillState, TaskStatus
from waylog.schemas.times import to_iso
from waylog.schemas.watches import Track


class TaskSummary(Value, frozen=True):
    """One task as users see it: its status, its goals, and the skills that are planned."""

    task: str
    robot: str
    live: bool
    """Whether it was started by live input. Only such a task moves a robot."""
    status: TaskStatus
    """One of `open`, `watching` (for a cue), `scheduled`, `paused`, `cancelled` and `done`.

    A task with a goal that must keep holding is never `done`: it stays `open`.
    """
    reason: str | None
    """Why the task is not moving, if it should be."""
    goals: list[GoalState]
    active: SkillState | None
    """The skill that the robot is carrying out for it, if any."""
    queue: list[SkillState]
    """The skills that are to follow, in order."""
    tracks: dict[str, tuple[Track, ...]]
    """The latest tracks of the entities that it watches, by camera."""
    priority: int | None = None
    """Its priority in its robot's queue, or None if it took over."""
    deadline: float | None = None
    """The time by which it should be met, in Unix seconds."""
    late: bool = False
    """Whether it was still unmet at its deadline, or when its next run was due."""
    next_run: float | None = None
    """When it next runs, in Unix seconds, if it has a schedule."""
    unfound: tuple[str, ...] = ()
    """Its described things for which the map has no object that is present."""


class TaskOverview(Value, frozen=True):
    """All of a scope's tasks, with what is believed about their entities."""

    tasks: list[TaskSummary]
    facts: list[FactState]
    """The accepted facts, by entity. Those that were superseded or invalidated are listed too."""
    candidates: list[views.UnacceptedFact]
    """The facts that were observed, but that the evidence gate has not accepted."""
    bindings: list[Bound]
    """Which object of the map each entity is bound to."""


class FactSupport(Value, frozen=True):
    """One line of an explanation: a fact, and the evidence that it rests on."""

    depth: int
    """Its level in the tree of supports. The fact that was asked about has 0."""
    fact: Fact
    value: bool
    """Whether the fact is believed to be true or to be false."""
    status: FactStatus
    derived: bool
    """Whether it follows from other facts, which are listed under it."""
    time: float | None
    """When its supporting evidence was observed, in Unix seconds. None unless the fact is active."""
    confidence: float | None
    """That evidence's confidence, from 0 to 1. None unless the fact is active."""
    evidence: views.Evidence | None
    """The observations behind it. None for an active fact that is only derived."""


class FactExplanation(Value, frozen=True):
    """Why a fact is believed, or was once."""

    supports: list[FactSupport]
    """A tree in pre-order. A derived fact's parents follow it, one deeper."""
    candidates: list[views.UnacceptedFact]
    """The observations of the fact that the evidence gate has not accepted."""


def task_overview(view: views.ScopeView) -> TaskOverview:
    """Return the scope's tasks, facts and bindings as they stand."""
    tasks = [task_summary(view, task) for task in view.tasks.all()]
    return TaskOverview(tasks, *facts_and_candidates(view), view.map.bindings())


def facts_and_candidates(view: views.ScopeView) -> tuple[list[FactState], list[views.UnacceptedFact]]:
    """Return the accepted facts by entity, and those that were observed but not accepted."""
    entities = list(view.facts.entities())
    facts = [belief.state for entity in entities for belief in entity.beliefs]
    facts.sort(key=lambda state: (state.fact[1], state.status == "active", state.fact, state.value))
    candidates = [candidate for entity in entities for candidate in entity.candidates]
    return facts, _with_doubts(candidates, view.tasks.doubts())


def explain_fact(view: views.ScopeView, fact: Fact, value: bool = True) -> FactExplanation:
    """Return the supports of every belief about a fact, and of any that gives it this value, active first."""
    facts = view.facts
    try:
        facts.check_fact(fact)
    except views.EventRefused as error:
        raise InvalidInputError(f"Cannot explain that fact: {error}") from None
    if unknown := [name for name in facts.entities_of(fact) if not facts.has_entity(name)]:
        raise NotFoundError(f"Cannot explain that fact: no task has named the entity {unknown[0]!r}")
    entity = facts.entity(fact[1])
    beliefs = [belief for belief in entity.beliefs if facts.meets(belief.fact, fact)]
    beliefs += [belief for belief in facts.grounds(fact, value) if belief not in beliefs]
    beliefs.sort(key=lambda belief: not belief.active)
    supports = [support for belief in beliefs for support in _support_tree(facts, belief)]
    candidates = [candidate for candidate in entity.candidates if facts.meets(candidate.fact, fact)]
    doubts = [doubt for doubt in view.tasks.doubts() if _bears_on(view, doubt, fact)]
    return FactExplanation(supports, _with_doubts(candidates, doubts))


def _bears_on(view: views.ScopeView, doubt: views.Doubt, fact: Fact) -> bool:
    """Return whether a doubt is about a fact, or would change a goal that is."""
    facts = [doubt.evidence.fact, *(goal.fact for goal in doubt.goals)]
    return any(view.facts.meets(about, fact) for about in facts)


def _with_doubts(
    candidates: list[views.UnacceptedFact], doubts: Sequence[views.Doubt]
) -> list[views.UnacceptedFact]:
    """Return the candidates together with the evidence that is in doubt, each claim once."""
    by_claim = {(candidate.fact, candidate.value): candidate for candidate in candidates}
    for doubt in doubts:
        evidence, goals = doubt.evidence, ", ".join(at_stake.goal for at_stake in doubt.goals)
        seen = f"seen for {evidence.time - doubt.since:.1f} s of the {doubt.needed:g} s needed"
        by_claim[evidence.fact, evidence.value] = views.UnacceptedFact(
            evidence.fact, evidence.value, evidence.time, f"in doubt: it would change {goals}; {seen}"
        )
    return list(by_claim.values())


def _support_tree(facts: views.FactsView, root: views.Belief) -> Iterator[FactSupport]:
    """Yield a belief and then, depth first, the beliefs that it was derived from."""
    pending = [(0, root)]
    while pending:
        depth, belief = pending.pop()
        state = belief.state
        time, confidence = (belief.support.time, belief.support.confidence) if belief.active else (None, None)
        evidence = belief.evidence if belief.observed or not belief.active else None
        yield FactSupport(
            depth, state.fact, state.value, state.status, state.derived, time, confidence, evidence
        )
        if belief.derived:
            parents = facts.parents(facts.entity(belief.fact[1]))
            pending += [(depth + 1, parent) for parent in reversed(parents)]


def task_summary(view: views.ScopeView, task: views.Task) -> TaskSummary:
    """Return a task in the form that users see."""
    tasks = view.tasks
    plan, timing = task.plan(tasks.robots[task.robot]), task.timing
    status, reason = _status_and_reason(tasks, task)
    return TaskSummary(
        task.name,
        task.robot,
        task.live,
        status,
        reason,
        [_with_doubt(goal, tasks.doubt_about(task, goal.goal)) for goal in task.goal_states()],
        plan.active,
        plan.queue,
        tracks={task.watches[watch].camera: latest for watch, latest in task.tracks.items()},
        priority=task.priority,
        deadline=timing.deadline if timing else None,
        late=task.is_late,
        next_run=timing.next_run if timing and not task.has_ended else None,
        unfound=_unfound(view, task),
    )


def _with_doubt(goal: GoalState, doubt: views.Doubt | None) -> GoalState:
    """Return a goal whose reason names the evidence in doubt that would change it, unless it has a reason."""
    if not doubt or goal.reason:
        return goal
    return replace(
        goal, reason=f"in doubt: {format_fact(doubt.evidence.fact, doubt.evidence.value)} was seen"
    )


def _unfound(view: views.ScopeView, task: views.Task) -> tuple[str, ...]:
    """Return the described things that an unmet goal names, and that have no present object."""
    if task.status != "open" or not task.things:
        return ()
    wanted = {name for goal in task.goals.values() if goal.is_wanted for name in goal.fact[1:]}
    objects = {bound.entity: bound.object for bound in view.map.bindings()}
    return tuple(
        name
        for name in task.things
        if name in wanted and (name not in objects or view.map.named(objects[name]).state.status != "present")
    )


def _status_and_reason(tasks: views.TasksView, task: views.Task) -> tuple[TaskStatus, str | None]:
    """Return the status to show for a task, with the reason why it is not moving, if any."""
    robot, status, reason = tasks.robots[task.robot], task.status, task.reason
    if (running := robot.running_for(task)) and (running.problem or running.stopping):
        problem = running.problem or "waiting for the executor to confirm that the robot has stopped"
        return status, f"{reason}; {problem}" if reason else problem
    if status == "watching":
        return status, "`waylog task resume` makes it act"
    if status in ("open", "scheduled") and task.outdated and tasks.is_current(task):
        return "paused", "Waylog's rules have changed since it was started"
    if status == "scheduled" and task.timing and task.timing.next_run is not None:
        return status, f"its next run is at {to_iso(task.timing.next_run)}"
    return status, _what_it_waits_for(tasks, task) if status == "open" else reason


def _what_it_waits_for(tasks: views.TasksView, task: views.Task) -> str | None:
    """Return what keeps an open task from its next skill, or None if nothing does."""
    robot, timing = tasks.robots[task.robot], task.timing
    is_waiting = robot.task != task.name
    if is_waiting and task.priority is None and (tasks.named(robot.task).drive or task.name != robot.lead):
        is_over = task.drive and not any(goal.is_wanted for goal in task.goals.values())
        return None if is_over else _who_took_over(tasks, task)
    if robot.running_for(task):
        return None
    if timing and task.queue and not tasks.next_skill(task):
        return f"its repairs wait for the window {timing.repair_window} ({timing.zone})"
    if is_waiting:
        return "it waits for its turn in the robot's queue" if task.queue else None
    return f"waiting for a skill of task {robot.running.instruction.task!r} to end" if robot.running else None


def _who_took_over(tasks: views.TasksView, task: views.Task) -> str:
    """Return why a task without a priority does not have its robot."""
    robot = tasks.robots[task.robot]
    at_work = tasks.named(robot.task)
    if at_work.priority is None and at_work.status != "done":
        return f"the robot works on the newer task {robot.task!r}"
    successor = "a newer task" if task.drive else f"task {robot.lead!r}"
    return f"{successor} took over from it; `waylog task resume` puts it back in force"
