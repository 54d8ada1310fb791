"""One Kafka cluster as Waylog uses it: clients with the settings that correctness needs, and their errors."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import confluent_kafka
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from waylog.errors import InvalidInputError, UnavailableError
from waylog.topics.catalogue import Topic
from waylog.topics.kafka.broker_clock import BrokerClock
from waylog.topics.kafka.config import KafkaConfig
from waylog.topics.kafka.layout import MAX_MESSAGE_BYTES, count_topic, ensure_topics
from waylog.topics.kafka.retry import CONNECT_SECONDS, CONNECTION_ERRORS, call_with_retry, is_forbidden
from waylog.topics.log import Interrupted, Record

# How long a killed process holds up its partitions, and its open transaction holds up readers.
SESSION_TIMEOUT_MS = 10_000
LOW_LATENCY_SETTINGS = {"socket.nagle.disable": True, "retry.backoff.ms": 10}

# The client logs every retry. What it cannot overcome reaches the user as an error instead.
logger = logging.getLogger("librdkafka")
logger.addHandler(logging.NullHandler())


class Cluster:
    """A connection to a Kafka cluster, which makes Waylog's clients and names its topics.

    Connecting creates any topics that are missing.
    """

    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._sign_in_errors: list[KafkaError] = []
        self._quiet_until = 0.0
        with self.translate_errors():
            self.admin = AdminClient(self._settings({}, {"error_cb": self._note_sign_in_error}))
            if config.client:  # A setting that only one kind of client refuses should not wait for its turn.
                self.consumer("reader", fetch_wait_ms=5).close()
                self.producer("unused")
            self.id = self._connect()
            self.partitions, self._is_dated_by_broker = ensure_topics(self.admin, config)
        self._clock = BrokerClock(self.admin, self.producer, self.name(count_topic(self.partitions)))

    def close(self) -> None:
        """Close the admin client. Left to the interpreter's exit, it may wait for ever on its threads."""
        self.admin.__exit__(None, None, None)

    def name(self, short_name: str) -> str:
        """Return the prefixed name, as the broker knows it, of a topic, a group or a transactional id."""
        return f"{self._config.prefix}.{short_name}"

    def topic(self, name: str) -> Topic:
        """Return the topic that has this prefixed name on the broker."""
        return Topic(name.removeprefix(self.name("")))

    def record(self, message: confluent_kafka.Message) -> Record:
        """Convert a Kafka message to a record of the log."""
        address = message.topic(), message.partition(), message.offset()
        topic, partition, offset = cast("tuple[str, int, int]", address)
        return Record.keyed(self.topic(topic), partition, offset, message.key(), message.value())

    def timestamp(self) -> int:
        """Return the timestamp for records that are written now, whatever this machine's clock says.

        It is 0, which leaves it to the client, if the broker is known to replace it.
        """
        return 0 if self._is_dated_by_broker else self._clock.timestamp()

    def has_members(self, group: str) -> bool:
        """Return whether any process is in the consumer group at present."""
        name = self.name(group)
        describe = partial(self.admin.describe_consumer_groups, request_timeout=CONNECT_SECONDS)
        with self.translate_errors():
            try:
                return bool(call_with_retry(lambda: describe([name])[name].result()).members)
            except KafkaException as exception:
                if exception.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:
                    return False
                raise

    def consumer(self, group: str, *, fetch_wait_ms: int) -> Consumer:
        """Return a new consumer that reads only committed records, and never commits by itself."""
        defaults = {
            "session.timeout.ms": SESSION_TIMEOUT_MS,
            "heartbeat.interval.ms": 1000,
            "max.poll.interval.ms": 3600 * 1000,  # A store may be refolded between two polls.
            "fetch.queue.backoff.ms": 10,
            "fetch.error.backoff.ms": 50,
            "fetch.wait.max.ms": fetch_wait_ms,
        }
        fixed = {
            "group.id": self.name(group),
            "group.protocol": "classic",
            "partition.assignment.strategy": "range",
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "enable.partition.eof": True,
            "error_cb": self._warn_if_down,
        }
        return Consumer(self._settings(defaults, fixed))

    def producer(self, transactional_id: str | None) -> Producer:
        """Return a new idempotent producer, which is transactional if it is given an id."""
        defaults = {
            "transaction.timeout.ms" if transactional_id else "message.timeout.ms": SESSION_TIMEOUT_MS,
            "message.max.bytes": MAX_MESSAGE_BYTES,
            "queue.buffering.max.messages": 0,  # No limit: a batch's outputs are one transaction.
            "compression.type": "zstd",
        }
        if transactional_id:
            # After a fresh bootstrap, librdkafka goes on waiting for a group coordinator that it has dropped.
            defaults["metadata.recovery.strategy"] = "none"
        fixed = {"transactional.id": self.name(transactional_id)} if transactional_id else {}
        return Producer(self._settings(defaults, {"enable.idempotence": True, **fixed}))

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Turn a `KafkaException` into an error that says what to check, with any secrets hidden.

        All but bad settings and a refused sign-in become `Interrupted`, and so are tried again.
        """
        try:
            yield
        except (KafkaException, SystemError) as exception:
            # A fatal error comes wrapped, if the client goes on to a delivery callback after raising it.
            cause: BaseException | None = exception
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if not isinstance(cause, KafkaException):
                raise
            error, servers = cause.args[0], self._config.servers
            detail = self._config.redacted(error.str())
            if error.code() == KafkaError._INVALID_ARG:
                raise InvalidInputError(f"Kafka's client refuses its settings: {detail}") from None
            if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
                raise UnavailableError(
                    f"Could not sign in to Kafka at {servers}. Check the user name, the password and the "
                    f"certificates in the --kafka-config file. The client says: {detail}"
                ) from None
            if is_forbidden(error):
                raise Interrupted(
                    f"Kafka at {servers} denies this account a right. Read and Write on the topics, groups "
                    f"and transactional ids {self.name('*')} are enough for any role. It answered: {detail}"
                ) from None
            if error.code() in CONNECTION_ERRORS:
                raise Interrupted(
                    f"No answer from Kafka at {servers}. Check that the broker is running, that --kafka or "
                    "WAYLOG_KAFKA names it, and that --kafka-config has any TLS or SASL settings it needs. "
                    "Without an address, Waylog uses this machine's SQLite log."
                ) from None
            raise Interrupted(f"Kafka at {servers} answered: {detail}") from None

    def _settings(self, defaults: dict[str, Any], fixed: dict[str, Any]) -> dict[str, Any]:
        """Return a client's settings: the user's override `defaults`, and `fixed` overrides the user's."""
        always = {"bootstrap.servers": self._config.servers, "logger": logger}
        return {**LOW_LATENCY_SETTINGS, **defaults, **self._config.client, **always, **fixed}

    def _connect(self) -> str:
        """Wait for the brokers to answer, and return the cluster's id.

        A refused sign-in fails no request. It only reaches the error callback, which has to be polled.
        """
        deadline = time.monotonic() + CONNECT_SECONDS
        while True:
            try:
                return str(self.admin.list_topics(timeout=1).cluster_id)
            except KafkaException:
                self.admin.poll(0)
                if self._sign_in_errors:
                    raise KafkaException(self._sign_in_errors[0]) from None
                if time.monotonic() > deadline:
                    raise

    def _warn_if_down(self, error: KafkaError) -> None:
        """Warn, at most every 30 s, that all brokers are down. A consumer would wait for ever in silence."""
        if error.code() == KafkaError._ALL_BROKERS_DOWN and time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + 30
            logging.getLogger(__name__).warning(
                "No answer from Kafka at %s. Still trying.", self._config.servers
            )

    def _note_sign_in_error(self, error: KafkaError) -> None:
        """Remember a failed sign-in or TLS handshake, for `_connect` to raise."""
        if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
            self._sign_in_errors[:] = [error]
