"""The plan of a question: what to select, how to filter it, and what to return.

The parser and a language model both make plans, and one executor runs them. The docstrings and descriptions
here are sent to models.
"""

from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from waylog.queries.text_match import MAX_QUERY_LENGTH
from waylog.schemas.fields import Length, Time

Relation = Literal["in", "on", "under", "above", "next to", "near", "holding", "around", "from"]
Order = Literal["before", "after", "just before", "just after"]
Change = Literal["moved", "missing", "new", "returned", "changed", "still there", "still", "seen"]
Pick = Literal["first", "last", "nearest", "farthest"]
Source = Literal["objects", "scenes", "places", "robot"]
Output = Literal[
    "position", "verdict", "objects", "places", "count", "visits", "time", "duration", "distance"
]

RELATIONS, ORDERS, CHANGES = (frozenset(get_args(tests)) for tests in (Relation, Order, Change))

MAX_CONDITIONS, MAX_NESTING = 8, 4
Text = Annotated[str, Meta(max_length=MAX_QUERY_LENGTH)]


class NotUnderstood(Exception):
    """The words of a question that could not be placed, or a name in a plan that stands for nothing."""

    def __init__(self, words: str, advice: str = "") -> None:
        self.words = words
        complaint = f'I did not understand "{words:.80}". ' if words else ""
        super().__init__(f"{complaint}{advice}".strip() or "I did not understand.")


class Unseen(NotUnderstood):
    """A landmark in a plan is neither a named place nor anything that has been seen."""


class PlanPart(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The base of the parts of a plan."""


class Condition(PlanPart, frozen=True):
    """A filter: a relation to something else, an order of seeing, a change, or being `like` a kind."""

    test: Annotated[
        Relation | Order | Change | Literal["like"],
        Meta(
            description="`around` is a side, such as behind. `from` is where a changed thing was. `still` "
            "asks for recent evidence. `seen`, negated, finds what the period did not show."
        ),
    ]
    other: Annotated["Selection | None", Meta(description="The place or thing, except for a change.")] = None
    negated: bool = False
    metres: Annotated[Length | None, Meta(description="For `near`: within this distance.")] = None


class Selection(PlanPart, frozen=True):
    """Some objects, scenes or named places, or the robot itself."""

    text: Annotated[Text, Meta(description='A kind, such as "red cup", or a place. Empty means any.')] = ""
    source: Annotated[
        Source, Meta(description="`scenes` finds a loose description. `robot` is the robot's own path.")
    ] = "objects"
    where: Annotated[tuple[Condition, ...], Meta(max_length=MAX_CONDITIONS)] = ()
    pick: Annotated[Pick | None, Meta(description="Keep one: by time of seeing, or by distance.")] = None
    origin: Annotated[
        "Selection | None", Meta(description="What distances are measured from. By default the robot.")
    ] = None
    also: Annotated[tuple[Text, ...], Meta(max_length=MAX_CONDITIONS, description="Other kinds.")] = ()
    definite: Annotated[bool, Meta(description='True for "the cup", and false for "a cup".')] = False


class Plan(PlanPart, frozen=True):
    """A question that the memory answers itself, with the evidence."""

    output: Annotated[Output, Meta(description="`verdict` is yes, no or unknown. `visits` counts occasions.")]
    select: Selection
    tense: Annotated[
        Literal["is", "was", "seen"],
        Meta(description="`is`: now. `was`: as things stood in the period. `seen`: sighted in the period."),
    ] = "is"
    since: Annotated[Time | None, Meta(description="The period's start, in Unix seconds.")] = None
    until: Annotated[Time | None, Meta(description="Its end. For a moment, the same as `since`.")] = None
    moment: Annotated[
        Literal["start", "end", "age"] | None,
        Meta(description="For a `time`: when it began, or ended. `age` also gives the seconds since."),
    ] = None
    at_least: Annotated[int, Meta(ge=0, description="For a `verdict`: how many there must be.")] = 1
    at_most: Annotated[int, Meta(ge=0)] | None = None


ROBOT = Selection(source="robot")
HERE = "here"
"""As a place, the one that the robot is in, or else the `graph.radius` around it."""


def nesting_of(selection: Selection) -> int:
    """Return how many selections lie one inside another. "The cup on the table" has two."""
    inner = filter(None, (selection.origin, *(condition.other for condition in selection.where)))
    return 1 + max(map(nesting_of, inner), default=0)


def unfiltered(selection: Selection) -> Selection:
    """Return the selection of everything of a selection's kinds."""
    return msgspec.structs.replace(selection, where=(), pick=None)
