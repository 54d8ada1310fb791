"""The events of tasks: what is wanted, what is seen of it, and what the executor and the operator say."""

from typing import Annotated, Literal

from msgspec import Meta

from waylog.schemas.events import Event, NestedRecord
from waylog.schemas.fields import (
    MAX_ENTITIES,
    MAX_GOALS,
    MAX_NOTE_LENGTH,
    Count,
    Fraction,
    Name,
    Note,
    Point,
    Value,
)
from waylog.schemas.identity import short_hash
from waylog.schemas.watches import TracksSeen, Watch, Watches, check_cameras

Fact = Annotated[tuple[Name, ...], Meta(min_length=2, max_length=3)]
"""A predicate, the thing that it is about, and for most predicates a second entity."""
EvidenceSource = Literal["vision", "gripper", "operator"]
PredicateKind = Literal["hold", "grip", "place", "state"]
ReportStatus = Literal["started", "finished", "failed", "expired", "dropped", "unreachable"]
FOUND = "found"
WILDCARD = "*"


def format_fact(fact: Fact) -> str:
    return f"{fact[0]}({', '.join(fact[1:])})"


class Wanted(NestedRecord, frozen=True):
    goal: Name
    fact: Fact
    instruction: Note | None = None


Goals = Annotated[tuple[Wanted, ...], Meta(min_length=1, max_length=MAX_GOALS)]


class RelationObserved(Event, frozen=True, tag="relation"):
    fact: Fact
    source: EvidenceSource
    value: bool = True
    confidence: Fraction = 1.0
    observation: Name | None = None
    """The frame or reading. Relations that share one were seen together, and do not confirm each other."""


class SkillReported(Event, frozen=True, tag="report"):
    task: Name
    goal: Name
    status: ReportStatus
    stationary: bool = False
    instruction: Name | None = None
    reason: Note | None = None


class TimePassed(Event, frozen=True, tag="tick"):
    """Moves ledger time on when nothing else does."""


class Recall(Value, frozen=True, forbid_unknown_fields=True):
    cue: Fact
    """A pattern, in which `WILDCARD` stands for an entity."""
    goal: Annotated[list[Name], Meta(min_length=2, max_length=3)] | None = None
    """What each cue asks for, if not itself. It takes the cue's entities in their order."""
    means: Annotated[tuple[tuple[Name, Name], ...], Meta(max_length=MAX_GOALS)] = ()
    """An entity of a cue, and the one that it stands for."""

    def __post_init__(self) -> None:
        if self.goal and self.goal.count(WILDCARD) > self.cue.count(WILDCARD):
            raise ValueError(f"the goal has more of {WILDCARD} than the cue can fill")


class StartTask(Event, frozen=True, tag="task"):
    task: Name
    goals: Annotated[tuple[Wanted, ...], Meta(max_length=MAX_GOALS)] = ()
    entities: Annotated[tuple[Name, ...], Meta(max_length=MAX_ENTITIES)] = ()
    watch: Watches = ()
    waits: bool = False
    """Whether it only watches until it is resumed."""
    recall: Recall | None = None

    def __post_init__(self) -> None:
        if not (self.goals or self.recall):
            raise ValueError("a task needs `goals`, or a `recall` to take them from cues")
        check_cameras(self.watch)


class WatchTask(Event, frozen=True, tag="watch"):
    """Starts a task's tracking afresh."""

    task: Name
    watch: Watches

    def __post_init__(self) -> None:
        check_cameras(self.watch)


def watches_of(command: StartTask | WatchTask) -> dict[str, Watch]:
    """By ids that a connector and the fold can each work out."""
    return {short_hash(command.task, command.time, watch): watch for watch in command.watch}


class GoTo(Event, frozen=True, tag="goto"):
    """A task of one goal. When it ends, the robot's task before it goes on."""

    task: Name
    destination: Point
    """x, y and yaw."""
    target: Note = "destination"
    object: Name | None = None


class RetryGoals(Event, frozen=True, tag="retry"):
    task: Name
    goal: Name | None = None


class CancelTask(Event, frozen=True, tag="cancel"):
    task: Name
    goal: Name | None = None


class ResumeTask(Event, frozen=True, tag="resume"):
    task: Name


class PauseTasks(Event, frozen=True, tag="pause"):
    """The projector's record of a fault. It keeps the tasks paused when a mended fold no longer raises."""

    fault: Count
    """The ledger offset at which the fold raised. A task that was resumed since is not paused again."""


class ChangeGoals(Event, frozen=True, tag="change"):
    task: Name
    goals: Goals


class DefinePredicate(Event, frozen=True, tag="predicate"):
    name: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_]{0,49}\Z")]
    instruction: Annotated[str, Meta(min_length=1, max_length=MAX_NOTE_LENGTH)]
    kind: PredicateKind | None = None


TaskCommand = (
    StartTask
    | WatchTask
    | GoTo
    | RetryGoals
    | CancelTask
    | ResumeTask
    | PauseTasks
    | ChangeGoals
    | DefinePredicate
)
TaskEvent = RelationObserved | TracksSeen | SkillReported | TimePassed | TaskCommand
