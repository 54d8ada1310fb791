"""The stored tasks, and what each robot is doing."""

from collections.abc import Iterable, Iterator

import msgspec

from waylog.projections.clocks import Clocks
from waylog.projections.outputs import RULES_VERSION, UnknownName
from waylog.projections.store.tables import TableStore
from waylog.schemas import task_records as records
from waylog.schemas.fields import Value
from waylog.schemas.records import Place
from waylog.schemas.task_events import Fact, Recall
from waylog.schemas.watches import Track, Watch


class Goal(msgspec.Struct):
    """A fact that a task must make true and keep true, with its status and its counts of attempts."""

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

    @property
    def is_wanted(self) -> bool:
        """Whether the robot has still to reach it: it is pending or withdrawn, and not cancelled."""
        return self.status in ("pending", "withdrawn") and not self.cancelled

    @property
    def is_kept(self) -> bool:
        """Whether it is satisfied and not cancelled, so that the robot must not undo it."""
        return self.status == "satisfied" and not self.cancelled


class Skill(Value, frozen=True):
    """The work that reaches one goal: the text of its instruction, and the facts that its steps make true."""

    goal: str
    repair: bool
    text: str = ""
    steps: tuple[Fact, ...] = ()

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

    def goal_states(self) -> list[records.GoalState]:
        """Return the goals as mutations show them."""
        return [
            records.GoalState(self.name, goal.name, goal.fact, goal.status, goal.cancelled, goal.reason)
            for goal in self.goals.values()
        ]

    def plan(self, robot: "RobotState") -> records.PlanState:
        """Return the task's status, its active skill and its queue, as mutations show them."""
        active = running.skill.state if (running := robot.running_for(self)) else None
        return records.PlanState(self.name, self.status, active, [skill.state for skill in self.queue])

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


class EvidenceWait(Value, frozen=True):
    """A robot's wait for evidence that a finished skill reached its goal, until a time on its clock."""

    goal: str
    until: float


class RobotState(msgspec.Struct):
    """What one robot is doing: its task, and the skill that it runs or the evidence that it waits for."""

    name: str
    task: str
    """Its newest task, the only one that it works on."""
    running: RunningSkill | None = None
    settling: EvidenceWait | None = None

    @property
    def evidence_deadline(self) -> float | None:
        """The time at which it stops waiting for evidence."""
        return self.settling.until if self.settling else None

    def running_for(self, task: Task) -> RunningSkill | None:
        """Return the robot's running skill, if it belongs to this task."""
        return self.running if self.running and self.running.instruction.task == task.name else None


class TaskTable:
    """The tasks of one scope and the state of each robot, with an index from entities to tasks."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._tasks = store.table(scope, "tasks", Task)
        self._by_entity = store.table(scope, "tasks by entity", str)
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
        """Return whether a task is its robot's newest or waits for a drive to end, and is not cancelled."""
        newest = self[self.robots[task.robot].task]
        return task.name in (newest.name, newest.interrupts) and task.status != "cancelled"

    def current(self) -> list[Task]:
        """Return each robot's newest task and any task that it interrupts, unless they are cancelled."""
        newest = [self[robot.task] for robot in self.robots.values()]
        interrupted = [self[task.interrupts] for task in newest if task.interrupts]
        return [task for task in (*newest, *interrupted) if task.status != "cancelled"]

    def due(self, clocks: Clocks) -> list[Task]:
        """Return the tasks whose wait for evidence has run out."""
        return [
            self[robot.task]
            for robot in self.robots.values()
            if robot.settling and robot.settling.until <= clocks.task_time(robot.name)
        ]

    def end_recording(self, recording: str | None) -> None:
        """Mark the tasks that a recording brought as having no more of it to come."""
        for task in [task for task in self if recording and task.recording == recording]:
            task.recording_ended = True
            self._tasks.put((task.name,), task)

    def index_entities(self, task: Task) -> None:
        """File a task under each entity that its goals name."""
        for goal in task.goals.values():
            for entity in goal.fact[1:]:
                self._by_entity.put((entity, task.name), task.name)

    def naming(self, entities: Iterable[str]) -> list[Task]:
        """Return the tasks whose goals have named any of these entities, in order of name."""
        names = {name for entity in entities for name in self._by_entity.scan((entity,))}
        return [self[name] for name in sorted(names)]

    def open_live_task(self) -> Task | None:
        """Return a live task by which new evidence could move a robot, or None.

        A finished task counts, as it would be repaired.
        """
        for robot in self.robots.values():
            if robot.running and robot.running.instruction.live:
                return self[robot.running.instruction.task]
            newest = self[robot.task]
            for task in (newest, self[newest.interrupts or newest.name]):
                is_over = task.drive and not any(goal.is_wanted for goal in task.goals.values())
                if task.live and task.status != "cancelled" and not is_over:
                    return task
        return None
