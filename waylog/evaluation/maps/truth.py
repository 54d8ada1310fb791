"""Finds the recordings of rooms and streets in a folder, and reads what is really there."""

from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from msgspec import Meta

from waylog.errors import InvalidInputError, NotFoundError, UnavailableError
from waylog.schemas.fields import Coordinate, LabelText, Length, Point, Value

T = TypeVar("T")
PlanarPoint = Annotated[list[Coordinate], Meta(min_length=2, max_length=2)]

ROOM_MARGIN = 0.15
"""Metres beyond a thing's radius within which an object may stand for it."""
VEHICLE_REACH = 2.0
"""Metres from a vehicle's path within which an object may stand for it."""
INVENTORY, FRAMES, TRUTH_SUFFIX = "inventory.json", "frames.jsonl", ".truth.json"


class Thing(Value, frozen=True):
    """Something that is really there, and what an object must be to stand for it."""

    name: str
    kinds: list[str] | None
    """The labels that are right for it, the usual one first. With None, any label is."""
    points: list[list[float]]
    """Its centre, or its path if it moves. Height counts only if the points have one."""
    reach: float
    """The most metres from one of the points to the object."""
    required: bool
    """Whether it counts towards recall."""
    group: bool = False
    """Whether it is several things, and so takes any number of objects."""
    sure: bool = True
    """Whether its name is certain."""


class Search(NamedTuple):
    """A search, with the things that it may find. A search for an absent thing has none."""

    text: str
    answers: list[Thing]


class Scene(NamedTuple):
    """A room or a street: its recording, and the things in it."""

    name: str
    recording: Path
    things: list[Thing]


class _InventoryEntry(Value, frozen=True):
    """A thing as a room's inventory lists it."""

    name: str
    kinds: Annotated[list[LabelText], Meta(min_length=1)]
    centre: Point
    radius: Length
    required: bool
    group: bool = False
    sure: bool = True


class _Inventory(Value, frozen=True):
    """A room's truth file."""

    objects: list[_InventoryEntry]


class _Query(Value, frozen=True):
    """A search as a room's inventory lists it, with the names of the things that answer it."""

    text: LabelText
    answers: Annotated[list[str], Meta(min_length=1)]


class _Searches(Value, frozen=True):
    """The searches in a room's truth file."""

    queries: tuple[_Query, ...] = ()
    absent: tuple[LabelText, ...] = ()


class _Vehicle(Value, frozen=True):
    """An entry of a street's truth file."""

    kind: str
    required: bool
    path: Annotated[list[PlanarPoint], Meta(min_length=1)]


def load_rooms(folder: Path) -> list[Scene]:
    """Load the room in a folder, or else the room in each of its subfolders."""
    files = sorted(folder.glob(INVENTORY)) or sorted(folder.glob(f"*/{INVENTORY}"))
    if not files:
        raise NotFoundError(
            f"There is no {INVENTORY} in {folder}. Give a room's folder, or a folder of rooms."
        )
    return [_load_room(file) for file in files]


def load_streets(folder: Path) -> list[Scene]:
    """Load each street that has a truth file in the folder."""
    files = sorted(folder.glob(f"*{TRUTH_SUFFIX}"))
    if not files:
        raise NotFoundError(
            f"There is no NAME{TRUTH_SUFFIX} in {folder}. Give a folder that has one beside each NAME.jsonl."
        )
    return [_load_street(file) for file in files]


def load_searches(room: Scene) -> list[Search]:
    """Load the searches in a room's inventory: its `queries`, and then its `absent` things."""
    listed = _decode(file := room.recording.with_name(INVENTORY), _Searches)
    names = {thing.name for thing in room.things}
    if unknown := [name for query in listed.queries for name in query.answers if name not in names]:
        raise InvalidInputError(f"Cannot read {file}: the answer {unknown[0]!r} is not among its objects.")
    searches = [
        Search(query.text, [thing for thing in room.things if thing.name in query.answers])
        for query in listed.queries
    ]
    return searches + [Search(text, []) for text in listed.absent]


def _load_room(file: Path) -> Scene:
    things = [
        Thing(
            entry.name,
            entry.kinds,
            [entry.centre],
            entry.radius + ROOM_MARGIN,
            entry.required,
            entry.group,
            entry.sure,
        )
        for entry in _decode(file, _Inventory).objects
    ]
    return Scene(file.parent.resolve().name, _recording_beside(file, FRAMES), things)


def _load_street(file: Path) -> Scene:
    name = file.name.removesuffix(TRUTH_SUFFIX)
    things = [
        Thing(vehicle.kind, None, vehicle.path, VEHICLE_REACH, vehicle.required)
        for vehicle in _decode(file, list[_Vehicle])
    ]
    return Scene(name, _recording_beside(file, f"{name}.jsonl"), things)


def _recording_beside(truth: Path, name: str) -> Path:
    """Return the path of a truth file's recording, which has to exist."""
    if not (recording := truth.with_name(name)).is_file():
        raise NotFoundError(f"There is no {name} beside {truth}.")
    return recording


def _decode(file: Path, shape: type[T]) -> T:
    """Read a truth file, and turn a failure into a Waylog error that names the file."""
    try:
        return msgspec.json.decode(file.read_text("utf-8-sig"), type=shape)
    except OSError as error:
        raise UnavailableError(f"Cannot read {file}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidInputError(f"Cannot read {file}: {error}") from None
