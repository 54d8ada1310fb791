"""Membership of a Kafka consumer group."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from waylog.topics.catalogue import Topic
from waylog.topics.kafka.cluster import Cluster
from waylog.topics.kafka.patience import CONNECT_SECONDS, patiently
from waylog.topics.kafka.transactions import KafkaClaim
from waylog.topics.log import Batch, Claim, Record, Subscription

STANDBY_CHECK_SECONDS = 0.5


class KafkaSubscription(Subscription):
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
        self._member: Consumer | None = None
        self._next_check = 0.0
        self._polled: dict[int, list[Record]] = {}
        self._unread: dict[int, set[Topic]] = {}

    def poll(self, limit: int) -> dict[int, Batch]:
        with self._cluster.explained():
            if self._member is None:
                if self._standby and not self._group_is_empty():
                    return {}
                self._member = self._join()
            # One message at a time, since `consume` can return messages from both sides of a rebalance.
            for _ in range(limit):
                if (message := self._member.poll(0)) is None:
                    break
                if (error := message.error()) is None:
                    record = self._cluster.record(message)
                    self._polled[record.partition].append(record)
                    self._unread[record.partition].add(record.topic)
                elif error.code() == KafkaError._PARTITION_EOF:
                    end = self._cluster.record(message)
                    self._unread[end.partition].discard(end.topic)
                else:
                    raise KafkaException(error)
        polled, self._polled = self._polled, {partition: [] for partition in self._polled}
        return {
            partition: Batch(records, not self._unread[partition]) for partition, records in polled.items()
        }

    def claim(self, partition: int) -> Claim:
        assert self._member is not None
        return KafkaClaim(self._cluster, self._member, self._group, partition)

    def close(self) -> None:
        if self._member is not None:
            self._member.close()
            self._member = None

    def _join(self) -> Consumer:
        member = self._cluster.consumer(self._group, fetch_wait_ms=100)
        names = [self._cluster.name(topic) for topic in self._topics]
        member.subscribe(names, on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._revoked)
        return member

    def _assigned(self, member: Consumer, partitions: list[TopicPartition]) -> None:
        self._polled = {assigned.partition: [] for assigned in partitions}
        self._unread = {partition: set(self._topics) for partition in self._polled}

    def _revoked(self, member: Consumer, partitions: list[TopicPartition]) -> None:
        self._polled, self._unread = {}, {}
        self._on_revoke()

    def _group_is_empty(self) -> bool:
        if time.monotonic() < self._next_check:
            return False
        self._next_check = time.monotonic() + STANDBY_CHECK_SECONDS
        name = self._cluster.name(self._group)
        describe = partial(self._cluster.admin.describe_consumer_groups, request_timeout=CONNECT_SECONDS)
        try:
            return not patiently(lambda: describe([name])[name].result()).members
        except KafkaException as exception:
            if exception.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:
                return True
            raise
