"""A robot at a rendered table. It does as it is told, and only the camera tells Waylog the outcome."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from waylog.api.memory import Memory
from waylog.evaluation.clips.renderer import PixelPoint
from waylog.evaluation.clips.table import JsonFrame, RenderedTable
from waylog.queries.tasks import TaskView


@contextmanager
def temporary_memory() -> Iterator[Memory]:
    """A memory of its own, whatever log the user has set up."""
    with (
        tempfile.TemporaryDirectory(prefix="waylog-") as home,
        Memory(home, scope="clip", kafka="", milvus="") as memory,
    ):
        yield memory


class SimulatedRobot:
    def __init__(self, memory: Memory, table: RenderedTable, places: Mapping[str, PixelPoint]) -> None:
        self._memory, self._table, self._places = memory, table, places
        self.done: list[dict[str, Any]] = []

    @property
    def task(self) -> TaskView:
        return self._memory.tasks().tasks[0]

    def film(self, frames: list[JsonFrame]) -> None:
        self._memory.append(*({**each, "detections": []} for each in frames))

    def obey(self) -> bool:
        """Carry out the active instruction, if there is one."""
        if not self.task.active:
            return False
        *_, issued = self._memory.log("instructions")
        self.done.append(instruction := issued.value)
        self.film([frame for step in instruction["steps"] for frame in self._step(*step)])
        whose = {name: instruction[name] for name in ("task", "goal")}
        self._memory.append(
            {"type": "report", "time": self._table.time, "status": "finished", "stationary": True, **whose}
        )
        return True

    def _step(self, predicate: str, thing: str, target: str = "") -> list[JsonFrame]:
        if predicate == "inside":
            return self._table.put_in(thing, target)
        return self._table.carry(thing, self._places[target]) if predicate == "at" else self._table.rest()
