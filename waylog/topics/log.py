"""The interface of the log, over which every processor runs. One contract suite tests SQLite and Kafka."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from typing_extensions import Self

from waylog.errors import UnavailableError
from waylog.schemas.codec import codec
from waylog.schemas.fields import Ref, Value
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.handover import handover
from waylog.topics.catalogue import Topic, topic_of

Offsets = Mapping[Topic, int]
"""For each topic, the offset to read next."""


class OutgoingRecord(NamedTuple):
    """An encoded record that is yet to be written to the log."""

    topic: Topic
    scope: str
    value: bytes
    lane: str = ""
    """A frame's "robot/camera". It is empty for any other record."""

    @classmethod
    def of(cls, scope: str, value: Value) -> Self:
        """Encode a value of a scope, and address it to the topic that holds its type."""
        lane = value.lane if isinstance(value, FrameCaptured) else ""
        return cls(topic_of(type(value)), scope, codec.encode(value), lane)

    @classmethod
    def handed_over(cls, scope: str, value: Value) -> Self:
        """Encode a value as `of` does, for a processor that is likely to read it in this process."""
        record = cls.of(scope, value)
        if record.topic is not Topic.FRAMES:
            handover.offer(record.value, value)
        return record

    @property
    def key(self) -> str:
        """The Kafka key: the scope, and for a frame its lane, which spreads frames over the perceivers."""
        return f"{self.scope}\n{self.lane}" if self.lane else self.scope


class Record(NamedTuple):
    """An encoded record that is on the log, with its address and its scope."""

    topic: Topic
    partition: int
    offset: int
    scope: str
    value: bytes

    @classmethod
    def keyed(cls, topic: Topic, partition: int, offset: int, key: bytes | None, value: bytes | None) -> Self:
        """Build a record from the parts of a Kafka message, taking the scope from the key."""
        text = (key or b"").decode(errors="replace")
        scope = text.partition("\n")[0] if topic is Topic.FRAMES else text
        return cls(topic, partition, offset, scope, value or b"")

    @property
    def ref(self) -> Ref:
        """The record's address in the log."""
        return Ref(self.topic.value, self.partition, self.offset)


class CommitBatch(NamedTuple):
    """One partition's share of a commit: the outputs to write, and the input offsets reached."""

    outputs: Sequence[OutgoingRecord]
    offsets: Offsets
    faults: int = 0
    """How many of the records were set aside because a fold raised."""


class Interrupted(UnavailableError):
    """The error for work that was cut off, and may or may not have been committed.

    Recover from what the log says, and then try again.
    """


class Subscription(ABC):
    """One member of a consumer group, which shares the partitions with the other members."""

    @abstractmethod
    def poll(self, limit: int) -> dict[int, list[Record]]:
        """Return the new records of each assigned partition, at most `limit` in all, without waiting.

        Reading starts at or before the group's committed offsets.
        """

    @abstractmethod
    def commit(self, batches: Mapping[int, CommitBatch]) -> list[Record]:
        """Write each partition's outputs and input offsets, all or nothing, and return what was written.

        It fails if the member has lost its partitions, whether or not it knows that yet.
        """

    @abstractmethod
    def close(self) -> None:
        """Leave the group, and give up the partitions."""


class ReadableLog(ABC):
    """The part of a log's interface that only reads."""

    partitions: int

    @abstractmethod
    def partition_of(self, scope: str) -> int:
        """Return the partition that holds a scope's records, frames aside."""

    @abstractmethod
    def read(self, topic: Topic, partition: int, start: int = 0, stop: int | None = None) -> Iterator[Record]:
        """Yield the committed records from `start` to before `stop`, or to the end. Offsets may skip."""

    @abstractmethod
    def end(self, topic: Topic, partition: int) -> int:
        """Return an offset above every committed record of the partition."""

    def at(self, topic: Topic, partition: int, offset: int) -> Record | None:
        """Return the record at an offset, or None if there is none."""
        records = list(self.read(topic, partition, offset, offset + 1)) if offset >= 0 else []
        return records[0] if records else None

    def last(self, topic: Topic, partition: int) -> Record | None:
        """Return the partition's newest record, or None if it has none.

        Offsets may skip, so this reads backwards in windows that grow.
        """
        stop, window = self.end(topic, partition), 8
        while stop > 0:
            start = max(0, stop - window)
            if records := list(self.read(topic, partition, start, stop)):
                return records[-1]
            stop, window = start, min(2 * window, 4096)
        return None

    def partitions_with(self, topic: Topic, scope: str) -> Sequence[int]:
        """Return the partitions that may hold a scope's records. Frames may be in any."""
        return range(self.partitions) if topic is Topic.FRAMES else [self.partition_of(scope)]

    def read_scope(self, topic: Topic, scope: str, start: int = 0) -> Iterator[Record]:
        """Yield one scope's records of a topic from the offset `start`, a partition at a time."""
        for partition in self.partitions_with(topic, scope):
            yield from (record for record in self.read(topic, partition, start) if record.scope == scope)


class Log(ReadableLog):
    """A durable log of partitioned topics, with atomic writes and consumer groups."""

    name: str
    """A name that is fit for a folder, and differs between logs that may be used from one home."""

    @abstractmethod
    def append(self, records: Sequence[OutgoingRecord]) -> None:
        """Write all of the records durably, or none."""

    def send(self, records: Sequence[OutgoingRecord]) -> None:
        """Write records durably and faster than `append`, but not atomically: a failure may leave some."""
        self.append(records)

    def settled_end(self, topic: Topic, partition: int) -> int:
        """Return `end`, once every transaction that has written there so far has committed or aborted."""
        return self.end(topic, partition)

    def check(self) -> None:
        """Raise if what is stored is damaged. Kafka's brokers see to that themselves."""

    def disk_bytes(self) -> int | None:
        """Return the room that the log takes on disk, at a constant cost, or None if it is unknown."""
        return None

    @abstractmethod
    def committed(self, group: str, topics: Sequence[Topic], partition: int) -> Offsets:
        """Return the group's committed offsets, if it has any. A commit that is under way is waited for."""

    @abstractmethod
    def has_members(self, group: str) -> bool:
        """Return whether any process is in the consumer group at present."""

    @abstractmethod
    def subscribe(
        self, group: str, topics: Sequence[Topic], on_revoke: Callable[[], None], *, standby: bool = False
    ) -> Subscription:
        """Join a consumer group. A `standby` joins only when the group has no other member.

        `on_revoke` is called within `poll` when the member has lost its partitions.
        """

    @abstractmethod
    def close(self) -> None:
        """Release the log's connections."""
