"""What every kind of bag file offers."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol, Self


class BagChannel(NamedTuple):
    type: str
    messages: int


class RawMessage(NamedTuple):
    topic: str
    received: int
    """In nanoseconds."""
    data: bytes | memoryview
    problem: str | None = None

    @classmethod
    def lost(cls, topic: str, received: int, cause: Exception) -> Self:
        """Stands for all that a damaged chunk held."""
        return cls(topic, received, b"", f"a chunk of the bag is corrupt: {cause}")


class BagStorage(Protocol):
    channels: dict[str, BagChannel]
    end: int
    is_whole: bool

    def messages(self, topics: Collection[str], since: int | None = None) -> Iterator[RawMessage]: ...

    def close(self) -> None: ...
