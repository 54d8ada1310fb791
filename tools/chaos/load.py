"""The recordings, what an undisturbed run makes of them, and what a committed reader finds on Kafka."""

import json
import time
from collections import defaultdict
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, TopicPartition

from benchmarks.fleet import SCOPES
from examples.office import START, patrol
from waylog import Memory, WaylogError
from waylog.connectors.sources import append
from waylog.evaluation.episode import Episode
from waylog.evaluation.strategies import ExplicitInvalidation
from waylog.evaluation.tabletop import NoiseRates
from waylog.replay.history import input_history
from waylog.schemas.codec import codec
from waylog.schemas.json_events import event_fields
from waylog.topics.log import Log

CHECKED = ("mutations", "instructions", "repairs", "rejects")


def generate(seed: str) -> list[dict]:
    """One robot patrols an office while another works at a tabletop."""
    events = list(patrol(laps=2, seed=seed))

    class Recorded(ExplicitInvalidation):
        def feed(self, event):
            events.append({**event_fields(event), "time": START + event.time})
            return super().feed(event)

    Episode(seed, "retargeted", Recorded(), NoiseRates()).run()
    return events


def comparable(value: dict) -> dict:
    return {name: field for name, field in value.items() if name not in ("offset", "causes")}


class Load:
    def __init__(self, folder: Path, seed: int) -> None:
        self.digests, self.outputs, self._unsent = {}, {}, {}
        for number, scope in enumerate(SCOPES):  # One in each partition, so that every worker has work.
            path = folder / f"{scope}.jsonl"
            path.write_text("".join(f"{json.dumps(event)}\n" for event in generate(f"{seed} site-{number}")))
            with Memory(folder / "undisturbed", scope=scope, kafka="") as memory:
                memory.ingest(path)
                self.digests[scope] = memory.status().digest
                for topic in CHECKED:
                    self.outputs[scope, topic] = [comparable(record.value) for record in memory.log(topic)]
                # As the ledger has them, numbered and with their vectors, so no worker needs a model.
                self._unsent[scope] = list(input_history(memory._handle.log, scope))
        self.ends = {scope: events[-1].origin for scope, events in self._unsent.items()}
        self.size = sum(map(len, self._unsent.values()))

    def send(self, log: Log, share: float) -> None:
        """Append until this share of each recording is out. An append that fails is simply made again."""
        for scope, events in self._unsent.items():
            count = len(events) - round((1 - share) * self.size / len(SCOPES))
            while count > 0:
                try:
                    append(log, scope, events[:count])
                except WaylogError:
                    time.sleep(0.5)
                else:
                    del events[:count]
                    break


def committed_outputs(servers: str, prefix: str, partitions: int) -> dict[tuple[str, str], list[dict]]:
    """By a plain consumer, and not by Waylog's own reader."""
    settings = {
        "isolation.level": "read_committed",
        "enable.partition.eof": True,
        "enable.auto.commit": False,
    }
    consumer = Consumer({"bootstrap.servers": servers, "group.id": "check", "log_level": 0, **settings})
    unread = {(f"{prefix}.{topic}", partition) for topic in CHECKED for partition in range(partitions)}
    consumer.assign([TopicPartition(*each, 0) for each in unread])
    outputs = defaultdict(list)
    while unread:
        message = consumer.poll(120)
        if message.error() is None:
            topic = message.topic().rpartition(".")[2]
            outputs[message.key().decode(), topic].append(comparable(codec.fields(message.value())))
        elif message.error().code() == KafkaError._PARTITION_EOF:
            unread.discard((message.topic(), message.partition()))
    consumer.close()
    return outputs
