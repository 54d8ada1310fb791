"""A worker for what the node reads of its memory from time to time, away from its callbacks."""

import logging
import time
from collections.abc import Callable

from waylog.errors import WaylogError
from waylog.topics.log import Interrupted

logger = logging.getLogger(__name__)


class PeriodicTask:
    """A worker that calls a function each `seconds`, and logs a `WaylogError` instead of raising it.

    Its failure must not stop the recording. An outage is the forwarder's to report.
    """

    def __init__(self, work: Callable[[], None], seconds: float) -> None:
        self._work, self._seconds = work, seconds
        self._due, self._problem = 0.0, ""

    def step(self) -> int:
        """Call the function if it is due. Always returns 0, as it handles no records."""
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + self._seconds
            try:
                self._work()
                self._problem = ""
            except WaylogError as error:
                if not isinstance(error, Interrupted) and str(error) != self._problem:
                    logger.warning("The node cannot read its memory. %s", error)
                self._problem = str(error)
        return 0

    def close(self) -> None:
        """Do nothing, as it has opened nothing."""
