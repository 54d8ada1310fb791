"""Numbered events that have arrived ahead of their turn."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field

from waylog.processors.validation import ValidatedInput
from waylog.schemas.fields import Ref

GAP_TIMEOUT_SECONDS = 5.0


@dataclass
class ReorderBuffer:
    """The waiting events of one source, lowest number and part first."""

    _heap: list[tuple[tuple[int, int], str, int, float, ValidatedInput]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self._heap)

    def add(self, place: tuple[int, int], arrival: ValidatedInput, now: float) -> None:
        heapq.heappush(self._heap, (place, arrival.input.topic, arrival.input.offset, now, arrival))

    @property
    def lowest(self) -> tuple[int, int]:
        return self._heap[0][0]

    def pop(self) -> ValidatedInput:
        return heapq.heappop(self._heap)[-1]

    def timed_out(self, now: float) -> bool:
        """Whether to stop waiting for the numbers below the lowest. A recording is always waited for."""
        *_, arrived, arrival = self._heap[0]
        return arrival.event.recording is None and now - arrived >= GAP_TIMEOUT_SECONDS

    def inputs(self) -> Iterator[Ref]:
        return (arrival.input for *_, arrival in self._heap)
