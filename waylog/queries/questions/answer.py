"""What `ask` returns, with or without a language model."""

from typing import Literal

from waylog.queries.questions.plan import Plan
from waylog.schemas.fields import Ref, Value
from waylog.schemas.records import ObjectState, Position, PositionSource

MAX_CANDIDATES = 5


class AnswerCandidate(Value, frozen=True):
    """One position and time that could answer a question."""

    position: Position
    """x, y and z in metres, in the map's coordinate frame."""
    time: float
    """When it was seen, in Unix seconds."""
    position_source: PositionSource
    """How the position was found. "observer" means that it is only where the robot stood."""
    text: str
    """The label or caption that it rests on."""
    object: str | None
    """The id of the object, if it is one of the map's."""
    evidence: list[Ref]
    """The ledger records that it rests on."""
    missing: bool = False
    """Whether the object is no longer there."""


class Answer(Value, frozen=True):
    """The answer to a question: a sentence, with the position, time and evidence behind it."""

    found: bool
    """Whether the memory holds something that answers the question, exactly or not."""
    text: str
    position: Position | None = None
    """The best candidate's x, y and z, in metres."""
    time: float | None = None
    """The best candidate's time, in Unix seconds."""
    candidates: list[AnswerCandidate] = []  # noqa: RUF012 (msgspec copies it.)
    """The best candidate first, and then the runners-up. There are at most five."""
    evidence: list[Ref] = []  # noqa: RUF012
    """The ledger records that the answer rests on."""
    exact: bool = False
    """Whether a record says all that was asked. If not, this is the closest match, or a model's answer."""
    count: int | None = None
    """The number, for a question of how many or how often."""
    fallback: bool = False
    """Whether the objects were not enough, so that the captions were searched too."""
    understood: bool = True
    """False if the question could not be turned into a plan. `text` then names the troubling words."""
    verdict: Literal["yes", "no", "unknown"] | None = None
    """For a question of yes or no."""
    objects: list[ObjectState] = []  # noqa: RUF012
    """For a question of what, which or how many: the objects that answer it. There are at most 100."""
    places: list[str] = []  # noqa: RUF012
    """The named places that answer it, or that `position` is in."""
    duration: float | None = None
    """The seconds, for a question of how long."""
    distance: float | None = None
    """The metres, for a question of how far."""
    age: float | None = None
    """The seconds from the newest evidence for the answer to the time of asking."""
    plan: Plan | None = None
    """The plan that was run, if `explain` asked for it."""
