"""What a user may set of Kafka's clients and of the topics. Nothing here ever prints a value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from waylog.errors import WaylogError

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
SECRET = re.compile(r"password|passphrase|secret|token|jaas|key\.pem|oauthbearer\.config")


@dataclass(frozen=True)
class KafkaConfig:
    servers: str
    prefix: str
    client: Mapping[str, str] = field(default_factory=dict, repr=False)
    partitions: int | None = None
    replication: int | None = None
    frame_days: int = 7

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,100}", self.prefix):
            raise WaylogError(
                f"The topic prefix {self.prefix!r} may hold only letters, digits, '.', '_' and '-'."
            )
        if "@" in self.servers:
            raise WaylogError("Kafka's address must hold no password. Put that in the --kafka-config file.")
        for name in self.client:
            if reason := FIXED_SETTINGS.get(name.removeprefix("topic.")):
                raise WaylogError(f"The Kafka setting {name} cannot be changed: {reason}.")

    def redacted(self, text: str) -> str:
        """A client's message may quote the setting that it refuses."""
        for name, value in self.client.items():
            if value and (SECRET.search(name) or "=" in value):  # It may have run on into the next setting.
                text = text.replace(value, "***")
        return text


def read_properties(path: Path) -> dict[str, str]:
    """NAME=VALUE lines, as Kafka's own tools take them."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise WaylogError(f"Cannot read the Kafka settings in {path}: {cause}.") from None
    settings = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith(("#", "!")):
            if not (
                pair := re.fullmatch(
                    r"([\w.]+\.[\w.]+|acks|debug|partitioner|retries)\s*=\s*(.*)", line, re.I
                )
            ):
                raise WaylogError(f"Line {number} of {path} is not NAME=VALUE.")
            settings[pair[1].lower()] = pair[2]
    return settings
