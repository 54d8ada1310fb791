"""A log of format 1 is migrated when it is opened, whatever happens on the way."""

import logging
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.map.test_purge import picture
from tests.rough.conftest import capped
from tests.rough.test_kills import kill
from tests.support import pose, values
from tests.topics.samples import commits, everything, write_format_1
from waylog.topics.catalogue import Topic
from waylog.topics.log import OutgoingRecord
from waylog.topics.sqlite import SqliteLog

OPEN = """import pathlib, sys, waylog.topics.sqlite
waylog.topics.sqlite.SqliteLog(pathlib.Path(sys.argv[1])).close()"""


@pytest.fixture
def path(local):
    return local.home / "log.sqlite"


@pytest.fixture
def rows(path):
    return write_format_1(path, [record for commit in commits(200) for record in commit])


def assert_migrates(path, rows):
    with closing(SqliteLog(path)) as log:
        assert everything(log) == rows
        log.check()
    assert path.stat().st_size < sum(len(row[-1]) for row in rows) / 2


def set_free_room(monkeypatch, free):
    usage = shutil.disk_usage("/")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)


def test_a_migration_keeps_every_record_shrinks_the_file_and_reports_once(path, rows, caplog, monkeypatch):
    monkeypatch.setattr("waylog.topics.sqlite_migration.PROGRESS_SECONDS", 0)
    with caplog.at_level(logging.INFO, "waylog"):
        assert_migrates(path, rows)
        percents = [record.args["percent"] for record in caplog.records if "% done" in record.message]
        assert sorted(percents) == percents != percents[::-1]
        caplog.clear()
        assert_migrates(path, rows)
        assert caplog.records == []


def test_the_offset_of_a_dropped_last_record_is_not_given_out_again(path):
    write_format_1(path, [OutgoingRecord(Topic.POSES, "a", b"kept"), OutgoingRecord(Topic.POSES, "\n", b"")])
    with closing(SqliteLog(path)) as log:
        log.append([OutgoingRecord(Topic.POSES, "a", b"new")])
        assert everything(log) == [(1, "poses", 0, "a", b"kept"), (3, "poses", 2, "a", b"new")]


def test_an_earlier_version_that_has_the_log_open_can_neither_read_nor_write(path, rows):
    statements = "SELECT max(position) FROM records", "INSERT INTO records VALUES (NULL, 'poses', 0, '', '')"
    with closing(sqlite3.connect(path)) as earlier:
        earlier.execute(statements[0]).fetchall()
        SqliteLog(path).close()
        for statement in statements:
            with pytest.raises(sqlite3.OperationalError, match="no such table"):
                earlier.execute(statement)
        assert earlier.execute("PRAGMA user_version").fetchone() == (2,)
    assert_migrates(path, rows)


def test_others_write_while_one_process_migrates(path, rows, monkeypatch):
    added = []
    with monkeypatch.context() as patch:
        patch.setattr("waylog.topics.sqlite.migrate", lambda *_: None)
        other = SqliteLog(path)
    monkeypatch.setattr(
        "waylog.topics.sqlite_database.time.sleep",
        lambda _: added.extend(other.write([OutgoingRecord(Topic.MUTATIONS, "a", bytes(500))] * 9, "", {})),
    )
    with closing(other), closing(SqliteLog(path)) as log:
        assert everything(log)[: len(rows)] == rows
        assert list(log.read(Topic.MUTATIONS, 0, 2000)) == added != []


@pytest.mark.slow
@pytest.mark.parametrize(
    "moment",
    [("after", "upgrade the tables", 1), ("after", "store a block", 5), ("before", "rewrite", 1)],
    ids=str,
)
def test_a_killed_migration_goes_on(local, path, rows, moment):
    kill(local, moment, "status")
    assert_migrates(path, rows)


@pytest.mark.slow
def test_a_migration_that_fills_the_disk_says_so_and_goes_on(local, path, rows):
    errors = local.start(path, program=capped(OPEN, FSIZE=600_000)).communicate()[1]
    assert "migration stopped" in errors
    assert_migrates(path, rows)


def test_without_room_for_a_copy_purged_frames_become_holes(path, monkeypatch):
    images = [random.Random(seed).randbytes(50_000) for seed in range(40)]
    rows = write_format_1(path, [OutgoingRecord(Topic.FRAMES, "a", image) for image in images])
    set_free_room(monkeypatch, 100_000)
    with closing(SqliteLog(path)) as log:
        log.drop(Topic.FRAMES, range(30))
        log.scrub()
        log.check()
        assert everything(log) == rows[30:]
        assert log.disk_bytes() < path.stat().st_size / 3
        content = path.read_bytes()
        assert not [image for image in images[:30] if image[:20] in content or image[-20:] in content]
        set_free_room(monkeypatch, 10**9)
        log.scrub()
        assert path.stat().st_size < 600_000


@pytest.mark.slow
def test_frames_are_purged_when_the_log_cannot_grow(local, path, tmp_path):
    with local.memory() as memory:
        memory.ingest(local.file([pose(10), picture(tmp_path, 10)]))
    with closing(SqliteLog(path)) as log:
        log.append([OutgoingRecord(Topic.FRAMES, "default", log.at(Topic.FRAMES, 0, 0).value)] * 1000)
    size, reserve = path.stat().st_size, local.home / "log.sqlite.reserve"
    assert reserve.stat().st_size > size / 4
    assert local.run("purge", "--frames", "--yes", program=capped(FSIZE=size))["frames"] == 1001
    assert path.stat().st_size < size / 4
    assert not reserve.exists()
    assert values(local.memory(), "frames") == []
