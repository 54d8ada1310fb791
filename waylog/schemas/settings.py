"""A scope's thresholds. They change only through the ledger, so a rebuild meets them as they were."""

from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta
from typing_extensions import Self

from waylog.schemas.fields import Fraction, Value

Metres = Annotated[float, Meta(ge=0, le=1e6)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]


class Settings(Value, frozen=True, rename=lambda field: field.replace("_", ".", 1)):
    """A scope's thresholds. Users write each name with a dot, as `graph.radius` for `graph_radius`."""

    graph_radius: Metres = 5.0
    """The distance within which a label can match an object."""
    graph_similarity: Fraction = 0.75
    """The cosine that a label must exceed to match an object."""
    graph_tolerance: Metres = 0.25
    """The distance within which two positions of one kind of object always match."""
    graph_baseline: Metres = 0.3
    """How far the camera must move sideways before bearings give a position."""
    graph_range: Annotated[float, Meta(gt=0, le=1000)] = 30.0
    """The farthest that a triangulated object may be from the camera, in metres."""
    graph_sight: Annotated[float, Meta(ge=0, le=60)] = 5.0
    """The farthest at which a view can show that a position is empty, in metres."""
    graph_absences: Annotated[int, Meta(ge=1, le=1000)] = 3
    """How many empty views make an object missing."""
    graph_moves: Annotated[int, Meta(ge=1, le=1000)] = 2
    """How many sightings elsewhere show that a bound object has moved."""
    graph_floor: Metres = 1.8
    """The difference in a robot's height beyond which it is on another floor."""
    graph_doubt: Annotated[float, Meta(ge=0, le=1000)] = 1.0
    """The weight of the frames that look at an object and do not report it. With 0, they do not count."""
    graph_track: Seconds = 2.5
    """The longest gap between two sightings of an object that is tracked in motion. With 0, none is."""
    pose_gap: Seconds = 5.0
    """The longest gap between two poses that is interpolated."""
    pose_wait: Seconds = 60.0
    """How much longer an observation waits for a late pose."""
    clock_lead: Annotated[float, Meta(ge=0, le=1e12)] = 86_400.0
    """The most seconds by which an event may be ahead of both the sequencer's clock and its scope."""
    search_synonym: Fraction = 0.8
    """The cosine at which a search takes two words to mean the same."""
    search_similar: Fraction = 0.45
    """The cosine at which a text is a near miss."""
    search_near: Metres = 2.0
    """The distance that `find --near` allows."""
    gate_confidence: Fraction = 0.8
    """The least confidence of evidence from vision."""
    gate_spacing: Seconds = 0.25
    """The shortest time between the two observations that vision needs for a fact."""
    gate_window: Seconds = 10.0
    """The longest time between those two observations."""
    gate_dwell: Seconds = 6.0
    """How long `careful` evidence must last before it changes a goal. With 0, it need not last."""
    gate_gripper: Fraction = 0.5
    """The least confidence of evidence from the gripper."""
    gate_operator: Fraction = 0.0
    """The least confidence of evidence from an operator."""
    task_attempts: Annotated[int, Meta(ge=1, le=1_000_000)] = 3
    """How many fruitless attempts fail a goal."""
    task_repairs: Annotated[int, Meta(ge=0, le=1_000_000)] = 10
    """How many withdrawals a goal survives."""
    task_settle: Seconds = 5.0
    """The event time to wait for evidence after a skill has finished."""
    task_expiry: Seconds = 300.0
    """The time within which an instruction must be begun."""
    task_timeout: Seconds = 300.0
    """The time after which a running skill is cancelled."""
    task_reach: Metres = 3.0
    """The distance from a bound object's viewpoint beyond which its repair starts with a drive."""
    task_arrival: Metres = 0.5
    """The distance from its destination within which a drive has arrived."""

    def by_name(self) -> dict[str, float]:
        """Return every setting's value by its dotted name."""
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
        """Return a copy with some values replaced. Raises `ValueError` for a bad name or value."""
        current = self.by_name()
        for name in values:
            if name not in current:
                raise ValueError(f"there is no setting {name!r}; the settings are {', '.join(current)}")
        return msgspec.convert({**current, **values}, type(self), strict=False)
