"""The robot's map as a floor plan, taken seldom enough that a mapper cannot fill the log or the uplink."""

import logging
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from waylog.connectors.ros2.messages.occupancy import floor_plan_of, grid_placement
from waylog.connectors.ros2.messages.transforms import TransformBuffer
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.connectors.ros2.node.timestamps import ReceiptTime
from waylog.schemas.floor_plans import SetFloorPlan
from waylog.schemas.ledger import SourceEvent

MIN_SECONDS = 30.0
BYTES_PER_SECOND = 100
"""What plans may cost on average, which is about what the poses of a standing robot do."""

logger = logging.getLogger(__name__)


class FloorPlanSampler:
    """A rate limiter of occupancy grids. It passes the first, and then the newest whenever one is due.

    The larger a plan, the longer the next one waits. A grid that has not changed is never passed on.
    """

    def __init__(
        self, parameters: NodeParameters, transforms: TransformBuffer, alignment: FrameAlignment
    ) -> None:
        self._parameters, self._transforms, self._alignment = parameters, transforms, alignment
        self._newest: tuple[str, Any] | None = None
        self._sent: SetFloorPlan | None = None
        self._due = -math.inf
        self._warn_once = lru_cache(100)(logger.warning)

    def is_due(self, receipt: ReceiptTime) -> bool:
        """Return whether a grid is wanted. Until then none need be decoded."""
        return receipt.arrived >= self._due

    def hurry(self) -> None:
        """Make the next grid due now, as the node is about to stop."""
        self._due = -math.inf

    def take(self, topic: str, message: Any, receipt: ReceiptTime) -> None:
        self._newest = topic, message

    def ready(self, receipt: ReceiptTime) -> Iterator[SourceEvent]:
        """Yield the newest grid in the scope's coordinate frame, if it is due and the poses fit the scope."""
        run = self._alignment.run
        is_placed = self._parameters.pose or (run and not self._alignment.problem)
        if not (self._newest and is_placed and self.is_due(receipt)):
            return
        topic, message = self._newest
        self._due = receipt.arrived + MIN_SECONDS
        try:
            placement = grid_placement(message, run.frame if run else None, self._transforms)
            self._newest = None  # Until here it is kept, as tf may yet bring the link that it lacks.
            plan = floor_plan_of(topic, message, placement)
        except ValueError as error:
            self._warn_once("The floor plan on %s is left out, as %s.", topic, str(error))
            return
        if not plan or (self._sent and (plan.grid, plan.floor) == (self._sent.grid, self._sent.floor)):
            return
        assert plan.grid
        self._sent = plan
        self._due = receipt.arrived + max(MIN_SECONDS, len(plan.grid.cells) / BYTES_PER_SECOND)
        yield from self._alignment.align(replace(plan, robot=self._parameters.robot))
