"""What `ask` returns, with or without a language model."""

from waylog.schemas.fields import Ref, Value
from waylog.schemas.records import Position, PositionSource

MAX_CANDIDATES = 5


class AnswerCandidate(Value, frozen=True):
    position: Position
    time: float
    position_source: PositionSource
    text: str
    """The label or caption that it rests on."""
    object: str | None
    evidence: list[Ref]
    missing: bool = False
    """The object is no longer there."""


class Answer(Value, frozen=True):
    found: bool
    text: str
    position: Position | None = None
    time: float | None = None
    candidates: list[AnswerCandidate] = []  # noqa: RUF012 (msgspec copies it.)
    """The answer's own place first, then the runners-up."""
    evidence: list[Ref] = []  # noqa: RUF012
    exact: bool = False
    """A record says all that was asked. If not, this is the closest match, or a model's reading."""
    count: int | None = None
    fallback: bool = False
    """The graph was not enough, and the captions were called on."""
