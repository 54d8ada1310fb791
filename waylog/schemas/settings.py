"""A scope's thresholds. They change only through the ledger, so a rebuild meets them as they were."""

from collections.abc import Mapping
from typing import Annotated, Self

import msgspec
from msgspec import Meta

from waylog.schemas.fields import Fraction, Value

Metres = Annotated[float, Meta(ge=0, le=1e6)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]


class Settings(Value, frozen=True, rename=lambda field: field.replace("_", ".", 1)):
    graph_radius: Metres = 5.0
    graph_similarity: Fraction = 0.75
    graph_tolerance: Metres = 0.25
    graph_baseline: Metres = 0.3
    graph_range: Annotated[float, Meta(gt=0, le=1000)] = 30.0
    graph_sight: Annotated[float, Meta(ge=0, le=60)] = 5.0
    graph_absences: Annotated[int, Meta(ge=1, le=1000)] = 3
    graph_moves: Annotated[int, Meta(ge=1, le=1000)] = 2
    pose_gap: Seconds = 5.0
    pose_wait: Seconds = 60.0
    clock_lead: Annotated[float, Meta(ge=0, le=1e12)] = 86_400.0
    search_synonym: Fraction = 0.8
    search_similar: Fraction = 0.45
    search_near: Metres = 2.0
    gate_confidence: Fraction = 0.8
    gate_spacing: Seconds = 0.25
    gate_window: Seconds = 10.0
    gate_gripper: Fraction = 0.5
    gate_operator: Fraction = 0.0
    task_attempts: Annotated[int, Meta(ge=1, le=1_000_000)] = 3
    task_repairs: Annotated[int, Meta(ge=0, le=1_000_000)] = 10
    task_settle: Seconds = 5.0
    task_expiry: Seconds = 300.0
    task_timeout: Seconds = 300.0
    task_reach: Metres = 3.0
    task_arrival: Metres = 0.5

    def by_name(self) -> dict[str, float]:
        values: dict[str, float] = msgspec.to_builtins(self)
        return values

    def non_default(self) -> dict[str, float]:
        """Return the settings that are not at their defaults."""
        defaults = type(self)().by_name()
        return {name: float(value) for name, value in self.by_name().items() if value != defaults[name]}

    def grouping(self) -> dict[str, float]:
        """Return the settings that decide whether a sighting is of a known object."""
        return {
            name: self.by_name()[name] for name in ("graph.radius", "graph.similarity", "graph.tolerance")
        }

    def changed(self, values: Mapping[str, object]) -> Self:
        """These settings with some replaced. Raises `ValueError` for an unknown name or a bad value."""
        current = self.by_name()
        for name in values:
            if name not in current:
                raise ValueError(f"there is no setting {name!r}; the settings are {', '.join(current)}")
        return msgspec.convert({**current, **values}, type(self), strict=False)
