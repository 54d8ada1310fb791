"""The `Log` interface, implemented on Kafka."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Lock

import confluent_kafka as kafka
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from waylog.errors import UnavailableError
from waylog.topics.catalogue import Topic
from waylog.topics.kafka.cluster import Cluster
from waylog.topics.kafka.config import KafkaConfig
from waylog.topics.kafka.retry import CONNECT_SECONDS, RETRY_TIMEOUT_SECONDS, call_with_retry, is_forbidden
from waylog.topics.kafka.subscription import KafkaSubscription
from waylog.topics.kafka.transactions import TransactionalWriter
from waylog.topics.log import Log, Offsets, OutgoingRecord, Record, Subscription


class KafkaLog(Log):
    """A log on a Kafka cluster, in which a scope's name picks its partition."""

    def __init__(self, config: KafkaConfig) -> None:
        self.config, self._cluster = config, Cluster(config)
        self.name, self.partitions = f"kafka-{self._cluster.id}-{config.prefix}", self._cluster.partitions
        self._writer: TransactionalWriter | None = None
        self._sender: kafka.Producer | None = None
        self._write_lock = Lock()
        self._idle_readers: dict[str, list[kafka.Consumer]] = {}

    def partition_of(self, scope: str) -> int:
        """Return the partition of a key, as Java's producer and librdkafka's `murmur2_random` choose it."""
        return kafka.murmur2(scope.encode(), self.partitions)

    def append(self, records: Sequence[OutgoingRecord]) -> None:
        with self._write_lock, self._cluster.translate_errors():
            writer = self._writer or TransactionalWriter(self._cluster, "append")
            self._writer = None  # Kept only if the write succeeds.
            writer.write((self.partition_of(record.key), record) for record in records)
            self._writer = writer

    def send(self, records: Sequence[OutgoingRecord]) -> None:
        """Write records without a transaction. One for each live event would be most of a broker's work."""
        errors: list[kafka.KafkaError] = []

        def on_delivery(error: kafka.KafkaError | None, message: object) -> None:
            if error is not None:
                errors.append(error)

        with self._write_lock, self._cluster.translate_errors():
            sender = self._cluster.producer(None) if self._sender is None else self._sender
            self._sender = None  # Kept only if the write succeeds.
            produce = partial(sender.produce, on_delivery=on_delivery, timestamp=self._cluster.timestamp())
            try:
                for record in records:
                    topic, partition = self._cluster.name(record.topic), self.partition_of(record.key)
                    produce(topic, record.value, record.key.encode(), partition)
            except kafka.KafkaException:
                sender.poll(0)  # If the producer has failed already, only this raises the cause.
                raise
            sender.flush()
            if errors:
                raise kafka.KafkaException(errors[0])
            self._sender = sender

    def read(self, topic: Topic, partition: int, start: int = 0, stop: int | None = None) -> Iterator[Record]:
        first, end = self._watermarks(topic, partition)
        start, stop = max(start, first), end if stop is None else min(stop, end)
        if start >= stop:
            return
        with self._reader() as reader:
            reader.assign([kafka.TopicPartition(self._cluster.name(topic), partition, start)])
            try:
                while (record := self._next_record(reader, stop)) and record.offset < stop:
                    yield record
                    if record.offset == stop - 1:
                        return
            finally:
                reader.unassign()

    def end(self, topic: Topic, partition: int) -> int:
        """Return the offset up to which a reader of committed records can read the partition."""
        return self._watermarks(topic, partition)[1]

    def _watermarks(self, topic: Topic, partition: int) -> tuple[int, int]:
        """Return the offset below which the partition's records have been deleted, and its end."""
        with self._reader() as reader:
            requested = kafka.TopicPartition(self._cluster.name(topic), partition)
            return call_with_retry(lambda: reader.get_watermark_offsets(requested, CONNECT_SECONDS))

    def settled_end(self, topic: Topic, partition: int) -> int:
        """Return the partition's end, once the transactions that are open there have ended.

        A dead writer's open transaction hides what others have committed after it.
        """
        requested = kafka.TopicPartition(self._cluster.name(topic), partition)

        def settled() -> int:
            """Return the committed end, or raise a transient error while it is behind what was written."""
            if (end := self.end(topic, partition)) < written:
                raise kafka.KafkaException(kafka.KafkaError(kafka.KafkaError.OFFSET_NOT_AVAILABLE))
            return end

        def high_watermark() -> int:
            """Return the partition's end, counting the records of open transactions."""
            # The admin client would go on asking a leader that it has cached, however often that fails.
            self._cluster.admin.list_topics(requested.topic, timeout=CONNECT_SECONDS)
            latest = {requested: OffsetSpec.latest()}  # type: ignore[no-untyped-call]
            futures = self._cluster.admin.list_offsets(
                latest, isolation_level=kafka.IsolationLevel.READ_UNCOMMITTED
            )
            return int(futures[requested].result().offset)

        with self._cluster.translate_errors():
            written = call_with_retry(high_watermark)
            return call_with_retry(settled)

    def committed(self, group: str, topics: Sequence[Topic], partition: int) -> Offsets:
        """Return the group's committed offsets, waiting for any that are in an open transaction."""
        requested = [kafka.TopicPartition(self._cluster.name(topic), partition) for topic in topics]

        def fetch() -> list[kafka.TopicPartition]:
            """Ask the broker for the offsets once, and raise if any comes with an error."""
            positions = reader.committed(requested, RETRY_TIMEOUT_SECONDS)
            if error := next((position.error for position in positions if position.error), None):
                raise kafka.KafkaException(error)
            return positions

        with self._reader(group) as reader:  # A committed reader waits for offsets that are in a transaction.
            positions = call_with_retry(fetch)
        committed = (position for position in positions if position.offset >= 0)
        return {self._cluster.topic(position.topic): position.offset for position in committed}

    def drop_before(self, topic: Topic, partition: int, offset: int) -> None:
        """Delete a partition's records below an offset. The account needs the right to Delete."""
        first_kept = kafka.TopicPartition(self._cluster.name(topic), partition, offset)
        with self._cluster.translate_errors():
            for deleted in self._cluster.admin.delete_records([first_kept]).values():
                if (error := deleted.exception()) and is_forbidden(error.args[0]):
                    raise UnavailableError(
                        f"Kafka does not let this account delete old records of {first_kept.topic}. "
                        "Let it Delete in the input topics, or run `waylog retention --inputs forever`."
                    )
                deleted.result()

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
    def _reader(self, group: str = "reader") -> Iterator[kafka.Consumer]:
        """Lend a consumer that joins no group, from a pool so that reads may nest and connections last."""
        idle = self._idle_readers.setdefault(group, [])
        with self._cluster.translate_errors():
            try:
                reader = idle.pop()
            except IndexError:
                # A fetch that waits for new records would hold up the next read on the same connection.
                reader = self._cluster.consumer(group, fetch_wait_ms=5)
            try:
                yield reader
            finally:
                idle.append(reader)

    def _next_record(self, reader: kafka.Consumer, stop: int) -> Record | None:
        """Wait for the reader's next record. Return None if the partition ends at or after `stop`."""
        deadline = time.monotonic() + RETRY_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if (message := reader.poll(1)) is None:
                continue
            if (error := message.error()) is None:
                return self._cluster.record(message)
            if error.code() != kafka.KafkaError._PARTITION_EOF:
                raise kafka.KafkaException(error)
            if self._cluster.record(message).offset >= stop:  # A new leader's end may lag for a moment.
                return None
        raise kafka.KafkaException(kafka.KafkaError(kafka.KafkaError._TIMED_OUT))
