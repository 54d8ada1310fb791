"""Scores change detection over three simulated visits, for Waylog and for EmbodiedLGR's rule."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from random import Random
from typing import Any, NamedTuple

from waylog.api.memory import Memory
from waylog.evaluation.changes.building import ROOMS_PER_SIDE, Building, PlacedObject, TrueChange
from waylog.evaluation.changes.detector import Detector, SimulatedBox
from waylog.evaluation.changes.patrol import BoxesByFrame, JsonEvent, Patrol
from waylog.evaluation.scratch import temporary_memory
from waylog.queries.object_history import MapChange

VISITS, DAY, FIRST_DAY = 3, 86_400, 1_700_000_000
ROBOTS = ("ada", "bo")

ChangeClaim = tuple[str, PlacedObject]
"""A claim that an object has "left" a position, or has "come" to it."""


class Condition(NamedTuple):
    """How well the robots look around, and how much is in their way."""

    frames_per_turn: int
    is_crowded: bool


THOROUGH, SPARSE = Condition(18, is_crowded=False), Condition(10, is_crowded=True)


@dataclass
class ChangeScorer:
    """A running score of one memory's reported changes against the true ones."""

    memory: Memory
    tolerance: float
    """How far off a claim may be, in metres."""
    counts: Counter[str] = field(default_factory=Counter)

    def judge(self, changes: Sequence[TrueChange], since: float) -> None:
        """Match the changes that the memory reports since a time to the true ones, and count the results.

        A move is found only if both of its ends are. Each end serves one report.
        """
        ends = [[("left", old), *([("come", new)] if new else [])] for old, new in changes]
        unclaimed = list(chain.from_iterable(ends))
        for change in self.memory.changes(since):
            matched = [self._match(claim, unclaimed) for claim in _claims(change)]
            self.counts.update(reports=1, wrong=not all(matched))
        self.counts.update(total=len(ends), correct=sum(not set(pair) & set(unclaimed) for pair in ends))

    def duplicate_share(self, shown: BoxesByFrame) -> float:
        """Return the share of the detected real objects that have more than one object in the map."""
        objects = Counter[PlacedObject | None]()
        for state in self.memory.objects():
            sightings = self.memory.history(state.id).sightings
            # A sighting's id ends with its index among the frame's labels.
            boxes = (
                shown[sighting.robot, sighting.time][int(sighting.id[-3:], 16)] for sighting in sightings
            )
            objects.update(real for real, _ in Counter(box.real for box in boxes).most_common(1))
        detected = {box.real for box in chain(*shown.values()) if box.real}
        return _share(sum(objects[real] > 1 for real in detected), len(detected))

    def map_scores(self, real: Sequence[PlacedObject]) -> dict[str, float]:
        """Return the precision and recall of the objects listed as present, against those that are there."""
        unclaimed = [("come", placed) for placed in real]
        listed = [state for state in self.memory.objects() if state.status == "present"]
        right = sum(
            self._match(("come", PlacedObject(state.label, state.position)), unclaimed) for state in listed
        )
        return {"map_precision": _share(right, len(listed)), "map_recall": _share(right, len(real))}

    def scores(self) -> dict[str, float]:
        """Return the counts so far, with precision and recall."""
        counts = self.counts
        return {
            **{name: counts[name] for name in ("total", "correct", "wrong")},
            "precision": _share(counts["reports"] - counts["wrong"], counts["reports"]),
            "recall": _share(counts["correct"], counts["total"]),
        }

    def _match(self, claim: ChangeClaim, unclaimed: list[ChangeClaim]) -> bool:
        """Take the nearest true claim within the tolerance from `unclaimed`. Return False if none is."""

        def distance(true: ChangeClaim) -> float:
            is_alike = (true[0], true[1].label) == (claim[0], claim[1].label)
            return math.dist(true[1].position[:2], claim[1].position[:2]) if is_alike else math.inf

        if is_true := bool(unclaimed) and distance(nearest := min(unclaimed, key=distance)) <= self.tolerance:
            unclaimed.remove(nearest)
        return is_true


def evaluate(seed: int, *, errors: bool = True, sparse: bool = True) -> dict[str, Any]:
    """Return the scores of the thorough patrol, with those of the sparse one under "sparse".

    Without `errors`, the detector only misses things and jitters.
    """
    result = evaluate_condition(seed, THOROUGH, errors=errors)
    return {**result, "sparse": evaluate_condition(seed, SPARSE, errors=errors)} if sparse else result


def evaluate_condition(seed: int, condition: Condition, *, errors: bool = True) -> dict[str, Any]:
    """Simulate three visits to a changing building, and return Waylog's and EmbodiedLGR's scores."""
    rng, shown = Random(seed), BoxesByFrame()
    building = Building(rng, condition.is_crowded)
    detector = Detector(building, seed, errors)
    drift, before_closure, detectable = 0.0, 0.0, 0
    with temporary_memory("waylog") as full_memory, temporary_memory("embodiedlgr") as label_memory:
        # EmbodiedLGR puts an object where the robot stood, so it is allowed the camera's whole range.
        waylog, baseline = ChangeScorer(full_memory, tolerance=0.5), ChangeScorer(label_memory, tolerance=5.0)
        for visit in range(VISITS):
            start, changes = FIRST_DAY + visit * DAY, building.change() if visit else []
            patrols = [Patrol(robot, rng, detector, condition.frames_per_turn) for robot in ROBOTS]
            for number, patrol in enumerate(patrols):  # They swap sides at each visit.
                first = (number + visit) % 2 * ROOMS_PER_SIDE
                patrol.drive(building, building.rooms[first : first + ROOMS_PER_SIDE], start)
                shown |= patrol.shown
                drift = max(drift, patrol.drift)
            events = sorted(chain(*(patrol.events for patrol in patrols)), key=lambda event: event["time"])
            full_memory.append(*events)
            label_memory.append(*map(_labels_only, events))
            if visit == VISITS - 1:
                before_closure = waylog.duplicate_share(shown)
            for patrol in patrols:
                full_memory.correct(patrol.keyframes, robot=patrol.robot)
            for scorer in (waylog, baseline) if changes else ():
                scorer.judge(changes, start)
            known = _recognisable(shown)
            detectable += sum(known.issuperset(filter(None, change)) for change in changes)
        return {
            **waylog.scores(),
            "doubled": waylog.duplicate_share(shown),
            "doubled_before_closure": before_closure,
            "drift_metres": round(drift, 2),
            **waylog.map_scores(building.objects),
            "detectable": detectable,
            "detector": error_shares([*chain(*shown.values())]),
            "embodiedlgr": {**baseline.scores(), "doubled": baseline.duplicate_share(shown)},
        }


def error_shares(boxes: Sequence[SimulatedBox]) -> dict[str, float]:
    """Return the number of boxes, and the share of them that has each kind of error."""
    counts = {
        "misnamed": sum(box.is_misnamed for box in boxes),
        "false": sum(box.real is None for box in boxes),
        "double": sum(box.is_double for box in boxes),
        "without_depth": sum(not box.has_depth for box in boxes),
    }
    return {"boxes": len(boxes), **{name: _share(count, len(boxes)) for name, count in counts.items()}}


def _recognisable(shown: BoxesByFrame) -> set[PlacedObject]:
    """Return the real objects that have had a box with depth, and their true name on most of their boxes."""
    votes, located = Counter[PlacedObject](), set[PlacedObject]()
    for box in chain(*shown.values()):
        if box.real:
            votes[box.real] += -1 if box.is_misnamed else 1
            if box.has_depth:
                located.add(box.real)
    return {real for real in located if votes[real] > 0}


def _share(count: int, total: int) -> float:
    """Return a rounded fraction, which is 0 of nothing."""
    return round(count / total, 4) if total else 0.0


def _claims(change: MapChange) -> list[ChangeClaim]:
    """Return what a reported change claims: that an object left a position, came to one, or both."""
    label = change.object.label
    end = ("left" if change.change == "missing" else "come", PlacedObject(label, change.object.position))
    return [("left", PlacedObject(label, change.start)), end] if change.start else [end]


def _labels_only(event: JsonEvent) -> JsonEvent:
    """Return an event with its labels cut down to their texts, so that EmbodiedLGR's rule applies."""
    if event["type"] != "labels":
        return event
    texts = [label["text"] for label in event["labels"]]
    return {"type": "labels", "robot": event["robot"], "time": event["time"], "labels": texts}
