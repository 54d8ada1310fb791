"""The SQLite log packs its records into blocks, and no reader can tell."""

import random
import sqlite3
from contextlib import closing

import pytest

from tests.topics.samples import commits, everything
from waylog import WaylogError
from waylog.topics import sqlite_blocks
from waylog.topics.catalogue import Topic
from waylog.topics.log import OutgoingRecord
from waylog.topics.sqlite import SqliteLog

TOPICS = [Topic.CAPTIONS, Topic.LEDGER, Topic.MUTATIONS]


@pytest.fixture
def log(tmp_path):
    with closing(SqliteLog(tmp_path / "log.sqlite")) as log:
        log.query("PRAGMA synchronous = OFF")
        yield log


def fill(log, count):
    return [record for commit in commits(count) for record in log.write(commit, "", {})]


def file_bytes(log):
    log.query("PRAGMA wal_checkpoint(TRUNCATE)")
    return log.path.stat().st_size


@pytest.mark.parametrize("seed", range(3))
def test_reads_and_polls_agree_with_a_list_through_appends_and_drops(log, monkeypatch, seed):
    for module in ("sqlite_blocks", "sqlite_records"):
        monkeypatch.setattr(f"waylog.topics.{module}.BLOCK_BYTES", 10_000)
    rng, kept, waiting = random.Random(seed), [], [record for commit in commits(40) for record in commit]
    other = SqliteLog(log.path)
    while waiting:
        count = rng.choice([1, 2, 12, 60])
        kept += log.write(waiting[:count], "", {})
        del waiting[:count]
        topic = rng.choice(TOPICS)
        start = rng.randrange(log.end(topic, 0) + 1)
        span = range(start, start + rng.choice([1, 5, 40]))
        expected = [record for record in kept if record.topic is topic and record.offset in span]
        assert list(other.read(topic, 0, span.start, span.stop)) == expected
        if rng.random() < 0.4:
            offsets = rng.choice([span, [*reversed(span[::2]), start]])
            log.drop(topic, offsets)
            kept = [record for record in kept if record.topic is not topic or record.offset not in offsets]
    with closing(other), closing(other.subscribe("group", TOPICS, lambda: None)) as subscription:
        assert [record for polled in iter(lambda: subscription.poll(7)[0], []) for record in polled] == kept
    log.check()


def test_a_group_resumes_within_a_block(log):
    written = fill(log, 70)
    log.write([], "group", {Topic.CAPTIONS: 10, Topic.LEDGER: 10, Topic.MUTATIONS: 100})
    with closing(log.subscribe("group", TOPICS, lambda: None)) as subscription:
        assert subscription.poll(30)[0] == written[120:150]


@pytest.mark.slow
def test_what_records_repeat_is_stored_once_though_they_come_one_by_one(log):
    fill(log, 500)
    new_bytes = 500 * (2000 + 10 * 200)
    assert file_bytes(log) < 1.3 * new_bytes


def test_reading_a_record_unpacks_one_block_and_an_idle_poll_none(log, monkeypatch):
    written, unpacked, decode = fill(log, 150), [], sqlite_blocks.decode
    monkeypatch.setattr(sqlite_blocks, "decode", lambda data: unpacked.append(1) or decode(data))
    assert [log.at(record.topic, 0, record.offset) for record in written[602:612]] == written[602:612]
    assert log.arrivals(TOPICS, log.next_arrival(), 10) == []
    assert len(unpacked) == 1


def test_dropped_records_give_their_room_back_but_never_their_offsets(log, monkeypatch):
    monkeypatch.setattr("waylog.topics.sqlite_database.SPARE_PAGES", 0)
    fill(log, 200)
    before = file_bytes(log)
    with log.transaction():
        for topic in TOPICS:
            log.drop(topic, range(10**12))
    assert everything(log) == []
    assert file_bytes(log) < before / 10
    assert log.write([OutgoingRecord(Topic.LEDGER, "a", b"")], "", {})[0].offset == 200


def test_inputs_that_made_no_ledger_record_do_not_swell_a_block(log):
    log.append([OutgoingRecord(Topic.POSES, "default", bytes(1000))] * 2000)
    fill(log, 40)
    assert log.query("SELECT max(last - first) FROM runs WHERE topic = 'poses'")[0][0] < 300
    assert len(list(log.read(Topic.POSES, 0))) == 2000


def test_a_flipped_bit_in_a_block_is_named_and_never_backed_up(log, tmp_path):
    fill(log, 40)
    with closing(sqlite3.connect(log.path)) as db, db:
        sql = "SELECT id, data FROM blocks JOIN runs ON id = block WHERE topic = 'ledger'"
        number, data = db.execute(sql).fetchone()
        db.execute("UPDATE blocks SET data = ? WHERE id = ?", (data[:-1] + bytes([data[-1] ^ 1]), number))
    for use in (lambda: log.at(Topic.LEDGER, 0, 0), log.check, lambda: log.copy_to(tmp_path / "copy")):
        with pytest.raises(WaylogError, match=r"log\.sqlite is damaged.*checksum.*backup"):
            use()


def test_a_scrub_erases_even_the_copies_that_sqlite_left_when_it_moved_rows(log):
    rng = random.Random(3)  # With this seed, `secure_delete` alone leaves one.
    marks = [rng.randbytes(8) for _ in range(1000)]
    log.append([OutgoingRecord(Topic.FRAMES, "a", mark * rng.randrange(2, 40)) for mark in marks])
    offsets = rng.sample(range(1000), 1000)
    with log.transaction():
        for offset in offsets[:800]:
            log.drop(Topic.FRAMES, [offset])
    log.scrub()
    log.check()
    content = log.path.read_bytes()
    assert {offset for offset, mark in enumerate(marks) if mark in content} == set(offsets[800:])
