"""The map's records, such as objects and sightings, and the projector's mutations and rejects."""

from collections.abc import Sequence
from typing import Literal

from waylog.schemas.fields import Value

Position = tuple[float, float, float]
"""x, y and z, in metres."""
PositionSource = Literal["observer", "measured", "triangulated"]
"""How a position is known: it is where the robot stood, a label gave it, or bearings cross there."""
ObjectStatus = Literal["present", "missing", "retracted", "merged"]
PLACE_BAND = -0.25, 2.25
"""The heights that a place holds, in metres from its floor. Floors that are 2.5 m apart share none."""


class Ray(Value, frozen=True):
    """A line of sight from a camera towards an object whose distance is not known."""

    origin: Position
    """The camera's position in the map, in metres."""
    direction: Position
    """A unit vector in the map."""
    spread: float
    """The object's width, in metres for each metre along the ray."""


class Sighting(Value, frozen=True):
    """One detection of one object."""

    time: float
    """When the object was seen, in Unix seconds."""
    robot: str
    label: str
    score: float | None
    """The detector's confidence from 0 to 1, if it gave one."""
    source: str | None
    """The camera or program that reported it."""
    position_source: PositionSource
    """`measured` if the label gave a position, or `observer` if `position` is only where the robot stood."""
    position: Position
    """x, y and z in the map, in metres."""
    relative: Position
    """Metres forward, left and up from the robot, so that a corrected trajectory can move the sighting."""
    viewpoint: list[float] | None = None
    """The robot's recorded pose that is nearest in time: x and y in metres, and yaw in radians."""
    size: float | None = None
    """The object's width in metres, if it was measured."""
    ray: Ray | None = None
    """The line of sight to the object, if only its bearing is known."""
    box: list[float] | None = None
    """Left, top, right and bottom in the frame, in pixels."""
    id: str = ""
    """Made from its event's id, so it is the same in every replay."""
    extent: list[float] | None = None
    """The size along the map's x, y and z in metres, if it was measured."""
    duplicate_of: str | None = None
    """If it is a second box on one thing, the id of the frame's better one. The two count once."""

    @property
    def is_bare(self) -> bool:
        """Whether it is a label alone, with no position, bearing or box."""
        return self.position_source == "observer" and not (self.ray or self.box)

    @property
    def robot_height(self) -> float:
        """The z of the robot that saw it, in metres."""
        return self.position[2] - self.relative[2]

    @property
    def width(self) -> float:
        """The width in metres, from `size` or else from `extent`, or 0 if neither was measured."""
        return self.size or (max(self.extent[:2]) if self.extent else 0.0)


class ObjectState(Value, frozen=True):
    """An object in the map, as it is believed to be from its sightings and any edits."""

    id: str
    """The id of one of its sightings, normally the first."""
    label: str
    """The label that it is seen under most, or the one that a person gave or confirmed."""
    score: float
    """The highest detector score of its sightings, from 0 to 1. A sighting without one counts as 1.

    In the results of a search, it is what the search ranked by.
    """
    position: Position
    """x, y and z in the map, in metres."""
    position_source: PositionSource
    """How `position` is known.

    `measured`: labels gave it, as from depth. `triangulated`: bearings cross there. `observer`: it is only
    where the robot stood.
    """
    yaw: float
    """The robot's heading at the first sighting, in radians. It is not the object's own orientation."""
    sightings: int
    """How many times it has been detected."""
    first_seen: float
    """The time of its earliest sighting, in Unix seconds."""
    last_seen: float
    """The time of its latest sighting, in Unix seconds."""
    viewpoint: list[float] | None = None
    """Where to drive to see it: x and y in metres, and yaw in radians. The robot saw it from there."""
    status: ObjectStatus = "present"
    """Whether it is believed to be there, which is `present`.

    `missing`: its position was seen empty, or a person said that it is gone. `retracted`: a person said that
    it was never there. `merged`: it has become part of another object.
    """
    confirmed: bool = False
    """Whether a person has confirmed it."""
    confidence: float = 1.0
    """How sure Waylog is that it exists, from 0 to 1. Under 0.5 it is doubtful, and lists leave it out."""
    labels: dict[str, float] = {}
    """Each label that it was seen under, with its share of the sightings. Recent ones weigh more."""
    extent: list[float] | None = None
    """Its size along the map's x, y and z in metres, about `position`, if any sighting measured that."""
    moving: bool = False
    """Whether it is being tracked in motion."""


class Caption(Value, frozen=True):
    """A description of a scene, with the time and the pose at which a robot saw it."""

    text: str
    time: float
    """Unix seconds."""
    robot: str
    position: Position
    """Where the robot stood: x, y and z in the map, in metres."""
    yaw: float
    """The robot's heading, in radians."""


class Place(Value, frozen=True):
    """A named area of the map, which is a circle or a polygon."""

    name: str
    centre: list[float] | None
    """The circle's x and y in metres, or None for a polygon."""
    radius: float | None
    """The circle's radius in metres, or None for a polygon."""
    polygon: list[list[float]] | None
    """Each corner's x and y in metres, or None for a circle."""
    floor: float | None = None
    """The z of its floor in metres, or None if it spans all floors."""

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The least x and y, and then the greatest, of any point in it."""
        corners, radius = self.polygon or [self.centre or []], self.radius or 0.0
        xs, ys = zip(*corners, strict=True)
        return min(xs) - radius, min(ys) - radius, max(xs) + radius, max(ys) + radius

    def contains(self, point: Sequence[float]) -> bool:
        """Return whether a point is inside the place or on its edge.

        A place with a floor holds from 0.25 m below it to 2.25 m above it. A point with no z is tested on the
        floor plan alone. A polygon is tested by ray casting, with the even-odd rule.
        """
        if self.floor is not None and len(point) > 2:
            lowest, highest = PLACE_BAND
            if not lowest <= point[2] - self.floor < highest:
                return False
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


class IgnoredKind(Value, frozen=True):
    """A kind of thing that lists, counts and answers leave out."""

    text: str


class SynonymGroup(Value, frozen=True):
    """Words and phrases that name one kind of thing."""

    words: tuple[str, ...]


class Output(Value, frozen=True, kw_only=True, tag_field="type"):
    """The base of every record that the projector writes. Each names the ledger records that caused it."""

    offset: int
    """The offset of the ledger record whose fold gave this output."""
    causes: tuple[int, ...]
    """The offsets of all the ledger records that the output rests on."""


class Mutation(Output, frozen=True, kw_only=True):
    """The base of the outputs that record a change of belief.

    Each kind has a `before` and an `after`. None there means that the subject did not exist.
    """

    rule: str
    """The name of the rule that made the change."""
    rules_version: int


class ObjectChanged(Mutation, frozen=True, tag="object"):
    """A mutation that creates or changes an object."""

    before: ObjectState | None
    after: ObjectState
    sighting: Sighting | None
    """The sighting that this change added to the object, if any."""


class CaptionChanged(Mutation, frozen=True, tag="caption"):
    """A mutation that adds a caption, or moves one after a trajectory was corrected."""

    before: Caption | None
    after: Caption


class SettingsChanged(Mutation, frozen=True, tag="settings"):
    """A mutation of a scope's settings, with their values by name."""

    before: dict[str, float]
    after: dict[str, float]


class PlaceChanged(Mutation, frozen=True, tag="place"):
    """A mutation that names, reshapes or forgets a place."""

    before: Place | None
    after: Place | None


class IgnoredKindChanged(Mutation, frozen=True, tag="ignored"):
    """A mutation that ignores a kind of thing, or shows it again."""

    before: IgnoredKind | None
    after: IgnoredKind | None


class SynonymsChanged(Mutation, frozen=True, tag="synonym_group"):
    """A mutation that makes, changes or removes a group of synonyms."""

    before: SynonymGroup | None
    after: SynonymGroup | None


class Reject(Output, frozen=True, tag="reject"):
    """An output that says why an input was not accepted."""

    reason: str
    file: str | None
    line: int | None
    """The input's line in `file`, if it came from a file."""
    excerpt: str
    """A piece of the input, by which its author can recognise it. It may be empty."""
    fault: bool = False
    """Whether the record was set aside because a fold raised, and not for anything wrong with it."""
