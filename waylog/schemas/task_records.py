"""What the fold of tasks writes: its mutations, the instructions, and the notices of repairs."""

from typing import Literal

from waylog.schemas.fields import Value
from waylog.schemas.records import Mutation, Output
from waylog.schemas.task_events import Fact, PredicateKind

FactStatus = Literal["active", "superseded", "invalidated"]
GoalStatus = Literal["pending", "satisfied", "withdrawn", "failed"]
TaskStatus = Literal["watching", "scheduled", "open", "paused", "cancelled", "done"]


class FactState(Value, frozen=True):
    """A fact, and whether it is believed at present."""

    fact: Fact
    """A predicate and its entities, such as ("on", "cup", "tray")."""
    value: bool
    """Whether the fact is held to be true or to be false."""
    status: FactStatus
    """`active`, `superseded` by newer evidence, or `invalidated`.

    An invalidated fact has lost its support, which does not make it false.
    """
    observed: bool
    """Whether accepted evidence supports it directly."""
    derived: bool
    """Whether it follows from other facts, as an entity is wherever its container is."""


class GoalState(Value, frozen=True):
    """A goal of a task, and whether it has been reached."""

    task: str
    goal: str
    """The goal's name within its task."""
    fact: Fact
    """The fact to make true or false, as a predicate and its entities."""
    status: GoalStatus
    """`pending`, `satisfied`, `withdrawn` if it was satisfied and is no longer, or `failed`."""
    cancelled: bool
    reason: str | None
    """Why the goal has failed, what it waits for, or what puts it in doubt."""
    value: bool = True
    """Whether the fact is to be true or to be false."""
    once: bool = False
    """Whether it is a step, which stays `satisfied` when it is undone after it has served."""
    after: tuple[str, ...] = ()
    """The names of the goals that must be reached first."""


class SkillState(Value, frozen=True):
    """One step of a task's plan: an instruction that is meant to reach one goal."""

    goal: str
    """The goal's name within its task."""
    instruction: str
    """The words for the executor, such as "Put the cup on the tray"."""
    repair: bool
    """Whether it restores a goal that was withdrawn."""


class PlanState(Value, frozen=True):
    """A task's status, the skill that its robot is carrying out, and the skills that wait."""

    task: str
    status: TaskStatus
    """`open` if it may issue instructions. A `watching` or `paused` task waits to be resumed.

    A `scheduled` task waits for its next run, and a `done` one has ended.
    """
    active: SkillState | None
    queue: list[SkillState]
    """The skills that wait, with the next one first."""
    late: bool = False
    """Whether it was still unmet at its deadline, or when its next run was due."""


class Predicate(Value, frozen=True):
    """A relation that facts can state, such as `on`, with the instruction that makes it true."""

    name: str
    kind: PredicateKind
    """How it bears on where an entity is.

    A `hold`, such as `inside`, puts the entity wherever its holder is. A `grip` is a hold that does not.
    `place` is the kind of `at`. A `state` stands by itself.
    """
    instruction: str
    """A template, whose placeholders are `{thing}` and `{target}`."""
    undo: str | None = None
    """The template of the instruction that makes a fact false, if it has one of its own."""
    opposite: str | None = None
    """The predicate that is true exactly when this one is false, if there is one."""


class FactChanged(Mutation, frozen=True, tag="fact"):
    """A mutation of what is believed about one fact."""

    before: FactState | None
    after: FactState


class GoalChanged(Mutation, frozen=True, tag="goal"):
    """A mutation that adds a goal to a task, or changes the goal's fact or status."""

    before: GoalState | None
    after: GoalState


class PlanChanged(Mutation, frozen=True, tag="plan"):
    """A mutation of a task's status, active skill or queue."""

    before: PlanState | None
    after: PlanState


class PredicateChanged(Mutation, frozen=True, tag="predicate"):
    """A mutation that adds a predicate, or rewords its instruction."""

    before: Predicate | None
    after: Predicate


class Bound(Value, frozen=True):
    """The tie between a task's entity and an object of the map."""

    entity: str
    object: str
    """The object's id."""
    unique: bool
    """Whether a similar object seen elsewhere is this one, so long as the scope knows of no other."""


class BindingChanged(Mutation, frozen=True, tag="binding"):
    """A mutation that binds an entity to an object, moves the binding to another, or ends it."""

    before: Bound | None
    after: Bound | None


class InstructionIssued(Output, frozen=True, tag="instruction"):
    """An output that tells a robot's executor to carry out one skill."""

    id: str
    """New for each attempt. An executor that is given an id twice must not carry it out twice."""
    robot: str
    task: str
    goal: str
    attempt: int
    """Which attempt at the goal this is, counted from 1."""
    text: str
    """What to do, in words."""
    expires: float
    """The time by which it must be begun, in Unix seconds. For a live task, by the sequencer's clock."""
    steps: list[Fact]
    """The facts that the text asks to be made true, in order."""
    repair: bool
    """Whether it restores a goal that was withdrawn."""
    live: bool
    """Whether its task is live, and not from a recording. Only a live instruction may move a robot."""
    destination: list[float] | None = None
    """x and y in metres and yaw in radians, if the instruction is only to drive there."""
    undo: list[Fact] = []
    """The facts that the text asks to be made false."""
    positions: dict[str, list[float]] = {}
    """x, y and z in metres of the things and places in `steps`, by name, where the map has them."""


class RepairQueued(Output, frozen=True, tag="repair"):
    """A notice that a withdrawn goal is to be repaired. It commands nothing: an instruction follows."""

    robot: str
    task: str
    goal: str
    fact: Fact
    """The goal's fact, to which the repair is to give its `value` again."""
    text: str
    """The repair in words. It may be worded anew before its instruction is issued."""
    live: bool
    """Whether its task is live, and not from a recording."""
    value: bool = True
    """Whether the fact is to be true or to be false."""


TaskMutation = FactChanged | GoalChanged | PlanChanged | PredicateChanged | BindingChanged
