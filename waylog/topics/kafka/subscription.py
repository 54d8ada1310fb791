"""Membership of a Kafka consumer group."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from waylog.errors import UnavailableError
from waylog.topics.catalogue import Topic
from waylog.topics.kafka.cluster import Cluster
from waylog.topics.kafka.retry import RETRY_TIMEOUT_SECONDS
from waylog.topics.kafka.transactions import TransactionalWriter
from waylog.topics.log import CommitBatch, Record, Subscription

STANDBY_CHECK_SECONDS = 0.5


class KafkaSubscription(Subscription):
    """A member of a Kafka consumer group, which commits its outputs and offsets in one transaction."""

    def __init__(
        self,
        cluster: Cluster,
        group: str,
        topics: Sequence[Topic],
        on_revoke: Callable[[], None],
        standby: bool,
    ) -> None:
        self._cluster, self._group, self._topics = cluster, group, topics
        self._on_revoke, self._standby = on_revoke, standby
        self._consumer: Consumer | None = None
        self._writer: TransactionalWriter | None = None
        self._generation: Any = None
        self._next_check = 0.0
        self._polled: dict[int, list[Record]] = {}

    def poll(self, limit: int) -> dict[int, list[Record]]:
        """Join the group if need be, and return the new records of each assigned partition."""
        with self._cluster.translate_errors():
            if self._consumer is None:
                if self._standby and not self._group_is_empty():
                    return {}
                self._consumer = self._join()
            # One message at a time, since `consume` can return messages from both sides of a rebalance.
            for _ in range(limit):
                if (message := self._consumer.poll(0)) is None:
                    break
                if (error := message.error()) is None:
                    record = self._cluster.record(message)
                    self._polled[record.partition].append(record)
                elif error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
        polled, self._polled = self._polled, {partition: [] for partition in self._polled}
        return polled

    def commit(self, batches: Mapping[int, CommitBatch]) -> list[Record]:
        """Write the outputs and offsets of all partitions in one transaction, and return what was written.

        At a fleet's rates, a transaction for each partition would swamp the broker.
        """
        outputs = [(partition, output) for partition, batch in batches.items() for output in batch.outputs]
        positions = [
            TopicPartition(self._cluster.name(topic), partition, offset)
            for partition, batch in batches.items()
            for topic, offset in batch.offsets.items()
        ]
        with self._cluster.translate_errors():
            writer = self._writer = self._writer or TransactionalWriter(self._cluster, self._group)
            send_offsets = writer.producer.send_offsets_to_transaction
            return writer.write(
                outputs, partial(send_offsets, positions, self._generation, RETRY_TIMEOUT_SECONDS)
            )

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
            self._consumer = self._writer = None

    def _join(self) -> Consumer:
        """Return a new consumer that is subscribed to the group's topics."""
        consumer = self._cluster.consumer(self._group, fetch_wait_ms=100)
        names = [self._cluster.name(topic) for topic in self._topics]
        consumer.subscribe(
            names, on_assign=self._handle_assign, on_revoke=self._handle_revoke, on_lost=self._handle_revoke
        )
        return consumer

    def _handle_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Take on the partitions of a rebalance, after checking that each comes with all of its topics."""
        # Commits carry the generation in which the partitions were given, and the broker refuses an old one.
        # Asked for later, it could be a newer one, or the blank one that the broker does not check.
        self._generation = consumer.consumer_group_metadata()
        counts = Counter(assigned.partition for assigned in partitions)
        is_uneven = any(count != len(self._topics) for count in counts.values())
        if is_uneven or any(partition >= self._cluster.partitions for partition in counts):
            raise UnavailableError(
                f"A partition count of the topics {self._cluster.name('*')} has changed, which would give a "
                "scope two writers. Any command now says which, and what to do."
            )
        self._polled = {partition: [] for partition in counts}

    def _handle_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Drop the records polled from partitions that are lost, and tell the subscriber."""
        self._polled = {}
        self._on_revoke()

    def _group_is_empty(self) -> bool:
        """Return whether a standby may join. It asks the broker only every `STANDBY_CHECK_SECONDS`."""
        if time.monotonic() < self._next_check:
            return False
        self._next_check = time.monotonic() + STANDBY_CHECK_SECONDS
        return not self._cluster.has_members(self._group)
