"""A simulated tabletop: where things really are, an imperfect camera, and an arm that sometimes fails."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from waylog.schemas.task_events import EvidenceSource, Fact, RelationObserved, ReportStatus

PLACES = ("table", "shelf", "floor")
HOLDERS = {"bowl": "inside", "tray": "on", "box": "inside"}
THINGS = ("block", "cup", "spoon", *HOLDERS)
FRAME_SECONDS = 0.5


@dataclass(frozen=True)
class NoiseRates:
    """Chances: for each thing in each frame, and for each step of a skill."""

    missed: float = 0.2
    missed_on_shelf: float = 0.6
    unsure: float = 0.1
    false_fact: float = 0.03
    dropped: float = 0.05
    dropped_unnoticed: float = 0.05


def random_support(chance: random.Random, thing: str) -> Fact:
    holders = (
        [] if thing in HOLDERS else [(predicate, thing, holder) for holder, predicate in HOLDERS.items()]
    )
    return chance.choice([*holders, *(("at", thing, place) for place in PLACES)])


class Tabletop:
    """Luck goes by the frame and by the attempt, so strategies that act differently still meet the same."""

    def __init__(self, seed: str, noise: NoiseRates) -> None:
        self.seed, self.noise = seed, noise
        self.attempts = Counter[Fact]()
        self.time = 0.0
        self.support: dict[str, Fact] = {thing: ("at", thing, "table") for thing in THINGS}
        """Each thing's one relation to what is directly under or around it."""
        self._observations = count()

    def place(self, thing: str) -> str | None:
        while (fact := self.support[thing])[0] in ("inside", "on"):
            thing = fact[2]
        return fact[2] if fact[0] == "at" else None

    def holds(self, fact: Fact) -> bool:
        return self.place(fact[1]) == fact[2] if fact[0] == "at" else self.support[fact[1]] == fact

    def put(self, fact: Fact) -> list[RelationObserved]:
        """Make a fact true, whoever does it. The gripper feels what it gains and loses."""
        before, self.support[fact[1]] = self.support[fact[1]], fact
        if (before[0] == "held") == (fact[0] == "held"):
            return []
        return [
            self._relation(("held", fact[1]), fact[0] == "held", "gripper", f"g{next(self._observations)}")
        ]

    def frame(self) -> Iterator[RelationObserved]:
        """The camera cannot see what is gripped, and seldom sees into a container on the shelf."""
        name = f"f{next(self._observations)}"
        for thing, fact in self.support.items():
            chance = random.Random(f"{self.seed} {self.time} {thing}")
            out_of_sight = fact[0] == "inside" and self.place(thing) == "shelf"
            missed = self.noise.missed_on_shelf if out_of_sight else self.noise.missed
            if fact[0] == "held" or chance.random() < missed:
                continue
            confidence = (
                chance.uniform(0.4, 0.79) if chance.random() < self.noise.unsure else chance.uniform(0.8, 1)
            )
            if chance.random() < self.noise.false_fact:
                yield self._relation(random_support(chance, thing), True, "vision", name, confidence)
                continue
            yield self._relation(fact, True, "vision", name, confidence)
            for holder, predicate in HOLDERS.items():
                if fact[0] == "at" and thing not in HOLDERS and self.place(holder) == fact[2]:
                    yield self._relation((predicate, thing, holder), False, "vision", name, confidence)

    def _relation(
        self, fact: Fact, value: bool, source: EvidenceSource, observation: str, confidence: float = 1.0
    ) -> RelationObserved:
        return RelationObserved(fact, source, value, confidence, observation, time=self.time)


class Arm:
    """Carries out one skill, a frame at a time: reach, grip, carry, let go, withdraw."""

    def __init__(self, table: Tabletop, steps: Sequence[Fact]) -> None:
        self.outcome: ReportStatus | None = None
        self._motion = self._move(table, steps)

    def advance(self) -> list[RelationObserved]:
        """What the gripper felt in this frame."""
        return next(self._motion, [])

    def _move(self, table: Tabletop, steps: Sequence[Fact]) -> Iterator[list[RelationObserved]]:
        for step in steps:
            thing = step[1]
            yield from [[]] * 2
            yield table.put(("held", thing))
            yield from [[]] * 4
            table.attempts[step] += 1
            slip = random.Random(f"{table.seed} {step} {table.attempts[step]}").random()
            if not table.holds(("held", thing)) or slip < table.noise.dropped:
                yield table.put(("at", thing, "floor")) if table.holds(("held", thing)) else []
                self.outcome = "failed"
                return
            yield table.put(("at", thing, "floor") if slip > 1 - table.noise.dropped_unnoticed else step)
            yield []
        self.outcome = "finished"
