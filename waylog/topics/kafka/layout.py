"""The topics on the brokers: made if they are missing, and refused if they could lose or scatter records."""

import logging
import re
import time
from collections.abc import Mapping
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

from waylog.errors import RefusedError, UnavailableError
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.topics.catalogue import Topic
from waylog.topics.kafka.config import KafkaConfig
from waylog.topics.kafka.retry import CONNECT_SECONDS, call_with_retry, is_forbidden

PARTITIONS = 8
MAX_REPLICAS = 3
MAX_MESSAGE_BYTES = 2 * MAX_RECORD_BYTES  # A ledger record is its input and the new vectors.
UNLIMITED_RETENTION = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
NEVER_EXPIRING = (Topic.LEDGER, Topic.INSTRUCTIONS, Topic.REPAIRS, Topic.ALERTS)
"""The ledger, and the outputs by which a group that has lost its offsets knows not to repeat them."""
TIMESTAMP_TYPE, BY_BROKER = "message.timestamp.type", "LogAppendTime"

logger = logging.getLogger(__name__)


class TopicLayout(NamedTuple):
    """What a client has to know of the topics."""

    partitions: int
    is_dated_by_broker: bool
    """Whether every topic is known to replace a producer's timestamps with the broker's."""


def ensure_topics(admin: AdminClient, config: KafkaConfig) -> TopicLayout:
    """Create any missing topics, and check their partitions and, if the account may, their settings."""
    counts = call_with_retry(lambda: _create_missing(admin, config))
    original = _original_count(counts)
    if changed := [f"{topic} has {counts[topic]}" for topic in Topic if counts[topic] != original]:
        raise UnavailableError(
            f"The topics {config.prefix}.* were made with {original} partitions, but {', '.join(changed)}. "
            "Scopes would be parted from their history, and Kafka cannot take partitions away. Recreate a "
            "changed topic that is empty, or copy each partition to the same one under a new --topic-prefix."
        )
    if config.partitions not in (None, original):
        raise RefusedError(
            f"The topics {config.prefix}.* have {original} partitions, not {config.partitions}, for good. "
            "Unset WAYLOG_PARTITIONS, or export the scopes and ingest them under a new --topic-prefix."
        )
    settings = call_with_retry(lambda: _describe(admin, config))
    _check_retention(settings, config)
    dated_by_producer = [topic for topic in settings if settings[topic].get(TIMESTAMP_TYPE) != BY_BROKER]
    _date_by_broker(admin, config, dated_by_producer)
    return TopicLayout(counts[Topic.LEDGER], len(settings) == len(Topic) and not dated_by_producer)


def count_topic(partitions: int) -> str:
    """Return the short name of the topic that records the partition count. It holds no committed record."""
    return f"partitions-{partitions}"


def _original_count(counts: Mapping[str, int]) -> int | None:
    """Return the partition count that the topics were made with, or None if none is recorded.

    It is in the name of an empty topic, where adding partitions to all of the others cannot hide it.
    """
    matches = (re.fullmatch(r"partitions-(\d+)", name) for name in counts)
    return min((int(match[1]) for match in matches if match), default=None)


def _create_missing(admin: AdminClient, config: KafkaConfig) -> dict[str, int]:
    """Create the topics that are missing, or if none is, return the partition counts by short name.

    Until all are there it raises a transient error, so call it through `call_with_retry`.
    """
    cluster = admin.list_topics(timeout=CONNECT_SECONDS)
    counts = {
        name.removeprefix(f"{config.prefix}."): len(topic.partitions)
        for name, topic in cluster.topics.items()
        if name.startswith(f"{config.prefix}.")
    }
    original = _original_count(counts)
    if original and all(counts.get(topic) for topic in Topic):
        return counts

    if Topic.MUTATIONS in counts and Topic.LEDGER not in counts:
        raise UnavailableError(
            f"The topic {config.prefix}.ledger is gone, though its outputs remain. Restore it, or start "
            f"afresh: delete the other topics {config.prefix}.* too, or use a new --topic-prefix."
        )
    partitions = original or counts.get(Topic.LEDGER) or config.partitions or PARTITIONS
    replicas = config.replication or min(len(cluster.brokers), MAX_REPLICAS)
    durable = {"min.insync.replicas": str(replicas // 2 + 1), "max.message.bytes": str(MAX_MESSAGE_BYTES)}
    retention = {Topic.FRAMES: {"retention.ms": str(config.frame_days * 24 * 3600 * 1000)}}
    settings = UNLIMITED_RETENTION | durable | {TIMESTAMP_TYPE: BY_BROKER}
    new_topics = [
        NewTopic(f"{config.prefix}.{topic}", partitions, replicas, config=settings | retention.get(topic, {}))
        for topic in Topic
        if topic not in counts
    ]
    if not original:
        new_topics.append(NewTopic(f"{config.prefix}.{count_topic(partitions)}", 1, replicas))
    for name, created in admin.create_topics(new_topics).items() if new_topics else ():
        if (error := created.exception()) and is_forbidden(error.args[0]):
            raise UnavailableError(
                f"The topic {name} is missing or hidden from this account, which may not create it. Check "
                f"--topic-prefix, and that the account may Read the topics {config.prefix}.*. To create "
                "them, run `waylog status` once with an account that may Create them."
            )
        if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise error
    if Topic.LEDGER not in counts and replicas == 1 and "," in config.servers:
        logger.warning(
            "The topics %s.* were made with one replica, so one lost disk loses them.", config.prefix
        )
    time.sleep(0.05)
    raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))  # They take a moment to be known.


def _describe(admin: AdminClient, config: KafkaConfig) -> dict[Topic, dict[str, str]]:
    """Return the settings of each topic whose settings the account may read."""
    resources = {topic: ConfigResource(ResourceType.TOPIC, f"{config.prefix}.{topic}") for topic in Topic}
    described = admin.describe_configs(list(resources.values()), request_timeout=CONNECT_SECONDS)
    settings = {}
    for topic, resource in resources.items():
        if not ((error := described[resource].exception()) and is_forbidden(error.args[0])):
            settings[topic] = {name: entry.value for name, entry in described[resource].result().items()}
    return settings


def _check_retention(settings: Mapping[Topic, Mapping[str, str]], config: KafkaConfig) -> None:
    """Raise if a topic that must keep its records for ever would expire or compact them."""
    for topic in NEVER_EXPIRING:
        actual, full_name = settings.get(topic, UNLIMITED_RETENTION), f"{config.prefix}.{topic}"
        if wrong := [name for name in UNLIMITED_RETENTION if actual[name] != UNLIMITED_RETENTION[name]]:
            problems = ", ".join(f"{name} is {actual[name]}" for name in wrong)
            raise UnavailableError(
                f"The topic {full_name} would lose records: {problems}. "
                f"Fix it with: kafka-configs.sh --bootstrap-server {config.servers} --alter "
                f"--topic {full_name} "
                f"--add-config {','.join(f'{name}={UNLIMITED_RETENTION[name]}' for name in wrong)}"
            )


def _date_by_broker(admin: AdminClient, config: KafkaConfig, topics: list[Topic]) -> None:
    """Have the broker date the records of these topics, if it lets the account change them.

    That protects other programs' records. Waylog's own are safe without it, by the `BrokerClock`.
    """
    change = ConfigEntry(TIMESTAMP_TYPE, BY_BROKER, incremental_operation=AlterConfigOpType.SET)
    resources = [
        ConfigResource(ResourceType.TOPIC, f"{config.prefix}.{topic}", incremental_configs=[change])
        for topic in topics
    ]
    altered = admin.incremental_alter_configs(resources, request_timeout=CONNECT_SECONDS) if topics else {}
    if names := [resource.name for resource, outcome in altered.items() if not outcome.exception()]:
        logger.info("Set %s=%s on %s.", TIMESTAMP_TYPE, BY_BROKER, ", ".join(names))
