"""The plan of each floor. It is only drawn, and no rule reads it."""

from collections.abc import Iterator

from waylog.projections.outputs import UnknownName
from waylog.projections.store.tables import TableStore
from waylog.schemas.floor_plans import FloorPlan, SetFloorPlan
from waylog.schemas.settings import Settings


class FloorPlanTable:
    """The floor plans of one scope, lowest first. Their cells have rows of their own, read only to draw."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._plans = store.table(scope, "floor plans", FloorPlan)
        self._cells = store.archive(scope, "floor plan cells", bytes)

    def __iter__(self) -> Iterator[FloorPlan]:
        return self._plans.scan()

    def of_floor(self, floor: float, settings: Settings) -> FloorPlan | None:
        """Return the plan that is nearest to a height, if it is within `graph.floor`."""
        near = (plan for plan in self if abs(plan.floor - floor) <= settings.graph_floor)
        return min(near, key=lambda plan: abs(plan.floor - floor), default=None)

    def cells(self, plan: FloorPlan) -> bytes:
        """Return a plan's cells, compressed as its event had them."""
        return self._cells[plan.floor,]

    def set(self, command: SetFloorPlan, settings: Settings) -> tuple[FloorPlan | None, FloorPlan | None]:
        """Set or forget a floor's plan, and return it as it was before and after."""
        before, after = self.of_floor(command.floor, settings), command.summary
        if not (before or after):
            raise UnknownName(f"there is no plan of the floor at z = {command.floor:g} to forget")
        if before and command.from_robot and not before.from_robot:
            return before, before
        if before:
            self._plans.put((before.floor,), None)
            self._cells.put((before.floor,), None)
        self._plans.put((command.floor,), after)
        self._cells.put((command.floor,), command.grid.cells if command.grid else None)
        return before, after
