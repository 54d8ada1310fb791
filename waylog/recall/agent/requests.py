"""Each tool's arguments. A class gives the tool its name, its description and its JSON Schema."""

import inspect
import re
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from waylog.errors import WaylogError
from waylog.recall.matching import MAX_QUERY_LENGTH
from waylog.schemas.fields import Coordinate, Name, Time

MOST_RECORDS = 20

Text = Annotated[str, Meta(min_length=1, max_length=MAX_QUERY_LENGTH, description="A few English words.")]
Metres = Annotated[Coordinate, Meta(description="Metres, in the map frame.")]
Seconds = Annotated[Time, Meta(description="Unix seconds.")]
Limit = Annotated[int, Meta(ge=1, le=MOST_RECORDS, description="The most records to return.")]


class Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    @classmethod
    def name(cls) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def description(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    def schema(cls) -> dict[str, Any]:
        whole = msgspec.json.schema(cls)["$defs"][cls.__name__]
        return {key: value for key, value in whole.items() if key not in ("title", "description")}

    @classmethod
    def parse(cls, arguments: object) -> Self:
        """From JSON or from its value. Models put numbers in quotes, and null for what they leave out."""
        try:
            if isinstance(arguments, str):
                arguments = msgspec.json.decode(arguments.strip() or "{}")
            if isinstance(arguments, dict):
                arguments = {name: value for name, value in arguments.items() if value is not None}
            return msgspec.convert({} if arguments is None else arguments, cls, strict=False)
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            raise WaylogError(f"The arguments of {cls.name()} are not valid: {error!s:.200}") from None


class ObjectsByLabel(Request, frozen=True):
    """Find the objects seen as a label, such as "fire hydrant". Near misses are marked `similar`."""

    text: Text
    limit: Limit = 8


class ObjectsByPosition(Request, frozen=True):
    """Find the objects nearest to a point."""

    x: Metres
    y: Metres
    limit: Limit = 8


class ObjectsByTime(Request, frozen=True):
    """Find the objects that were seen nearest to a time."""

    time: Seconds
    limit: Limit = 8


class CaptionsByText(Request, frozen=True):
    """Search descriptions of scenes, for detail that labels lack. Near misses are marked `similar`."""

    text: Text
    limit: Limit = 4


class CaptionsByPosition(Request, frozen=True):
    """Find the descriptions of the scenes that were seen nearest to a point."""

    x: Metres
    y: Metres
    limit: Limit = 4


class CaptionsByTime(Request, frozen=True):
    """Find the descriptions of the scenes that were seen nearest to a time."""

    time: Seconds
    limit: Limit = 4


class TaskState(Request, frozen=True):
    """List the tasks as they stand now, with their goals and queues, and then the facts that hold."""


class RobotPose(Request, frozen=True):
    """Give the robot's latest position and heading."""


class Navigate(Request, frozen=True):
    """Drive the robot to where an object can be seen. Use it only when the user asked to go there."""

    object: Annotated[Name, Meta(description="The `id` of an object that a search returned.")]


class GiveAnswer(Request, frozen=True):
    """End with the answer. Its position and time are taken from the first record that is cited."""

    found: Annotated[bool, Meta(description="Whether the records show what was asked about.")]
    text: Annotated[str, Meta(min_length=1, max_length=1500, description="One or two sentences.")]
    records: Annotated[
        tuple[str, ...],
        Meta(max_length=MOST_RECORDS, description="The `id` of each record used, best first."),
    ]
    first_seen: Annotated[bool, Meta(description="Give an object's first time in place of its `time`.")] = (
        False
    )
    count: Annotated[int, Meta(ge=0, description="For a question of how many.")] | None = None


GRAPH: list[type[Request]] = [ObjectsByLabel, ObjectsByPosition, ObjectsByTime]
VECTOR: list[type[Request]] = [CaptionsByText, CaptionsByPosition, CaptionsByTime]
