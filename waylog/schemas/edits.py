"""The commands by which a person or a SLAM system corrects the map. They enter the ledger like any input."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace
from typing_extensions import Self

from waylog.schemas import fields
from waylog.schemas.events import Event, NestedRecord, TextEvent
from waylog.schemas.records import ObjectState
from waylog.schemas.settings import Settings

Corner = Annotated[list[fields.Coordinate], Meta(min_length=2, max_length=2)]
"""x and y in the map, in metres."""
OtherObjects = Annotated[tuple[fields.Name, ...], Meta(max_length=fields.MAX_EDITED_OBJECTS - 1)]
"""The ids of more objects to edit alike. The edit applies to all of its objects or to none."""


class MapEdit(TextEvent, frozen=True, kw_only=True):
    """The base of the commands that change the map, with who gave the command and why."""

    by: fields.Name | None = None
    reason: fields.Note | None = None


class EditedObject(fields.Value, frozen=True):
    """An object as the person who edited it saw it."""

    state: ObjectState
    sightings: Annotated[list[fields.Name], Meta(max_length=fields.MAX_BASIS_SIGHTINGS)]
    """The ids of its newest sightings, or none if they are not known."""
    is_thinned: bool = False
    """Whether the list ends where retention had dropped older ones."""


class EditBasis(fields.Value, frozen=True):
    """What a person saw when making an edit.

    It lets the edit be carried over when other rules or settings group the sightings into other objects.
    """

    objects: Annotated[list[EditedObject], Meta(max_length=fields.MAX_EDITED_OBJECTS)]
    last_sighting: fields.Name | None
    """The id of the scope's newest sighting. The person cannot have seen any that came later."""
    settings: dict[str, float]
    """The settings by which sightings were then grouped into objects."""
    was_applied: bool = False
    """Whether a fold has accepted the edit before, so that it must not be dropped in silence now."""

    def __post_init__(self) -> None:
        Settings().changed(self.settings)


def basis_limit(objects: int) -> int:
    """Return the most sightings that the basis of an edit of so many objects lists for each."""
    return 2 * fields.MAX_BASIS_SIGHTINGS // max(2, objects)


class EditOfObjects(MapEdit, frozen=True, kw_only=True):
    """The base of the edits that are about objects of the map, and so may have a basis."""

    basis: EditBasis | None = None

    @property
    def ids(self) -> list[str]:
        """The ids of the objects that the edit names."""
        named = [id for name in ("object", "into") if (id := getattr(self, name, None))]
        return [*named, *getattr(self, "others", ())]

    def with_object_ids(self, new_id: Callable[[str], str]) -> Self:
        """Return the edit with each of its `ids` replaced."""
        named = {name: new_id(id) for name in ("object", "into") if (id := getattr(self, name, None))}
        others = tuple(map(new_id, getattr(self, "others", ())))
        return replace(self, **named, **({"others": others} if others else {}))

    @property
    def anchors(self) -> list[str]:
        """For each object of the edit, the id of one of its sightings if known, or else its own."""
        known = self.basis.objects if self.basis else []
        return [(edited.sightings or [edited.state.id])[0] for edited in known] or self.ids

    @property
    def texts(self) -> list[str]:
        """The labels that the person saw. An edit may fix one in a scope that lacks its sightings."""
        return [edited.state.label for edited in self.basis.objects] if self.basis else []

    @property
    def was_applied(self) -> bool:
        """Whether a fold has accepted the edit before."""
        return bool(self.basis and self.basis.was_applied)


class ConfirmObject(EditOfObjects, frozen=True, tag="confirm"):
    """An edit that says that an object is right. It keeps its label, and leaves the review list."""

    object: fields.Name
    others: OtherObjects = ()


class RelabelObject(EditOfObjects, frozen=True, tag="relabel"):
    """An edit that gives an object another label."""

    object: fields.Name
    label: fields.LabelText
    others: OtherObjects = ()

    @property
    def texts(self) -> list[str]:
        return [self.label]


class ReportMissing(EditOfObjects, frozen=True, tag="missing"):
    """An edit that marks an object as missing until it is seen again."""

    object: fields.Name
    others: OtherObjects = ()


class RetractObject(EditOfObjects, frozen=True, tag="retract"):
    """An edit that says that an object was never there, which hides it from searches."""

    object: fields.Name
    others: OtherObjects = ()


class MergeObjects(EditOfObjects, frozen=True, tag="merge"):
    """An edit that joins two objects into one. `into` keeps its id and its label."""

    object: fields.Name
    into: fields.Name


class SplitObject(EditOfObjects, frozen=True, tag="split"):
    """An edit that moves some of an object's sightings, given by id, to a new object."""

    object: fields.Name
    sightings: Annotated[tuple[fields.Name, ...], Meta(min_length=1, max_length=100_000)]


class UndoEdit(EditOfObjects, frozen=True, tag="undo"):
    """An edit that takes back the earlier edit whose id is `edit`."""

    edit: fields.Name


class NamePlace(MapEdit, frozen=True, tag="place"):
    """An edit that names an area of the map, or forgets the name.

    The area is a `centre` with a `radius`, or a `polygon`, in metres. With neither, the name is forgotten.
    """

    name: fields.Name
    centre: Annotated[list[fields.Coordinate], Meta(min_length=2, max_length=3)] | None = None
    """x and y. A third number is the same as `floor`."""
    radius: fields.Length | None = None
    polygon: Annotated[list[Corner], Meta(min_length=3, max_length=1000)] | None = None
    floor: fields.Coordinate | None = None
    """The z of the place's floor. Without one, the place spans all floors."""

    def __post_init__(self) -> None:
        if (self.centre is None) != (self.radius is None) or (self.centre and self.polygon):
            raise ValueError("a place has a centre with a radius, or a polygon")
        if self.floor is not None and not (self.centre or self.polygon):
            raise ValueError("a place's floor needs a centre or a polygon")
        if self.floor is not None and self.centre and self.centre[2:] not in ([], [self.floor]):
            raise ValueError("the z of a place's centre is its floor, so the two cannot differ")


class IgnoreKinds(MapEdit, frozen=True, tag="ignore"):
    """A command that hides kinds of thing, such as "person", from queries, or with `forget` shows them."""

    kinds: Annotated[tuple[fields.LabelText, ...], Meta(min_length=1, max_length=fields.MAX_LABELS)]
    forget: bool = False


class DeclareSynonyms(MapEdit, frozen=True, tag="synonyms"):
    """A command that says that words name one kind of thing, or with `forget` takes that back for each."""

    words: fields.Terms
    forget: bool = False


class BindEntity(EditOfObjects, frozen=True, tag="bind"):
    """An edit that ties a task's entity to an object of the map. Without an object, it unbinds the entity."""

    entity: fields.Name
    object: fields.Name | None = None
    unique: bool = True
    """Whether a similar object seen elsewhere is this one, so long as the scope knows of no other."""


class Keyframe(NestedRecord, frozen=True):
    """A robot's corrected pose at one time, in metres and radians."""

    time: fields.Time
    x: fields.Coordinate
    y: fields.Coordinate
    z: fields.Coordinate | None = None
    yaw: fields.Coordinate | None = None


class CorrectTrajectory(MapEdit, frozen=True, tag="correction"):
    """An edit that gives a robot's true poses at some times, as after a loop closure."""

    poses: Annotated[tuple[Keyframe, ...], Meta(min_length=1, max_length=fields.MAX_CORRECTED_POSES)]


class Purge(Event, frozen=True, tag="purge"):
    """A command that erases a scope, or only its frames between two times. No file can bring one."""

    ends: dict[str, fields.Count]
    """By "topic/partition", the offset below which records are erased."""
    frames: Annotated[list[float], Meta(min_length=2, max_length=2)] | None = None
    """The two times, in Unix seconds. None erases the whole scope."""


ObjectEdit = (
    ConfirmObject | RelabelObject | ReportMissing | RetractObject | MergeObjects | SplitObject | UndoEdit
)
MapCommand = ObjectEdit | NamePlace | IgnoreKinds | DeclareSynonyms | BindEntity | CorrectTrajectory | Purge
