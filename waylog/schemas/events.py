"""What enters the log. Each class is one `type` of the JSON Lines format."""

from typing import Annotated

from msgspec import Meta

from waylog.schemas.fields import (
    MAX_DIMENSIONS,
    MAX_LABELS,
    CaptionText,
    Coordinate,
    Count,
    Fraction,
    Intrinsics,
    LabelText,
    Length,
    Name,
    Note,
    PixelBox,
    Point,
    Pose3D,
    Ref,
    Time,
    Value,
    Vector,
    check_intrinsics,
    check_pose,
    to_note,
)
from waylog.schemas.settings import Settings


class Origin(Value, frozen=True):
    """How an event reached the log. It is no part of the event's content."""

    source: Name
    number: Count | None = None
    """The event's place in its source, from 0 and across topics. The ledger keeps this order."""
    live: bool = False
    recording: Name | None = None
    """The recording whose end closes this event. A source that has one never times out."""
    file: Note | None = None
    line: Count | None = None
    frame: Ref | None = None
    """The frame that the event was made of. All such events have its number, and count their parts."""
    part: Count = 0
    parts: Count = 1


class Event(Value, frozen=True, kw_only=True, tag_field="type"):
    time: Time
    robot: Name = "robot"
    id: Name | None = None
    origin: Origin | None = None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def key(self) -> tuple[str, str, str]:
        """Two events with one key are one event, sent twice."""
        return self.type, self.robot, self.id or ""

    @property
    def is_live(self) -> bool:
        return bool(self.origin and self.origin.live and not self.origin.recording)

    @property
    def recording(self) -> str | None:
        return self.origin.recording if self.origin else None


class PoseMeasured(Event, frozen=True, tag="pose"):
    x: Coordinate
    y: Coordinate
    z: Coordinate = 0.0
    yaw: Coordinate = 0.0


class NestedRecord(Value, frozen=True, omit_defaults=True):
    """A record inside an event. Its only default is None, which `content_hash` then leaves out."""


class Label(NestedRecord, frozen=True):
    text: LabelText
    score: Fraction | None = None
    position: Point | None = None
    size: Length | None = None
    """The width, in metres."""
    box: PixelBox | None = None
    bearing: Point | None = None
    """The direction in the map from the camera to the box."""
    spread: Length | None = None
    """The width, in metres for each metre from the camera."""


class View(NestedRecord, frozen=True):
    """How far a camera saw in each direction, so that the fold can tell an empty place from a hidden one."""

    intrinsics: Intrinsics
    """Of the grid, as if each cell were a pixel."""
    columns: Annotated[int, Meta(ge=1, le=1000)]
    depths: Annotated[bytes, Meta(max_length=100_000)]
    """Row by row, in millimetres of 16 bits, little-endian. 0 is no reading."""

    def __post_init__(self) -> None:
        check_intrinsics(self.intrinsics)
        if len(self.depths) % (2 * self.columns):
            raise ValueError("the view's depths do not fill its rows")


class TextEvent(Event, frozen=True, kw_only=True):
    """An event with texts that are matched by meaning."""

    vectors: dict[str, Vector] = {}
    """By text. The ledger has a text's vector once, on the first event that uses the text."""

    @property
    def texts(self) -> list[str]:
        return []


class Observation(TextEvent, frozen=True, kw_only=True):
    """Words about what a robot saw. They take their place from its pose."""

    source: Name | None = None
    """The camera or program that the words came from."""
    model: Note | None = None
    frame: Name | None = None
    """The id of the frame that they describe."""
    camera_pose: Pose3D | None = None

    def __post_init__(self) -> None:
        check_pose(self.camera_pose)


class LabelsSeen(Observation, frozen=True, tag="labels"):
    labels: Annotated[tuple[Label, ...], Meta(max_length=MAX_LABELS)]
    view: View | None = None
    failure: Note | None = None
    """Why the frame could not be perceived."""

    @property
    def texts(self) -> list[str]:
        return [label.text for label in self.labels]


class SceneCaptioned(Observation, frozen=True, tag="caption"):
    text: CaptionText

    @property
    def texts(self) -> list[str]:
        return [self.text]


class MapNamed(Event, frozen=True, tag="map"):
    """The coordinate frame of the poses that follow."""

    frame: Name
    odometry: Name | None = None
    """Names the run, if the frame's origin is only where that run began."""


class ChangeSettings(Event, frozen=True, tag="settings"):
    values: dict[str, float]

    def __post_init__(self) -> None:
        Settings().changed(self.values)


class ChooseEmbedder(Event, frozen=True, tag="embedder"):
    model: Name
    dimensions: Annotated[int, Meta(ge=1, le=MAX_DIMENSIONS)] | None = None
    """The sequencer fills it in."""


class RecordingEnded(Event, frozen=True, tag="end"):
    """The last event of `origin.recording`."""


class InputRefused(Event, frozen=True, tag="refused"):
    """Stands in the place of an input that could not be accepted."""

    reason: Note
    excerpt: Note = ""


class RepeatDropped(Event, frozen=True, tag="repeat"):
    """Stands in the place of a numbered event that the ledger already has, so that its number is used up."""


def refusal(reason: str, excerpt: str = "") -> InputRefused:
    return InputRefused(time=0.0, reason=to_note(reason), excerpt=to_note(excerpt))
