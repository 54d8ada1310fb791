"""One transport episode: a task, a strategy that drives the arm, and a person who interferes."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from waylog.evaluation.strategies import ArmCommand, Strategy
from waylog.evaluation.tabletop import (
    FRAME_SECONDS,
    PLACES,
    THINGS,
    Arm,
    NoiseRates,
    Tabletop,
    random_support,
)
from waylog.schemas.ledger import InputEvent
from waylog.schemas.task_events import ChangeGoals, Fact, SkillReported, StartTask, Wanted

KINDS = ("deferred", "retargeted", "rough")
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
    """A person's move that made a satisfied goal false, and the stages of the answer that followed."""

    task: str
    move: Fact
    broken: dict[str, Fact]
    stages: set[str]


class Episode:
    def __init__(self, seed: str, kind: str, strategy: Strategy, noise: NoiseRates) -> None:
        self.table, self.strategy = Tabletop(seed, noise), strategy
        self.task, self.goals = "", dict[str, Fact]()
        self.disturbances: list[Disturbance] = []
        self.counts = Counter[str]()
        self._arm: tuple[ArmCommand, Arm] | None = None
        self._person = getattr(self, f"_{kind}")(random.Random(f"{seed} person"))

    def run(self) -> None:
        """Until the person has left and the arm has been idle for a while."""
        self._start("transport", TRANSPORT_GOALS)
        busy_at = 0.0
        while self.table.time < min(busy_at + QUIET_SECONDS, MAX_EPISODE_SECONDS):
            self.table.time += FRAME_SECONDS
            self._move_arm()
            if next(self._person, "left") != "left" or self._arm:
                busy_at = self.table.time
            self._feed(*self.table.frame())
            self._follow_disturbances()

    @property
    def progress(self) -> float:
        return sum(map(self.table.holds, self.goals.values())) / len(self.goals)

    @property
    def claims_success(self) -> bool:
        return all(self.strategy.satisfied(self.task, goal) for goal in self.goals)

    def _deferred(self, chance: random.Random) -> Iterator[None]:
        """While the arm is at unrelated work, the block leaves the bowl."""
        while not (self._arm and self._arm[0].goal == "g4") and self.table.time < MAX_EPISODE_SECONDS / 4:
            yield
        yield from [None] * chance.randrange(4)
        self._disturb(("at", "block", chance.choice(["floor", "table"])))

    def _retargeted(self, chance: random.Random) -> Iterator[None]:
        """Then, while the repair waits, the bowl is moved and the operator wants everything there."""
        yield from self._deferred(chance)
        yield from [None] * chance.randrange(4, 8)
        changes: dict[str, Fact] = {"g2": ("at", "bowl", "table"), "g3": ("at", "block", "table")}
        self.goals.update(changes)
        self._feed(ChangeGoals(self.task, _goal_specs(changes), time=self.table.time))
        self._disturb(changes["g2"])

    def _rough(self, chance: random.Random) -> Iterator[None]:
        """Things are moved at any moment, even out of the gripper, and a second task may take over."""
        for _ in range(chance.randint(2, 4)):
            yield from [None] * chance.randrange(6, 40)
            gripped = [thing for thing in THINGS if self.table.holds(("held", thing))]
            self._disturb(
                random_support(
                    chance, chance.choice(gripped if chance.random() < 0.4 and gripped else THINGS)
                )
            )
            if self.task == "transport" and chance.random() < 0.15:
                self._start("second", SECOND_TASK_GOALS)

    def _start(self, task: str, goals: dict[str, Fact]) -> None:
        self.task, self.goals = task, dict(goals)
        self._feed(StartTask(task, _goal_specs(goals), (*THINGS, *PLACES), time=self.table.time))

    def _disturb(self, move: Fact) -> None:
        reached = [
            g
            for g, fact in self.goals.items()
            if self.table.holds(fact) and self.strategy.satisfied(self.task, g)
        ]
        felt = self.table.put(move)
        if broken := {goal: self.goals[goal] for goal in reached if not self.table.holds(self.goals[goal])}:
            self.disturbances.append(Disturbance(self.task, move, broken, set()))
        self._feed(*felt)

    def _move_arm(self) -> None:
        if self._arm is None and (order := self.strategy.order()):
            self._arm = order, Arm(self.table, order.steps)
            self.counts["needless_repairs"] += order.repair and self.table.holds(order.steps[-1])
        if self._arm:
            order, arm = self._arm
            self._feed(*arm.advance())
            if arm.outcome:
                self._arm = None
                self._feed(SkillReported(order.task, order.goal, arm.outcome, True, time=self.table.time))

    def _follow_disturbances(self) -> None:
        strategy = self.strategy
        for each in self.disturbances:
            if each.task == self.task and "world_repaired" not in each.stages:
                unchanged = {goal for goal, fact in each.broken.items() if self.goals[goal] == fact}
                reached = (
                    strategy.believes(each.move),
                    not all(strategy.satisfied(each.task, goal) for goal in unchanged),
                    bool(strategy.repairing() & unchanged),
                    all(self.table.holds(self.goals[goal]) for goal in each.broken),
                )
                each.stages |= {
                    stage for stage, is_reached in zip(STAGES, reached, strict=True) if is_reached
                }

    def _feed(self, *events: InputEvent) -> None:
        for event in events:
            self.strategy.feed(event)


def _goal_specs(goals: dict[str, Fact]) -> tuple[Wanted, ...]:
    return tuple(Wanted(name, fact) for name, fact in goals.items())
