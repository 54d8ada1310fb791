"""The command that says how long a scope keeps what is routine."""

from typing import Annotated, Literal, get_args

from msgspec import Meta

from waylog.schemas.events import Event

RetainedKind = Literal["frames", "inputs", "mutations", "sightings"]
RETAINED_KINDS: tuple[RetainedKind, ...] = get_args(RetainedKind)
FOR_EVER = -1
MAX_AGE = 10**10


class SetRetention(Event, frozen=True, tag="retention"):
    """A command that changes some of a scope's retention ages, and applies them. No file can bring one."""

    ages: dict[str, Annotated[int, Meta(ge=FOR_EVER, le=MAX_AGE)]]
    """By kind, the seconds for which it is kept, or -1 for ever. A kind that is left out keeps its age."""

    def __post_init__(self) -> None:
        if unknown := self.ages.keys() - set(RETAINED_KINDS):
            raise ValueError(f"only {', '.join(RETAINED_KINDS)} have an age, and not {min(unknown)!r}")
