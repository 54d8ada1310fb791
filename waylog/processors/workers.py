"""Loops side by side, a thread each, so that folding goes on while the model runs."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Protocol, Self

from waylog.processors.counters import Counters
from waylog.topics.log import Interrupted

BUSY_POLL_SECONDS, IDLE_POLL_SECONDS = 0.005, 0.025
"""Between polls: for a while after the last work, and from then on."""
IDLE_CHECK_SECONDS = 0.02
STOP_SECONDS = 8
ATTEMPTS = 5
MAX_BACKOFF_SECONDS = 5.0

logger = logging.getLogger(__name__)


class Worker(Protocol):
    def step(self) -> int:
        """Do what can be done now. Returns how much that was."""

    def close(self) -> None: ...


class WorkerPool:
    """Run for the length of a `with` block, by role.

    One that is interrupted starts again from its last commit: always in a `service`, and otherwise
    a few times. Any other error stops them all, and the block gets it.
    """

    def __init__(
        self,
        starters: Mapping[str, Callable[[], Worker]],
        *,
        service: bool = False,
        tally: Counters | None = None,
    ) -> None:
        self._threads = [
            threading.Thread(target=self._run, args=item, daemon=True) for item in starters.items()
        ]
        self._service, self._tally = service, tally or Counters()
        self._stopping = threading.Event()
        self._errors: list[BaseException] = []
        self._busy: set[str] = set()

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._stopping.set()
        # Someone who asks for a stop does not wait out a broker that is gone. A crash is safe.
        deadline = time.monotonic() + (1 if kind is KeyboardInterrupt else STOP_SECONDS)
        for thread in self._threads:
            asked = self._service or kind is KeyboardInterrupt
            thread.join(max(0, deadline - time.monotonic()) if asked else None)
        if kind is None:
            self.wait(0)

    def wait(self, seconds: float) -> None:
        """Sleep, unless a worker has failed or does so meanwhile."""
        if self._stopping.wait(seconds) and self._errors:
            raise self._errors[0]

    def wait_until_idle(self, seconds: float) -> None:
        """As `wait`, but return early at a moment when no worker has anything to do."""
        deadline = time.monotonic() + seconds
        self.wait(IDLE_CHECK_SECONDS)
        while self._busy and time.monotonic() < deadline:
            self.wait(IDLE_CHECK_SECONDS)

    def _run(self, role: str, start: Callable[[], Worker]) -> None:
        failures, worked = 0, time.monotonic()
        while not self._stopping.is_set():
            try:
                with closing(start()) as stepper:
                    while not self._stopping.is_set():
                        self._busy.add(role)
                        if stepper.step():
                            failures, worked = 0, time.monotonic()
                        else:
                            self._busy.discard(role)
                            self._stopping.wait(
                                BUSY_POLL_SECONDS if time.monotonic() < worked + 2 else IDLE_POLL_SECONDS
                            )
            except BaseException as error:
                failures += 1
                if not isinstance(error, Interrupted) or (failures == ATTEMPTS and not self._service):
                    self._errors.append(error)
                    self._stopping.set()
                    return
                self._tally.add("restarts", role)
                details = {"role": role, "cause": str(error)}
                logger.warning("The %(role)s starts again from its last commit. %(cause)s", details)
                self._stopping.wait(min(0.1 * failures**2, MAX_BACKOFF_SECONDS))
