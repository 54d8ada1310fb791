"""What an operator can do to a task. Each command checks everything before it changes anything."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from waylog.projections.outputs import EventRefused
from waylog.projections.tasks import cues, progress, watches
from waylog.projections.tasks.admission import admit_task
from waylog.projections.tasks.feasibility import check_facts, check_reachable
from waylog.projections.tasks.navigation import make_navigation_task, plan_drive, task_to_interrupt
from waylog.projections.tasks.places import map_names
from waylog.projections.tasks.planner import Planner
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.tasks import Goal, Skill, Task
from waylog.projections.tasks.timing import check_ends
from waylog.schemas import task_events as events
from waylog.schemas.task_events import Fact, Wanted
from waylog.schemas.task_records import PredicateChanged


def start(planner: Planner, command: events.StartTask) -> None:
    """Create a task from its goals, and give it to its robot."""
    entities = planner.entities
    _check_new(planner, command.task)
    now, is_free = planner.now(command.robot), partial(_is_free_name, planner)
    command, names, described, timing = admit_task(entities, planner.map, command, now, is_free)
    entities.add_missing(names)
    task = Task(
        name=command.task,
        id=command.id or "",
        robot=command.robot,
        goals={goal.goal: Goal.of(goal) for goal in command.goals},
        live=command.is_live,
        recording=command.recording,
        rules_version=planner.step.entry.rules_version,
        queue=[Skill(goal.goal, repair=False) for goal in command.goals if not goal.after],
        status="watching" if command.waits or command.recall else "open",
        recall=command.recall,
        priority=command.priority,
        started_at=planner.cause.offset,
        received=planner.step.entry.received,
        timing=timing,
        things=described,
    )
    _claim_things(planner, task)
    if timing and timing.schedule:  # It never takes over, as that would end whatever else the robot does.
        task.status, task.priority = "scheduled", command.priority or 0
        if timing.take_run(max(command.time, now)):
            task.begin_run(max(command.time, now))
    watches.begin_watches(entities, task, command)
    _make_current(planner, task, "task.start")
    _drop_old_choices(planner, task, command.goals)
    _mark_places(planner, command.goals)


def watch(planner: Planner, command: events.WatchTask) -> None:
    """Replace what a task's cameras track."""
    task = planner.tasks[command.task]
    planner.open(task, "task.watch")
    watches.begin_watches(planner.entities, task, command)


def apply_cue(planner: Planner, cue: Fact) -> None:
    """Add a goal to each current recall task whose cue pattern matches this fact."""
    for task in planner.tasks.current():
        if fact := cues.goal_for_cue(planner.entities, task, cue):
            planner.open(task, "task.cue")
            cues.add_goal(planner.entities, task, fact)
            _mark_places(planner, [Wanted("cue", fact)])


def go_to(planner: Planner, command: events.GoTo) -> None:
    """Start a drive to a destination, which interrupts the robot's current task."""
    _check_new(planner, command.task)
    name, robot, rules_version = command.task, command.robot, planner.step.entry.rules_version
    template = Task(name, command.id or "", robot, {}, command.is_live, command.recording, rules_version)
    interrupted = task_to_interrupt(planner.tasks, planner.tasks.robots.get(robot))
    target, drive = plan_drive(planner.map, command, interrupted, planner.step.settings)
    _make_current(planner, make_navigation_task(name, template, target, drive), "task.start")


def resume(planner: Planner, command: events.ResumeTask) -> None:
    """Open a task again, or end its watching for cues, and give it to its robot.

    A task that waits for its next run begins one. If its schedule had been stopped, that is only switched on.
    """
    task = _unfinished_task(planner, command.task)
    if not task.goals:
        raise EventRefused(f"task {task.name!r} has seen no cue, so it has nothing to repeat")
    _check_things_are_free(planner, task)
    revived = list(task.goals.values()) if task.is_abandoned else []
    if revived:
        _check_changed_goals(planner, task, [replace(goal, cancelled=False) for goal in revived])
    robot = planner.open(task)
    for goal in revived:
        goal.reset()
    _claim_things(planner, task)
    if (running := robot.running_for(task)) and running.started is None:
        planner.withdraw_instruction(task)  # It may have waited so long that it would expire at once.
    _reopen(task, planner.now(task.robot))
    task.reason, task.rules_version = None, planner.step.entry.rules_version
    task.live &= command.recording is None
    if task.drive and robot.task != task.name:
        task.drive.interrupts, task.drive.serves = task_to_interrupt(planner.tasks, robot), None
    _make_current(planner, task, "task.resume")
    _drop_old_choices(planner, task, task.goals.values())


def retry(planner: Planner, command: events.RetryGoals) -> None:
    """Give one goal, or every failed goal of a task, a fresh set of attempts."""
    task = _unfinished_task(planner, command.task)
    shown = progress.up_to_date(planner.entities, planner.tasks, task)
    failed = [task.goals[goal.name] for goal in shown.goals.values() if goal.status == "failed"]
    goals = [task.goal(command.goal)] if command.goal else failed
    if not goals:
        raise EventRefused(f"no goal of task {task.name!r} has failed")
    if task.status == "cancelled":
        raise EventRefused(f"task {task.name!r} is cancelled; resume it first")
    if not task.drive:
        _check_changed_goals(planner, task, [replace(goal, cancelled=False) for goal in goals])
    planner.open(task, "task.retry")
    for goal in goals:
        goal.reset()


def change(planner: Planner, command: events.ChangeGoals) -> None:
    """Replace what some of a task's goals ask for. Each keeps its `once` and `after` unless told."""
    task = _unfinished_task(planner, command.task)
    if task.drive:
        raise EventRefused(f"task {task.name!r} is only a drive; `waylog goto` starts another")
    goals = [task.goal(wanted.goal) for wanted in command.goals]
    from_map = map_names(planner.map, task.robot, command.goals)
    check_facts(planner.entities, command.goals, from_map)
    changed = [goal.changed(wanted) for goal, wanted in zip(goals, command.goals, strict=True)]
    _check_changed_goals(planner, task, changed)
    if task.timing and task.timing.schedule:
        check_ends(goal.name for goal in changed if not goal.once)
    planner.entities.add_missing(from_map)
    robot = planner.open(task, "task.change")
    if robot.task == task.name and robot.settling and task.goals[robot.settling.goal] in goals:
        robot.settling = None  # The evidence that was awaited is no longer wanted.
    _drop_old_choices(planner, task, command.goals)
    planner.tasks.index_entities(task, is_followed=False)  # The planner files it under its new entities.
    for wanted in command.goals:
        goal = task.goals[wanted.goal] = task.goals[wanted.goal].changed(wanted)
        if goal.once:  # A step that has yet to be reached is no repair.
            task.queue = [replace(old, repair=False) if old.goal == goal.name else old for old in task.queue]
    _mark_places(planner, command.goals)


def cancel(planner: Planner, command: events.CancelTask) -> None:
    """Cancel a task or one of its goals, and stop its running skill. A job ends with its last goal."""
    task = planner.tasks[command.task]
    goal = task.goal(command.goal) if command.goal else None
    if task.status == "done":
        return
    robot = planner.open(task, "task.cancel")
    if goal:
        goal.cancelled = True
    if not goal or task.is_abandoned:
        task.status, task.reason = "cancelled", None
        if robot.task == task.name:
            robot.settling = None
    if (running := robot.running_for(task)) and command.goal in (None, running.skill.goal):
        planner.stop(task, running)
    planner.open(planner.tasks[robot.task])


def define_predicate(planner: Planner, command: events.DefinePredicate) -> None:
    """Add or reword a predicate, and with it the skills that the robots have queued."""
    predicates = planner.entities.predicates
    known = predicates.by_name.get(command.name)
    is_reshaped = known and (command.opposite or command.kind not in (None, known.kind))
    is_used = bool(is_reshaped) and command.name in _predicates_in_use(planner)
    for before, after in predicates.define(command, is_used=is_used):
        planner.step.outputs.append(PredicateChanged(before, after, **planner.cause.mutation("predicate")))
    for task in planner.tasks.current():
        planner.open(task)


def _predicates_in_use(planner: Planner) -> Iterator[str]:
    """Yield the predicate of every belief, recent observation, goal and cue in the scope."""
    for entity in planner.entities:
        yield from (belief.fact[0] for belief in entity.beliefs)
        yield from (observation.fact[0] for observation in entity.recent)
    for task in planner.tasks:
        yield from (goal.fact[0] for goal in task.goals.values())
        if task.recall:
            yield from (pattern[0] for pattern in (task.recall.cue, task.recall.goal) if pattern)


def _make_current(planner: Planner, task: Task, rule: str) -> None:
    """Put a task in force. With a priority it joins its robot's queue, and without one it takes over."""
    robot = planner.open(task, rule)
    task.resumed_at = planner.cause.offset
    if task.priority is not None:
        planner.tasks.enqueue(task, robot)
    else:
        if robot.task != task.name:
            planner.open(planner.tasks[robot.task], "task.displace")
            if robot.lead:
                planner.open(planner.tasks[robot.lead])
            robot.task, robot.settling = task.name, None
        if not task.drive:
            robot.lead = task.name
    other = planner.tasks[robot.running.instruction.task] if robot.running else task
    if other is not task and other.recording_ended:
        planner.withdraw_instruction(other)  # Its recording stopped mid-skill, and no report will come.


def _reopen(task: Task, now: float) -> None:
    """Give a resumed task its status. One with a schedule begins a run only if it was waiting for one."""
    timing = task.timing
    if not (timing and timing.schedule) or (timing.has_run and task.status in ("open", "paused")):
        task.status = "open"
        return
    timing.take_run(now)  # The runs that it has missed do not make it late.
    if task.status == "scheduled" and not task.outdated:
        task.begin_run(now)
    else:
        task.status = "scheduled"


def _is_free_name(planner: Planner, name: str) -> bool:
    """Return whether a described thing may take a name, which no task in force or person's binding has."""
    tasks = planner.tasks
    return not (tasks.describer(name) or tasks.naming([name]) or planner.map.is_bound_by_person(name))


def _claim_things(planner: Planner, task: Task) -> None:
    """Give a task the names of its described things, without the objects that other tasks chose for them."""
    for name in planner.tasks.claim_things(task):
        if not planner.map.is_bound_by_person(name):
            planner.map.release(name, planner.step)


def _drop_old_choices(planner: Planner, task: Task, goals: Iterable[Goal | Wanted]) -> None:
    """Unbind the goals' entities that still stand for a description that is out of force."""
    tasks = planner.tasks
    for name in dict.fromkeys(name for goal in goals for name in goal.fact[1:] if name not in task.things):
        is_left_over = _stands_for_description(planner, name)
        if is_left_over and not (tasks.describer(name) or any(map(tasks.is_current, tasks.naming([name])))):
            planner.map.release(name, planner.step)


def _stands_for_description(planner: Planner, name: str) -> bool:
    """Return whether an entity has a chosen object, or else the belief that the map has no such thing."""
    if planner.map.bound_object(name):
        return not planner.map.is_bound_by_person(name)
    beliefs = planner.entities[name].beliefs if name in planner.entities else []
    return any(old.observed and old.evidence and not old.evidence.observations for old in beliefs)


def _check_things_are_free(planner: Planner, task: Task) -> None:
    """Refuse to put a task in force beside another that has taken the name of one of its things."""
    replaced = planner.tasks.robots[task.robot].lead if task.priority is None else None
    for name in task.things:
        if (other := planner.tasks.describer(name)) and other.name not in (task.name, replaced):
            raise EventRefused(
                f"task {other.name!r} has taken the name {name!r} for a thing of its own; "
                f"resume {task.name!r} once that has ended, or start it again under a new name"
            )


def _check_new(planner: Planner, name: str) -> None:
    """Refuse a task name that is taken."""
    if name in planner.tasks:
        raise EventRefused(f"a task named {name!r} exists; resume it, or give the new one another name")


def _unfinished_task(planner: Planner, name: str) -> Task:
    """Return the task of this name, or refuse it if it is done."""
    if (task := planner.tasks[name]).status == "done":
        raise EventRefused(f"task {name!r} is done; start another, with a new name")
    return task


def _check_changed_goals(planner: Planner, task: Task, changed: Sequence[Goal]) -> None:
    """Refuse changed goals that cannot all be reached together with the task's other goals."""
    names = {goal.name for goal in changed}
    others = (goal for goal in task.goals.values() if goal.name not in names)
    check_reachable(planner.entities, [*others, *changed])


def _mark_places(planner: Planner, goals: Iterable[Wanted]) -> None:
    """Mark the target of each `at` goal as a place."""
    for wanted in goals:
        if wanted.fact[0] == AT:
            planner.revision.mark_as_place(wanted.fact[2])
