import asyncio
import socket
from contextlib import closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support import eventually
from tests.topics.test_contract import drain, member, messages, texts
from waylog import Memory, WaylogError
from waylog.api.wiring import open_log
from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Interrupted, OutgoingRecord


@pytest.mark.kafka
def test_a_member_that_has_lost_its_partitions_cannot_commit_though_it_does_not_know(new_place):
    place = new_place("kafka")
    impatient = {"session.timeout.ms": "6000", "max.poll.interval.ms": "6000"}
    log = place.stack.enter_context(closing(open_log(place.home, place.kafka, place.prefix, impatient)))
    partition = log.partition_of("a")
    with member(log) as zombie, member(log) as owner:
        drain(zombie, partition)
        eventually(lambda: len(owner.poll(10)) == log.partitions)
        with pytest.raises(Interrupted):
            zombie.commit({partition: CommitBatch(messages(Topic.LEDGER, "zombie"), {Topic.POSES: 1})})
        owner.commit({partition: CommitBatch(messages(Topic.LEDGER, "owner"), {Topic.POSES: 1})})
    assert texts(log, Topic.LEDGER, 1) == ["owner"]


@pytest.mark.kafka
def test_the_settled_end_is_past_what_a_dead_writers_transaction_hides(new_place):
    place = new_place("kafka")
    log = place.log()
    partition = log.partition_of("a")
    dead = Producer(
        {"bootstrap.servers": place.kafka, "transactional.id": place.prefix, "transaction.timeout.ms": 4000}
    )
    dead.init_transactions()
    dead.begin_transaction()
    dead.produce(f"{place.prefix}.ledger", b"never committed", b"a", partition)
    dead.flush()
    log.append(messages(Topic.LEDGER, "committed"))
    stop = log.settled_end(Topic.LEDGER, partition)
    assert [record.value for record in log.read(Topic.LEDGER, partition, 0, stop)] == [b"committed"]


@pytest.mark.kafka
def test_a_producer_with_the_murmur2_partitioner_reaches_each_scope(new_place):
    place = new_place("kafka")
    log, scopes = place.log(), [f"étage {number}" for number in range(20)]
    producer = Producer({"bootstrap.servers": place.kafka, "partitioner": "murmur2_random"})
    for scope in scopes:
        producer.produce(f"{place.prefix}.poses", b"here", scope.encode())
    producer.flush()
    assert all(eventually(lambda s=scope: list(log.read_scope(Topic.POSES, s))) for scope in scopes)


@pytest.mark.slow
def test_an_unreachable_broker_is_named_with_what_to_do(monkeypatch):
    monkeypatch.setattr("waylog.topics.kafka.cluster.CONNECT_SECONDS", 0)
    with closing(socket.socket()) as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(WaylogError, match=f"No answer from Kafka at {address}.*WAYLOG_KAFKA"):
            Memory(kafka=address)


@pytest.mark.kafka
def test_brokers_store_records_compressed_and_plain_consumers_read_them(new_place, tmp_path_factory):
    from aiokafka import AIOKafkaConsumer
    from aiokafka import TopicPartition as Partition

    place = new_place("kafka")
    log, name = place.log(), f"{place.prefix}.mutations"
    partition, values = log.partition_of("a"), [b"%d" % number * 500 for number in range(60)]
    records = [OutgoingRecord(Topic.MUTATIONS, "a", value) for value in values]
    log.append(records[:30])
    log.send(records[30:])
    [segment] = tmp_path_factory.getbasetemp().glob(f"broker0/node-1/data/{name}-{partition}/*.log")
    assert segment.read_bytes()[22] & 7 == 4  # The first batch's attributes say zstd.
    assert segment.stat().st_size < sum(map(len, values)) / 5

    with closing(Consumer({"bootstrap.servers": place.kafka, "group.id": place.prefix})) as consumer:
        consumer.assign([TopicPartition(name, partition, 0)])
        assert [message.value() for message in consumer.consume(len(values), 60)] == values

    async def read_as_faust_does():
        async with AIOKafkaConsumer(bootstrap_servers=place.kafka, auto_offset_reset="earliest") as consumer:
            consumer.assign([Partition(name, partition)])
            return [(await consumer.getone()).value for _ in values]

    assert asyncio.run(asyncio.wait_for(read_as_faust_does(), 60)) == values
