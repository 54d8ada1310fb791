"""The interface of an executor. Each call goes by the instruction's id, so any call may be repeated."""

from typing import Literal, Protocol, runtime_checkable

from waylog.connectors.notifier import Unreachable
from waylog.schemas.fields import Value
from waylog.schemas.task_events import ReportStatus
from waylog.schemas.task_records import InstructionIssued, RepairQueued


class ExecutorUnreachable(Unreachable):
    """The executor gave no usable answer. What it has done is unknown, and the call will be made again."""


class SkillOutcome(Value, frozen=True):
    """An executor's account of a skill: its status, whether the robot is at rest, and why it failed."""

    status: Literal["started", "finished", "failed"]
    stationary: bool = False
    reason: str | None = None

    @property
    def has_stopped(self) -> bool:
        """Whether the skill has ended and the robot is at rest."""
        return self.status != "started" and self.stationary


LOST_OUTCOME = SkillOutcome(
    "failed", stationary=True, reason="the executor no longer knows the skill; its process may have died"
)
"""The outcome of a skill that was begun and then forgotten. It costs an attempt, as it may be the cause."""


@runtime_checkable
class Executor(Protocol):
    """Whatever carries out instructions on a robot, such as a function, an HTTP service or Nav2."""

    def outcome(self, id: str) -> SkillOutcome | None:
        """Return how the instruction's skill stands, or None if the executor is not known to have had it.

        After None, the instruction may be given.
        """

    def check(self, instruction: InstructionIssued) -> None:
        """Raise `ExecutorUnreachable` if `start` is bound to, so that no start is logged in vain."""

    def start(self, instruction: InstructionIssued) -> None:
        """Begin the instruction's skill, without waiting for it to end."""

    def cancel(self, id: str) -> None:
        """Ask the skill to stop. `outcome` tells when it has."""

    def notice(self, repair: RepairQueued) -> None:
        """Tell the executor that a repair has been queued. This commands nothing."""

    def close(self) -> list[tuple[InstructionIssued, ReportStatus]]:
        """Shut down, and return how the skills ended whose outcomes no later connector could learn."""


@runtime_checkable
class InProcessExecutor(Executor, Protocol):
    """An executor whose skills run in the connector's process, and so die with it."""

    def was_offered(self, id: str) -> bool:
        """Return whether the instruction came to `check` here. If not, another process logged its start."""
