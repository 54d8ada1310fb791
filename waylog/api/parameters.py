"""The types of the arguments that the command line and HTTP offer, each with its name and help there.

A method of `Memory` that annotates an argument with one of these gives it to both shells: see `operations`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Annotated, Any

from waylog.api.arguments import MEMORY_MODES, NEAR_METRES, is_object_id
from waylog.schemas.times import TimeArgument

ANY_NUMBER = -1


@dataclass(frozen=True)
class Parameter:
    """The description from which the command line and HTTP each offer one argument of a method."""

    help: str = ""
    """With help it is an option on the command line, and without it a positional argument."""
    metavar: str | None = None
    name: str = ""
    """Its name in the shells, if that is not its name in Python."""
    type: Callable[[str], Any] = str
    """With `bool`, it is a flag on the command line."""
    choices: tuple[str, ...] = ()
    count: int = 1
    """How many values it takes, or ANY_NUMBER."""
    combine: Callable[[Sequence[Any]], Any] = tuple
    """Makes the method's argument of several values."""
    takes_list: bool = False
    """Whether HTTP takes either one value or a list."""
    show_default: bool = False
    required: bool = False
    """This and `default` are filled in from the method's signature."""
    default: Any = None


def offset_or_object(text: str) -> int | str:
    """Return an object's id as it is, and any other text as an integer."""
    return text if is_object_id(text) else int(text)


_WORDS = Parameter(count=ANY_NUMBER, combine=" ".join)
_FACT = Parameter(count=ANY_NUMBER, combine=lambda words: words[0] if len(words) == 1 else words)

Text = Annotated[str, Parameter()]
OptionalText = Annotated[str | None, Parameter()]
Words = Annotated[str, _WORDS]
OptionalWords = Annotated[str | None, _WORDS]
FactWords = Annotated[str | Sequence[str], _FACT]
ScopeName = Annotated[str, Parameter(metavar="SCOPE")]
Metres = Annotated[float, Parameter(type=float)]
Moment = Annotated[TimeArgument, Parameter()]
OffsetOrObject = Annotated[int | str, Parameter(metavar="OFFSET|OBJECT", type=offset_or_object)]

Limit = Annotated[int, Parameter("The most results.", type=int, show_default=True)]
LastSightings = Annotated[int | None, Parameter("Only the newest N sightings.", "N", type=int)]
All = Annotated[bool, Parameter("Also the doubtful and the ignored.", type=bool)]
InPlace = Annotated[str | None, Parameter("Only inside this named place.", "PLACE", name="in")]
Since = Annotated[TimeArgument | None, Parameter("Nothing earlier.", "TIME")]
Until = Annotated[TimeArgument | None, Parameter("Nothing later.", "TIME")]
NearObject = Annotated[str | None, Parameter("Only beside such a thing.", "TEXT|OBJECT")]
SearchRadius = Annotated[float, Parameter("Look no further.", "METRES", type=float)]
Floor = Annotated[float | None, Parameter("Only on the floor at this height.", "Z", type=float)]

CaptionPosition = Annotated[
    tuple[float, float] | None,
    Parameter("Rank by distance; with TEXT, filter by it.", "X Y", type=float, count=2),
]
CaptionRadius = Annotated[
    float | None, Parameter(f"From --near. With TEXT, {NEAR_METRES:g} if not given.", "METRES", type=float)
]
CaptionTime = Annotated[TimeArgument | None, Parameter("Rank by nearness in time, in place of TEXT.", "TIME")]
CaptionRobot = Annotated[str | None, Parameter("Only this robot's.", "NAME")]

Now = Annotated[
    TimeArgument | None, Parameter("Answer as of then. By default, as of the newest record.", "TIME")
]
AskingRobot = Annotated[str | None, Parameter("Whose pose counts, if several share the scope.", "NAME")]
Zone = Annotated[
    str | tzinfo | None, Parameter("For days and clock times. [WAYLOG_ZONE, or the machine's]", "ZONE")
]
Explain = Annotated[bool, Parameter("Show the plan that the question became.", type=bool)]
Mode = Annotated[
    str, Parameter("The graph of objects, the captions, or by default both.", choices=MEMORY_MODES)
]

AlertKind = Annotated[str | None, Parameter("The kind of thing to watch for.", "TEXT")]
AlertSeconds = Annotated[float, Parameter("How long it must be so. [0]", "SECONDS", name="for", type=float)]
Absent = Annotated[bool, Parameter("Raise it when no such thing is there.", type=bool)]
ForgetAlert = Annotated[bool, Parameter("Remove the rule.", type=bool)]

StartOffset = Annotated[int, Parameter("Begin at this offset.", "OFFSET", type=int)]
OffsetTopic = Annotated[str, Parameter("The topic that OFFSET is in.", show_default=True)]

Author = Annotated[str | None, Parameter("Who says so. [your user name]", "NAME")]
Reason = Annotated[str | None, Parameter("Why.", "TEXT")]
ObjectIds = Annotated[str | Sequence[str], Parameter(count=ANY_NUMBER, takes_list=True)]
JoinedObjectIds = Annotated[str | Sequence[str], Parameter(metavar="OBJECT[,OBJECT]...", takes_list=True)]
Kinds = Annotated[Sequence[str], Parameter(count=ANY_NUMBER, takes_list=True)]
Forget = Annotated[bool, Parameter("Show them again.", type=bool)]
WithDisk = Annotated[bool, Parameter("Put the disk use in the JSON too.", type=bool)]
SynonymWords = Annotated[Sequence[str], Parameter(metavar="[WORD]...", count=ANY_NUMBER, takes_list=True)]
ForgetSynonyms = Annotated[bool, Parameter("Take these words out of their groups.", type=bool)]
SightingIds = Annotated[Sequence[str], Parameter(metavar="[SIGHTING]...", count=ANY_NUMBER)]
SplitTime = Annotated[TimeArgument | None, Parameter("All of its sightings from this time on.", "TIME")]
