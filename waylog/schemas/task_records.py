"""What the fold of tasks writes: its mutations, the instructions, and the notices of repairs."""

from typing import Literal

from waylog.schemas.fields import Value
from waylog.schemas.records import Mutation, Output
from waylog.schemas.task_events import Fact, PredicateKind

FactStatus = Literal["active", "superseded", "invalidated"]
GoalStatus = Literal["pending", "satisfied", "withdrawn", "failed"]
TaskStatus = Literal["watching", "open", "paused", "cancelled"]


class FactState(Value, frozen=True):
    fact: Fact
    value: bool
    status: FactStatus
    observed: bool
    derived: bool


class GoalState(Value, frozen=True):
    task: str
    goal: str
    fact: Fact
    status: GoalStatus
    cancelled: bool
    reason: str | None


class SkillState(Value, frozen=True):
    goal: str
    instruction: str
    repair: bool


class PlanState(Value, frozen=True):
    task: str
    status: TaskStatus
    active: SkillState | None
    queue: list[SkillState]


class Predicate(Value, frozen=True):
    name: str
    kind: PredicateKind
    instruction: str


class FactChanged(Mutation, frozen=True, tag="fact"):
    before: FactState | None
    after: FactState


class GoalChanged(Mutation, frozen=True, tag="goal"):
    before: GoalState | None
    after: GoalState


class PlanChanged(Mutation, frozen=True, tag="plan"):
    before: PlanState | None
    after: PlanState


class PredicateChanged(Mutation, frozen=True, tag="predicate"):
    before: Predicate | None
    after: Predicate


class Bound(Value, frozen=True):
    entity: str
    object: str
    unique: bool


class BindingChanged(Mutation, frozen=True, tag="binding"):
    before: Bound | None
    after: Bound | None


class InstructionIssued(Output, frozen=True, tag="instruction"):
    id: str
    robot: str
    task: str
    goal: str
    attempt: int
    text: str
    expires: float
    steps: list[Fact]
    """What the text asks to be made true, in order."""
    repair: bool
    live: bool
    """Only a live instruction may move a robot."""
    destination: list[float] | None = None
    """x, y and yaw, if the instruction is only to drive there."""


class RepairQueued(Output, frozen=True, tag="repair"):
    """A notice. It commands nothing: the instruction that carries the repair out follows."""

    robot: str
    task: str
    goal: str
    fact: Fact
    text: str
    live: bool


TaskMutation = FactChanged | GoalChanged | PlanChanged | PredicateChanged | BindingChanged
