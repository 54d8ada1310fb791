"""The one interface over which every processor runs. One contract suite tests both logs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from waylog.errors import WaylogError
from waylog.schemas.codec import codec
from waylog.schemas.fields import Ref, Value
from waylog.schemas.frames import FrameCaptured
from waylog.topics.catalogue import Topic, topic_of

Offsets = Mapping[Topic, int]
"""For each topic, the offset to read next."""


class OutgoingRecord(NamedTuple):
    """A record that is yet to be written."""

    topic: Topic
    scope: str
    value: bytes
    lane: str = ""

    @classmethod
    def of(cls, scope: str, value: Value) -> Self:
        lane = value.lane if isinstance(value, FrameCaptured) else ""
        return cls(topic_of(type(value)), scope, codec.encode(value), lane)

    @property
    def key(self) -> str:
        """A frame's key names its camera too, which spreads one scope's frames over the perceivers."""
        return f"{self.scope}\n{self.lane}" if self.lane else self.scope


class Record(NamedTuple):
    topic: Topic
    partition: int
    offset: int
    scope: str
    value: bytes

    @classmethod
    def keyed(cls, topic: Topic, partition: int, offset: int, key: bytes | None, value: bytes | None) -> Self:
        text = (key or b"").decode(errors="replace")
        return cls(
            topic, partition, offset, text.partition("\n")[0] if topic is Topic.FRAMES else text, value or b""
        )

    @property
    def ref(self) -> Ref:
        return Ref(self.topic.value, self.partition, self.offset)


class CommitBatch(NamedTuple):
    outputs: Sequence[OutgoingRecord]
    offsets: Offsets
    faults: int = 0
    """How many of the records were set aside because a fold raised."""


class Interrupted(WaylogError):
    """Work was cut off, and a commit may or may not have happened. Recover from what the log says."""


class Subscription(ABC):
    """One member of a group, which shares the partitions with the other members."""

    @abstractmethod
    def poll(self, limit: int) -> dict[int, list[Record]]:
        """What has arrived for each partition that is assigned, without waiting.

        Reading starts at or before the group's committed offsets.
        """

    @abstractmethod
    def commit(self, work: Mapping[int, CommitBatch]) -> list[Record]:
        """Write each partition's outputs and input offsets, all or nothing. Returns what was written.

        It fails if the member has lost its partitions, whether or not it knows that yet.
        """

    @abstractmethod
    def close(self) -> None: ...


class ReadableLog(ABC):
    partitions: int

    @abstractmethod
    def partition_of(self, scope: str) -> int: ...

    @abstractmethod
    def read(self, topic: Topic, partition: int, start: int = 0, stop: int | None = None) -> Iterator[Record]:
        """The committed records from `start` to before `stop`, or to the present end. Offsets may skip."""

    @abstractmethod
    def end(self, topic: Topic, partition: int) -> int:
        """An offset above every committed record."""

    def at(self, topic: Topic, partition: int, offset: int) -> Record | None:
        found = list(self.read(topic, partition, offset, offset + 1)) if offset >= 0 else []
        return found[0] if found else None

    def last(self, topic: Topic, partition: int) -> Record | None:
        stop, reach = self.end(topic, partition), 8
        while stop > 0:
            start = max(0, stop - reach)
            if found := list(self.read(topic, partition, start, stop)):
                return found[-1]
            stop, reach = start, min(2 * reach, 4096)
        return None

    def partitions_with(self, topic: Topic, scope: str) -> Sequence[int]:
        return range(self.partitions) if topic is Topic.FRAMES else [self.partition_of(scope)]

    def read_scope(self, topic: Topic, scope: str, start: int = 0) -> Iterator[Record]:
        for partition in self.partitions_with(topic, scope):
            yield from (record for record in self.read(topic, partition, start) if record.scope == scope)


class Log(ReadableLog):
    name: str
    """Fit for a folder's name, and different for logs that may be used from one home."""

    @abstractmethod
    def append(self, messages: Sequence[OutgoingRecord]) -> None:
        """Write all of the messages durably, or none."""

    def send(self, messages: Sequence[OutgoingRecord]) -> None:
        """Write durably, and sooner than `append`: a failure may leave some of the messages written."""
        self.append(messages)

    def settled_end(self, topic: Topic, partition: int) -> int:
        """As `end`, once every transaction that has written there so far has been committed or aborted."""
        return self.end(topic, partition)

    def check(self) -> None:
        """Raise if what is stored is damaged. Kafka's brokers see to that themselves."""

    @abstractmethod
    def committed(self, group: str, topics: Sequence[Topic], partition: int) -> Offsets:
        """The group's offsets, if it has any. A commit that is under way is waited for."""

    @abstractmethod
    def has_members(self, group: str) -> bool: ...

    @abstractmethod
    def subscribe(
        self, group: str, topics: Sequence[Topic], on_revoke: Callable[[], None], *, standby: bool = False
    ) -> Subscription:
        """Join a group; a `standby` joins only when the group has no other member.

        `on_revoke` is called within `poll` when the member has lost its partitions.
        """

    @abstractmethod
    def close(self) -> None: ...
