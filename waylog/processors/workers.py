"""Loops side by side, a thread each, so that folding goes on while the model runs."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Protocol, Self

IDLE_SECONDS = 0.005
LULL_SECONDS = 0.02
ABANDON_SECONDS = 1


class Stepper(Protocol):
    def step(self) -> int:
        """Do what can be done now. Returns how much that was."""

    def close(self) -> None: ...


class Workers:
    """Run for the length of a `with` block. One that raises stops them all, and the block gets its error."""

    def __init__(self, starters: Iterable[Callable[[], Stepper]]) -> None:
        self._threads = [threading.Thread(target=self._run, args=[start], daemon=True) for start in starters]
        self._stopping = threading.Event()
        self._errors: list[BaseException] = []
        self._busy: set[Stepper] = set()

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            # Ctrl-C does not wait out a broker that is gone. To be cut off is a crash, and those are safe.
            thread.join(ABANDON_SECONDS if kind is KeyboardInterrupt else None)
        if kind is None:
            self.wait(0)

    def wait(self, seconds: float) -> None:
        """Sleep, unless a worker has failed or does so meanwhile."""
        if self._stopping.wait(seconds) and self._errors:
            raise self._errors[0]

    def wait_for_lull(self, seconds: float) -> None:
        """As `wait`, but return early at a moment when no worker has anything to do."""
        deadline = time.monotonic() + seconds
        self.wait(LULL_SECONDS)
        while self._busy and time.monotonic() < deadline:
            self.wait(LULL_SECONDS)

    def _run(self, start: Callable[[], Stepper]) -> None:
        try:
            with closing(start()) as stepper:
                while not self._stopping.is_set():
                    self._busy.add(stepper)
                    if not stepper.step():
                        self._busy.discard(stepper)
                        self._stopping.wait(IDLE_SECONDS)
        except BaseException as error:
            self._errors.append(error)
            self._stopping.set()
