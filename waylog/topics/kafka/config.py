"""What a user may set of Kafka's clients and of the topics. Nothing here ever prints a value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from waylog.errors import InvalidInputError, NotFoundError

FIXED_SETTINGS = {
    "partition.assignment.strategy": "only `range` gives one worker the same partition of every input",
    "partitioner": "a scope must be in the same partition for every producer",
    "isolation.level": "aborted records must stay unseen",
    "enable.auto.commit": "offsets are committed with the outputs",
    "auto.commit.enable": "offsets are committed with the outputs",
    "auto.offset.reset": "a group without offsets must start at the beginning",
    "enable.partition.eof": "a read has to know where it ends",
    "enable.idempotence": "a retried write must not be doubled",
    "group.protocol": "the `range` assignor runs in the client",
    "group.id": "set the topic prefix instead",
    "transactional.id": "set the topic prefix instead",
    "bootstrap.servers": "use --kafka or WAYLOG_KAFKA instead",
    "metadata.broker.list": "use --kafka or WAYLOG_KAFKA instead",
}
"""The client settings that a user may not change, each with the reason."""
SECRET_NAME = re.compile(r"password|passphrase|secret|token|jaas|key\.pem|oauthbearer\.config")
PROPERTY_LINE = re.compile(r"([\w.]+\.[\w.]+|acks|debug|partitioner|retries)\s*=\s*(.*)", re.I)


@dataclass(frozen=True)
class KafkaConfig:
    """Where the Kafka brokers are, and the user's settings for the clients and for new topics."""

    servers: str
    prefix: str
    """What the name of every topic and group starts with."""
    client: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Client settings, by librdkafka's names. They may hold secrets."""
    partitions: int | None = None
    replication: int | None = None
    frame_days: int = 7
    """How many days a newly made `frames` topic keeps its records."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,100}", self.prefix):
            raise InvalidInputError(
                f"The topic prefix {self.prefix!r} may hold only letters, digits, '.', '_' and '-'."
            )
        if "@" in self.servers:
            raise InvalidInputError(
                "Kafka's address must hold no password. Put that in the --kafka-config file."
            )
        for name in self.client:
            if reason := FIXED_SETTINGS.get(name.removeprefix("topic.")):
                raise InvalidInputError(f"The Kafka setting {name} cannot be changed: {reason}.")

    def redacted(self, text: str) -> str:
        """Return the text with secret settings replaced by `***`. A client's error may quote them."""
        for name, value in self.client.items():
            # A value with "=" in it may have run on into the next setting.
            if value and (SECRET_NAME.search(name) or "=" in value):
                text = text.replace(value, "***")
        return text


def read_properties(path: Path) -> dict[str, str]:
    """Read client settings from a file of NAME=VALUE lines, as Kafka's own tools take them."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        error_type = NotFoundError if isinstance(error, FileNotFoundError) else InvalidInputError
        raise error_type(f"Cannot read the Kafka settings in {path}: {cause}.") from None
    settings = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith(("#", "!")):
            if not (pair := PROPERTY_LINE.fullmatch(line)):
                raise InvalidInputError(f"Line {number} of {path} is not NAME=VALUE.")
            settings[pair[1].lower()] = pair[2]
    return settings
