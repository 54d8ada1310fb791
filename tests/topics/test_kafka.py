import socket
from contextlib import closing

import pytest
from confluent_kafka import Producer

from tests.support import eventually
from tests.topics.test_contract import drain, member, messages, texts
from waylog import Memory, WaylogError
from waylog.topics.catalogue import Topic
from waylog.topics.log import Interrupted


@pytest.mark.kafka
def test_a_new_claim_fences_the_old_one(new_place):
    log = new_place("kafka").log()
    partition = log.partition_of("a")
    with member(log) as subscription:
        drain(subscription, partition)
        old, new = subscription.claim(partition), subscription.claim(partition)
        with pytest.raises(Interrupted):
            old.commit(messages(Topic.LEDGER, "zombie"), {Topic.POSES: 1})
        new.commit(messages(Topic.LEDGER, "owner"), {Topic.POSES: 1})
    assert texts(log, Topic.LEDGER, 1) == ["owner"]


@pytest.mark.kafka
def test_a_producer_with_the_murmur2_partitioner_reaches_each_scope(new_place):
    place = new_place("kafka")
    log, scopes = place.log(), [f"étage {number}" for number in range(20)]
    producer = Producer({"bootstrap.servers": place.kafka, "partitioner": "murmur2_random"})
    for scope in scopes:
        producer.produce(f"{place.prefix}.poses", b"here", scope.encode())
    producer.flush()
    assert all(eventually(lambda s=scope: list(log.read_scope(Topic.POSES, s))) for scope in scopes)


def test_an_unreachable_broker_is_named_with_what_to_do(monkeypatch):
    monkeypatch.setattr("waylog.topics.kafka.cluster.CONNECT_SECONDS", 0)
    with closing(socket.socket()) as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(WaylogError, match=f"No answer from Kafka at {address}.*WAYLOG_KAFKA"):
            Memory(kafka=address)
