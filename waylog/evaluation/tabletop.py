"""A simulated tabletop: the true state, an imperfect camera, and an arm that sometimes fails."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from waylog.schemas.task_events import EvidenceSource, Fact, RelationObserved, ReportStatus

PLACES = ("table", "shelf", "floor")
HOLDERS = {"bowl": "inside", "tray": "on", "box": "inside"}
ENTITIES = ("block", "cup", "spoon", *HOLDERS)
FRAME_SECONDS = 0.5


@dataclass(frozen=True)
class NoiseRates:
    """The probabilities of the camera's errors, per entity and frame, and of the arm's, per step."""

    missed: float = 0.2
    missed_on_shelf: float = 0.6
    unsure: float = 0.1
    false_fact: float = 0.03
    dropped: float = 0.05
    dropped_unnoticed: float = 0.05


def random_support(rng: random.Random, entity: str) -> Fact:
    """Return a random fact that puts an entity at a place, or in or on a holder."""
    in_holders = [(predicate, entity, holder) for holder, predicate in HOLDERS.items()]
    at_places = [("at", entity, place) for place in PLACES]
    return rng.choice(at_places if entity in HOLDERS else in_holders + at_places)


class Tabletop:
    """The true state of the simulated table, with a noisy camera that observes it.

    Noise is seeded by the frame and by the attempt, so strategies that act differently meet the same luck.
    """

    def __init__(self, seed: str, noise: NoiseRates) -> None:
        self.seed, self.noise = seed, noise
        self.attempts = Counter[Fact]()
        self.time = 0.0
        self.support: dict[str, Fact] = {entity: ("at", entity, "table") for entity in ENTITIES}
        """Each entity's one relation to what is directly under or around it."""
        self._observations = count()

    def place_of(self, entity: str) -> str | None:
        """Return the place that an entity is at, through its holders, or None while the gripper has it."""
        while (fact := self.support[entity])[0] in ("inside", "on"):
            entity = fact[2]
        return fact[2] if fact[0] == "at" else None

    def holds(self, fact: Fact) -> bool:
        """Return whether a fact is physically true."""
        return self.place_of(fact[1]) == fact[2] if fact[0] == "at" else self.support[fact[1]] == fact

    def put(self, fact: Fact) -> list[RelationObserved]:
        """Make a fact true, whoever does it, and return the gripper's event if it gains or loses hold."""
        before, self.support[fact[1]] = self.support[fact[1]], fact
        if (before[0] == "held") == (fact[0] == "held"):
            return []
        observation = f"g{next(self._observations)}"
        return [self._relation(("held", fact[1]), fact[0] == "held", "gripper", observation)]

    def frame(self) -> Iterator[RelationObserved]:
        """Yield the relations that the camera reports at this time, with its misses and errors.

        It cannot see what is gripped, and seldom sees into a container on the shelf.
        """
        frame_id = f"f{next(self._observations)}"
        for entity, fact in self.support.items():
            rng = random.Random(f"{self.seed} {self.time} {entity}")
            out_of_sight = fact[0] == "inside" and self.place_of(entity) == "shelf"
            missed = self.noise.missed_on_shelf if out_of_sight else self.noise.missed
            if fact[0] == "held" or rng.random() < missed:
                continue
            is_unsure = rng.random() < self.noise.unsure
            confidence = rng.uniform(0.4, 0.79) if is_unsure else rng.uniform(0.8, 1)
            if rng.random() < self.noise.false_fact:
                yield self._relation(random_support(rng, entity), True, "vision", frame_id, confidence)
                continue
            yield self._relation(fact, True, "vision", frame_id, confidence)
            for holder, predicate in HOLDERS.items():
                if fact[0] == "at" and entity not in HOLDERS and self.place_of(holder) == fact[2]:
                    yield self._relation((predicate, entity, holder), False, "vision", frame_id, confidence)

    def _relation(
        self, fact: Fact, value: bool, source: EvidenceSource, observation: str, confidence: float = 1.0
    ) -> RelationObserved:
        return RelationObserved(fact, source, value, confidence, observation, time=self.time)


class Arm:
    """A simulated arm that carries out one skill, a frame at a time: reach, grip, carry, let go, withdraw."""

    def __init__(self, table: Tabletop, steps: Sequence[Fact]) -> None:
        self.outcome: ReportStatus | None = None
        self._motion = self._move(table, steps)

    def advance(self) -> list[RelationObserved]:
        """Move on by one frame, and return the gripper's events."""
        return next(self._motion, [])

    def _move(self, table: Tabletop, steps: Sequence[Fact]) -> Iterator[list[RelationObserved]]:
        """Carry out the steps, yielding the gripper's events for each frame, and then set `outcome`."""
        for step in steps:
            entity = step[1]
            yield from [[]] * 2
            yield table.put(("held", entity))
            yield from [[]] * 4
            table.attempts[step] += 1
            slip = random.Random(f"{table.seed} {step} {table.attempts[step]}").random()
            if not table.holds(("held", entity)) or slip < table.noise.dropped:
                yield table.put(("at", entity, "floor")) if table.holds(("held", entity)) else []
                self.outcome = "failed"
                return
            yield table.put(("at", entity, "floor") if slip > 1 - table.noise.dropped_unnoticed else step)
            yield []
        self.outcome = "finished"
