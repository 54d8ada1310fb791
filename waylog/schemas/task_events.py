"""The events of tasks: what is wanted, what is seen of it, and what the executor and the operator say."""

from typing import Annotated, Literal

from msgspec import Meta, field

from waylog.schemas import fields
from waylog.schemas.events import Event, NestedRecord
from waylog.schemas.identity import short_hash
from waylog.schemas.watches import TracksSeen, Watch, Watches, check_cameras

Fact = Annotated[tuple[fields.Name, ...], Meta(min_length=2, max_length=3)]
"""A predicate, the entity that it is about, and for most predicates a second entity."""
EvidenceSource = Literal["vision", "gripper", "operator"]
PredicateKind = Literal["hold", "grip", "place", "state"]
"""How a predicate bears on where an entity is. `Predicate.kind` in task_records.py explains each."""
ReportStatus = Literal["started", "finished", "failed", "expired", "dropped", "unreachable"]
FOUND = "found"
WILDCARD = "*"
MAX_PRIORITY = 10**9
DEFAULT_TARGET = "destination"


def format_fact(fact: Fact, value: bool = True) -> str:
    """Return a fact as people write it, such as "on(cup, tray)", or "not on(cup, tray)"."""
    return f"{'' if value else 'not '}{fact[0]}({', '.join(fact[1:])})"


class Wanted(NestedRecord, frozen=True):
    """A goal as a task states it: a name, the fact to make true or false, and its place among the steps."""

    goal: fields.Name
    fact: Fact
    instruction: fields.Note | None = None
    """The words to give the executor, instead of the predicate's own."""
    value: bool = True
    """False asks for the fact to be false."""
    once: bool | None = None
    """Whether it must hold only until the goals that come after it are reached, and not for ever."""
    after: Annotated[list[fields.Name], Meta(max_length=fields.MAX_GOALS)] | None = None
    """The names of the goals that must be reached first."""


Goals = Annotated[tuple[Wanted, ...], Meta(min_length=1, max_length=fields.MAX_GOALS)]


class Thing(NestedRecord, frozen=True):
    """An entity that a task describes, so that Waylog chooses its object: any cup, or two crates."""

    name: fields.Name
    """What the goals call it."""
    find: fields.LabelText | None = None
    """Words that the object's label must have. By default, the name."""
    place: fields.Name | None = field(default=None, name="in")
    """The named place to take it from."""
    count: Annotated[int, Meta(ge=1, le=fields.MAX_GOALS)] | None = None
    """How many, if more than one. Each goal that names it is repeated for each."""

    @property
    def text(self) -> str:
        return self.find or self.name

    @property
    def number(self) -> int:
        return self.count or 1


class RelationObserved(Event, frozen=True, tag="relation"):
    """Evidence from vision, the gripper or an operator that a fact is true or false."""

    fact: Fact
    source: EvidenceSource
    value: bool = True
    confidence: fields.Fraction = 1.0
    observation: fields.Name | None = None
    """Names the frame or measurement. Relations that share one do not confirm each other."""
    careful: bool = False
    """Whether vision's errors may last, so that a change to a goal must be seen for `gate.dwell` seconds."""
    camera: fields.Name | None = None
    """The camera that saw it. A second camera can refute a `careful` observation."""


class SkillReported(Event, frozen=True, tag="report"):
    """An executor's report on the skill that it was given for a goal."""

    task: fields.Name
    goal: fields.Name
    status: ReportStatus
    stationary: bool = False
    """Whether the robot is at rest. A skill that has begun ends only with a stationary report."""
    instruction: fields.Name | None = None
    """The id of the instruction that the report is about."""
    reason: fields.Note | None = None


EXECUTOR_TICK = "executor:"
"""How the id of a connector's tick begins."""


class TimePassed(Event, frozen=True, tag="tick"):
    """A tick that moves ledger time on when no other event does, so that deadlines pass."""

    @property
    def is_from_executor(self) -> bool:
        """Whether an executor's connector sent it for a task, whose times may not be by the robot's clock."""
        return (self.id or "").startswith(EXECUTOR_TICK)


class Recall(fields.Value, frozen=True, forbid_unknown_fields=True):
    """A rule that takes a task's goals from cues: observed facts that match a pattern."""

    cue: Fact
    """A pattern, in which `WILDCARD` stands for an entity."""
    goal: Annotated[list[fields.Name], Meta(min_length=2, max_length=3)] | None = None
    """What each cue asks for, if not itself. It takes the cue's entities in their order."""
    means: Annotated[tuple[tuple[fields.Name, fields.Name], ...], Meta(max_length=fields.MAX_GOALS)] = ()
    """Pairs of an entity of a cue and the entity that it stands for."""

    def __post_init__(self) -> None:
        if self.goal and self.goal.count(WILDCARD) > self.cue.count(WILDCARD):
            raise ValueError(f"the goal has more of {WILDCARD} than the cue can fill")


class StartTask(Event, frozen=True, tag="task"):
    """A command that starts a task, with its goals and the entities that they may name."""

    task: fields.Name
    goals: Annotated[tuple[Wanted, ...], Meta(max_length=fields.MAX_GOALS)] = ()
    entities: Annotated[tuple[fields.Name, ...], Meta(max_length=fields.MAX_ENTITIES)] = ()
    """By default those of the watches, or else those of the goals."""
    watch: Watches = ()
    waits: bool = False
    """Whether it only watches until it is resumed."""
    recall: Recall | None = None
    priority: Annotated[int, Meta(ge=-MAX_PRIORITY, le=MAX_PRIORITY)] | None = None
    """With one, the task joins its robot's queue, highest first. Without one, it takes over."""
    deadline: fields.Time | None = None
    """The time after which the task is late, if it is still unmet."""
    schedule: fields.Name | None = None
    """When the task runs, again and again, such as "every 2 hours" or "mon-fri 07:00"."""
    repair_window: fields.Name | None = None
    """The hours in which its repairs may begin, such as "18:00-06:00"."""
    zone: fields.Name | None = None
    """The time zone of the schedule and the window, such as "Europe/Berlin". By default UTC."""
    things: Annotated[tuple[Thing, ...], Meta(max_length=fields.MAX_GOALS)] = ()

    def __post_init__(self) -> None:
        if not (self.goals or self.recall):
            raise ValueError("a task needs `goals`, or a `recall` to take them from cues")
        check_cameras(self.watch)


class WatchTask(Event, frozen=True, tag="watch"):
    """A command that gives a task new watches, and so starts its tracking afresh."""

    task: fields.Name
    watch: Watches

    def __post_init__(self) -> None:
        check_cameras(self.watch)


def watches_of(command: StartTask | WatchTask) -> dict[str, Watch]:
    """Return a command's watches by id. A connector and the fold each work out the same ids."""
    return {short_hash(command.task, command.time, watch): watch for watch in command.watch}


class GoTo(Event, frozen=True, tag="goto"):
    """A command that drives a robot to a pose, as a task of one goal. Then the interrupted task goes on."""

    task: fields.Name
    destination: Annotated[list[fields.Coordinate], Meta(min_length=2, max_length=3)] | None = None
    """x and y in metres, and yaw in radians. Without a yaw, the robot faces away from its start."""
    target: fields.Note = DEFAULT_TARGET
    """What the instruction calls the destination."""
    object: fields.Name | None = None
    """The id of the object that the robot drives to, if any."""
    place: fields.Name | None = None
    """In place of a destination, a named place to drive into."""
    find: fields.LabelText | None = None
    """In place of a destination, words of the label of an object. The nearest one is taken."""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.destination, self.place, self.find))) != 1:
            raise ValueError("a drive needs one of `destination`, `place` and `find`")


class RetryGoals(Event, frozen=True, tag="retry"):
    """A command that gives fresh attempts to a task's failed goals, or to one of them."""

    task: fields.Name
    goal: fields.Name | None = None


class CancelTask(Event, frozen=True, tag="cancel"):
    """A command that cancels a task, or one of its goals."""

    task: fields.Name
    goal: fields.Name | None = None


class ResumeTask(Event, frozen=True, tag="resume"):
    """A command that puts a task to work again, or one that has only been watching."""

    task: fields.Name


class PauseTasks(Event, frozen=True, tag="pause"):
    """The command by which the projector pauses a scope's live tasks after a fault.

    It is on the ledger, so the tasks stay paused when a mended fold no longer raises.
    """

    fault: fields.Count
    """The ledger offset at which the fold raised. A task that was resumed since is not paused again."""


class ChangeGoals(Event, frozen=True, tag="change"):
    """A command that changes the goals of a task that has started."""

    task: fields.Name
    goals: Goals


class DefinePredicate(Event, frozen=True, tag="predicate"):
    """A command that adds a predicate, or rewords the instruction of one that exists."""

    name: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_]{0,49}\Z")]
    instruction: Annotated[str, Meta(min_length=1, max_length=fields.MAX_NOTE_LENGTH)]
    """A template, whose placeholders are `{thing}` and `{target}`."""
    kind: PredicateKind | None = None
    """Needed for a new predicate. The kind of one that exists cannot change."""
    undo: Annotated[str, Meta(min_length=1, max_length=fields.MAX_NOTE_LENGTH)] | None = None
    """The template of the instruction that makes a fact false."""
    opposite: fields.Name | None = None
    """Another `state` predicate, which is true exactly when this one is false."""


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
