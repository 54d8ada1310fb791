"""A purge, a backup or an export is killed at each of its steps, and run again."""

import gzip
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.map.test_purge import picture
from tests.rough.conftest import PLACED, contents
from tests.support import caption, frame, pose, values
from waylog import WaylogError
from waylog.connectors.uplink.spool import Spool
from waylog.topics import sqlite_file
from waylog.topics.atomic_file import write_atomically
from waylog.topics.catalogue import Topic

WORD = b"bathrobe"


def kill(place, moment, *command, **env):
    process = place.start(*moment, *command, program=("-m", "tests.rough.killing"), env=env)
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == -signal.SIGKILL, errors


def names(folder):
    return [path.name for path in folder.iterdir()]


def holding(place, word):
    return [path for path, content in contents(place.home).items() if word in content]


def remains(place):
    return [path for path in place.home.rglob("*") if path.suffix in (".erased", ".draft", ".tmp")]


@pytest.fixture
def other(local, monkeypatch):
    """The status of the scope `other`, in a home whose default scope has the word, in snapshots too."""
    monkeypatch.setattr("waylog.projections.store.snapshots.SNAPSHOT_INTERVAL", 2)
    with local.memory() as memory, local.memory(scope="other") as other:
        memory.append(*frame(1, 0, 0, "bathrobe"), caption(1, "Somebody in a bathrobe."))
        other.append(*PLACED)
        assert holding(local, WORD)
        return other.status()


@pytest.mark.slow
@pytest.mark.parametrize(
    "moment",
    [
        *(("after", "write the log", number) for number in (1, 2, 3)),
        *(("before", "delete records", number) for number in (1, 9)),
        ("before", "wipe", 1),
        ("after", "wipe", 1),
        ("after", "scrub", 1),
        *(("after", "rename", number) for number in (1, 3)),
        ("before", "rename", 4),
        ("after", "remove a folder", 1),
    ],
    ids=str,
)
def test_a_killed_purge_finishes_when_it_is_run_again(local, other, tmp_path, moment):
    (scratch := tmp_path / "scratch").mkdir()
    memory = local.memory()  # While it is open, no other process's close empties the journal.
    kill(local, moment, "purge", "--yes", TMPDIR=str(scratch))
    assert not list(scratch.glob("waylog-*"))
    assert memory.purge().erased
    assert holding(local, WORD) == remains(local) == []
    assert [entry["event"]["type"] for entry in values(memory, "ledger")] == ["purge"]
    assert local.memory(scope="other").verify().digest == other.digest


@pytest.mark.slow
def test_the_next_writer_removes_a_store_that_was_half_erased(local, other):
    kill(local, ("after", "rename", 3), "purge", "--yes")
    assert remains(local) != []
    local.memory(scope="other").append(*frame(20, 0, 0))
    assert holding(local, WORD) == remains(local) == []


@pytest.mark.slow
@pytest.mark.parametrize("step", ["delete records", "scrub"])
def test_a_killed_purge_of_frames_finishes_when_it_is_run_again(local, memory, tmp_path, step):
    memory.ingest(local.file([pose(10), picture(tmp_path, 10)]))
    [image] = [record.value[-40:] for record in local.log().read_scope(Topic.FRAMES, "default")]
    kill(local, ("before", step, 1), "purge", "--frames", "--yes")
    assert holding(local, image) != []
    assert memory.purge(frames=True).erased
    assert holding(local, image) == []


def test_a_purge_that_a_reader_holds_up_says_so_and_finishes_later(local, other, monkeypatch):
    monkeypatch.setattr(sqlite_file, "WAIT_SECONDS", 0.05)
    memory = local.memory()
    with closing(sqlite3.connect(local.home / "log.sqlite")) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM loose")
        with pytest.raises(WaylogError, match="purge again"):
            memory.purge()
    assert memory.purge().erased
    assert holding(local, WORD) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "moment", [("before", "copy tables", 1), ("after", "copy tables", 1), ("before", "link", 1)], ids=str
)
def test_a_killed_backup_leaves_nothing_and_finishes_when_it_is_run_again(local, healthy, new_place, moment):
    kill(local, moment, "backup", (backup := new_place()).home)
    assert contents(backup.home) == {}
    local.memory().backup(backup.home)
    assert names(backup.home) == ["log.sqlite"]
    assert backup.memory().verify().digest == healthy.digest


@pytest.mark.slow
def test_a_backup_that_is_killed_once_it_has_appeared_is_whole(local, healthy, new_place):
    kill(local, ("after", "link", 1), "backup", (backup := new_place()).home)
    assert names(backup.home) == ["log.sqlite"]
    assert backup.memory().verify().digest == healthy.digest


@pytest.mark.slow
@pytest.mark.parametrize("moment", [("after", "export an event", 2), ("after", "sync", 1)], ids=str)
def test_a_killed_export_leaves_the_old_file_and_nothing_else(local, healthy, tmp_path, moment):
    (drive := tmp_path / "drive").mkdir()
    (file := drive / "scope.jsonl.gz").write_text("An earlier export.")
    kill(local, moment, "export", file)
    assert contents(drive) == {file: b"An earlier export."}
    assert local.memory().export(file) == len(gzip.decompress(file.read_bytes()).splitlines())
    assert names(drive) == [file.name]


@pytest.mark.slow
@pytest.mark.parametrize(("command", "name"), [("backup", ""), ("export", "scope.jsonl")])
def test_a_draft_that_needed_a_name_is_removed_by_the_next_run(local, healthy, tmp_path, command, name):
    (drive := tmp_path / "drive").mkdir()
    kill(local, ("before", "sync", 1), command, drive / name, NO_UNNAMED_FILES="1")
    assert [path.name[:13] for path in drive.iterdir()] == [".waylog-draft"]
    getattr(local.memory(), command)(drive / name)
    assert names(drive) == [name or "log.sqlite"]


def test_a_draft_that_is_in_use_is_not_removed(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE")
    with write_atomically(tmp_path / "first") as first, write_atomically(tmp_path / "second") as second:
        first.file.write(b"1")
        second.file.write(b"2")
    assert contents(tmp_path) == {tmp_path / "first": b"1", tmp_path / "second": b"2"}


@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_a_backup_has_every_table_and_no_old_draft(local, healthy, tmp_path, monkeypatch, has_unnamed_files):
    monkeypatch.setattr(sqlite_file, "CHUNK_BYTES", 5000)
    if not has_unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE")
    Spool(local.log(), 1000, is_folded=True).note("place", 7)
    (backup := tmp_path / "why? 100% #1").mkdir()
    (backup / "log.sqlite.draft-a1b2c3d4").mkdir()
    local.memory().backup(backup)
    assert names(backup) == ["log.sqlite"]
    sqlite_file.check(backup / "log.sqlite")
    with (
        closing(sqlite3.connect(local.home / "log.sqlite")) as original,
        closing(sqlite3.connect(backup / "log.sqlite")) as copy,
    ):
        assert list(copy.iterdump()) == list(original.iterdump())
