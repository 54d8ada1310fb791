"""Real time for a fold, which has no clock: whoever waits for a time asks here when to send its tick."""

import time


class Silence:
    """How long each of some clocks has stood still. A tick is due once that would have taken it to a time.

    The count begins anew whenever a clock moves, and after a restart, so a backlog never counts as silence.
    """

    def __init__(self) -> None:
        self._still_since: dict[str, tuple[float, float]] = {}
        """By name, what a clock reads, and the monotonic time since which it has read that."""

    def watch(self, readings: dict[str, float]) -> dict[str, float]:
        """Take what each clock reads, and return what it would read had it run on. Others are forgotten."""
        now, earlier = time.monotonic(), self._still_since
        self._still_since = {
            name: earlier[name] if name in earlier and earlier[name][0] == reading else (reading, now)
            for name, reading in readings.items()
        }
        return {name: reading + (now - since) for name, (reading, since) in self._still_since.items()}

    def restart(self, name: str) -> None:
        """Begin a clock's count anew, as its tick is on the way."""
        del self._still_since[name]
