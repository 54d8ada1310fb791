"""What every kind of bag file offers."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol


class Channel(NamedTuple):
    type: str
    messages: int


class Raw(NamedTuple):
    topic: str
    received: int
    """In nanoseconds."""
    data: bytes


class Storage(Protocol):
    channels: dict[str, Channel]
    end: int
    is_whole: bool

    def messages(self, topics: Collection[str], since: int | None = None) -> Iterator[Raw]: ...

    def close(self) -> None: ...
