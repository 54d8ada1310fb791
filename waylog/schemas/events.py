"""The events that enter the log. Each class with a tag is one `type` of the JSON Lines format."""

from typing import Annotated

from msgspec import Meta

from waylog.schemas import fields
from waylog.schemas.settings import Settings

DEFAULT_ROBOT = "robot"


class Origin(fields.Value, frozen=True):
    """How an event reached the log: its source, and its turn there. It is no part of the event's content."""

    source: fields.Name
    number: fields.Count | None = None
    """The event's sequence number in its source, from 0 and across topics. The ledger keeps this order."""
    live: bool = False
    """Whether the event was sent as it happened. Only live input may move a robot."""
    recording: fields.Name | None = None
    """The recording whose end closes this event. A source that has one never times out."""
    file: fields.Note | None = None
    line: fields.Count | None = None
    frame: fields.Ref | None = None
    """The frame that the event was made from. All such events have that frame's number."""
    part: fields.Count = 0
    """The event's index among the `parts` events that share its number."""
    parts: fields.Count = 1


class Event(fields.Value, frozen=True, kw_only=True, tag_field="type"):
    """The base of every input: something that was measured, seen or commanded at one time."""

    time: fields.Time
    """Unix seconds, by the sender's clock."""
    robot: fields.Name = DEFAULT_ROBOT
    id: fields.Name | None = None
    """Unique for the event's type and robot. By default it is a hash of the content."""
    origin: Origin | None = None

    @property
    def type(self) -> str:
        """The event's `type` in JSON, such as "pose"."""
        return str(self.__struct_config__.tag)

    @property
    def key(self) -> tuple[str, str, str]:
        """The event's identity: its type, robot and id. Two events with one key are one, sent twice."""
        return self.type, self.robot, self.id or ""

    @property
    def is_live(self) -> bool:
        """Whether the event was sent as it happened, and not as part of a recording."""
        return bool(self.origin and self.origin.live and not self.origin.recording)

    @property
    def recording(self) -> str | None:
        """The recording that the event is part of, if any."""
        return self.origin.recording if self.origin else None


class PoseMeasured(Event, frozen=True, tag="pose"):
    """A robot's pose in the map: its position in metres, and its yaw in radians."""

    x: fields.Coordinate
    y: fields.Coordinate
    z: fields.Coordinate = 0.0
    yaw: fields.Coordinate = 0.0


class NestedRecord(fields.Value, frozen=True, omit_defaults=True):
    """The base of the records inside an event.

    Their defaults are None or booleans, which `content_hash` then leaves out.
    """


class Appearance(NestedRecord, frozen=True):
    """How the crop of one box looked."""

    vector: fields.ImageVector
    """Its embedding by the observation's `image_model`."""
    colours: Annotated[bytes, Meta(min_length=6, max_length=6)]
    """The mean, and then the standard deviation, of its middle in 8-bit CIELAB."""
    quality: fields.Fraction
    """How much detail it shows, against other crops of the same thing."""

    def __post_init__(self) -> None:
        if not any(self.vector):
            raise ValueError("an appearance's vector cannot be all zeros")


class Label(NestedRecord, frozen=True):
    """One detection in an observation: what was seen, and where if that is known."""

    text: fields.LabelText
    score: fields.Fraction | None = None
    """The detector's confidence, from 0 to 1."""
    position: fields.Point | None = None
    """x, y and z in the map, in metres."""
    size: fields.Length | None = None
    """The width, in metres."""
    box: fields.PixelBox | None = None
    bearing: fields.Point | None = None
    """The direction in the map from the camera to the box."""
    spread: fields.Length | None = None
    """The width, in metres for each metre from the camera."""
    extent: fields.Extent | None = None
    """The size of the box about `position` that holds what was seen."""
    appearance: Appearance | None = None
    """Left out if the box shows nothing that has not been embedded before."""


class View(NestedRecord, frozen=True):
    """A coarse depth image, by which the fold tells a position that is empty from one that is hidden."""

    intrinsics: fields.Intrinsics
    """Of the grid, as if each cell were a pixel."""
    columns: Annotated[int, Meta(ge=1, le=1000)]
    depths: Annotated[bytes, Meta(max_length=100_000)]
    """Row by row, in millimetres of 16 bits, little-endian. 0 is no reading."""

    def __post_init__(self) -> None:
        fields.check_intrinsics(self.intrinsics)
        if len(self.depths) % (2 * self.columns):
            raise ValueError("the view's depths do not fill its rows")

    @property
    def rows(self) -> int:
        return len(self.depths) // (2 * self.columns)


class TextEvent(Event, frozen=True, kw_only=True):
    """The base of the events whose texts are embedded, so that they can be matched by meaning."""

    vectors: dict[str, fields.Vector] = {}
    """Embeddings by text. The ledger has a text's vector once, on the first event that uses the text."""

    @property
    def texts(self) -> list[str]:
        """The texts that need a vector."""
        return []


class Observation(TextEvent, frozen=True, kw_only=True):
    """The base of the events that say in words what a robot saw. They are placed by its pose at that time."""

    source: fields.Name | None = None
    """The camera or program that the words came from."""
    model: fields.Note | None = None
    """The name of the model that made the words."""
    frame: fields.Name | None = None
    """The id of the frame that they describe."""
    camera_pose: fields.Pose3D | None = None
    """The pose of the camera's optical coordinate frame in the map."""

    def __post_init__(self) -> None:
        fields.check_pose(self.camera_pose)


class LabelsSeen(Observation, frozen=True, tag="labels"):
    """An observation that lists the objects that were detected at one time, a label for each."""

    labels: Annotated[tuple[Label, ...], Meta(max_length=fields.MAX_LABELS)]
    view: View | None = None
    failure: fields.Note | None = None
    """Why the frame could not be perceived."""
    regions: Annotated[list[Label], Meta(max_length=fields.MAX_LABELS)] | None = None
    """The parts of the frame that no detector named, and that were embedded."""
    image_model: fields.Note | None = None
    """The name of the model that made the appearances."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for region in self.regions or ():
            if not (region.text == fields.UNNAMED and region.position and region.size and region.appearance):
                raise ValueError(
                    f"a region needs a position, a size, an appearance and the text {fields.UNNAMED}"
                )
        if not self.image_model and any(label.appearance for label in self.labels_and_regions):
            raise ValueError("an appearance needs the `image_model` that made it")

    @property
    def labels_and_regions(self) -> tuple[Label, ...]:
        return (*self.labels, *self.regions) if self.regions else self.labels

    @property
    def texts(self) -> list[str]:
        return [label.text for label in self.labels_and_regions]


class SceneCaptioned(Observation, frozen=True, tag="caption"):
    """An observation that describes the whole scene in free text."""

    text: fields.CaptionText

    @property
    def texts(self) -> list[str]:
        return [self.text]


class MapNamed(Event, frozen=True, tag="map"):
    """An event that names the coordinate frame of the poses that follow."""

    frame: fields.Name
    odometry: fields.Name | None = None
    """The name of the run, if the coordinate frame's origin is only where that run began."""


class ChangeSettings(Event, frozen=True, tag="settings"):
    """A command that changes some of a scope's settings, by names such as `graph.radius`."""

    values: dict[str, float]

    def __post_init__(self) -> None:
        Settings().changed(self.values)


class ChooseEmbedder(Event, frozen=True, tag="embedder"):
    """A command that chooses the model that embeds a scope's texts."""

    model: fields.Name
    dimensions: Annotated[int, Meta(ge=1, le=fields.MAX_DIMENSIONS)] | None = None
    """The size of the model's vectors. The sequencer fills it in."""


class RecordingEnded(Event, frozen=True, tag="end"):
    """The last event of the recording that `origin.recording` names."""


class InputRefused(Event, frozen=True, tag="refused"):
    """The event that stands in the ledger for an input that could not be accepted."""

    reason: fields.Note
    excerpt: fields.Note = ""
    """A piece of the input, by which its author can recognise it."""


class RepeatDropped(Event, frozen=True, tag="repeat"):
    """The event that stands in for a numbered duplicate, so that the duplicate's number is used up."""


def refusal(reason: str, excerpt: str = "") -> InputRefused:
    """Return an `InputRefused` event, with both texts cut to fit."""
    return InputRefused(time=0.0, reason=fields.to_note(reason), excerpt=fields.to_note(excerpt))
