"""What the connector needs of an executor. All goes by the instruction's id, so any call may repeat."""

from typing import Literal, Protocol, runtime_checkable

from waylog.schemas.fields import Value
from waylog.schemas.task_events import ReportStatus
from waylog.schemas.task_records import InstructionIssued, RepairQueued


class ExecutorUnreachable(Exception):
    """The executor gave no usable answer. What it has done is unknown, and the call will be made again."""


class SkillOutcome(Value, frozen=True):
    status: Literal["started", "finished", "failed"]
    stationary: bool = False
    reason: str | None = None

    @property
    def has_stopped(self) -> bool:
        return self.status != "started" and self.stationary


LOST_OUTCOME = SkillOutcome(
    "failed", stationary=True, reason="the executor no longer knows the skill; its process may have died"
)
"""The outcome of a skill that was begun and then forgotten. It costs an attempt, as it may be the cause."""


@runtime_checkable
class Executor(Protocol):
    def outcome(self, id: str) -> SkillOutcome | None:
        """None if the executor is not known to have had the instruction, which may then be given."""

    def check(self, instruction: InstructionIssued) -> None:
        """Raises `ExecutorUnreachable` if `start` is bound to, so that no start is logged in vain."""

    def start(self, instruction: InstructionIssued) -> None: ...

    def cancel(self, id: str) -> None: ...

    def notice(self, repair: RepairQueued) -> None: ...

    def close(self) -> list[tuple[InstructionIssued, ReportStatus]]:
        """Returns how the skills ended whose outcomes no later connector could learn."""


@runtime_checkable
class InProcessExecutor(Executor, Protocol):
    """An executor whose skills run in the connector's process, and so die with it."""

    def was_offered(self, id: str) -> bool:
        """Whether the instruction came to `check` here. If not, another process logged its start."""
