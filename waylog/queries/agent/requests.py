"""Each tool's arguments. A class gives the tool its name, its description and its JSON Schema."""

import inspect
import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from typing_extensions import Self

from waylog.errors import InvalidInputError
from waylog.queries.agent.plans import check_plan, plan_schema
from waylog.queries.agent.records import MAX_RECORDS
from waylog.queries.questions.plan import Plan
from waylog.queries.text_match import MAX_QUERY_LENGTH
from waylog.schemas.fields import Coordinate, Name, Time

TextArgument = Annotated[
    str, Meta(min_length=1, max_length=MAX_QUERY_LENGTH, description="A few English words.")
]
CoordinateArgument = Annotated[Coordinate, Meta(description="Metres, in the map frame.")]
TimestampArgument = Annotated[Time, Meta(description="Unix seconds.")]
LimitArgument = Annotated[int, Meta(ge=1, le=MAX_RECORDS, description="The most records to return.")]


class ToolRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The arguments of one tool call. Each subclass is a tool, and its docstring is sent to models."""

    @classmethod
    def name(cls) -> str:
        """Return the tool's name: the class's, in snake case."""
        return re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def description(cls) -> str:
        """Return the tool's description: the class's docstring, on one line."""
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    def schema(cls) -> dict[str, Any]:
        """Return the JSON Schema of the tool's arguments."""
        schema = msgspec.json.schema(cls)["$defs"][cls.__name__]
        return {key: value for key, value in schema.items() if key not in ("title", "description")}

    @classmethod
    def parse(cls, arguments: object) -> Self:
        """Return the request that a model's arguments make, given as JSON text or already decoded.

        It is lenient, because models put numbers in quotes, and null for what they leave out.
        """
        try:
            if isinstance(arguments, str):
                arguments = msgspec.json.decode(arguments.strip() or "{}")
            return cls._convert({} if arguments is None else _without_nulls(arguments))
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            message = f"The arguments of {cls.name()} are not valid: {error!s:.200}"
            raise InvalidInputError(message + _choices(cls.schema(), str(error))) from None

    @classmethod
    def _convert(cls, arguments: object) -> Self:
        return msgspec.convert(arguments, cls, strict=False)


def _choices(schema: dict[str, Any], error: str) -> str:
    """Return the values or fields that are allowed where msgspec met an unknown one, to end its message."""
    path = re.search(r" - at `\$([^`]*)`$", error)
    for field in re.findall(r"\.(\w+)", path[1]) if path else ():
        schema = schema.get("properties", {}).get(field, {})
        schema = schema.get("items", schema)
    allowed = schema.get("properties" if error.startswith("Object contains unknown") else "enum")
    return f". Use one of: {', '.join(allowed)}." if allowed else ""


def _without_nulls(value: object) -> object:
    """Return decoded JSON less the fields that are null, at any depth."""
    if isinstance(value, dict):
        return {name: _without_nulls(field) for name, field in value.items() if field is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


class RunPlan(ToolRequest, frozen=True):
    """Have the memory work out a position, a yes or no, a list, a count, a time, a duration or a distance.

    "How many cups are in the kitchen?" is {"output": "count", "select": {"text": "cup", "where": [{"test":
    "in", "other": {"text": "kitchen", "source": "places"}}]}}. "What has moved?" is {"output": "objects",
    "select": {"where": [{"test": "moved"}]}}. "When were you last in the lab?" is {"output": "time",
    "tense": "seen", "select": {"source": "robot", "pick": "last", "where": [{"test": "in", "other":
    {"text": "lab", "source": "places"}}]}}. Leave out the fields that you do not need. The first record is
    the answer, and any others are its objects. If it is not `exact`, it may be wrong or incomplete.
    """

    plan: Plan
    """The tool's arguments are the plan's own fields."""

    @classmethod
    def schema(cls) -> dict[str, Any]:
        return plan_schema()

    @classmethod
    def _convert(cls, arguments: object) -> Self:
        plan = msgspec.convert(arguments, Plan, strict=False)
        check_plan(plan)
        return cls(plan)


class ObjectsByLabel(ToolRequest, frozen=True):
    """Find the objects by label or by looks, as in "red mug". Near misses are marked `similar`."""

    text: TextArgument
    limit: LimitArgument = 8


class ObjectsByPosition(ToolRequest, frozen=True):
    """Find the objects nearest to a point."""

    x: CoordinateArgument
    y: CoordinateArgument
    limit: LimitArgument = 8


class ObjectsByTime(ToolRequest, frozen=True):
    """Find the objects that were seen nearest to a time."""

    time: TimestampArgument
    limit: LimitArgument = 8


class CaptionsByText(ToolRequest, frozen=True):
    """Search descriptions of scenes, for detail that labels lack. Near misses are marked `similar`."""

    text: TextArgument
    limit: LimitArgument = 4


class CaptionsByPosition(ToolRequest, frozen=True):
    """Find the descriptions of the scenes that were seen nearest to a point."""

    x: CoordinateArgument
    y: CoordinateArgument
    limit: LimitArgument = 4


class CaptionsByTime(ToolRequest, frozen=True):
    """Find the descriptions of the scenes that were seen nearest to a time."""

    time: TimestampArgument
    limit: LimitArgument = 4


class TaskState(ToolRequest, frozen=True):
    """List the tasks as they stand now, with their goals and queues, and then the facts that hold."""


class RobotPose(ToolRequest, frozen=True):
    """Give the robot's latest position and heading."""


class Navigate(ToolRequest, frozen=True):
    """Drive the robot to where an object can be seen. Use it only when the user asked to go there."""

    object: Annotated[Name, Meta(description="The `id` of an object that a search returned.")]


class GiveAnswer(ToolRequest, frozen=True):
    """End with the answer. Its values come from the first plan that is cited, or else the first record."""

    found: Annotated[bool, Meta(description="Whether the records show what was asked about.")]
    text: Annotated[str, Meta(min_length=1, max_length=1500, description="One or two sentences.")]
    records: Annotated[
        tuple[str, ...], Meta(max_length=MAX_RECORDS, description="The `id` of each record used, best first.")
    ]
    first_seen: Annotated[bool, Meta(description="Give an object's first time in place of its `time`.")] = (
        False
    )
    count: Annotated[int, Meta(ge=0, description="Only the `count` of the plan that is cited.")] | None = None


OBJECT_TOOLS: list[type[ToolRequest]] = [ObjectsByLabel, ObjectsByPosition, ObjectsByTime]
CAPTION_TOOLS: list[type[ToolRequest]] = [CaptionsByText, CaptionsByPosition, CaptionsByTime]
