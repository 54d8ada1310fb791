"""Atomic writes to Kafka."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import confluent_kafka
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from waylog.topics.kafka.cluster import Cluster
from waylog.topics.kafka.patience import CONNECT_SECONDS, PATIENCE_SECONDS
from waylog.topics.log import Claim, Message, Offsets, Record


class Writer:
    """A transactional producer. Creating one fences, and aborts the work of, any other with its id."""

    def __init__(self, cluster: Cluster, transactional_id: str) -> None:
        self._cluster = cluster
        self.producer = cluster.producer(transactional_id)
        self.producer.init_transactions(PATIENCE_SECONDS)

    def write(
        self,
        messages: Sequence[Message],
        partition_of: Callable[[str], int],
        before_commit: Callable[[], None] = lambda: None,
    ) -> list[Record]:
        """After a failure the writer is spent, and whether the messages were written may be unknown."""
        written: list[Record] = []

        def delivered(error: KafkaError | None, message: confluent_kafka.Message) -> None:
            if error is None:  # A failed delivery fails the commit.
                written.append(self._cluster.record(message))

        self.producer.begin_transaction()
        try:
            for topic, scope, value in messages:
                name, partition = self._cluster.name(topic), partition_of(scope)
                self.producer.produce(name, value, scope.encode(), partition, on_delivery=delivered)
            before_commit()
            self.producer.commit_transaction(PATIENCE_SECONDS)
        except KafkaException:
            # If this fails too, the broker aborts when the transaction times out.
            with suppress(KafkaException):
                self.producer.abort_transaction(CONNECT_SECONDS)
            raise
        return written


class KafkaClaim(Claim):
    def __init__(self, cluster: Cluster, member: Consumer, group: str, partition: int) -> None:
        self._cluster, self._member, self._partition = cluster, member, partition
        with cluster.explained():
            self._writer = Writer(cluster, f"{group}.{partition}")

    def commit(self, outputs: Sequence[Message], offsets: Offsets) -> list[Record]:
        positions = [
            TopicPartition(self._cluster.name(topic), self._partition, offset)
            for topic, offset in offsets.items()
        ]

        def send_offsets() -> None:
            # With the member's generation attached, the broker refuses one that has lost the partition.
            membership = self._member.consumer_group_metadata()
            self._writer.producer.send_offsets_to_transaction(positions, membership, PATIENCE_SECONDS)

        with self._cluster.explained():
            return self._writer.write(outputs, lambda scope: self._partition, send_offsets)
