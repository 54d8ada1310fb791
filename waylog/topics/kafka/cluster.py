"""One Kafka cluster as Waylog uses it: its topics, and clients with the settings that correctness needs."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import confluent_kafka
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from waylog.errors import WaylogError
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.topics.catalogue import Topic
from waylog.topics.log import Record

PARTITIONS = 8
MAX_MESSAGE_BYTES = 2 * MAX_RECORD_BYTES  # A ledger record is its input and the new vectors.
FRAME_RETENTION_MS = 7 * 24 * 3600 * 1000
CONNECT_SECONDS = 8
PATIENCE_SECONDS = 60
# How long a killed process holds up its partitions, and its open transaction holds up readers.
ABANDONED_MS = 10_000
PASSING = {
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
}

T = TypeVar("T")

# The client logs every retry. What it cannot overcome reaches the user as an error instead.
logger = logging.getLogger("librdkafka")
logger.addHandler(logging.NullHandler())


def patiently(request: Callable[[], T]) -> T:
    """The client retries fetches and writes by itself, but not look-ups that meet a change of leader."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return request()
        except KafkaException as exception:
            if exception.args[0].code() not in PASSING or time.monotonic() > deadline:
                raise
        time.sleep(0.05)


class Cluster:
    def __init__(self, servers: str, prefix: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,100}", prefix):
            raise WaylogError(f"The topic prefix {prefix!r} may hold only letters, digits, '.', '_' and '-'.")
        self.servers, self.prefix = servers, prefix
        self._common: dict[str, Any] = {
            "bootstrap.servers": servers,
            "logger": logger,
            "socket.nagle.disable": True,
        }
        with self.explained():
            self.admin = AdminClient(self._common)
            metadata = self.admin.list_topics(timeout=CONNECT_SECONDS)
            self.id = metadata.cluster_id
            self.partitions = self._ensure_topics(metadata.topics)

    def name(self, short: str) -> str:
        """The name on the broker of a topic, a group or a transactional id."""
        return f"{self.prefix}.{short}"

    def topic(self, name: str) -> Topic:
        return Topic(name.removeprefix(self.name("")))

    def record(self, message: confluent_kafka.Message) -> Record:
        place = message.topic(), message.partition(), message.offset()
        topic, partition, offset = cast("tuple[str, int, int]", place)
        scope = (message.key() or b"").decode(errors="replace")
        return Record(self.topic(topic), partition, offset, scope, message.value() or b"")

    def consumer(self, group: str, **settings: Any) -> Consumer:
        return Consumer(
            {
                **self._common,
                "group.id": self.name(group),
                # Only this assignor gives one member the same partition of every input topic.
                "partition.assignment.strategy": "range",
                "isolation.level": "read_committed",
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "enable.partition.eof": True,
                "session.timeout.ms": ABANDONED_MS,
                "heartbeat.interval.ms": 1000,
                "max.poll.interval.ms": 3600 * 1000,  # A store may be refolded between two polls.
                "fetch.queue.backoff.ms": 10,
                "fetch.wait.max.ms": 50,
                **settings,
            }
        )

    def producer(self, transactional_id: str) -> Producer:
        return Producer(
            {
                **self._common,
                "transactional.id": self.name(transactional_id),
                "transaction.timeout.ms": ABANDONED_MS,
                "message.max.bytes": MAX_MESSAGE_BYTES,
                "queue.buffering.max.messages": 0,  # No limit: a batch's outputs are one transaction.
                "compression.type": "zstd",
                "retry.backoff.ms": 10,
            }
        )

    @contextmanager
    def explained(self, kind: type[WaylogError] = WaylogError) -> Iterator[None]:
        try:
            yield
        except KafkaException as exception:
            error = exception.args[0]
            if error.code() in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError._ALL_BROKERS_DOWN):
                raise kind(
                    f"No answer from Kafka at {self.servers}. Check that the broker is running and that "
                    "--kafka or WAYLOG_KAFKA names it, or unset both to use this machine's SQLite log."
                ) from exception
            raise kind(f"Kafka at {self.servers} answered: {error.str()}") from exception

    def _ensure_topics(self, found: dict[str, Any]) -> int:
        """Create the topics that are missing. Returns how many partitions each has."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            counts = {t: len(found[self.name(t)].partitions) for t in Topic if self.name(t) in found}
            if len(counts) == len(Topic) and all(counts.values()):
                break
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            partitions = max(counts.values(), default=0) or PARTITIONS
            self._create([topic for topic in Topic if topic not in counts], partitions)
            time.sleep(0.05)  # New topics take a moment to reach the brokers' metadata.
            found = self.admin.list_topics(timeout=CONNECT_SECONDS).topics
        if len(set(counts.values())) > 1:
            raise WaylogError(
                f"The topics {self.name('*')} must have equal partition counts, or scopes would be split "
                f"between workers. They have: {', '.join(f'{t} {count}' for t, count in counts.items())}."
            )
        return counts[Topic.LEDGER]

    def _create(self, topics: list[Topic], partitions: int) -> None:
        requests = [
            NewTopic(
                self.name(topic),
                partitions,
                config={
                    "cleanup.policy": "delete",
                    "retention.ms": str(FRAME_RETENTION_MS if topic is Topic.FRAMES else -1),
                    "retention.bytes": "-1",
                    "max.message.bytes": str(MAX_MESSAGE_BYTES),
                },
            )
            for topic in topics
        ]
        for created in self.admin.create_topics(requests).values() if requests else ():
            error = created.exception()
            if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise error
