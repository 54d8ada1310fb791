"""How two scopes differ: usually one history, folded under two settings."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, TypeVar

from waylog.processors.follower import read_entry
from waylog.projections.views import MapView, ScopeView
from waylog.schemas.codec import codec
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState
from waylog.schemas.task_events import SkillReported
from waylog.schemas.task_records import InstructionIssued, RepairQueued
from waylog.topics.catalogue import Topic
from waylog.topics.log import ReadableLog

POSITION_TOLERANCE = 0.01

V = TypeVar("V", bound=Value)
DifferenceKind = Literal["object", "fact", "repair"]


class Difference(Value, frozen=True):
    kind: DifferenceKind
    before: Any
    after: Any


class RepairSummary(Value, frozen=True):
    task: str
    goal: str
    text: str


class Divergence(Value, frozen=True):
    """From here on the robot would have been told something else, so its recorded reports do not apply."""

    robot: str
    time: float
    before: InstructionIssued | None
    after: InstructionIssued | None
    reports: int
    """How many of the second scope's reports come later."""


class ScopeDiff(Value, frozen=True):
    added: list[Difference]
    removed: list[Difference]
    changed: list[Difference]
    diverged: list[Divergence]


class DiffSide(NamedTuple):
    scope: str
    view: ScopeView


def diff(log: ReadableLog, a: DiffSide, b: DiffSide) -> ScopeDiff:
    found = [
        Difference("object", *pair)
        for pair in _pair_objects(a.view.map, b.view.map)
        if not _is_same_object(*pair)
    ]
    found += _by_key("fact", *(_facts(side.view) for side in (a, b)))
    found += _by_key("repair", *(_repairs(log, side.scope) for side in (a, b)))
    return ScopeDiff(
        added=[each for each in found if each.before is None],
        removed=[each for each in found if each.after is None],
        changed=[each for each in found if each.before and each.after],
        diverged=list(_divergences(log, a.scope, b.scope)),
    )


def _pair_objects(a: MapView, b: MapView) -> Iterator[tuple[ObjectState | None, ObjectState | None]]:
    """By the sightings that they share, the most first."""
    left, right = ({node.number: node.state for node in graph.nodes()} for graph in (a, b))
    owners = {seen.sighting.id: number for number in left for seen in a.sightings(number)}
    shared = Counter(
        (owners[seen.sighting.id], number)
        for number in right
        for seen in b.sightings(number)
        if seen.sighting.id in owners
    )
    for (old, new), _ in shared.most_common():
        if old in left and new in right:
            yield left.pop(old), right.pop(new)
    yield from ((state, None) for state in left.values())
    yield from ((None, state) for state in right.values())


def _is_same_object(a: ObjectState | None, b: ObjectState | None) -> bool:
    if a is None or b is None:
        return False
    traits = (
        (each.label, each.status, each.confirmed, each.sightings, each.position_source) for each in (a, b)
    )
    return len(set(traits)) == 1 and math.dist(a.position, b.position) <= POSITION_TOLERANCE


def _by_key(kind: DifferenceKind, a: Mapping[Any, Any], b: Mapping[Any, Any]) -> Iterator[Difference]:
    return (Difference(kind, a.get(key), b.get(key)) for key in {**a, **b} if a.get(key) != b.get(key))


def _facts(view: ScopeView) -> dict[Any, Any]:
    return {(each.fact, each.value): each.state for thing in view.facts.entities() for each in thing.beliefs}


def _repairs(log: ReadableLog, scope: str) -> dict[Any, RepairSummary]:
    """A goal's nth repair is compared with its nth."""
    repairs, counts = {}, Counter[tuple[str, str]]()
    for each in _outputs(log, scope, Topic.REPAIRS, RepairQueued):
        counts[each.task, each.goal] += 1
        repairs[each.task, each.goal, counts[each.task, each.goal]] = RepairSummary(
            each.task, each.goal, each.text
        )
    return repairs


def _divergences(log: ReadableLog, a: str, b: str) -> Iterator[Divergence]:
    told = [list(_outputs(log, scope, Topic.INSTRUCTIONS, InstructionIssued)) for scope in (a, b)]
    for robot in sorted({each.robot for instructions in told for each in instructions}):
        own = ([each for each in instructions if each.robot == robot] for instructions in told)
        for old, new in zip_longest(*own):
            if _instruction_key(old) != _instruction_key(new):
                time = min(_time(log, scope, each.offset) for scope, each in ((a, old), (b, new)) if each)
                reports = (read_entry(record).event for record in log.read_scope(Topic.LEDGER, b))
                later = sum(
                    isinstance(e, SkillReported) and e.robot == robot and e.time > time for e in reports
                )
                yield Divergence(robot, time, old, new, later)
                break


def _instruction_key(instruction: InstructionIssued | None) -> object:
    return instruction and (instruction.task, instruction.goal, instruction.attempt, instruction.text)


def _time(log: ReadableLog, scope: str, offset: int) -> float:
    record = log.at(Topic.LEDGER, log.partition_of(scope), offset)
    return read_entry(record).event.time if record else 0.0


def _outputs(log: ReadableLog, scope: str, topic: Topic, kind: type[V]) -> Iterable[V]:
    return (codec.decode(record.value, kind) for record in log.read_scope(topic, scope))
