"""Three visits, told to Waylog and to EmbodiedLGR's rule, and what each then says has changed."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from waylog.api.memory import Memory
from waylog.evaluation.changes.building import ROOMS_PER_SIDE, Building, PlacedObject, TrueChange
from waylog.evaluation.changes.patrol import JsonEvent, Patrol
from waylog.queries.object_history import MapChange
from waylog.schemas.records import Position

VISITS, DAY, FIRST_DAY = 3, 86_400, 1_700_000_000
ROBOTS = ("ada", "bo")

ChangeClaim = tuple[str, PlacedObject]
"""That a thing has "left" its place, or has "come" to it."""


@dataclass
class ChangeScorer:
    memory: Memory
    metres: float
    """How far off a claim may be."""
    counts: Counter[str] = field(default_factory=Counter)

    def judge(self, changes: Sequence[TrueChange], since: float) -> None:
        """A move is found only if both of its ends are. Each end serves one report."""
        ends = [[("left", old), *([("come", new)] if new else [])] for old, new in changes]
        unclaimed = list(chain.from_iterable(ends))
        for happening in self.memory.changes(since):
            taken = [self._take(claim, unclaimed) for claim in _claims(happening)]
            self.counts.update(reports=1, wrong=not all(taken))
        self.counts.update(total=len(ends), correct=sum(not set(each) & set(unclaimed) for each in ends))

    def doubled(self, shown: dict[tuple[str, float], list[PlacedObject]]) -> float:
        """Of the things that were seen, the share that has more than one object."""
        objects = Counter[PlacedObject]()
        for state in self.memory.objects():
            sightings = self.memory.history(state.id).sightings
            # A sighting's id ends with its place among the frame's labels.
            things = Counter(shown[each.robot, each.time][int(each.id[-3:], 16)] for each in sightings)
            objects[things.most_common(1)[0][0]] += 1
        return round(sum(count > 1 for count in objects.values()) / len({*chain(*shown.values())}), 4)

    def scores(self) -> dict[str, float]:
        counts = self.counts
        return {
            **{name: counts[name] for name in ("total", "correct", "wrong")},
            "precision": round(1 - counts["wrong"] / counts["reports"], 4) if counts["reports"] else 0.0,
            "recall": round(counts["correct"] / counts["total"], 4),
        }

    def _take(self, claim: ChangeClaim, unclaimed: list[ChangeClaim]) -> bool:
        def off(true: ChangeClaim) -> float:
            is_alike = (true[0], true[1].label) == (claim[0], claim[1].label)
            return math.dist(true[1].position[:2], claim[1].position[:2]) if is_alike else math.inf

        if is_true := bool(unclaimed) and off(nearest := min(unclaimed, key=off)) <= self.metres:
            unclaimed.remove(nearest)
        return is_true


def evaluate(seed: int, frames_a_turn: int = 18) -> dict[str, Any]:
    random, shown = Random(seed), dict[tuple[str, float], list[PlacedObject]]()
    building, drift, drifted = Building(random), 0.0, 0.0
    with (
        TemporaryDirectory() as home,
        Memory(home, scope="waylog", kafka="", milvus="") as own,
        Memory(home, scope="embodiedlgr", kafka="", milvus="") as plain,
    ):
        # EmbodiedLGR puts an object where the robot stood, so it is allowed the camera's whole range.
        waylog, baseline = ChangeScorer(own, metres=0.5), ChangeScorer(plain, metres=5.0)
        for visit in range(VISITS):
            start, changes = FIRST_DAY + visit * DAY, building.change() if visit else []
            patrols = [Patrol(robot, random, frames_a_turn) for robot in ROBOTS]
            for number, patrol in enumerate(patrols):  # They swap sides at each visit.
                patrol.drive(
                    building, building.rooms[(number + visit) % 2 * ROOMS_PER_SIDE :][:ROOMS_PER_SIDE], start
                )
                shown |= patrol.shown
                drift = max(drift, patrol.drift)
            events = sorted(chain(*(each.events for each in patrols)), key=lambda event: event["time"])
            own.append(*events)
            plain.append(*map(_labels_only, events))
            drifted = waylog.doubled(shown)
            for patrol in patrols:
                own.correct(patrol.keyframes, robot=patrol.robot)
            for contestant in (waylog, baseline) if changes else ():
                contestant.judge(changes, start)
        return {
            **waylog.scores(),
            "doubled": waylog.doubled(shown),
            "doubled_before_closure": drifted,
            "drift_metres": round(drift, 2),
            "embodiedlgr": {**baseline.scores(), "doubled": baseline.doubled(shown)},
        }


def _claims(happening: MapChange) -> list[ChangeClaim]:
    def thing(position: Position) -> PlacedObject:
        return PlacedObject(happening.object.label, position)

    here = ("left" if happening.change == "missing" else "come", thing(happening.object.position))
    return [("left", thing(happening.start)), here] if happening.start else [here]


def _labels_only(event: JsonEvent) -> JsonEvent:
    """With labels alone, the graph's rule is EmbodiedLGR's."""
    if event["type"] != "labels":
        return event
    texts = [label["text"] for label in event["labels"]]
    return {"type": "labels", "robot": event["robot"], "time": event["time"], "labels": texts}
