"""An executor that is a Python callable. Each call runs in a thread, and its return means a stopped robot."""

import inspect
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from waylog.connectors.executors.executor import SkillOutcome
from waylog.errors import InvalidInputError
from waylog.schemas.task_events import Fact, ReportStatus
from waylog.schemas.task_records import InstructionIssued, RepairQueued

CLOSE_SECONDS = 10

logger = logging.getLogger(__name__)
_orphaned_calls: dict[str, threading.Thread] = {}
"""By instruction id, the calls that did not return when their executor closed. Robots may be moving."""


@dataclass(frozen=True)
class Instruction:
    """One skill for the robot to carry out, as an executor function receives it."""

    id: str
    """New for each attempt."""
    robot: str
    task: str
    goal: str
    attempt: int
    """Which attempt at the goal this is, counted from 1."""
    text: str
    """What to do, in words."""
    expires: float
    """The time by which it must be begun, in Unix seconds."""
    steps: list[Fact]
    """The facts that the text asks to be made true, in order."""
    repair: bool
    """Whether it restores a goal that was withdrawn."""
    destination: list[float] | None = None
    """x and y in metres and yaw in radians, if the instruction is only to drive there."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Set when the robot should stop."""
    undo: list[Fact] = field(default_factory=list)
    """The facts that the text asks to be made false."""
    positions: dict[str, list[float]] = field(default_factory=dict)
    """x, y and z in metres of the things and places that it names, where the map has them."""


class FunctionExecutor:
    """An executor that calls a Python function, in a thread, for each instruction.

    The function must block until the robot is at rest. The skill fails if the function returns False, raises,
    or was cancelled.
    """

    def __init__(self, function: Callable[[Instruction], object]) -> None:
        if inspect.iscoroutinefunction(function):
            raise InvalidInputError(
                "An executor must block until the robot is at rest. Wrap an async one in asyncio.run."
            )
        self._function = function
        self._last_offered: dict[str, InstructionIssued] = {}
        self._outcomes: dict[str, SkillOutcome] = {}
        self._calls: dict[str, tuple[Instruction, threading.Thread]] = {}

    def outcome(self, id: str) -> SkillOutcome | None:
        if (thread := _orphaned_calls.get(id)) and thread.is_alive():
            return SkillOutcome("started")
        return self._outcomes.get(id)

    def check(self, instruction: InstructionIssued) -> None:
        """Note that the instruction is about to be given. A function is always there to take it."""
        self._last_offered[instruction.robot] = instruction

    def was_offered(self, id: str) -> bool:
        return any(instruction.id == id for instruction in self._last_offered.values())

    def start(self, instruction: InstructionIssued) -> None:
        names = (name for name in Instruction.__dataclass_fields__ if name != "cancelled")
        given = Instruction(**{name: getattr(instruction, name) for name in names})
        thread = threading.Thread(target=self._call, args=[given], daemon=True)
        self._outcomes[given.id], self._calls[given.id] = SkillOutcome("started"), (given, thread)
        thread.start()

    def cancel(self, id: str) -> None:
        if call := self._calls.get(id):
            call[0].cancelled.set()

    def notice(self, repair: RepairQueued) -> None:
        """Pass the repair to the function's `notice` attribute, if it has one."""
        try:
            getattr(self._function, "notice", lambda repair: None)(repair)
        except Exception:
            logger.exception("The executor failed on a notice, which commands nothing and is not sent again.")

    def close(self) -> list[tuple[InstructionIssued, ReportStatus]]:
        """Cancel the running calls, wait a while for each, and return how each robot's last skill ended."""
        cut_short = dict(self._calls)
        for call, _ in cut_short.values():
            call.cancelled.set()
        for call, thread in cut_short.values():
            thread.join(CLOSE_SECONDS)
            if thread.is_alive():
                logger.warning("The executor has not returned from %r, and may still be moving.", call.text)
                _orphaned_calls[call.id] = thread
        ended: list[tuple[InstructionIssued, ReportStatus]] = []
        for issued in self._last_offered.values():
            if (outcome := self._outcomes.get(issued.id)) is None:
                ended.append((issued, "dropped"))  # Never called, though its start may have been logged.
            elif outcome.has_stopped:
                ended.append((issued, "dropped" if issued.id in cut_short else outcome.status))
        return ended

    def _call(self, instruction: Instruction) -> None:
        """Run the function on the instruction, and store its outcome."""
        try:
            failed = self._function(instruction) is False or instruction.cancelled.is_set()
            outcome = SkillOutcome("failed" if failed else "finished", stationary=True)
        except BaseException as error:  # Even an exit ends only this thread, and must be reported.
            logger.exception("The executor failed on %r.", instruction.text)
            outcome = SkillOutcome("failed", stationary=True, reason=repr(error))
        self._outcomes[instruction.id] = outcome
        del self._calls[instruction.id]
