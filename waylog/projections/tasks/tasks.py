"""The stored tasks, and what each robot is doing."""

import math
from bisect import insort
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import cast

import msgspec
from msgspec.structs import replace

from waylog.projections.clocks import Clocks
from waylog.projections.outputs import RULES_VERSION, UnknownName
from waylog.projections.store.tables import TableStore
from waylog.projections.task_map import FinishedSkill
from waylog.projections.tasks.entities import Evidence
from waylog.projections.tasks.timing import Timing
from waylog.schemas import task_records as records
from waylog.schemas.fields import Value
from waylog.schemas.records import Place
from waylog.schemas.task_events import Fact, Recall, Thing, Wanted
from waylog.schemas.watches import Track, Watch

DESCRIBED = ""
"""What a task with described things is filed under, since any object may bear on it. No name is empty."""


class Goal(msgspec.Struct):
    """A fact that a task must make true or false, with its status and its counts of attempts."""

    name: str
    fact: Fact
    wording: str | None
    """The operator's own instruction for it, if any."""
    status: records.GoalStatus = "pending"
    cancelled: bool = False
    reason: str | None = None
    attempts: int = 0
    """How many instructions have been issued for it. It never restarts, so no instruction's id repeats."""
    fruitless: int = 0
    """Attempts since it was last satisfied."""
    withdrawals: int = 0
    is_approached: bool = False
    """Whether the robot has been sent to the entity for the next attempt."""
    value: bool = True
    once: bool = False
    after: tuple[str, ...] = ()
    is_reached: bool = False
    """Whether it has held in its turn."""
    has_served: bool = False
    """Whether it is a `once` goal that is reached and that nothing needs, so that it may be undone."""
    is_owed: bool = False
    """Whether it is to be reached again, because a repair reruns the earlier step that it undoes."""
    waiting: str | None = None
    """What it waits for, if it is not its turn."""
    last_began: float | None = None
    """When its fact had last come true, as of the moment at which its task was shelved."""

    @classmethod
    def of(cls, wanted: Wanted) -> "Goal":
        """Return a new goal, from the form in which a task states it."""
        once, after = bool(wanted.once), tuple(dict.fromkeys(wanted.after or ()))
        return cls(wanted.goal, wanted.fact, wanted.instruction, value=wanted.value, once=once, after=after)

    @property
    def is_wanted(self) -> bool:
        """Whether the robot has still to reach it: it is pending or withdrawn, and not cancelled."""
        return self.status in ("pending", "withdrawn") and not self.cancelled

    @property
    def is_kept(self) -> bool:
        """Whether it is satisfied and not cancelled, so that the robot must not undo it."""
        return self.status == "satisfied" and not (self.cancelled or self.has_served)

    @property
    def is_ready(self) -> bool:
        """Whether it is wanted, and waits for nothing."""
        return self.is_wanted and not self.waiting

    @property
    def is_met(self) -> bool:
        """Whether nothing is left to do for it: it is reached and satisfied, or cancelled."""
        return self.cancelled or (self.status == "satisfied" and self.is_reached)

    def moves_on_from(self, step: "Goal") -> bool:
        """Return whether it directly follows a `once` goal about the same entity, which it may well undo."""
        return step.once and step.name in self.after and step.fact[1] == self.fact[1]

    def changed(self, wanted: Wanted) -> "Goal":
        """Return it as it would be after a `change`: with another fact, and not yet reached."""
        goal = replace(self, fact=wanted.fact, wording=wanted.instruction, value=wanted.value)
        goal.once = self.once if wanted.once is None else wanted.once
        goal.after = self.after if wanted.after is None else tuple(dict.fromkeys(wanted.after))
        goal.restart()
        return goal

    def reset(self) -> None:
        """Clear its cancellation, its failure and its counts of failed attempts and withdrawals."""
        self.cancelled, self.reason, self.fruitless, self.withdrawals = False, None, 0, 0
        if self.status == "failed":
            self.status = "pending"

    def restart(self) -> None:
        """Reset it, and forget that it was reached."""
        self.reset()
        self.is_reached = self.has_served = self.is_owed = False
        if self.status == "satisfied" or self.once:
            self.status = "pending"  # Reaching it is no repair: it was never lost, or is a new step.


class Skill(Value, frozen=True):
    """The work that reaches one goal: the text of its instruction, and the facts that its steps make true."""

    goal: str
    repair: bool
    text: str = ""
    steps: tuple[Fact, ...] = ()
    undo: tuple[Fact, ...] = ()
    """The facts that it makes false."""

    @property
    def state(self) -> records.SkillState:
        """The skill as mutations show it."""
        return records.SkillState(self.goal, self.text, self.repair)


class NavigationTask(msgspec.Struct):
    """The part of a task that makes it a drive: its destination, and the task that it interrupts."""

    destination: list[float]
    interrupts: str | None
    """The task that keeps its queue meanwhile, and then goes on."""
    serves: str | None = None
    """The goal of that task for whose repair it is."""
    place: Place | None = None
    """The named place that it leads into, if any. To be anywhere in it is to have arrived."""


class Task(msgspec.Struct):
    """A robot's task: its goals, its queue of skills and its status."""

    name: str
    id: str
    robot: str
    goals: dict[str, Goal]
    live: bool
    recording: str | None
    """The recording that brought it."""
    rules_version: int
    """The version of the rules when an operator last started or resumed the task."""
    resumed_at: int = 0
    """The ledger offset at which an operator last started or resumed it."""
    status: records.TaskStatus = "open"
    reason: str | None = None
    queue: list[Skill] = []
    recording_ended: bool = False
    drive: NavigationTask | None = msgspec.field(default=None, name="errand")
    """Set if the task is a drive."""
    recall: Recall | None = None
    watches: dict[str, Watch] = {}
    tracks: dict[str, tuple[Track, ...]] = {}
    """The newest tracks from each watch."""
    things: dict[str, Thing] = {}
    """The description of each entity whose object the map chooses."""
    finished: dict[str, FinishedSkill] = {}
    """For each goal, the first of its skills that finished since it was last satisfied."""
    priority: int | None = None
    """Set if it takes its turn in its robot's queue. If not, it takes over."""
    started_at: int = 0
    """The ledger offset at which it was started, which is its age in the queue."""
    received: float = 0.0
    """The wall time at which it was started, by the sequencer's clock."""
    timing: Timing | None = None
    protected: list[Goal] = []
    """The goals that its robot keeps for other tasks, and that the skills that it has to do could undo."""
    is_shelved: bool = False
    """Whether the fold has stopped following its goals, as no evidence could give it work."""
    stale_until: dict[str, float] = {}
    """When a later run began, for each step that has finished no skill in it. Older evidence is stale."""
    repairing: list[str] = []
    """The goals that belong to a repair that has begun, which goes on though its window closes."""

    @property
    def rank(self) -> tuple[float, int]:
        """Its place in its robot's order, lowest first: one that took over, then by priority, then by age."""
        return -math.inf if self.priority is None else -self.priority, self.started_at

    @property
    def is_abandoned(self) -> bool:
        """Whether it is queued or has steps, and every one of its goals is cancelled."""
        goals = self.goals.values()
        is_job = self.priority is not None or any(goal.once for goal in goals)
        return is_job and not self.recall and all(goal.cancelled for goal in goals)

    @property
    def has_ended(self) -> bool:
        """Whether it is cancelled or done."""
        return self.status in ("cancelled", "done")

    @property
    def follows_facts(self) -> bool:
        """Whether facts set its goals. What a task is shown while it watches is no progress."""
        return not self.drive and self.status not in ("watching", "scheduled", "done")

    @property
    def needs_evidence(self) -> bool:
        """Whether evidence could change it. None can while it has only steps, and has begun none."""
        if self.status == "scheduled":
            return False
        return any(not goal.once or goal.is_reached or goal.fruitless for goal in self.goals.values())

    @property
    def is_late(self) -> bool:
        """Whether it was still unmet at its deadline, or when its next run was due."""
        return bool(self.timing and self.timing.is_late)

    @property
    def outdated(self) -> bool:
        """Whether it is live, and was last started or resumed under another version of the rules."""
        return self.live and self.rules_version != RULES_VERSION

    @property
    def interrupts(self) -> str | None:
        """The name of the task that waits for this one to end, if this is a drive."""
        return self.drive.interrupts if self.drive else None

    def goal(self, name: str) -> Goal:
        """Return the goal with this name, or raise `UnknownName`."""
        if name not in self.goals:
            raise UnknownName(
                f"task {self.name!r} has no goal {name!r}; its goals are {', '.join(self.goals)}"
            )
        return self.goals[name]

    def begin_run(self, now: float) -> None:
        """Open a task that repeats, with none of its goals reached. What earlier runs showed is stale."""
        timing = cast(Timing, self.timing)
        self.status, self.repairing = "open", []
        self.stale_until = dict.fromkeys(self.goals, now) if timing.has_run else {}
        timing.has_run = True
        for goal in self.goals.values():
            if not goal.cancelled:
                goal.restart()

    def goal_states(self) -> list[records.GoalState]:
        """Return the goals as mutations show them."""
        return [
            records.GoalState(
                self.name,
                goal.name,
                goal.fact,
                goal.status,
                goal.cancelled,
                goal.reason or (goal.waiting if goal.is_wanted else None),
                goal.value,
                goal.once,
                goal.after,
            )
            for goal in self.goals.values()
        ]

    def plan(self, robot: "RobotState") -> records.PlanState:
        """Return the task's status, its active skill and its queue, as mutations show them."""
        active = running.skill.state if (running := robot.running_for(self)) else None
        queue = [skill.state for skill in self.queue]
        return records.PlanState(self.name, self.status, active, queue, self.is_late)

    def dequeue(self, goal: str) -> Skill | None:
        """Remove a goal's skill from the queue, and return it if there was one."""
        skill = next((skill for skill in self.queue if skill.goal == goal), None)
        self.queue = [other for other in self.queue if other is not skill]
        return skill


class RunningSkill(msgspec.Struct):
    """A skill that has been dispatched to a robot, with its instruction and the executor's progress."""

    skill: Skill
    instruction: records.InstructionIssued
    fact: Fact
    """Its goal's fact when it was dispatched."""
    started: float | None = None
    """When the executor's `started` was received."""
    stopping: bool = False
    """Whether the executor has been asked to stop it."""
    problem: str | None = None
    """Why the executor cannot be reached, if the last report said so."""
    value: bool = True
    """Its goal's value when it was dispatched."""

    def serves(self, goal: Goal) -> bool:
        """Return whether its goal still asks for what it did when the skill was dispatched."""
        return (self.fact, self.value) == (goal.fact, goal.value)


class EvidenceWait(Value, frozen=True):
    """A robot's wait for evidence that a finished skill reached its goal, until a time on its clock."""

    goal: str
    until: float
    is_for_doubt: bool = False
    """Whether it puts off a skill, because evidence that is in doubt shows the goal to be reached."""


class GoalAtStake(Value, frozen=True):
    """A goal as it stood when evidence put it in doubt. Once it stands otherwise, it is in doubt no more."""

    task: str
    goal: str
    fact: Fact
    is_kept: bool

    @classmethod
    def of(cls, task: Task, goal: Goal) -> "GoalAtStake":
        return cls(task.name, goal.name, goal.fact, goal.is_kept)


class Doubt(Value, frozen=True):
    """Evidence that would change goals, and that the gate holds back until it has lasted."""

    evidence: Evidence
    goals: tuple[GoalAtStake, ...]
    """The goals that it would change."""
    since: float
    """The ledger time from which such evidence has come without being refuted."""
    needed: float
    """For how many seconds it must come."""
    cameras: tuple[str | None, ...]
    due: float
    """The time on its robot's clock at which it is believed, if no more is seen for it or against it."""
    limit: float
    """The latest that `due` may become. Ledger time can stand still for a robot that is out of step."""
    recording: str | None
    """The recording that brought it, at whose end it is believed."""

    @property
    def task(self) -> str:
        """The name of the task whose robot keeps the doubt."""
        return self.goals[0].task


class RobotState(msgspec.Struct):
    """What one robot is doing: its task, and the skill that it runs or the evidence that it waits for."""

    name: str
    task: str
    """The task that it works on, or last worked on."""
    running: RunningSkill | None = None
    settling: EvidenceWait | None = None
    lead: str | None = None
    """The last task that took over, other than a drive. It goes before the queue."""
    jobs: list[str] = []
    """Its queue: the tasks with a priority that have not ended, in order of rank."""
    alarms: dict[str, float] = {}
    """By task, the next time at which the clock alone changes something for it."""
    doubts: list[Doubt] = []

    @property
    def evidence_deadline(self) -> float | None:
        """The next time at which it stops waiting for evidence, after a skill or about a doubt."""
        deadlines = [doubt.due for doubt in self.doubts]
        return min([*deadlines, self.settling.until] if self.settling else deadlines, default=None)

    @property
    def is_idle(self) -> bool:
        """Whether it is between skills: it runs none, and awaits no evidence."""
        return not (self.running or self.settling)

    def goal_in_hand(self, task: Task) -> Goal | None:
        """Return the task's goal whose skill the robot runs, or for which it awaits evidence."""
        if running := self.running_for(task):
            goal = task.goals[running.skill.goal]
            return goal if running.serves(goal) else None
        return task.goals[self.settling.goal] if self.settling and self.task == task.name else None

    def running_for(self, task: Task) -> RunningSkill | None:
        """Return the robot's running skill, if it belongs to this task."""
        return self.running if self.running and self.running.instruction.task == task.name else None


class TaskTable:
    """The tasks of one scope and the state of each robot, with an index from entities to tasks."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._tasks = store.table(scope, "tasks", Task)
        self._by_entity = store.table(scope, "followed tasks by entity", list[str])
        self._describers = store.table(scope, "tasks by described entity", str)
        self._robots = store.table(scope, "robots", dict[str, RobotState])

    def __contains__(self, name: str) -> bool:
        return self._tasks.get(name) is not None

    def __getitem__(self, name: str) -> Task:
        if (task := self._tasks.get(name)) is None:
            raise UnknownName(f"there is no task {name!r}")
        return task

    def __iter__(self) -> Iterator[Task]:
        return self._tasks.scan()

    @property
    def robots(self) -> dict[str, RobotState]:
        """The state of each robot that has had a task, by name."""
        return self._robots.get() or {}

    def any(self) -> bool:
        """Return whether the scope has had a task. It decodes no task, as that may be what is faulty."""
        return self._robots.has()

    def save(self, task: Task, robot: RobotState) -> None:
        self._tasks.put((task.name,), task)
        self._robots.put((), {**self.robots, robot.name: robot})

    def is_current(self, task: Task) -> bool:
        """Return whether a task is in force: it has not ended, and no other has taken over from it."""
        robot = self.robots[task.robot]
        return not task.has_ended and (task.priority is not None or task.name in (robot.task, robot.lead))

    def in_force(self, robot: RobotState) -> Iterator[Task]:
        """Yield a robot's tasks that are in force: its drive, the task that took over, and its queue."""
        drive = robot.task if self[robot.task].drive else None
        tasks = (self[name] for name in chain((drive, robot.lead), robot.jobs) if name)
        return (task for task in tasks if not task.has_ended)

    def current(self) -> list[Task]:
        """Return the tasks in force of all robots."""
        return [task for robot in self.robots.values() for task in self.in_force(robot)]

    def enqueue(self, task: Task, robot: RobotState) -> None:
        """Put a task that has a priority in its place in its robot's queue."""
        if task.name not in robot.jobs:
            insort(robot.jobs, task.name, key=lambda name: self[name].rank)

    def due(self, clocks: Clocks) -> list[Task]:
        """Return the tasks whose wait for evidence or doubt has run out, or whose alarm has gone off."""
        names: list[str] = []
        for robot in self.robots.values():
            if robot.settling or robot.alarms or robot.doubts:
                now = clocks.task_time(robot.name)
                names += [robot.task] if robot.settling and robot.settling.until <= now else []
                names += sorted(name for name, time in robot.alarms.items() if time <= now)
                names += [doubt.task for doubt in robot.doubts if doubt.due <= now]
        return [self[name] for name in names]

    def doubts(self) -> list[Doubt]:
        """Return the evidence that is held in doubt, for all robots."""
        return [doubt for robot in self.robots.values() for doubt in robot.doubts]

    def doubt_about(self, task: Task, goal: str) -> Doubt | None:
        """Return the newest of the doubts that would change a goal, or None."""
        at_stake = GoalAtStake.of(task, task.goals[goal])
        return next((doubt for doubt in reversed(self.doubts()) if at_stake in doubt.goals), None)

    def end_recording(self, recording: str | None) -> None:
        """Mark the tasks that a recording brought as having no more of it to come."""
        for task in [task for task in self if recording and task.recording == recording]:
            task.recording_ended = True
            self._tasks.put((task.name,), task)

    def index_entities(self, task: Task, *, is_followed: bool) -> None:
        """File a task under each entity that its goals name, or take it out from under them."""
        entities = [name for goal in task.goals.values() for name in goal.fact[1:]]
        for entity in dict.fromkeys([*entities, DESCRIBED] if task.things else entities):
            names = self._by_entity.get(entity) or []
            if (task.name in names) != is_followed:
                others = [name for name in names if name != task.name]
                self._by_entity.put((entity,), [*others, task.name] if is_followed else others or None)

    def claim_things(self, task: Task) -> list[str]:
        """Note that a task is the one that describes its things, and return those for which that is new."""
        claimed = [entity for entity in task.things if self._describers.get(entity) != task.name]
        for entity in claimed:
            self._describers.put((entity,), task.name)
        return claimed

    def describer(self, entity: str) -> Task | None:
        """Return the task in force that describes an entity, so that its name and its object are taken."""
        name = self._describers.get(entity)
        return self[name] if name is not None and self.is_current(self[name]) else None

    def naming(self, entities: Iterable[str]) -> list[Task]:
        """Return the tasks that are not shelved and whose goals name any of these entities, by name."""
        names = {name for entity in entities for name in self._by_entity.get(entity) or ()}
        return [self[name] for name in sorted(names)]

    def open_live_task(self) -> Task | None:
        """Return a live task by which new evidence could move a robot, or None.

        A task whose goals are all satisfied counts unless it is done, as it would be repaired.
        """
        for robot in self.robots.values():
            if robot.running and robot.running.instruction.live:
                return self[robot.running.instruction.task]
            for task in self.in_force(robot):
                is_over = task.drive and not any(goal.is_wanted for goal in task.goals.values())
                if task.live and not is_over:
                    return task
        return None
