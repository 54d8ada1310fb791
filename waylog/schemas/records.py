"""What the projector writes: mutations of the graph, the captions and the settings, and rejects."""

from collections.abc import Sequence
from typing import Literal

from waylog.schemas.fields import Value

Position = tuple[float, float, float]
PositionSource = Literal["observer", "measured", "triangulated"]
ObjectStatus = Literal["present", "missing", "retracted", "merged"]


class Ray(Value, frozen=True):
    """From a camera towards an object whose distance is not known."""

    origin: Position
    direction: Position
    spread: float
    """The object's width, in metres for each metre along the ray."""


class Sighting(Value, frozen=True):
    time: float
    robot: str
    label: str
    score: float | None
    source: str | None
    position_source: PositionSource
    position: Position
    relative: Position
    """Forward, left and up from the robot, so that a corrected trajectory can move the sighting."""
    viewpoint: list[float] | None = None
    """x, y and yaw of the robot's recorded pose that is nearest in time."""
    size: float | None = None
    ray: Ray | None = None
    box: list[float] | None = None
    id: str = ""
    """From its event's id, so it is the same in every replay."""


class ObjectState(Value, frozen=True):
    id: str
    label: str
    score: float
    position: Position
    position_source: PositionSource
    yaw: float
    sightings: int
    first_seen: float
    last_seen: float
    viewpoint: list[float] | None = None
    """Where to drive to see it: x, y and yaw."""
    status: ObjectStatus = "present"
    confirmed: bool = False


class Caption(Value, frozen=True):
    text: str
    time: float
    robot: str
    position: Position
    yaw: float


class Place(Value, frozen=True):
    name: str
    centre: list[float] | None
    radius: float | None
    polygon: list[list[float]] | None

    def contains(self, point: Sequence[float]) -> bool:
        """Whether a point is inside the place or on its edge, whatever its height."""
        x, y = point[:2]
        if self.centre and self.radius:
            dx, dy = x - self.centre[0], y - self.centre[1]
            return dx * dx + dy * dy <= self.radius * self.radius
        corners = self.polygon or []
        is_inside = False
        for (ax, ay), (bx, by) in zip(corners, [*corners[1:], *corners[:1]], strict=True):
            side = (bx - ax) * (y - ay) - (by - ay) * (x - ax)
            if side == 0 and min(ax, bx) <= x <= max(ax, bx) and min(ay, by) <= y <= max(ay, by):
                return True
            is_inside ^= (ay > y) != (by > y) and (side > 0) == (by > ay)
        return is_inside


class Output(Value, frozen=True, kw_only=True, tag_field="type"):
    offset: int
    """The ledger record whose fold gave this output."""
    causes: tuple[int, ...]
    """Every ledger record that the output rests on."""


class Mutation(Output, frozen=True, kw_only=True):
    """A change of belief. Each kind has a `before` and an `after`."""

    rule: str
    rules_version: int


class ObjectChanged(Mutation, frozen=True, tag="object"):
    before: ObjectState | None
    after: ObjectState
    sighting: Sighting | None


class CaptionChanged(Mutation, frozen=True, tag="caption"):
    before: Caption | None
    after: Caption


class SettingsChanged(Mutation, frozen=True, tag="settings"):
    before: dict[str, float]
    after: dict[str, float]


class PlaceChanged(Mutation, frozen=True, tag="place"):
    before: Place | None
    after: Place | None


class Reject(Output, frozen=True, tag="reject"):
    reason: str
    file: str | None
    line: int | None
    excerpt: str
    fault: bool = False
    """Whether the record was set aside because a fold raised, and not for anything wrong with it."""
