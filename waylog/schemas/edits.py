"""What a person, or a mapper, can put right. Each is a command on the ledger, like any other input."""

from typing import Annotated

from msgspec import Meta

from waylog.schemas.events import Event, NestedRecord, TextEvent
from waylog.schemas.fields import (
    MAX_BASIS_SIGHTINGS,
    MAX_CORRECTED_POSES,
    Coordinate,
    Count,
    LabelText,
    Length,
    Name,
    Note,
    Time,
    Value,
)
from waylog.schemas.records import ObjectState
from waylog.schemas.settings import Settings

Corner = Annotated[list[Coordinate], Meta(min_length=2, max_length=2)]


class MapEdit(TextEvent, frozen=True, kw_only=True):
    by: Name | None = None
    reason: Note | None = None


class EditedObject(Value, frozen=True):
    """An object as the person who edited it saw it."""

    state: ObjectState
    sightings: Annotated[list[Name], Meta(max_length=MAX_BASIS_SIGHTINGS)]
    """The ids of its newest sightings, or none if they are not known."""


class EditBasis(Value, frozen=True):
    """What a person saw when making an edit, by which it is carried over to another grouping."""

    objects: Annotated[list[EditedObject], Meta(max_length=2)]
    last_sighting: Name | None
    """The scope's newest. The person cannot have seen any that came later."""
    settings: dict[str, float]
    was_applied: bool = False
    """Whether a fold has accepted the edit before, so that it must not be dropped in silence now."""

    def __post_init__(self) -> None:
        Settings().changed(self.settings)


class EditOfObjects(MapEdit, frozen=True, kw_only=True):
    """An edit that is about objects of the map."""

    basis: EditBasis | None = None

    @property
    def ids(self) -> list[str]:
        """The ids by which it names objects."""
        return [id for name in ("object", "into") if (id := getattr(self, name, None))]

    @property
    def anchor(self) -> str:
        """The id of one sighting that it is about."""
        seen = self.basis.objects[0].sightings if self.basis and self.basis.objects else []
        return next(iter([*seen[:1], *self.ids]), "")

    @property
    def was_applied(self) -> bool:
        return bool(self.basis and self.basis.was_applied)


class ConfirmObject(EditOfObjects, frozen=True, tag="confirm"):
    object: Name


class RelabelObject(EditOfObjects, frozen=True, tag="relabel"):
    object: Name
    label: LabelText

    @property
    def texts(self) -> list[str]:
        return [self.label]


class ReportMissing(EditOfObjects, frozen=True, tag="missing"):
    object: Name


class RetractObject(EditOfObjects, frozen=True, tag="retract"):
    object: Name


class MergeObjects(EditOfObjects, frozen=True, tag="merge"):
    object: Name
    into: Name


class SplitObject(EditOfObjects, frozen=True, tag="split"):
    object: Name
    sightings: Annotated[tuple[Name, ...], Meta(min_length=1, max_length=100_000)]


class UndoEdit(EditOfObjects, frozen=True, tag="undo"):
    edit: Name


class NamePlace(MapEdit, frozen=True, tag="place"):
    """A `centre` with a `radius`, or a `polygon`. With neither, the name is forgotten."""

    name: Name
    centre: Corner | None = None
    radius: Length | None = None
    polygon: Annotated[list[Corner], Meta(min_length=3, max_length=1000)] | None = None

    def __post_init__(self) -> None:
        if (self.centre is None) != (self.radius is None) or (self.centre and self.polygon):
            raise ValueError("a place has a centre with a radius, or a polygon")


class BindEntity(EditOfObjects, frozen=True, tag="bind"):
    """Without an object, the entity is unbound."""

    entity: Name
    object: Name | None = None
    unique: bool = True
    """Whether a like thing seen elsewhere is this one, so long as the scope knows of no other."""


class Keyframe(NestedRecord, frozen=True):
    time: Time
    x: Coordinate
    y: Coordinate
    z: Coordinate | None = None
    yaw: Coordinate | None = None


class CorrectTrajectory(MapEdit, frozen=True, tag="correction"):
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
