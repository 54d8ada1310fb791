"""What `waylog floor-plan`, `waylog plot` and the viewer need of floor plans, beyond the Python API."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from waylog.api import arguments, edits, recordings
from waylog.api.memory import Memory
from waylog.errors import NotFoundError
from waylog.schemas.floor_plans import FloorPlan


class FloorPlans:
    """The floor plans of one memory."""

    def __init__(self, memory: Memory) -> None:
        self._handle = memory._handle

    def all(self) -> list[FloorPlan]:
        """Return the plans, lowest first."""
        with self._handle.view() as view:
            return list(view.map.floor_plans())

    def with_cells(self, floor: float) -> tuple[FloorPlan, bytes]:
        """Return the plan of the floor at a height, and its cells as zlib has compressed them."""
        with self._handle.view() as view:
            if plan := view.map.floor_plan(arguments.floor(floor)):
                return plan, view.map.floor_plan_cells(plan)
        raise NotFoundError(f"There is no plan of the floor at z = {floor:g}.")

    def to_plot(self, floor: float | None) -> tuple[FloorPlan, bytes] | None:
        """Return a floor's plan with its cells, if it has one. Without a floor, the scope's only plan."""
        if floor is None:
            plans = self.all()
            return self.with_cells(plans[0].floor) if len(plans) == 1 else None
        with suppress(NotFoundError):
            return self.with_cells(floor)
        return None

    def set(self, path: Path, floor: float | None, origin: str | None, topic: str | None) -> None:
        """Set the plan in a map file, or those in a bag. With a `floor`, a bag gives only its last."""
        private = self._handle.components.privacy.is_on
        options = arguments.ingest_options(origin=origin, floor_plan=topic, cameras="none", private=private)
        plans = recordings.read_floor_plans(path, options)
        for plan in plans if floor is None else [replace(plans[-1], floor=arguments.floor(floor))]:
            recordings.set_floor_plan(self._handle, plan)

    def forget(self, floor: float) -> None:
        """Forget the plan of the floor at a height."""
        self._handle.command("floor_plan", floor=arguments.floor(floor), by=edits.current_user())
