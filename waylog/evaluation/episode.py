"""One transport episode: a task, a strategy that drives the arm, and a person who interferes."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

from waylog.evaluation import tabletop
from waylog.evaluation.strategies import ArmCommand, Strategy
from waylog.evaluation.tabletop import ENTITIES, Arm, NoiseRates, Tabletop
from waylog.schemas.ledger import InputEvent
from waylog.schemas.task_events import ChangeGoals, Fact, SkillReported, StartTask, Wanted

KINDS = ("deferred", "retargeted", "rough")
"""The ways in which the person interferes. Each is a method of `Episode`."""
TRANSPORT_GOALS: dict[str, Fact] = {
    "g1": ("inside", "block", "bowl"),
    "g2": ("at", "bowl", "shelf"),
    "g3": ("at", "block", "shelf"),
    "g4": ("on", "cup", "tray"),
    "g5": ("inside", "spoon", "box"),
}
SECOND_TASK_GOALS: dict[str, Fact] = {
    "h1": ("at", "cup", "shelf"),
    "h2": ("on", "cup", "tray"),
    "h3": TRANSPORT_GOALS["g1"],
}
STAGES = ("change_accepted", "goal_withdrawn", "repair_queued", "world_repaired")
QUIET_SECONDS, MAX_EPISODE_SECONDS = 15, 600


@dataclass
class Disturbance:
    """A person's move that made a satisfied goal false, and the stages of recovery reached since."""

    task: str
    move: Fact
    broken: dict[str, Fact]
    stages: set[str]
    time: float
    delay: float | None = None
    """The seconds after which a goal that it broke was withdrawn."""


class Episode:
    """One seeded run of the transport task, in which a strategy drives the arm and a person interferes."""

    def __init__(self, seed: str, kind: str, strategy: Strategy, noise: NoiseRates, cameras: int = 1) -> None:
        self.table, self.strategy = Tabletop(seed, noise, cameras), strategy
        self.task, self.goals = "", dict[str, Fact]()
        self.disturbances: list[Disturbance] = []
        self.counts = Counter[str]()
        self._arm: tuple[ArmCommand, Arm] | None = None
        self._person = getattr(self, f"_{kind}")(random.Random(f"{seed} person"))

    def run(self) -> None:
        """Simulate frame by frame, until the person has left and the arm has been idle for a while."""
        self._start("transport", TRANSPORT_GOALS)
        busy_at = 0.0
        while self.table.time < min(busy_at + QUIET_SECONDS, MAX_EPISODE_SECONDS):
            self.table.time += tabletop.FRAME_SECONDS
            self._move_arm()
            if next(self._person, "left") != "left" or self._arm:
                busy_at = self.table.time
            self._feed(*self.table.frame())
            self._record_stages()

    @property
    def progress(self) -> float:
        """The share of the task's goals that are physically true."""
        return sum(map(self.table.holds, self.goals.values())) / len(self.goals)

    @property
    def claims_success(self) -> bool:
        """Whether the strategy holds every goal to be satisfied, rightly or not."""
        return all(self.strategy.satisfied(self.task, goal) for goal in self.goals)

    def _deferred(self, rng: random.Random) -> Iterator[None]:
        """Act as a person who takes the block out of the bowl while the arm is at unrelated work.

        Like the other kinds, it yields once for each frame.
        """
        while not (self._arm and self._arm[0].goal == "g4") and self.table.time < MAX_EPISODE_SECONDS / 4:
            yield
        yield from [None] * rng.randrange(4)
        self._disturb(("at", "block", rng.choice(["floor", "table"])))

    def _retargeted(self, rng: random.Random) -> Iterator[None]:
        """Act as in `_deferred`, then move the bowl and change the goals while the repair waits."""
        yield from self._deferred(rng)
        yield from [None] * rng.randrange(4, 8)
        changes: dict[str, Fact] = {"g2": ("at", "bowl", "table"), "g3": ("at", "block", "table")}
        self.goals.update(changes)
        self._feed(ChangeGoals(self.task, _goal_specs(changes), time=self.table.time))
        self._disturb(changes["g2"])

    def _rough(self, rng: random.Random) -> Iterator[None]:
        """Act as a person who moves entities at any moment, even out of the gripper, and may switch tasks."""
        for _ in range(rng.randint(2, 4)):
            yield from [None] * rng.randrange(6, 40)
            gripped = [entity for entity in ENTITIES if self.table.holds(("held", entity))]
            entity = rng.choice(gripped if rng.random() < 0.4 and gripped else ENTITIES)
            self._disturb(tabletop.random_support(rng, entity))
            if self.task == "transport" and rng.random() < 0.15:
                self._start("second", SECOND_TASK_GOALS)

    def _start(self, task: str, goals: dict[str, Fact]) -> None:
        """Start a task with these goals, in place of the present one."""
        self.task, self.goals = task, dict(goals)
        self._feed(StartTask(task, _goal_specs(goals), (*ENTITIES, *tabletop.PLACES), time=self.table.time))

    def _disturb(self, move: Fact) -> None:
        """Make the person's move, and record a disturbance if it breaks a satisfied goal."""
        true_goals = (goal for goal, fact in self.goals.items() if self.table.holds(fact))
        reached = [goal for goal in true_goals if self.strategy.satisfied(self.task, goal)]
        gripper_events = self.table.put(move)
        if broken := {goal: self.goals[goal] for goal in reached if not self.table.holds(self.goals[goal])}:
            self.disturbances.append(Disturbance(self.task, move, broken, set(), self.table.time))
        self._feed(*gripper_events)

    def _move_arm(self) -> None:
        """Advance the arm by one frame: take a command if it is idle, and report a skill that ends."""
        if self._arm is None and (command := self.strategy.next_command()):
            self._arm = command, Arm(self.table, command.steps)
            self.counts["needless_repairs"] += command.repair and self.table.holds(command.steps[-1])
        if self._arm:
            command, arm = self._arm
            self._feed(*arm.advance())
            if arm.outcome:
                self._arm = None
                self._feed(SkillReported(command.task, command.goal, arm.outcome, True, time=self.table.time))

    def _record_stages(self) -> None:
        """Record the stages of recovery that each unrepaired disturbance has reached."""
        strategy = self.strategy
        for disturbance in self.disturbances:
            if disturbance.task == self.task and "world_repaired" not in disturbance.stages:
                unchanged = {goal for goal, fact in disturbance.broken.items() if self.goals[goal] == fact}
                reached = (
                    strategy.believes(disturbance.move),
                    not all(strategy.satisfied(disturbance.task, goal) for goal in unchanged),
                    bool(strategy.repairing() & unchanged),
                    all(self.table.holds(self.goals[goal]) for goal in disturbance.broken),
                )
                disturbance.stages.update(compress(STAGES, reached))
                if disturbance.delay is None and "goal_withdrawn" in disturbance.stages:
                    disturbance.delay = self.table.time - disturbance.time

    def _feed(self, *events: InputEvent) -> None:
        for event in events:
            self.strategy.feed(event)


def _goal_specs(goals: dict[str, Fact]) -> tuple[Wanted, ...]:
    return tuple(Wanted(name, fact) for name, fact in goals.items())
