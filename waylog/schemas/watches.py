"""What a task asks a camera to track, and the tracks that the perceiver reports."""

from collections import Counter
from typing import Annotated, Literal

from msgspec import Meta

from waylog.schemas.events import Event, NestedRecord
from waylog.schemas.fields import Count, Fraction, Name, Note, PixelBox, Value

MAX_WATCHED = 20
ColourName = Literal["red", "orange", "yellow", "green", "cyan", "blue", "purple", "pink"]
Hold = Literal["inside", "on", "covered_by"]
TrackState = Literal["seen", "hidden", "lost"]


def _check_box(name: str, box: list[float] | None) -> None:
    """Raise `ValueError` unless the box has a positive width and height. None passes."""
    if box and not (box[0] < box[2] and box[1] < box[3]):
        raise ValueError(
            f"the box of {name!r} is empty: it must be left, top, right and bottom, unlike {box}"
        )


class Target(NestedRecord, frozen=True, forbid_unknown_fields=True):
    """An entity to track. It is found by its box, or else its colour, or else a detection of its kind."""

    name: Name
    box: PixelBox | None = None
    colour: ColourName | None = None
    kind: Name | None = None
    """What a detector or an instruction calls it, if not by its name."""
    holds: Hold | None = None
    """The relation that other entities can have to it."""
    under: Name | None = None
    """The cover that hides it at the start, on the operator's word."""

    def __post_init__(self) -> None:
        _check_box(self.name, self.box)


class Region(NestedRecord, frozen=True):
    """A named, fixed box of the picture, which an entity can be `at`."""

    name: Name
    box: PixelBox

    def __post_init__(self) -> None:
        _check_box(self.name, self.box)


class Watch(Value, frozen=True, forbid_unknown_fields=True):
    """What a task wants tracked in one camera's frames."""

    things: Annotated[tuple[Target, ...], Meta(min_length=1, max_length=MAX_WATCHED)]
    camera: Name = "camera"
    regions: Annotated[tuple[Region, ...], Meta(max_length=MAX_WATCHED)] = ()
    row: tuple[Name, ...] = ()
    """A place for each cover, in order from the picture's left."""
    first: Count = 0
    last: Count | None = None
    """With `first`, the frames to track, from 0 at the task's start. The boxes are those of the first."""

    def __post_init__(self) -> None:
        [(name, count)] = Counter(self.entities).most_common(1)
        if count > 1:
            raise ValueError(f"two things or places of one camera are named {name!r}")
        if self.row and len(self.row) != len(self.covers):
            raise ValueError(f"the row has {len(self.row)} places for {len(self.covers)} covers")
        for target in self.things:
            if target.under and (target.under not in self.covers or target.under == target.name):
                raise ValueError(f"{target.name!r} is under {target.under!r}, which must hold `covered_by`")
        if self.last is not None and self.last < self.first:
            raise ValueError("the last frame comes before the first")

    @property
    def covers(self) -> list[str]:
        """The names of the targets that can cover others."""
        return [target.name for target in self.things if target.holds == "covered_by"]

    @property
    def entities(self) -> list[str]:
        """Every name that the watch defines: its targets, its regions and the places of its row."""
        targets = [target.name for target in self.things]
        return [*targets, *(region.name for region in self.regions), *self.row]


Watches = Annotated[tuple[Watch, ...], Meta(max_length=MAX_WATCHED)]


def check_cameras(watches: Watches) -> None:
    """Raise `ValueError` if two watches are of the same camera."""
    if len({watch.camera for watch in watches}) < len(watches):
        raise ValueError("a task has one watch for each camera")


class Watched(Value, frozen=True):
    """The watch that applies to one frame.

    It travels with the frame, so that the perceiver, which runs ahead of the fold, need not ask the fold.
    """

    id: Name
    watch: Watch
    begins: bool
    """Whether this is the watch's first frame. A perceiver that joins later has missed how targets moved."""
    described: bool
    """Whether the frame is also due for the vision models, which could not keep up with every frame."""


class Track(NestedRecord, frozen=True):
    """The tracker's result for one target in one frame."""

    name: Name
    state: TrackState
    """One of `seen`, `hidden` (out of sight) and `lost` (the tracker cannot say which thing it is)."""
    confidence: Fraction
    """How sure the tracker is, from 0 to 1, that this is the target and not one that looks like it."""
    box: PixelBox | None = None
    place: Name | None = None
    """Where it is in this frame, which the gate may have yet to accept."""
    reason: Note | None = None


class TracksSeen(Event, frozen=True, tag="tracks"):
    """The tracks of a watch's targets in one frame."""

    watch: Name
    """The watch's id."""
    camera: Name
    tracks: Annotated[tuple[Track, ...], Meta(max_length=MAX_WATCHED)]
