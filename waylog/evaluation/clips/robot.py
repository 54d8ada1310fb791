"""A robot at a rendered table. It does as it is told, and only the camera tells Waylog the outcome."""

from collections.abc import Mapping
from typing import Any

from waylog.api.memory import Memory
from waylog.evaluation.clips.renderer import PixelPoint
from waylog.evaluation.clips.table import JsonFrame, RenderedTable
from waylog.queries.tasks import TaskSummary
from waylog.schemas.task_records import GoalState


class SimulatedRobot:
    """A robot that carries out Waylog's instructions on a rendered table, and sends it the frames."""

    def __init__(self, memory: Memory, table: RenderedTable, places: Mapping[str, PixelPoint]) -> None:
        self._memory, self.table, self._places = memory, table, places
        self.done: list[dict[str, Any]] = []
        """The instructions that it has carried out."""

    @property
    def task(self) -> TaskSummary:
        """The present state of the memory's only task."""
        return self._memory.tasks().tasks[0]

    def film(self, frames: list[JsonFrame]) -> None:
        """Append frames to the memory, with empty detections so that no model runs."""
        self._memory.append(*({**frame, "detections": []} for frame in frames))

    def obey(self) -> bool:
        """Carry out the active instruction and report it finished. Return False if there is none.

        An idle robot goes on filming while a goal is in doubt, as an instruction may come of that.
        """
        while not (task := self.task).active and any(_is_in_doubt(goal) for goal in task.goals):
            self.film(self.table.rest())
        if not task.active:
            return False
        *_, issued = self._memory.log("instructions")
        self.done.append(instruction := issued.value)
        self.film([frame for step in instruction["steps"] for frame in self._step(*step)])
        report = {"type": "report", "time": self.table.time, "status": "finished", "stationary": True}
        self._memory.append({**report, "task": instruction["task"], "goal": instruction["goal"]})
        return True

    def _step(self, predicate: str, entity: str, target: str = "") -> list[JsonFrame]:
        """Make one fact true on the table, and return the frames that show it."""
        if predicate == "inside":
            return self.table.put_in(entity, target)
        return self.table.carry(entity, self._places[target]) if predicate == "at" else self.table.rest()


def _is_in_doubt(goal: GoalState) -> bool:
    return (goal.reason or "").startswith("in doubt")
