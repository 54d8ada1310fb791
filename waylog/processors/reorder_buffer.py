"""Numbered events that have arrived ahead of their turn."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field

from waylog.processors.validation import ValidatedInput
from waylog.schemas.fields import Ref

GAP_TIMEOUT_SECONDS = 5.0


@dataclass
class ReorderBuffer:
    """One source's events that wait for earlier ones. They leave with the lowest number and part first."""

    _heap: list[tuple[tuple[int, int], str, int, float, ValidatedInput]] = field(default_factory=list)
    """Each item has the number and part, the input's topic and offset, the time of arrival, and the input."""

    def __bool__(self) -> bool:
        return bool(self._heap)

    def add(self, turn: tuple[int, int], arrival: ValidatedInput, now: float) -> None:
        """Hold an input that arrived at `now`. `turn` is its number and its part."""
        heapq.heappush(self._heap, (turn, arrival.input.topic, arrival.input.offset, now, arrival))

    @property
    def lowest(self) -> tuple[int, int]:
        """The number and part of the first input in line."""
        return self._heap[0][0]

    def pop(self) -> ValidatedInput:
        """Remove and return the first input in line."""
        return heapq.heappop(self._heap)[-1]

    def timed_out(self, now: float) -> bool:
        """Return whether to stop waiting for the numbers below the lowest. A recording never times out."""
        *_, arrived, arrival = self._heap[0]
        return arrival.event.recording is None and now - arrived >= GAP_TIMEOUT_SECONDS

    def inputs(self) -> Iterator[Ref]:
        """Yield the log address of every input that is held."""
        return (arrival.input for *_, arrival in self._heap)
