"""What an operator can do to a task. Each command checks everything before it changes anything."""

from collections.abc import Iterable, Sequence

from waylog.projections.outputs import EventRefused
from waylog.projections.tasks import cues, watches
from waylog.projections.tasks.feasibility import check_goals
from waylog.projections.tasks.navigation import make_navigation_task, plan_drive, task_to_interrupt
from waylog.projections.tasks.planner import Planner
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.tasks import Goal, Skill, Task
from waylog.schemas import task_events as events
from waylog.schemas.task_events import Fact, Wanted
from waylog.schemas.task_records import PredicateChanged


def start(planner: Planner, command: events.StartTask) -> None:
    """Create a task from its goals, and make it its robot's current task."""
    entities = planner.entities
    _check_new(planner, command.task)
    known = [goal.fact for goal in command.goals if goal.fact[0] in entities.predicates.by_name]
    named = [*command.entities, *(name for watch in command.watch for name in watch.entities)]
    names = named or [name for fact in known for name in entities.predicates.entities(fact)]
    check_goals(entities, command.goals, set(names))
    if command.recall:
        cues.check_recall(entities, command.recall, set(names))
    entities.add_missing(names)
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
    watches.begin_watches(entities, task, command)
    _make_current(planner, task, "task.start")
    _index_goals(planner, task, command.goals)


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
            _index_goals(planner, task, [Wanted("cue", fact)])


def go_to(planner: Planner, command: events.GoTo) -> None:
    """Start a drive to a destination, which interrupts the robot's current task."""
    _check_new(planner, command.task)
    name, robot, rules_version = command.task, command.robot, planner.step.entry.rules_version
    template = Task(name, command.id or "", robot, {}, command.is_live, command.recording, rules_version)
    interrupted = task_to_interrupt(planner.tasks, planner.tasks.robots.get(robot))
    target, drive = plan_drive(planner.map, command, interrupted, planner.step.settings)
    _make_current(planner, make_navigation_task(name, template, target, drive), "task.start")


def resume(planner: Planner, command: events.ResumeTask) -> None:
    """Open a task again, or end its watching for cues, and make it its robot's current task."""
    task = planner.tasks[command.task]
    if not task.goals:
        raise EventRefused(f"task {task.name!r} has seen no cue, so it has nothing to repeat")
    robot = planner.open(task)
    if (running := robot.running_for(task)) and running.started is None:
        planner.withdraw_instruction(task)  # It may have waited so long that it would expire at once.
    task.status, task.reason, task.rules_version = "open", None, planner.step.entry.rules_version
    task.live &= command.recording is None
    if task.drive and robot.task != task.name:
        task.drive.interrupts, task.drive.serves = task_to_interrupt(planner.tasks, robot), None
    _make_current(planner, task, "task.resume")


def retry(planner: Planner, command: events.RetryGoals) -> None:
    """Give one goal, or every failed goal of a task, a fresh set of attempts."""
    task = planner.tasks[command.task]
    failed = [goal for goal in task.goals.values() if goal.status == "failed"]
    goals = [task.goal(command.goal)] if command.goal else failed
    if not goals:
        raise EventRefused(f"no goal of task {task.name!r} has failed")
    if task.status == "cancelled":
        raise EventRefused(f"task {task.name!r} is cancelled; resume it first")
    if not task.drive:
        _check_changed_goals(planner, task, [Wanted(goal.name, goal.fact) for goal in goals])
    planner.open(task, "task.retry")
    for goal in goals:
        _reset_goal(goal)


def change(planner: Planner, command: events.ChangeGoals) -> None:
    """Replace the facts that some of a task's goals ask for."""
    task = planner.tasks[command.task]
    if task.drive:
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


def cancel(planner: Planner, command: events.CancelTask) -> None:
    """Cancel a task or one of its goals, and stop its skill if that is running."""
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


def define_predicate(planner: Planner, command: events.DefinePredicate) -> None:
    """Add or reword a predicate, and with it the skills that the robots have queued."""
    before, after = planner.entities.predicates.define(command)
    planner.step.outputs.append(PredicateChanged(before, after, **planner.cause.mutation("predicate")))
    for robot in planner.tasks.robots.values():
        planner.open(planner.tasks[robot.task])


def _make_current(planner: Planner, task: Task, rule: str) -> None:
    """Make this the task that its robot works on, in place of any other."""
    robot = planner.open(task, rule)
    task.resumed_at = planner.cause.offset
    if robot.task != task.name:
        planner.open(displaced := planner.tasks[robot.task], "task.displace")
        if displaced.interrupts:
            planner.open(planner.tasks[displaced.interrupts])
        robot.task, robot.settling = task.name, None
    other = planner.tasks[robot.running.instruction.task] if robot.running else task
    if other is not task and other.recording_ended:
        planner.withdraw_instruction(other)  # Its recording stopped mid-skill, and no report will come.


def _check_new(planner: Planner, name: str) -> None:
    """Refuse a task name that is taken."""
    if name in planner.tasks:
        raise EventRefused(f"a task named {name!r} exists; resume it, or give the new one another name")


def _check_changed_goals(planner: Planner, task: Task, changed: Sequence[Wanted]) -> None:
    """Refuse changed goals that cannot all hold together with the task's other goals."""
    names = {wanted.goal for wanted in changed}
    others = (goal for goal in task.goals.values() if not goal.cancelled and goal.name not in names)
    check_goals(planner.entities, [*(Wanted(goal.name, goal.fact) for goal in others), *changed], ())


def _reset_goal(goal: Goal) -> None:
    """Clear a goal's cancellation, its failure and its counts of failed attempts and withdrawals."""
    goal.cancelled, goal.reason, goal.fruitless, goal.withdrawals = False, None, 0, 0
    if goal.status == "failed":
        goal.status = "pending"


def _index_goals(planner: Planner, task: Task, goals: Iterable[Wanted]) -> None:
    """Index a task by the entities of its goals, and mark the target of each `at` goal as a place."""
    planner.tasks.index_entities(task)
    for wanted in goals:
        if wanted.fact[0] == AT:
            planner.revision.mark_as_place(wanted.fact[2])
