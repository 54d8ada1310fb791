"""Atomic writes to Kafka."""

import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException

from waylog.topics.kafka.cluster import Cluster
from waylog.topics.kafka.retry import CONNECT_SECONDS, RETRY_TIMEOUT_SECONDS, call_with_timeout
from waylog.topics.log import OutgoingRecord, Record


class TransactionalWriter:
    """A transactional producer with an id of its own."""

    def __init__(self, cluster: Cluster, purpose: str) -> None:
        self._cluster = cluster
        self.producer = cluster.producer(f"{purpose}.{uuid.uuid4().hex}")
        self.producer.init_transactions(RETRY_TIMEOUT_SECONDS)

    def write(
        self, records: Iterable[tuple[int, OutgoingRecord]], before_commit: Callable[[], None] | None = None
    ) -> list[Record]:
        """Write each record to its partition in one transaction, and return the records as written.

        After a failure the writer cannot be used again, and the outcome may be unknown.
        """
        written: list[Record] = []

        def on_delivery(error: KafkaError | None, message: confluent_kafka.Message) -> None:
            if error is None:  # A failed delivery fails the commit.
                written.append(self._cluster.record(message))

        produce = partial(self.producer.produce, on_delivery=on_delivery, timestamp=self._cluster.timestamp())
        self.producer.begin_transaction()
        try:
            for partition, record in records:
                topic, key = self._cluster.name(record.topic), record.key.encode()
                produce(topic, record.value, key, partition)
            if before_commit:  # Sending offsets to a coordinator that is gone never returns.
                call_with_timeout(before_commit)
            self.producer.commit_transaction(RETRY_TIMEOUT_SECONDS)
        except KafkaException:
            # If this fails too, the broker aborts when the transaction times out.
            with suppress(KafkaException):
                self.producer.abort_transaction(CONNECT_SECONDS)
            raise
        return written
