"""What an operator can do to a task. Each command checks everything before it changes anything."""

from collections.abc import Iterable, Sequence

from waylog.projections.outputs import EventRefused
from waylog.projections.tasks import cues, watches
from waylog.projections.tasks.entities import Entity
from waylog.projections.tasks.feasibility import check_goals
from waylog.projections.tasks.navigation import make_navigation_task, task_to_interrupt
from waylog.projections.tasks.planner import Planner
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.tasks import Goal, NavigationTask, Skill, Task
from waylog.schemas.task_events import (
    CancelTask,
    ChangeGoals,
    DefinePredicate,
    Fact,
    GoTo,
    ResumeTask,
    RetryGoals,
    StartTask,
    Wanted,
    WatchTask,
)
from waylog.schemas.task_records import PredicateChanged


def start(planner: Planner, command: StartTask) -> None:
    things = planner.things
    _check_new(planner, command.task)
    known = [goal.fact for goal in command.goals if goal.fact[0] in things.predicates.by_name]
    named = [*command.entities, *(name for each in command.watch for name in each.entities)]
    entities = named or [name for fact in known for name in things.predicates.entities(fact)]
    check_goals(things, command.goals, set(entities))
    if command.recall:
        cues.check_recall(things, command.recall, set(entities))
    for name in entities:
        if name not in things:
            things.save(Entity(name))
    task = Task(
        name=command.task,
        id=command.id or "",
        robot=command.robot,
        goals={goal.goal: Goal(goal.goal, goal.fact, goal.instruction) for goal in command.goals},
        live=command.is_live,
        recording=command.recording,
        rules_version=planner.step.entry.rules_version,
        queue=[Skill(goal.goal, repair=False) for goal in command.goals],
        status="watching" if command.waits or command.recall else "open",
        recall=command.recall,
    )
    watches.begin_watches(things, task, command)
    _make_current(planner, task, "task.start")
    _index_goals(planner, task, command.goals)


def watch(planner: Planner, command: WatchTask) -> None:
    task = planner.tasks[command.task]
    planner.open(task, "task.watch")
    watches.begin_watches(planner.things, task, command)


def apply_cue(planner: Planner, cue: Fact) -> None:
    for task in planner.tasks.current():
        if fact := cues.goal_for_cue(planner.things, task, cue):
            planner.open(task, "task.cue")
            cues.add_goal(planner.things, task, fact)
            _index_goals(planner, task, [Wanted("cue", fact)])


def go_to(planner: Planner, command: GoTo) -> None:
    _check_new(planner, command.task)
    rules_version = planner.step.entry.rules_version
    like = Task(
        command.task, command.id or "", command.robot, {}, command.is_live, command.recording, rules_version
    )
    errand = NavigationTask(
        command.destination, task_to_interrupt(planner.tasks, planner.tasks.robots.get(command.robot))
    )
    _make_current(planner, make_navigation_task(command.task, like, command.target, errand), "task.start")


def resume(planner: Planner, command: ResumeTask) -> None:
    task = planner.tasks[command.task]
    if not task.goals:
        raise EventRefused(f"task {task.name!r} has seen no cue, so it has nothing to repeat")
    robot = planner.open(task)
    if (running := robot.running_for(task)) and running.started is None:
        planner.withdraw_instruction(task)  # It may have waited so long that it would expire at once.
    task.status, task.reason, task.rules_version = "open", None, planner.step.entry.rules_version
    task.live &= command.recording is None
    if task.errand and robot.task != task.name:
        task.errand.interrupts, task.errand.serves = task_to_interrupt(planner.tasks, robot), None
    _make_current(planner, task, "task.resume")


def retry(planner: Planner, command: RetryGoals) -> None:
    task = planner.tasks[command.task]
    goals = (
        [task.goal(command.goal)]
        if command.goal
        else [g for g in task.goals.values() if g.status == "failed"]
    )
    if not goals:
        raise EventRefused(f"no goal of task {task.name!r} has failed")
    if task.status == "cancelled":
        raise EventRefused(f"task {task.name!r} is cancelled; resume it first")
    if not task.errand:
        _check_changed_goals(planner, task, [Wanted(g.name, g.fact) for g in goals])
    planner.open(task, "task.retry")
    for goal in goals:
        _reset_goal(goal)


def change(planner: Planner, command: ChangeGoals) -> None:
    task = planner.tasks[command.task]
    if task.errand:
        raise EventRefused(f"task {task.name!r} is only a drive; `waylog goto` starts another")
    goals = [task.goal(wanted.goal) for wanted in command.goals]
    _check_changed_goals(planner, task, command.goals)
    robot = planner.open(task, "task.change")
    if robot.task == task.name and robot.settling and task.goals[robot.settling.goal] in goals:
        robot.settling = None  # The evidence that was awaited is no longer wanted.
    for goal, wanted in zip(goals, command.goals, strict=True):
        goal.fact, goal.wording = wanted.fact, wanted.instruction
        _reset_goal(goal)
        if goal.status == "satisfied":
            goal.status = "pending"  # The new fact was never lost, so reaching it is no repair.
    _index_goals(planner, task, command.goals)


def cancel(planner: Planner, command: CancelTask) -> None:
    task = planner.tasks[command.task]
    goal = task.goal(command.goal) if command.goal else None
    robot = planner.open(task, "task.cancel")
    if goal:
        goal.cancelled = True
    else:
        task.status, task.reason = "cancelled", None
        if robot.task == task.name:
            robot.settling = None
    if (running := robot.running_for(task)) and command.goal in (None, running.skill.goal):
        planner.stop(task, running)
    planner.open(planner.tasks[robot.task])


def define_predicate(planner: Planner, command: DefinePredicate) -> None:
    """Add or reword a predicate, and with it the skills that the robots have queued."""
    before, after = planner.things.predicates.define(command)
    planner.step.outputs.append(PredicateChanged(before, after, **planner.cause.mutation("predicate")))
    for robot in planner.tasks.robots.values():
        planner.open(planner.tasks[robot.task])


def _make_current(planner: Planner, task: Task, rule: str) -> None:
    robot = planner.open(task, rule)
    task.resumed_at = planner.cause.offset
    if robot.task != task.name:
        planner.open(displaced := planner.tasks[robot.task], "task.displace")
        if displaced.errand and displaced.errand.interrupts:
            planner.open(planner.tasks[displaced.errand.interrupts])
        robot.task, robot.settling = task.name, None
    if (
        robot.running
        and (other := planner.tasks[robot.running.instruction.task]).recording_ended
        and other is not task
    ):
        planner.withdraw_instruction(other)  # Its recording stopped mid-skill, and no report will come.


def _check_new(planner: Planner, name: str) -> None:
    if name in planner.tasks:
        raise EventRefused(f"a task named {name!r} exists; resume it, or give the new one another name")


def _check_changed_goals(planner: Planner, task: Task, changed: Sequence[Wanted]) -> None:
    names = {wanted.goal for wanted in changed}
    others = [Wanted(g.name, g.fact) for g in task.goals.values() if not g.cancelled and g.name not in names]
    check_goals(planner.things, [*others, *changed], ())


def _reset_goal(goal: Goal) -> None:
    goal.cancelled, goal.reason, goal.fruitless, goal.withdrawals = False, None, 0, 0
    if goal.status == "failed":
        goal.status = "pending"


def _index_goals(planner: Planner, task: Task, goals: Iterable[Wanted]) -> None:
    planner.tasks.watch(task)
    for wanted in goals:
        if wanted.fact[0] == AT:
            planner.revision.name_place(wanted.fact[2])
