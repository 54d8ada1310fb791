"""Workers that run side by side, in a thread each, so that folding goes on while a model runs."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Protocol, runtime_checkable

from typing_extensions import Self

from waylog.processors.counters import Counters
from waylog.topics.log import Interrupted

BUSY_POLL_SECONDS, IDLE_POLL_SECONDS = 0.005, 0.025
"""Between polls: for a while after the last work, and from then on."""
MAX_POLL_SECONDS = 0.2
IDLE_CHECK_SECONDS = 0.02
STOP_SECONDS = 8
MAX_ATTEMPTS = 5
MAX_BACKOFF_SECONDS = 5.0

logger = logging.getLogger(__name__)


class Worker(Protocol):
    """Anything that a `WorkerPool` can run, by calling `step` again and again."""

    def step(self) -> int:
        """Do the work that can be done now, and return how much that was. 0 means idle."""

    def close(self) -> None:
        """Release what the worker holds. It is not stepped again."""


@runtime_checkable
class BlockingWorker(Protocol):
    """A worker whose `step` may wait without end."""

    def interrupt(self) -> None:
        """From another thread, make a `step` that waits return soon."""


class WorkerPool:
    """A thread for each worker, which runs for the length of a `with` block.

    `starters` has, by role, the function that makes each worker. One that raises `Interrupted` is made anew,
    and starts from its last commit: always in a `service`, and otherwise until it has failed `MAX_ATTEMPTS`
    times in a row. Any other error stops them all, and the block gets it.
    """

    def __init__(
        self,
        starters: Mapping[str, Callable[[], Worker]],
        *,
        service: bool = False,
        counters: Counters | None = None,
    ) -> None:
        self._threads = [
            threading.Thread(target=self._run, args=item, daemon=True) for item in starters.items()
        ]
        self._service, self._counters = service, counters or Counters()
        self._stopping = threading.Event()
        self._errors: list[BaseException] = []
        self._busy_since: dict[str, float] = {}
        """By role, when the step began that a worker is in, unless its last one found nothing to do."""
        self._went_idle = threading.Event()
        self._workers: dict[str, Worker] = {}

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self._stopping.set()
        for worker in list(self._workers.values()):
            if isinstance(worker, BlockingWorker):
                worker.interrupt()
        # Someone who asks for a stop does not wait out a broker that is gone. A crash is safe.
        deadline = time.monotonic() + (1 if error_type is KeyboardInterrupt else STOP_SECONDS)
        for thread in self._threads:
            has_deadline = self._service or error_type is KeyboardInterrupt
            thread.join(max(0, deadline - time.monotonic()) if has_deadline else None)
        if error_type is None:
            self.wait(0)

    def wait(self, seconds: float) -> None:
        """Sleep for `seconds`, but raise a worker's error as soon as there is one."""
        if self._stopping.wait(seconds) and self._errors:
            raise self._errors[0]

    def wait_until_idle(self, seconds: float) -> bool:
        """As `wait`, but return early at a moment when no worker has anything to do. Say whether one came."""
        self.wait(IDLE_CHECK_SECONDS)
        self._went_idle.clear()
        is_idle = not self._busy_since or self._went_idle.wait(seconds - IDLE_CHECK_SECONDS)
        self.wait(0)
        return is_idle

    def _rest(self, role: str, last_work: float) -> None:
        """Wait between the polls of a worker that has nothing to do."""
        self._busy_since.pop(role, None)
        if not (others := list(self._busy_since.values())):
            self._went_idle.set()
        now = time.monotonic()
        seconds = BUSY_POLL_SECONDS if now < last_work + 2 else IDLE_POLL_SECONDS
        if others and not self._service:  # Each poll interrupts a long step, and a command is in no hurry.
            seconds = max(seconds, min((now - min(others)) / 2, MAX_POLL_SECONDS))
        self._stopping.wait(seconds)

    def _run(self, role: str, start: Callable[[], Worker]) -> None:
        """Step one worker until the pool stops, and restart it with a backoff when it is interrupted."""
        failures, last_work = 0, time.monotonic()
        while not self._stopping.is_set():
            try:
                with closing(start()) as worker:
                    self._workers[role] = worker
                    while not self._stopping.is_set():
                        self._busy_since[role] = time.monotonic()
                        if worker.step():
                            failures, last_work = 0, time.monotonic()
                        else:
                            self._rest(role, last_work)
            except BaseException as error:
                failures += 1
                if not isinstance(error, Interrupted) or (failures == MAX_ATTEMPTS and not self._service):
                    self._errors.append(error)
                    self._stopping.set()
                    self._went_idle.set()
                    return
                self._counters.add("restarts", role)
                details = {"role": role, "cause": str(error)}
                logger.warning("The %(role)s starts again from its last commit. %(cause)s", details)
                self._stopping.wait(min(0.1 * failures**2, MAX_BACKOFF_SECONDS))
