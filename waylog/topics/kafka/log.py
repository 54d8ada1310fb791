import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
    murmur2,
)
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from waylog.topics.catalogue import Topic
from waylog.topics.kafka.cluster import Cluster
from waylog.topics.kafka.config import KafkaConfig
from waylog.topics.kafka.retry import CONNECT_SECONDS, RETRY_TIMEOUT_SECONDS, call_with_retry
from waylog.topics.kafka.subscription import KafkaSubscription
from waylog.topics.kafka.transactions import TransactionalWriter
from waylog.topics.log import Log, Offsets, OutgoingRecord, Record, Subscription


class KafkaLog(Log):
    def __init__(self, config: KafkaConfig) -> None:
        self.config, self._cluster = config, Cluster(config)
        self.name, self.partitions = f"kafka-{self._cluster.id}-{config.prefix}", self._cluster.partitions
        self._writer: TransactionalWriter | None = None
        self._sender: Producer | None = None
        self._writing = Lock()
        self._idle_readers: dict[str, list[Consumer]] = {}

    def partition_of(self, scope: str) -> int:
        """As Java's producer and librdkafka's `murmur2_random` choose it."""
        return murmur2(scope.encode(), self.partitions)

    def append(self, messages: Sequence[OutgoingRecord]) -> None:
        with self._writing, self._cluster.explained():
            writer = self._writer or TransactionalWriter(self._cluster, "append")
            self._writer = None  # Kept only if the write succeeds.
            writer.write((self.partition_of(message.key), message) for message in messages)
            self._writer = writer

    def send(self, messages: Sequence[OutgoingRecord]) -> None:
        """A transaction for each live event would be most of a broker's work."""
        errors: list[KafkaError | None] = []
        with self._writing, self._cluster.explained():
            sender = self._cluster.producer(None) if self._sender is None else self._sender
            self._sender = None  # Kept only if the write succeeds.
            for each in messages:
                place = (
                    self._cluster.name(each.topic),
                    each.value,
                    each.key.encode(),
                    self.partition_of(each.key),
                )
                sender.produce(*place, on_delivery=lambda error, message: errors.append(error))
            sender.flush()
            if error := next((each for each in errors if each is not None), None):
                raise KafkaException(error)
            self._sender = sender

    def read(self, topic: Topic, partition: int, start: int = 0, stop: int | None = None) -> Iterator[Record]:
        end = self.end(topic, partition)
        stop = end if stop is None else min(stop, end)
        if start >= stop:
            return
        with self._reader() as reader:
            reader.assign([TopicPartition(self._cluster.name(topic), partition, start)])
            try:
                while (record := self._next(reader, stop)) and record.offset < stop:
                    yield record
                    if record.offset == stop - 1:
                        return
            finally:
                reader.unassign()

    def end(self, topic: Topic, partition: int) -> int:
        with self._reader() as reader:
            wanted = TopicPartition(self._cluster.name(topic), partition)
            return call_with_retry(lambda: reader.get_watermark_offsets(wanted, CONNECT_SECONDS))[1]

    def settled_end(self, topic: Topic, partition: int) -> int:
        """A dead writer's open transaction hides what others have committed after it."""
        wanted = TopicPartition(self._cluster.name(topic), partition)

        def settled() -> int:
            if (end := self.end(topic, partition)) < written:
                raise KafkaException(KafkaError(KafkaError.OFFSET_NOT_AVAILABLE))
            return end

        def high_watermark() -> int:
            # The admin client would go on asking a leader that it has cached, however often that fails.
            self._cluster.admin.list_topics(wanted.topic, timeout=CONNECT_SECONDS)
            latest = {wanted: OffsetSpec.latest()}  # type: ignore[no-untyped-call]
            asked = self._cluster.admin.list_offsets(latest, isolation_level=IsolationLevel.READ_UNCOMMITTED)
            return int(asked[wanted].result().offset)

        with self._cluster.explained():
            written = call_with_retry(high_watermark)
            return call_with_retry(settled)

    def committed(self, group: str, topics: Sequence[Topic], partition: int) -> Offsets:
        wanted = [TopicPartition(self._cluster.name(topic), partition) for topic in topics]

        def fetch() -> list[TopicPartition]:
            found = reader.committed(wanted, RETRY_TIMEOUT_SECONDS)
            if error := next((each.error for each in found if each.error), None):
                raise KafkaException(error)
            return found

        with self._reader(group) as reader:  # A committed reader waits for offsets that are in a transaction.
            found = call_with_retry(fetch)
        return {self._cluster.topic(each.topic): each.offset for each in found if each.offset >= 0}

    def has_members(self, group: str) -> bool:
        return self._cluster.has_members(group)

    def subscribe(
        self, group: str, topics: Sequence[Topic], on_revoke: Callable[[], None], *, standby: bool = False
    ) -> Subscription:
        return KafkaSubscription(self._cluster, group, topics, on_revoke, standby)

    def close(self) -> None:
        for readers in self._idle_readers.values():
            while readers:
                readers.pop().close()
        self._writer = self._sender = None
        self._cluster.close()

    @contextmanager
    def _reader(self, group: str = "reader") -> Iterator[Consumer]:
        """A consumer that joins no group, lent from a pool so that reads may nest and connections last."""
        idle = self._idle_readers.setdefault(group, [])
        with self._cluster.explained():
            try:
                reader = idle.pop()
            except IndexError:
                # A fetch that waits for news would hold up the next read on the same connection.
                reader = self._cluster.consumer(group, fetch_wait_ms=5)
            try:
                yield reader
            finally:
                idle.append(reader)

    def _next(self, reader: Consumer, stop: int) -> Record | None:
        """The next record, or None if there is none before `stop`."""
        deadline = time.monotonic() + RETRY_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if (message := reader.poll(1)) is None:
                continue
            if (error := message.error()) is None:
                return self._cluster.record(message)
            if error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if self._cluster.record(message).offset >= stop:  # A new leader's end may lag for a moment.
                return None
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
