"""A simulated tabletop: the true state, an imperfect camera, and an arm that sometimes fails."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from waylog.schemas.task_events import Fact, RelationObserved, ReportStatus

PLACES = ("table", "shelf", "floor")
HOLDERS = {"bowl": "inside", "tray": "on", "box": "inside"}
ENTITIES = ("block", "cup", "spoon", *HOLDERS)
FRAME_SECONDS = 0.5
SPELL_MEDIAN_SECONDS, SPELL_SIGMA = 2.0, 0.7
"""The log-normal length of a lasting error. One in ten lasts 5 s or more, and one in a hundred 10 s."""
SPELL_MEAN_SECONDS = SPELL_MEDIAN_SECONDS * math.exp(SPELL_SIGMA**2 / 2)


@dataclass(frozen=True)
class NoiseRates:
    """The probabilities of the camera's errors, per entity and frame, and of the arm's, per step."""

    missed: float = 0.2
    missed_on_shelf: float = 0.6
    unsure: float = 0.1
    false_fact: float = 0.03
    dropped: float = 0.05
    dropped_unnoticed: float = 0.05
    lasting_false: float = 0.03
    """The share of the time in which a camera keeps to one wrong fact, on top of `false_fact`."""
    lasting_hidden: float = 0.05
    """The share of the time in which something blocks a camera's view of an entity, on top of `missed`."""
    looks_placed: float = 0.3
    """The share of unnoticed drops that look like a success for a while."""
    shared: float = 0.4
    """The share of a camera's lasting errors that every other camera makes too."""


class LastingError(NamedTuple):
    """A spell in which a camera sees one wrong fact about an entity, or with None, sees nothing of it."""

    fact: Fact | None
    until: float


def random_support(rng: random.Random, entity: str) -> Fact:
    """Return a random fact that puts an entity at a place, or in or on a holder."""
    in_holders = [(predicate, entity, holder) for holder, predicate in HOLDERS.items()]
    at_places = [("at", entity, place) for place in PLACES]
    return rng.choice(at_places if entity in HOLDERS else in_holders + at_places)


class Tabletop:
    """The true state of the simulated table, with noisy cameras that observe it.

    Noise is seeded by the frame and by the attempt, so strategies that act differently meet the same luck.
    """

    def __init__(self, seed: str, noise: NoiseRates, cameras: int = 1) -> None:
        self.seed, self.noise = seed, noise
        self._cameras = [f"camera {number + 1}" for number in range(cameras)]
        self._errors: dict[tuple[str, str], LastingError] = {}
        """The last lasting error of each camera about each entity."""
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
        held = "held", fact[1]
        return [RelationObserved(held, "gripper", fact[0] == "held", 1.0, observation, time=self.time)]

    def drop_unnoticed(self, step: Fact) -> list[RelationObserved]:
        """Drop an entity in place of a step, which cameras may take for the step. Return as `put` does."""
        rng = random.Random(f"{self.seed} {step} {self.attempts[step]} looks")
        if rng.random() < self.noise.looks_placed:
            is_shared = rng.random() < self.noise.shared
            self._begin_error(rng, self._cameras if is_shared else self._cameras[:1], step[1], step)
        return self.put(("at", step[1], "floor"))

    def frame(self) -> Iterator[RelationObserved]:
        """Yield the relations that the cameras report at this time, with their misses and errors."""
        for entity in ENTITIES:
            self._draw_errors(entity, "all", self._cameras, self.noise.shared)
            for camera in self._cameras:
                self._draw_errors(entity, camera, [camera], 1 - self.noise.shared)
        for camera in self._cameras:
            frame_id = f"f{next(self._observations)}"
            for entity in ENTITIES:
                for fact, value, confidence in self._readings(camera, entity):
                    yield RelationObserved(
                        fact, "vision", value, confidence, frame_id, True, camera, time=self.time
                    )

    def _draw_errors(self, entity: str, name: str, cameras: Sequence[str], share: float) -> None:
        """Perhaps begin a lasting error of these cameras, at this share of the rate of such errors."""
        rng = random.Random(f"{self.seed} {self.time} {entity} {name} lasting")
        draw = rng.random() * SPELL_MEAN_SECONDS / FRAME_SECONDS
        if draw < share * self.noise.lasting_false:
            while self.holds(wrong := random_support(rng, entity)):
                pass
            self._begin_error(rng, cameras, entity, wrong)
        elif draw < share * (self.noise.lasting_false + self.noise.lasting_hidden):
            self._begin_error(rng, cameras, entity, None)

    def _begin_error(
        self, rng: random.Random, cameras: Sequence[str], entity: str, fact: Fact | None
    ) -> None:
        """Make the cameras see this fact about an entity, or nothing of it, for a random time."""
        until = self.time + rng.lognormvariate(math.log(SPELL_MEDIAN_SECONDS), SPELL_SIGMA)
        self._errors.update({(camera, entity): LastingError(fact, until) for camera in cameras})

    def _readings(self, camera: str, entity: str) -> Iterator[tuple[Fact, bool, float]]:
        """Yield what one camera makes of an entity now: facts, each with its value and confidence.

        It cannot see what is gripped, and seldom sees into a container on the shelf. Nothing in a lasting
        error's readings tells them from true ones.
        """
        rng, true = random.Random(f"{self.seed} {self.time} {entity} {camera}"), self.support[entity]
        error = self._errors.get((camera, entity))
        fact = error.fact if error and self.time < error.until else true
        if fact is None or true[0] == "held":
            return
        out_of_sight = fact[0] == "inside" and self.place_of(fact[2]) == "shelf"
        if rng.random() < (self.noise.missed_on_shelf if out_of_sight else self.noise.missed):
            return
        confidence = rng.uniform(0.4, 0.79) if rng.random() < self.noise.unsure else rng.uniform(0.8, 1)
        if rng.random() < self.noise.false_fact:
            yield random_support(rng, entity), True, confidence
            return
        yield fact, True, confidence
        for holder, predicate in HOLDERS.items():
            if fact[0] == "at" and entity not in HOLDERS and self.place_of(holder) == fact[2]:
                yield (predicate, entity, holder), False, confidence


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
            yield table.drop_unnoticed(step) if slip > 1 - table.noise.dropped_unnoticed else table.put(step)
            yield []
        self.outcome = "finished"
