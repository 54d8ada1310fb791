"""What a task asks a camera to follow, and what the perceiver says of it."""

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
    if box and not (box[0] < box[2] and box[1] < box[3]):
        raise ValueError(f"the box of {name!r} must be left, top, right and bottom, unlike {box}")


class Target(NestedRecord, frozen=True, forbid_unknown_fields=True):
    """A thing to follow. It starts from its box, or else its colour, or else a detection of its kind."""

    name: Name
    box: PixelBox | None = None
    colour: ColourName | None = None
    kind: Name | None = None
    """What a detector or an instruction calls it, if not by its name."""
    holds: Hold | None = None
    """The relation that other things can have to it."""
    under: Name | None = None
    """The cover that hides it at the start, on the operator's word."""

    def __post_init__(self) -> None:
        _check_box(self.name, self.box)


class Region(NestedRecord, frozen=True):
    name: Name
    box: PixelBox

    def __post_init__(self) -> None:
        _check_box(self.name, self.box)


class Watch(Value, frozen=True, forbid_unknown_fields=True):
    things: Annotated[tuple[Target, ...], Meta(min_length=1, max_length=MAX_WATCHED)]
    camera: Name = "camera"
    regions: Annotated[tuple[Region, ...], Meta(max_length=MAX_WATCHED)] = ()
    row: tuple[Name, ...] = ()
    """Places for the covers, by their order from the picture's left."""
    first: Count = 0
    last: Count | None = None
    """The frames to follow, counted from 0 at the task's start. The boxes are those of the first."""

    def __post_init__(self) -> None:
        [(name, count)] = Counter(self.entities).most_common(1)
        if count > 1:
            raise ValueError(f"two things or places of one camera are named {name!r}")
        if self.row and len(self.row) != len(self.covers):
            raise ValueError(f"the row has {len(self.row)} places for {len(self.covers)} covers")
        for each in self.things:
            if each.under and (each.under not in self.covers or each.under == each.name):
                raise ValueError(f"{each.name!r} is under {each.under!r}, which must hold `covered_by`")
        if self.last is not None and self.last < self.first:
            raise ValueError("the last frame comes before the first")

    @property
    def covers(self) -> list[str]:
        return [each.name for each in self.things if each.holds == "covered_by"]

    @property
    def entities(self) -> list[str]:
        return [*(each.name for each in self.things), *(each.name for each in self.regions), *self.row]


Watches = Annotated[tuple[Watch, ...], Meta(max_length=MAX_WATCHED)]


def check_cameras(watches: Watches) -> None:
    if len({watch.camera for watch in watches}) < len(watches):
        raise ValueError("a task has one watch for each camera")


class Watched(Value, frozen=True):
    """Travels with each frame, so that the perceiver, which runs ahead of the fold, need not ask it."""

    id: Name
    watch: Watch
    begins: bool
    """A perceiver that meets a watch on any later frame has missed how its things moved."""
    described: bool
    """Whether the frame is also due for the models, which could not keep up with them all."""


class Track(NestedRecord, frozen=True):
    name: Name
    state: TrackState
    confidence: Fraction
    """That this is the thing, and not one that looks like it."""
    box: PixelBox | None = None
    place: Name | None = None
    """Where it is in this frame, which the gate may have yet to accept."""
    reason: Note | None = None


class TracksSeen(Event, frozen=True, tag="tracks"):
    watch: Name
    camera: Name
    tracks: Annotated[tuple[Track, ...], Meta(max_length=MAX_WATCHED)]
