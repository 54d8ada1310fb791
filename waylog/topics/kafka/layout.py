"""The topics on the brokers: made if they are missing, and refused if they could lose or scatter records."""

import logging
import re
import time
from collections.abc import Mapping

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from waylog.errors import RefusedError, UnavailableError
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.topics.catalogue import Topic
from waylog.topics.kafka.config import KafkaConfig
from waylog.topics.kafka.retry import CONNECT_SECONDS, call_with_retry

PARTITIONS = 8
MAX_REPLICAS = 3
MAX_MESSAGE_BYTES = 2 * MAX_RECORD_BYTES  # A ledger record is its input and the new vectors.
UNLIMITED_RETENTION = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
NEVER_EXPIRING = (Topic.LEDGER, Topic.INSTRUCTIONS, Topic.REPAIRS, Topic.ALERTS)
"""The ledger, and the outputs by which a group that has lost its offsets knows not to repeat them."""

logger = logging.getLogger(__name__)


def ensure_topics(admin: AdminClient, config: KafkaConfig) -> int:
    """Create any missing topics, check their partitions and retention, and return the partition count."""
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
    call_with_retry(lambda: _check_retention(admin, config))
    return counts[Topic.LEDGER]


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
    settings = UNLIMITED_RETENTION | durable
    new_topics = [
        NewTopic(f"{config.prefix}.{topic}", partitions, replicas, config=settings | retention.get(topic, {}))
        for topic in Topic
        if topic not in counts
    ]
    if not original:
        new_topics.append(NewTopic(f"{config.prefix}.partitions-{partitions}", 1, replicas))
    for created in admin.create_topics(new_topics).values() if new_topics else ():
        if (error := created.exception()) and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise error
    if Topic.LEDGER not in counts and replicas == 1 and "," in config.servers:
        logger.warning(
            "The topics %s.* were made with one replica, so one lost disk loses them.", config.prefix
        )
    time.sleep(0.05)
    raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))  # They take a moment to be known.


def _check_retention(admin: AdminClient, config: KafkaConfig) -> None:
    """Raise if a topic that must keep its records for ever would expire or compact them."""
    resources = [ConfigResource(ResourceType.TOPIC, f"{config.prefix}.{topic}") for topic in NEVER_EXPIRING]
    for resource, described in admin.describe_configs(resources, request_timeout=CONNECT_SECONDS).items():
        actual = {name: described.result()[name].value for name in UNLIMITED_RETENTION}
        if wrong := [name for name in UNLIMITED_RETENTION if actual[name] != UNLIMITED_RETENTION[name]]:
            problems = ", ".join(f"{name} is {actual[name]}" for name in wrong)
            raise UnavailableError(
                f"The topic {resource.name} would lose records: {problems}. "
                f"Fix it with: kafka-configs.sh --bootstrap-server {config.servers} --alter "
                f"--topic {resource.name} "
                f"--add-config {','.join(f'{name}={UNLIMITED_RETENTION[name]}' for name in wrong)}"
            )
