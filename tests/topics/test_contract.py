"""What every `Log` promises. Each test runs on SQLite and on a real Kafka broker."""

from contextlib import closing

import pytest

from tests.support import eventually
from waylog import WaylogError
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, OutgoingRecord

TOPICS = (Topic.POSES, Topic.LABELS)


@pytest.fixture
def log(place):
    return place.log()


def messages(topic, *texts, scope="a"):
    return [OutgoingRecord(topic, scope, text.encode()) for text in texts]


def texts(log, topic, count, scope="a"):
    """Kafka shows a transaction a moment after it acknowledges it."""
    eventually(lambda: len(list(log.read_scope(topic, scope))) >= count)
    return [record.value.decode() for record in log.read_scope(topic, scope)]


def member(log, **options):
    return closing(log.subscribe("group", TOPICS, lambda: None, **options))


def drain(subscription, partition, count=0):
    """Poll until the member has the partition, and so many of its records."""
    records = []

    def enough():
        batch = subscription.poll(2).get(partition)
        assert len(batch or []) <= 2
        records.extend(batch or [])
        return batch is not None and len(records) >= count

    eventually(enough)
    return records


def test_records_are_read_in_order_by_another_connection(place, log):
    log.append(messages(Topic.POSES, "1", "2") + messages(Topic.LABELS, "x"))
    log.send(messages(Topic.POSES, "3"))
    assert texts(place.log(), Topic.POSES, 3) == ["1", "2", "3"]
    assert texts(place.log(), Topic.LABELS, 1) == ["x"]


def test_an_empty_topic_has_no_records(log):
    assert list(log.read(Topic.LEDGER, 0)) == []
    assert log.last(Topic.LEDGER, 0) is log.at(Topic.LEDGER, 0, 0) is log.at(Topic.LEDGER, 0, -1) is None


def test_offsets_address_records_and_bound_reads(log):
    for text in "123":
        log.append(messages(Topic.POSES, text))
    texts(log, Topic.POSES, 3)
    partition = log.partition_of("a")
    first, second, third = log.read(Topic.POSES, partition)
    assert first.offset < second.offset < third.offset < log.end(Topic.POSES, partition)
    assert list(log.read(Topic.POSES, partition, first.offset + 1, third.offset)) == [second]
    assert [log.at(Topic.POSES, partition, r.offset) for r in log.read(Topic.POSES, partition)] == [
        first,
        second,
        third,
    ]
    assert log.last(Topic.POSES, partition) == third
    assert log.at(Topic.POSES, partition, 10**30) is None


def test_a_scope_reads_only_its_own_records(log):
    neighbour = next(name for n in range(999) if log.partition_of(name := f"b{n}") == log.partition_of("a"))
    log.append(messages(Topic.POSES, "theirs", scope=neighbour) + messages(Topic.POSES, "ours"))
    assert texts(log, Topic.POSES, 1) == ["ours"]


def test_the_largest_record_fits(log):
    log.append([OutgoingRecord(Topic.LEDGER, "a", b"x" * MAX_RECORD_BYTES)])
    assert len(texts(log, Topic.LEDGER, 1)[0]) == MAX_RECORD_BYTES


def test_a_failed_append_leaves_none_of_its_records(place, log):
    unwritable = b"x" * 3 * MAX_RECORD_BYTES if place.kafka else None
    with pytest.raises(WaylogError):
        log.append([*messages(Topic.POSES, "lost"), OutgoingRecord(Topic.POSES, "a", unwritable)])
    log.append(messages(Topic.POSES, "kept"))
    assert texts(log, Topic.POSES, 1) == ["kept"]


def test_the_next_member_resumes_at_the_committed_offsets(log):
    log.append(messages(Topic.POSES, "1", "2", "3") + messages(Topic.LABELS, "x"))
    texts(log, Topic.POSES, 3), texts(log, Topic.LABELS, 1)
    partition = log.partition_of("a")
    assert log.committed("group", TOPICS, partition) == {}
    with member(log) as subscription:
        poses = [record for record in drain(subscription, partition, 4) if record.topic is Topic.POSES]
        offsets = {Topic.POSES: poses[1].offset}
        written = subscription.commit({partition: CommitBatch(messages(Topic.LEDGER, "out"), offsets)})

    assert log.committed("group", TOPICS, partition) == offsets
    assert log.committed("another", TOPICS, partition) == {}
    assert eventually(lambda: list(log.read(Topic.LEDGER, partition))) == written
    with member(log) as subscription:
        assert sorted(record.value for record in drain(subscription, partition, 3)) == [b"2", b"3", b"x"]


def test_a_failed_commit_writes_neither_outputs_nor_offsets(place, log):
    partition = log.partition_of("a")
    unwritable = ("a", b"x" * 3 * MAX_RECORD_BYTES) if place.kafka else (None, b"")
    outputs = [*messages(Topic.LEDGER, "lost"), OutgoingRecord(Topic.LEDGER, *unwritable)]
    with member(log) as subscription:
        drain(subscription, partition)
        with pytest.raises(WaylogError):
            subscription.commit({partition: CommitBatch(outputs, {Topic.POSES: 1})})
    assert log.committed("group", TOPICS, partition) == {}
    assert list(log.read(Topic.LEDGER, partition)) == []


def test_a_standby_gets_nothing_until_the_member_has_left(place, log):
    log.append(messages(Topic.POSES, "1"))
    texts(log, Topic.POSES, 1)
    partition = log.partition_of("a")
    with member(place.log(), standby=True) as standby:
        with member(log) as working:
            drain(working, partition)
            assert [standby.poll(10) for _ in range(50)] == [{}] * 50
        assert [record.value for record in drain(standby, partition, 1)] == [b"1"]
