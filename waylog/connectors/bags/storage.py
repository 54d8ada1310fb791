"""The interface that the readers of ROS 1 and ROS 2 bag files share."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, Protocol

from typing_extensions import Self


class BagChannel(NamedTuple):
    """The message type of one topic in a bag, and its number of messages."""

    type: str
    messages: int


class RawMessage(NamedTuple):
    """A serialised message as a bag stores it, or with a `problem`, a stand-in for damaged data."""

    topic: str
    received: int
    """In nanoseconds."""
    data: bytes | memoryview
    problem: str | None = None

    @classmethod
    def lost(cls, topic: str, received: int, cause: Exception) -> Self:
        """Return a stand-in for all the messages that a damaged chunk held."""
        return cls(topic, received, b"", f"a chunk of the bag is corrupt: {cause}")


class BagStorage(Protocol):
    """A reader of one file of a bag, whatever its format."""

    channels: dict[str, BagChannel]
    end: int
    """When the last message was recorded, in nanoseconds."""
    is_whole: bool
    """False if the file was cut short."""

    def messages(self, topics: Collection[str], since: int | None = None) -> Iterator[RawMessage]:
        """Yield the messages of these topics, from about the time `since`, in nanoseconds."""

    def is_ros1(self, topic: str) -> bool:
        """Return whether the topic's messages are serialised as in ROS 1."""

    def close(self) -> None: ...


def merge_channels(connections: Iterable[tuple[str, str, int]]) -> dict[str, BagChannel]:
    """Return one channel a topic from (topic, type, count) triples, adding up the counts."""
    channels: dict[str, BagChannel] = {}
    for topic, type_name, count in connections:
        earlier = channels[topic].messages if topic in channels else 0
        channels[topic] = BagChannel(type_name, earlier + count)
    return channels
