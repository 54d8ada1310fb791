"""The stored tasks, and what each robot is doing."""

from collections.abc import Iterable, Iterator

import msgspec

from waylog.projections.clocks import Clocks
from waylog.projections.outputs import RULES_VERSION, UnknownName
from waylog.projections.store.tables import TableStore
from waylog.schemas.fields import Value
from waylog.schemas.task_events import Fact, Recall
from waylog.schemas.task_records import (
    GoalState,
    GoalStatus,
    InstructionIssued,
    PlanState,
    SkillState,
    TaskStatus,
)
from waylog.schemas.watches import Track, Watch


class Goal(msgspec.Struct):
    name: str
    fact: Fact
    wording: str | None
    status: GoalStatus = "pending"
    cancelled: bool = False
    reason: str | None = None
    attempts: int = 0
    """It never restarts, so no instruction's id repeats."""
    fruitless: int = 0
    """Attempts since it was last satisfied."""
    withdrawals: int = 0
    is_approached: bool = False
    """Whether the robot has been sent to the thing for the next attempt."""

    @property
    def is_wanted(self) -> bool:
        return self.status in ("pending", "withdrawn") and not self.cancelled

    @property
    def is_kept(self) -> bool:
        """Reached, and not to be undone."""
        return self.status == "satisfied" and not self.cancelled


class Skill(Value, frozen=True):
    goal: str
    repair: bool
    text: str = ""
    steps: tuple[Fact, ...] = ()

    @property
    def state(self) -> SkillState:
        return SkillState(self.goal, self.text, self.repair)


class NavigationTask(msgspec.Struct):
    """What makes a task of one goal a drive to a place."""

    destination: list[float]
    interrupts: str | None
    """The task that keeps its queue meanwhile, and then goes on."""
    serves: str | None = None
    """The goal of that task for whose repair it is."""


class Task(msgspec.Struct):
    name: str
    id: str
    robot: str
    goals: dict[str, Goal]
    live: bool
    recording: str | None
    """The recording that brought it."""
    rules_version: int
    """Under which an operator last started or resumed it."""
    resumed_at: int = 0
    """The ledger offset at which an operator last started or resumed it."""
    status: TaskStatus = "open"
    reason: str | None = None
    queue: list[Skill] = []
    recording_ended: bool = False
    errand: NavigationTask | None = None
    recall: Recall | None = None
    watches: dict[str, Watch] = {}
    tracks: dict[str, tuple[Track, ...]] = {}
    """The last that each watch gave."""

    @property
    def outdated(self) -> bool:
        return self.live and self.rules_version != RULES_VERSION

    def goal(self, name: str) -> Goal:
        if name not in self.goals:
            raise UnknownName(
                f"task {self.name!r} has no goal {name!r}; its goals are {', '.join(self.goals)}"
            )
        return self.goals[name]

    def goal_states(self) -> list[GoalState]:
        return [
            GoalState(self.name, g.name, g.fact, g.status, g.cancelled, g.reason) for g in self.goals.values()
        ]

    def plan(self, robot: "RobotState") -> PlanState:
        """Return the task's status, its active skill and its queue, as mutations show them."""
        active = running.skill.state if (running := robot.running_for(self)) else None
        return PlanState(self.name, self.status, active, [skill.state for skill in self.queue])

    def take(self, goal: str) -> Skill | None:
        """Remove the goal's skill from the queue."""
        skill = next((skill for skill in self.queue if skill.goal == goal), None)
        self.queue = [each for each in self.queue if each is not skill]
        return skill


class RunningSkill(msgspec.Struct):
    skill: Skill
    instruction: InstructionIssued
    fact: Fact
    """Its goal's fact when it was dispatched."""
    started: float | None = None
    """When the executor's `started` was received."""
    stopping: bool = False
    problem: str | None = None


class EvidenceWait(Value, frozen=True):
    """A skill has finished, and evidence of its goal is awaited until a time on the robot's clock."""

    goal: str
    until: float


class RobotState(msgspec.Struct):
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
        return self.running if self.running and self.running.instruction.task == task.name else None


class TaskTable:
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
        return self._robots.get() or {}

    def any(self) -> bool:
        """Whether the scope has had a task. No task's row is decoded, as that may be what is faulty."""
        return self._robots.has()

    def save(self, task: Task, robot: RobotState) -> None:
        self._tasks.put((task.name,), task)
        self._robots.put((), {**self.robots, robot.name: robot})

    def is_current(self, task: Task) -> bool:
        """Whether it is the robot's newest task, or only waits for an errand to end."""
        newest = self[self.robots[task.robot].task]
        names = newest.name, newest.errand and newest.errand.interrupts
        return task.name in names and task.status != "cancelled"

    def current(self) -> list[Task]:
        newest = [self[robot.task] for robot in self.robots.values()]
        waiting = [self[task.errand.interrupts] for task in newest if task.errand and task.errand.interrupts]
        return [task for task in (*newest, *waiting) if task.status != "cancelled"]

    def due(self, clocks: Clocks) -> list[Task]:
        """Those whose wait for evidence is over."""
        return [
            self[r.task]
            for r in self.robots.values()
            if r.settling and r.settling.until <= clocks.task_time(r.name)
        ]

    def end_recording(self, recording: str | None) -> None:
        for task in [task for task in self if recording and task.recording == recording]:
            task.recording_ended = True
            self._tasks.put((task.name,), task)

    def watch(self, task: Task) -> None:
        for goal in task.goals.values():
            for entity in goal.fact[1:]:
                self._by_entity.put((entity, task.name), task.name)

    def watching(self, entities: Iterable[str]) -> list[Task]:
        return [
            self[name] for name in sorted({name for e in entities for name in self._by_entity.scan((e,))})
        ]

    def open_live_task(self) -> Task | None:
        """A task by which new evidence could move a robot. A finished one counts, as it would be repaired."""
        for robot in self.robots.values():
            if robot.running and robot.running.instruction.live:
                return self[robot.running.instruction.task]
            task = self[robot.task]
            for each in (
                task,
                self[task.errand.interrupts] if task.errand and task.errand.interrupts else task,
            ):
                is_over = each.errand and not any(goal.is_wanted for goal in each.goals.values())
                if each.live and each.status != "cancelled" and not is_over:
                    return each
        return None
