"""Sends the connector's reports and ticks: each once, and again if the fold left it out."""

import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from waylog.connectors.feed import AppendReceipt
from waylog.projections.views import RobotState, ScopeView
from waylog.schemas.ledger import InputEvent

FIRST_RESEND_SECONDS, MAX_RESEND_SECONDS = 1.0, 60.0


@dataclass
class SentReport:
    """The last event that was sent for a robot, and what has become of it."""

    key: Hashable
    receipt: AppendReceipt
    time: float
    resend_after: float
    is_folded: bool = False
    was_paused: bool = False
    is_due: bool = False
    """Whether it may be sent again."""


class ReportSender:
    """A sender of the connector's reports and ticks, which repeats one only if the fold left it out.

    It remembers the last event of each robot, so that a check of unchanged state does not repeat it.

    An event may be set aside as a fault, which pauses the task. It is sent again only once the task is open,
    since it may well be set aside again. A pause can come and go between two checks, so an event that was
    folded to no effect is sent again too, with exponential backoff.
    """

    def __init__(self, append: Callable[[list[InputEvent]], list[AppendReceipt]]) -> None:
        self._append = append
        self._last: dict[str, SentReport] = {}

    def refresh(self, view: ScopeView, robots: Iterable[RobotState]) -> None:
        """Learn what has become of the robots' last events, from the view on which the connector will act."""
        tasks = view.tasks
        for robot in robots:
            if sent := self._last.get(robot.name):
                names = robot.task, robot.running.instruction.task if robot.running else robot.task
                statuses = {tasks.named(name).status for name in names}
                is_open = "open" in statuses and "paused" not in statuses
                sent.is_folded = sent.receipt.is_folded(view)
                sent.was_paused |= "paused" in statuses
                has_waited = sent.is_folded and time.monotonic() >= sent.time + sent.resend_after
                sent.is_due = is_open and (sent.was_paused or has_waited)

    def is_folded(self, robot: str) -> bool:
        """Return whether the robot's last event had been folded at the last `refresh`."""
        return robot not in self._last or self._last[robot].is_folded

    def send(self, robot: str, key: Hashable, event: InputEvent, *, took_effect: bool) -> bool:
        """Append the event, unless it repeats the robot's last one needlessly. Returns whether it was sent.

        Events with equal keys say the same. `took_effect`: the task state already shows what this one says.
        """
        resend_after = FIRST_RESEND_SECONDS
        if (last := self._last.get(robot)) and last.key == key:
            if took_effect or not last.is_due:
                return False
            resend_after = min(2 * last.resend_after, MAX_RESEND_SECONDS)
        [receipt] = self._append([event])
        self._last[robot] = SentReport(key, receipt, time.monotonic(), resend_after)
        return True
