"""What enters the log. Each class is one `type` of the JSON Lines format."""

from typing import Annotated

from msgspec import Meta

from waylog.schemas.fields import (
    MAX_LABELS,
    CaptionText,
    Coordinate,
    Count,
    Fraction,
    LabelText,
    Name,
    Note,
    Point,
    Time,
    Value,
    Vector,
    clipped,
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


class Part(Value, frozen=True, omit_defaults=True):
    """A record inside an event. Its only default is None, which `content_hash` then leaves out."""


class Label(Part, frozen=True):
    text: LabelText
    score: Fraction | None = None
    position: Point | None = None


class Observation(Event, frozen=True, kw_only=True):
    """Words about what a robot saw. They take their place from its pose."""

    source: Name | None = None
    """The camera or model that the words came from."""
    vectors: dict[str, Vector] = {}
    """By text. The ledger has a text's vector once, on the first event that uses the text."""

    @property
    def texts(self) -> list[str]:
        raise NotImplementedError


class LabelsSeen(Observation, frozen=True, tag="labels"):
    labels: Annotated[tuple[Label, ...], Meta(max_length=MAX_LABELS)]

    @property
    def texts(self) -> list[str]:
        return [label.text for label in self.labels]


class SceneCaptioned(Observation, frozen=True, tag="caption"):
    text: CaptionText

    @property
    def texts(self) -> list[str]:
        return [self.text]


class FrameCaptured(Event, frozen=True, tag="frame"):
    """A compressed image. Frames stay out of the ledger, which holds only what was made of them."""

    image: bytes
    camera: Name = "camera"


class ChangeSettings(Event, frozen=True, tag="settings"):
    values: dict[str, float]

    def __post_init__(self) -> None:
        Settings().changed(self.values)


class RecordingEnded(Event, frozen=True, tag="end"):
    """The last event of `origin.recording`."""


class InputRefused(Event, frozen=True, tag="refused"):
    """Stands in the place of an input that could not be accepted."""

    reason: Note
    excerpt: Note = ""


class RepeatDropped(Event, frozen=True, tag="repeat"):
    """Stands in the place of a numbered event that the ledger already has, so that its number is used up."""


def refusal(reason: str, excerpt: str = "") -> InputRefused:
    return InputRefused(time=0.0, reason=clipped(reason), excerpt=clipped(excerpt))
