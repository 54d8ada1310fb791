"""What every kind of bag file offers."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol, Self


class Channel(NamedTuple):
    type: str
    messages: int


class Raw(NamedTuple):
    topic: str
    received: int
    """In nanoseconds."""
    data: bytes | memoryview
    problem: str | None = None

    @classmethod
    def lost(cls, topic: str, received: int, cause: Exception) -> Self:
        """Stands for all that a damaged chunk held."""
        return cls(topic, received, b"", f"a chunk of the bag is corrupt: {cause}")


class Storage(Protocol):
    channels: dict[str, Channel]
    end: int
    is_whole: bool

    def messages(self, topics: Collection[str], since: int | None = None) -> Iterator[Raw]: ...

    def close(self) -> None: ...
