"""input records a second through both processors on Kafka, against a bare transactional copy of them"""

import time
from contextlib import closing
from itertools import islice

from confluent_kafka import Consumer, Producer, TopicPartition
from msgspec.structs import replace

from benchmarks.fleet import SCOPES, kafka, workers
from examples.office import patrol
from waylog.api.wiring import BATCH_SIZE, open_log
from waylog.connectors.sources import Recording, append
from waylog.models.embedding import MiniLM
from waylog.processors.follower import read_entry
from waylog.processors.projector import Projector
from waylog.schemas.events import Observation
from waylog.schemas.json_events import parse_event
from waylog.topics.catalogue import INPUTS, Topic

RECORDS_A_SCOPE = 8000


def recording() -> list:
    """With its vectors, so that the model is not what is measured."""
    events = [parse_event(event) for event in islice(patrol(laps=200), RECORDS_A_SCOPE - 1)]
    texts = list({text for event in events if isinstance(event, Observation) for text in event.texts})
    unsent = dict(zip(texts, MiniLM()(texts), strict=True))
    for index, event in enumerate(events):
        if isinstance(event, Observation):
            events[index] = replace(
                event, vectors={t: unsent.pop(t) for t in set(event.texts) if t in unsent}
            )
    return list(Recording.of(events).numbered())


def rate(progress, total: int) -> float:
    """From a tenth done to all done, which leaves out starting and joining the group."""
    while (start := progress()) < total / 10:
        pass
    began = time.perf_counter()
    while progress() < total:
        pass
    return (total - start) / (time.perf_counter() - began)


def bare_copy(servers: str, prefix: str, total: int) -> float:
    reading = {"group.id": "copy", "auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": servers, "fetch.queue.backoff.ms": 10, **reading})
    producer = Producer({"bootstrap.servers": servers, "transactional.id": "copy", "retry.backoff.ms": 10})
    producer.init_transactions()
    consumer.subscribe([f"{prefix}.{topic}" for topic in INPUTS])
    copied = 0

    def copy_a_batch() -> int:
        nonlocal copied
        if messages := consumer.consume(min(BATCH_SIZE, total - copied), 1):
            producer.begin_transaction()
            for message in messages:
                producer.produce(f"{prefix}.frames", message.value(), message.key(), message.partition())
            offsets = {(each.topic(), each.partition()): each.offset() + 1 for each in messages}
            positions = [TopicPartition(*place, offset) for place, offset in offsets.items()]
            producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
            producer.commit_transaction()
        copied += len(messages)
        return copied

    with closing(consumer):
        return rate(copy_a_batch, total)


def main() -> None:
    events = recording()
    total = len(events) * len(SCOPES)
    with kafka() as (folder, servers):
        for how_many in (1, 2):
            prefix = f"workers{how_many}"
            with closing(open_log(folder / "feeder", servers, prefix)) as log:
                for scope in SCOPES:
                    append(log, scope, events)
                if how_many == 1:
                    bare = bare_copy(servers, prefix, total)
                    print(f"  bare copy: {bare:,.0f} records a second")

                def folded(log=log) -> int:
                    time.sleep(0.25)
                    return sum(_folded(log, partition) for partition in range(log.partitions))

                with workers(how_many, folder, servers, prefix):
                    ours = rate(folded, total)
            print(f"  {how_many} worker(s): {ours:,.0f} records a second, {ours / bare:.3f} of the bare copy")


def _folded(log, partition: int) -> int:
    """The number of the event that the projector last committed, plus one."""
    offset = log.committed(Projector.role, Projector.inputs, partition).get(Topic.LEDGER, 0)
    last = log.at(Topic.LEDGER, partition, offset - 1)
    return read_entry(last).event.origin.number + 1 if last else 0
