"""What a person, or a mapper, can put right. Each is a command on the ledger, like any other input."""

from typing import Annotated

from msgspec import Meta

from waylog.schemas.events import Event, Part, Worded
from waylog.schemas.fields import MAX_CORRECTED_POSES, Coordinate, Count, LabelText, Length, Name, Note, Time

Corner = Annotated[list[Coordinate], Meta(min_length=2, max_length=2)]


class Edit(Worded, frozen=True, kw_only=True):
    by: Name | None = None
    reason: Note | None = None


class ConfirmObject(Edit, frozen=True, tag="confirm"):
    object: Name


class RelabelObject(Edit, frozen=True, tag="relabel"):
    object: Name
    label: LabelText

    @property
    def texts(self) -> list[str]:
        return [self.label]


class ReportMissing(Edit, frozen=True, tag="missing"):
    object: Name


class RetractObject(Edit, frozen=True, tag="retract"):
    object: Name


class MergeObjects(Edit, frozen=True, tag="merge"):
    object: Name
    into: Name


class SplitObject(Edit, frozen=True, tag="split"):
    object: Name
    sightings: Annotated[tuple[Name, ...], Meta(min_length=1, max_length=100_000)]


class UndoEdit(Edit, frozen=True, tag="undo"):
    edit: Name


class NamePlace(Edit, frozen=True, tag="place"):
    """A `centre` with a `radius`, or a `polygon`. With neither, the name is forgotten."""

    name: Name
    centre: Corner | None = None
    radius: Length | None = None
    polygon: Annotated[list[Corner], Meta(min_length=3, max_length=1000)] | None = None

    def __post_init__(self) -> None:
        if (self.centre is None) != (self.radius is None) or (self.centre and self.polygon):
            raise ValueError("a place has a centre with a radius, or a polygon")


class BindEntity(Edit, frozen=True, tag="bind"):
    """Without an object, the entity is unbound."""

    entity: Name
    object: Name | None = None
    unique: bool = True
    """Whether a like thing seen elsewhere is this one, so long as the scope knows of no other."""


class Keyframe(Part, frozen=True):
    time: Time
    x: Coordinate
    y: Coordinate
    z: Coordinate | None = None
    yaw: Coordinate | None = None


class CorrectTrajectory(Edit, frozen=True, tag="correction"):
    """Where the robot really was, at some of its instants."""

    poses: Annotated[tuple[Keyframe, ...], Meta(min_length=1, max_length=MAX_CORRECTED_POSES)]


class Purge(Event, frozen=True, tag="purge"):
    """Erases the scope, or only its frames between two times. No file can bring one."""

    ends: dict[str, Count]
    """By "topic/partition", the offset below which records are meant."""
    frames: Annotated[list[float], Meta(min_length=2, max_length=2)] | None = None


ObjectEdit = (
    ConfirmObject | RelabelObject | ReportMissing | RetractObject | MergeObjects | SplitObject | UndoEdit
)
MapCommand = ObjectEdit | NamePlace | BindEntity | CorrectTrajectory | Purge
