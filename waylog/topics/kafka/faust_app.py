"""A Faust app that only consumes, set up to avoid the faults of faust-streaming 0.15."""

import logging
import ssl
from collections.abc import Mapping
from typing import Any

from waylog.errors import InvalidInputError, NotFoundError, needs_extra
from waylog.topics.kafka.cluster import SESSION_TIMEOUT_MS
from waylog.topics.kafka.config import KafkaConfig
from waylog.topics.kafka.layout import MAX_MESSAGE_BYTES

with needs_extra("faust", "Perceiving frames on Kafka"):
    import faust
    from faust.app.base import BootStrategy

for noisy in ("faust", "mode", "aiokafka"):  # What they cannot overcome is reported by whoever runs the app.
    logging.getLogger(noisy).addHandler(logging.NullHandler())


class ConsumerOnly(BootStrategy):
    """A Faust boot strategy that starts no producer, web server or sensors.

    Faust's producer takes no part in transactions and stops at 1 MB, and its web server is public.
    """

    enable_web = enable_sensors = enable_kafka_producer = False


class FaustApp(faust.App):
    """A Faust app that starts only its consumer."""

    BootStrategy = ConsumerOnly


def make_app(config: KafkaConfig, group: str, folder: str, backlog: int) -> Any:
    """Return a Faust app for a consumer group, which buffers up to `backlog` records."""
    return FaustApp(
        f"{config.prefix}.{group}",
        broker=[f"kafka://{server.strip().rpartition('://')[2]}" for server in config.servers.split(",")],
        broker_credentials=_credentials(config.client),
        broker_commit_interval=0.5,
        broker_heartbeat_interval=1,
        broker_session_timeout=SESSION_TIMEOUT_MS / 1000,
        broker_max_poll_interval=3600,  # A model may be downloaded between two polls.
        broker_max_poll_records=backlog,
        stream_buffer_maxsize=backlog,
        stream_recovery_delay=0,
        stream_wait_empty=False,  # A batch that is cut off is perceived again.
        consumer_max_fetch_size=MAX_MESSAGE_BYTES,
        table_standby_replicas=0,  # Otherwise Faust uses its own assignor, and advertises an address.
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        datadir=folder,
    )


def _credentials(client: Mapping[str, str]) -> Any:
    """Convert librdkafka's TLS and SASL settings to Faust's credentials, or to None for plain text."""
    protocol, context = client.get("security.protocol", "plaintext").lower(), None
    if protocol.endswith("ssl"):
        try:
            context = ssl.create_default_context(
                cafile=client.get("ssl.ca.location"), cadata=client.get("ssl.ca.pem")
            )
            context.check_hostname = client.get("ssl.endpoint.identification.algorithm", "").lower() != "none"
            if certificate := client.get("ssl.certificate.location"):
                context.load_cert_chain(
                    certificate, client.get("ssl.key.location"), client.get("ssl.key.password")
                )
        except OSError as error:
            error_type = NotFoundError if isinstance(error, FileNotFoundError) else InvalidInputError
            raise error_type(
                f"The perceiver cannot use the certificates in --kafka-config: {error}"
            ) from None
    if not protocol.startswith("sasl"):
        return context and faust.SSLCredentials(context)
    mechanism = (client.get("sasl.mechanism") or client.get("sasl.mechanisms") or "GSSAPI").upper()
    if mechanism not in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"):
        raise InvalidInputError(f"The perceiver signs in to Kafka by PLAIN or SCRAM, and not by {mechanism}.")
    user, password = client.get("sasl.username"), client.get("sasl.password")
    return faust.SASLCredentials(username=user, password=password, ssl_context=context, mechanism=mechanism)
