"""How far a long fold of the ledger has come, and the log lines that say so."""

import logging
import time

from waylog.schemas.fields import Value
from waylog.topics.log import Interrupted

FIRST_REPORT_SECONDS, REPORT_SECONDS = 2.0, 10.0

logger = logging.getLogger(__name__)


class RebuildProgress(Value, frozen=True):
    """How far the projection has been folded again, as after an upgrade."""

    folded: int
    """The ledger offset that it has reached."""
    total: int
    """The ledger offset at which it is level with the log."""

    def __str__(self) -> str:
        return f"{self.folded:,} of {self.total:,} ledger records ({100 * self.folded // self.total}%)"


class Rebuilding(Interrupted):
    """The error for a query that does not wait for a rebuild to end."""

    def __init__(self, progress: RebuildProgress) -> None:
        self.progress = progress
        super().__init__(
            f"The projection is being rebuilt, and has folded {progress}. "
            "New events are kept meanwhile. Ask again when `status` shows no rebuild."
        )


class ProgressLog:
    """The log of one long fold or wait: a line now and then, and none if it is soon over."""

    def __init__(self, activity: str) -> None:
        self._activity, self._due = activity, time.monotonic() + FIRST_REPORT_SECONDS
        self._first: tuple[float, int] | None = None
        self._has_reported = False

    def update(self, progress: RebuildProgress) -> None:
        """Log the progress, with the time that is left at this pace, if a line is due."""
        now = time.monotonic()
        began, first = self._first = self._first or (now, progress.folded)
        if now < self._due and not (self._has_reported and progress.folded == progress.total):
            return
        self._due, self._has_reported, left = now + REPORT_SECONDS, True, ""
        if first < progress.folded < progress.total:
            seconds = (now - began) * (progress.total - progress.folded) / (progress.folded - first)
            left = (
                f", about {seconds:.0f} s left" if seconds < 120 else f", about {seconds / 60:.0f} min left"
            )
        details = {"folded": progress.folded, "total": progress.total}
        logger.info(f"{self._activity}: {progress}{left}.".replace("%", "%%"), details)
