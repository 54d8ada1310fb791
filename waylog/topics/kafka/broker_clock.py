"""The brokers' time, for topics that keep whatever timestamp a producer gives.

Such a topic refuses a record that is dated over an hour ahead, and expires records by their dates. A robot's
clock may be wrong by years, and its account may not be allowed to change the topic, or even to ask about it.
"""

import time
import uuid
from collections.abc import Callable
from threading import Lock

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from waylog.topics.kafka.retry import CONNECT_SECONDS, RETRY_TIMEOUT_SECONDS, is_forbidden

NO_TIMESTAMP = -1
"""Kafka's value for a record that has none. No broker refuses it."""
MAX_STEP_SECONDS, VALID_SECONDS = 60.0, 86_400.0


class BrokerClock:
    """The brokers' clock, as an offset from this machine's that is measured when it is first needed.

    No request asks a broker for the time. But a broker dates the marker that ends a transaction by its own
    clock, and tells a partition's newest timestamp. So this aborts a transaction on an otherwise empty topic.
    """

    def __init__(self, admin: AdminClient, new_producer: Callable[[str], Producer], topic: str) -> None:
        self._admin, self._new_producer, self._topic = admin, new_producer, topic
        self._lock = Lock()
        self._offset: float | None = None
        self._measured_at: tuple[float, float] | None = None
        """By the wall clock and by the monotonic one."""

    def timestamp(self) -> int:
        """Return the brokers' time in milliseconds, or `NO_TIMESTAMP` if they will not tell it."""
        with self._lock:
            if self._is_stale():
                brokers_time = self._ask()
                self._offset = None if brokers_time is None else brokers_time - time.time()
                self._measured_at = time.time(), time.monotonic()
            return NO_TIMESTAMP if self._offset is None else round((time.time() + self._offset) * 1000)

    def _is_stale(self) -> bool:
        """Return whether to measure: at first, daily, and after a suspend or a step of the wall clock."""
        if self._measured_at is None:
            return True
        wall, steady = time.time() - self._measured_at[0], time.monotonic() - self._measured_at[1]
        return steady > VALID_SECONDS or abs(wall - steady) > MAX_STEP_SECONDS

    def _ask(self) -> float | None:
        """Return the brokers' time in seconds, or None if the account or the brokers do not allow it."""
        try:
            return self._marker_time(self._abort_transaction())
        except KafkaException as exception:
            error = exception.args[0]
            if is_forbidden(error) or error.code() == KafkaError._UNSUPPORTED_FEATURE:
                return None
            raise

    def _abort_transaction(self) -> int:
        """Write an empty record in a transaction, abort that, and return the record's offset."""
        producer = self._new_producer(f"clock.{uuid.uuid4().hex}")
        producer.init_transactions(RETRY_TIMEOUT_SECONDS)
        producer.begin_transaction()
        deliveries = []
        producer.produce(
            self._topic, b"", partition=0, timestamp=NO_TIMESTAMP, on_delivery=lambda *d: deliveries.append(d)
        )
        producer.flush()
        [(error, message)] = deliveries
        if error is not None:
            # A transaction that fails purges its records. Only the commit, which must fail too, says why.
            producer.commit_transaction(RETRY_TIMEOUT_SECONDS)
            raise KafkaException(error)
        producer.abort_transaction(RETRY_TIMEOUT_SECONDS)
        return int(message.offset() or 0)

    def _marker_time(self, after: int) -> float | None:
        """Wait for a marker past this offset to be the topic's newest record, and return its time.

        None ever is if the brokers' own clock has been set back.
        """
        partition, deadline = TopicPartition(self._topic, 0), time.monotonic() + CONNECT_SECONDS
        # The admin client would go on asking a leader that it has cached.
        self._admin.list_topics(self._topic, timeout=CONNECT_SECONDS)
        while time.monotonic() < deadline:
            asked = {partition: OffsetSpec.max_timestamp()}  # type: ignore[no-untyped-call]
            newest = self._admin.list_offsets(asked, request_timeout=CONNECT_SECONDS)[partition].result()
            if newest.offset > after:
                return float(newest.timestamp / 1000)
            time.sleep(0.02)
        return None
