"""How two scopes differ: usually one history, folded under two settings."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeVar

from waylog.processors.follower import read_entry
from waylog.projections.views import MIN_CONFIDENCE, MapView, ScopeView
from waylog.schemas.codec import codec
from waylog.schemas.fields import Value
from waylog.schemas.records import ObjectState
from waylog.schemas.task_events import SkillReported
from waylog.schemas.task_records import InstructionIssued, RepairQueued
from waylog.topics.catalogue import Topic
from waylog.topics.log import ReadableLog

POSITION_TOLERANCE = 0.01
"""Metres by which an object's position may differ and still count as the same."""

V = TypeVar("V", bound=Value)
DifferenceKind = Literal["object", "fact", "repair"]


class Difference(Value, frozen=True):
    """An object, a fact or a repair that differs between two scopes."""

    kind: DifferenceKind
    before: Any
    """What the first scope has, or None if it is not there.

    That is an `ObjectState`, a `FactState`, or for a repair a value with its `task`, `goal` and `text`.
    """
    after: Any
    """The same for the second scope."""


class RepairSummary(Value, frozen=True):
    """A queued repair as two scopes are compared by it: its task, its goal and its instruction's text."""

    task: str
    goal: str
    text: str


class Divergence(Value, frozen=True):
    """The first instruction at which two scopes tell a robot different things.

    From here on the robot would have been told something else, so its recorded reports do not apply.
    """

    robot: str
    time: float
    """When the earlier of the two instructions was issued, in Unix seconds."""
    before: InstructionIssued | None
    """The first scope's instruction, or None if it gave no more."""
    after: InstructionIssued | None
    """The second scope's instruction, or None if it gave no more."""
    reports: int
    """How many of the robot's skill reports in the second scope come later."""


class ScopeDiff(Value, frozen=True):
    """How a second scope differs from a first in its objects, facts, repairs and instructions."""

    added: list[Difference]
    """What only the second scope has."""
    removed: list[Difference]
    """What only the first scope has."""
    changed: list[Difference]
    """What both have, but differently."""
    diverged: list[Divergence]
    """For each robot whose instructions differ, the first that does."""


class DiffSide(NamedTuple):
    """One of the two scopes that are compared: its name and its view."""

    scope: str
    view: ScopeView


def diff(log: ReadableLog, a: DiffSide, b: DiffSide) -> ScopeDiff:
    """Return how scope `b` differs from scope `a`."""
    pairs = _pair_objects(a.view.map, b.view.map)
    differences = [Difference("object", *pair) for pair in pairs if not _is_same_object(*pair)]
    differences += _differences("fact", _facts(a.view), _facts(b.view))
    differences += _differences("repair", _repairs(log, a.scope), _repairs(log, b.scope))
    return ScopeDiff(
        added=[difference for difference in differences if difference.before is None],
        removed=[difference for difference in differences if difference.after is None],
        changed=[difference for difference in differences if difference.before and difference.after],
        diverged=list(_divergences(log, a.scope, b.scope)),
    )


def _pair_objects(a: MapView, b: MapView) -> Iterator[tuple[ObjectState | None, ObjectState | None]]:
    """Yield the objects of two maps in pairs, with None for the partner of an object that has none.

    They are paired greedily by the sightings that they share, the most first.
    """
    left, right = ({node.number: node.state for node in graph.nodes()} for graph in (a, b))
    left_owners = {stored.sighting.id: number for number in left for stored in a.sightings(number)}
    right_owners = ((stored.sighting.id, number) for number in right for stored in b.sightings(number))
    shared = Counter((left_owners[id], number) for id, number in right_owners if id in left_owners)
    for (old, new), _ in shared.most_common():
        if old in left and new in right:
            yield left.pop(old), right.pop(new)
    yield from ((state, None) for state in left.values())
    yield from ((None, state) for state in right.values())


def _is_same_object(a: ObjectState | None, b: ObjectState | None) -> bool:
    """Return whether both objects exist and agree in all that a diff compares."""
    if a is None or b is None:
        return False
    traits = attrgetter("label", "status", "confirmed", "sightings", "position_source")
    is_equally_shown = (a.confidence < MIN_CONFIDENCE) == (b.confidence < MIN_CONFIDENCE)
    return (
        traits(a) == traits(b)
        and is_equally_shown
        and math.dist(a.position, b.position) <= POSITION_TOLERANCE
    )


def _differences(kind: DifferenceKind, a: Mapping[Any, Any], b: Mapping[Any, Any]) -> Iterator[Difference]:
    """Yield a difference for each key whose value is not the same in both mappings."""
    return (Difference(kind, a.get(key), b.get(key)) for key in {**a, **b} if a.get(key) != b.get(key))


def _facts(view: ScopeView) -> dict[Any, Any]:
    """Return the state of each of a scope's beliefs, by its fact and its value."""
    beliefs = (belief for entity in view.facts.entities() for belief in entity.beliefs)
    return {(belief.fact, belief.value): belief.state for belief in beliefs}


def _repairs(log: ReadableLog, scope: str) -> dict[Any, RepairSummary]:
    """Return a scope's repairs by task, goal and count, so that a goal's nth is compared with its nth."""
    repairs, counts = {}, Counter[tuple[str, str]]()
    for repair in _outputs(log, scope, Topic.REPAIRS, RepairQueued):
        goal = repair.task, repair.goal
        counts[goal] += 1
        repairs[goal, counts[goal]] = RepairSummary(repair.task, repair.goal, repair.text)
    return repairs


def _divergences(log: ReadableLog, a: str, b: str) -> Iterator[Divergence]:
    """Yield, for each robot, the first instruction that differs between two scopes."""
    left, right = (list(_outputs(log, scope, Topic.INSTRUCTIONS, InstructionIssued)) for scope in (a, b))
    for robot in sorted({instruction.robot for instruction in left + right}):
        own = ([issued for issued in side if issued.robot == robot] for side in (left, right))
        for old, new in zip_longest(*own):
            if _instruction_key(old) != _instruction_key(new):
                sides = (a, old), (b, new)
                time = min(_event_time(log, scope, issued.offset) for scope, issued in sides if issued)
                events = (read_entry(record).event for record in log.read_scope(Topic.LEDGER, b))
                reports = (event for event in events if isinstance(event, SkillReported))
                later = sum(report.robot == robot and report.time > time for report in reports)
                yield Divergence(robot, time, old, new, later)
                break


def _instruction_key(instruction: InstructionIssued | None) -> object:
    """Return the fields by which two scopes' instructions are compared."""
    return instruction and (instruction.task, instruction.goal, instruction.attempt, instruction.text)


def _event_time(log: ReadableLog, scope: str, offset: int) -> float:
    """Return the time of the event at a ledger offset, or 0 if the record is gone."""
    record = log.at(Topic.LEDGER, log.partition_of(scope), offset)
    return read_entry(record).event.time if record else 0.0


def _outputs(log: ReadableLog, scope: str, topic: Topic, kind: type[V]) -> Iterable[V]:
    """Return a scope's records of an output topic, decoded as `kind`."""
    return (codec.decode(record.value, kind) for record in log.read_scope(topic, scope))
