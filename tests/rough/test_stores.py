import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.rough.conftest import PLACED, SEEN, contents
from tests.support import frame, values
from waylog import WaylogError
from waylog.projections.store.rocksdb import FORMAT_FILE, RocksStore
from waylog.projections.store.tables import encode_key

pytestmark = pytest.mark.slow


def store(place):
    [folder] = place.home.glob("projections/*/projector-*[0-9]")
    return folder


def test_a_log_in_a_newer_format_is_refused_untouched(local, healthy):
    with closing(sqlite3.connect(local.home / "log.sqlite")) as newer:
        newer.execute("PRAGMA user_version = 3")
    before = contents(local.home)
    with pytest.raises(WaylogError, match=r"newer Waylog wrote the log .*format 3"):
        local.memory()
    assert contents(local.home) == before


def test_a_projection_in_a_newer_format_is_refused_untouched(local, healthy):
    for marker in local.home.rglob(FORMAT_FILE):
        marker.write_text("2\n")
    memory, before = local.memory(), contents(local.home / "projections")
    for use in (memory.status, memory.verify, memory.rebuild, lambda: memory.ingest(local.file(PLACED))):
        with pytest.raises(WaylogError, match=r"newer Waylog wrote the projection .*format 2"):
            use()
    assert contents(local.home / "projections") == before
    shutil.rmtree(local.home / "projections")
    assert memory.status() == healthy


@pytest.mark.parametrize("kept", [0, 50, 4096, 3 * 4096, -4096, -1])
def test_a_truncated_log_is_refused_untouched(local, healthy, kept):
    log = local.home / "log.sqlite"
    log.write_bytes(cut := log.read_bytes()[:kept])
    with pytest.raises(WaylogError, match=r"log\.sqlite is damaged or was cut short.*backup"):
        local.memory()
    assert log.read_bytes() == cut


def test_a_file_that_is_no_database_is_named(local, healthy):
    (local.home / "log.sqlite").write_text("not a database, and long enough to tell" * 9)
    with pytest.raises(WaylogError, match=r"log\.sqlite is damaged.*backup"):
        local.memory()


def test_a_projection_with_any_file_truncated_answers_rightly_or_says_to_rebuild(local, healthy, new_place):
    refused = set()
    for path in (each for each in store(local).iterdir() if each.stat().st_size):
        shutil.copytree(local.home, (copy := new_place()).home)
        os.truncate(store(copy) / path.name, path.stat().st_size // 2)
        memory = copy.memory()
        try:
            found = memory.status()
        except WaylogError as error:
            refused.add("`waylog rebuild`" in str(error))
            found = memory.rebuild()
        assert found == healthy, path.name
    assert refused == {True}


def test_verify_passes_a_sound_projection(place):
    memory = place.memory()
    assert memory.verify().offset is None
    memory.ingest(place.file(SEEN))
    verified = memory.verify()
    assert (verified.offset, verified.digest) == ([*memory.log("ledger")][-1].offset, memory.status().digest)


def test_verify_reads_the_disk_and_not_what_a_query_has_kept(local, healthy, memory):
    expected = memory.verify()
    assert memory.status() == healthy
    shutil.rmtree(local.home / "projections")
    assert memory.verify() == expected


def test_verify_finds_a_projection_that_is_whole_but_wrong(local, healthy, new_place):
    with (other := new_place()).memory() as different:
        different.ingest(other.file([*frame(1, 1, 2, "cup"), *frame(2, 21, 2, "sofa")]))
    start = encode_key(("default",))
    with (
        closing(RocksStore.reader(store(other))) as theirs,
        closing(RocksStore.writer(store(local), wait=0)) as ours,
    ):
        ours.write(theirs.scan(start, start + b"\xff", reverse=False))
    memory = local.memory()
    with pytest.raises(WaylogError, match=r"differs from the ledger in its digest.*`waylog rebuild`"):
        memory.verify()
    assert memory.rebuild() == healthy
    assert memory.verify().digest == healthy.digest


def test_a_damaged_page_of_the_log_fails_verify_and_is_never_backed_up(local, healthy, tmp_path):
    with closing(sqlite3.connect(local.home / "log.sqlite")) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'loose'")
    with (local.home / "log.sqlite").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    memory = local.memory()
    for use in (memory.verify, lambda: memory.backup(tmp_path / "copy")):
        with pytest.raises(WaylogError, match=r"log\.sqlite is damaged"):
            use()
    assert not (tmp_path / "copy").exists()


def test_a_backup_of_a_home_in_use_restores_every_scope_as_it_was(local, memory, new_place):
    memory.ingest(local.file(SEEN))
    (other := local.memory(scope="other")).append(*PLACED)
    saved, mutations = (memory.status(), other.status()), values(memory, "mutations")
    memory.backup((backup := new_place()).home)
    memory.append(*frame(3, 40, 2, "lamp"))
    with pytest.raises(WaylogError, match="already holds a log"):
        memory.backup(backup.home)

    restored = backup.memory()
    assert (restored.status(), backup.memory(scope="other").status()) == saved
    assert values(restored, "mutations") == mutations
    restored.append(*frame(3, 40, 2, "lamp"))
    assert restored.verify().digest == memory.status().digest


def test_projections_that_are_ahead_of_a_restored_log_are_not_believed(local, healthy, tmp_path):
    with local.memory() as memory:
        memory.backup(tmp_path / "backup")
        memory.append(*frame(3, 40, 2, "lamp"))
    shutil.copy(tmp_path / "backup/log.sqlite", local.home)
    assert local.memory().status() == healthy
    assert local.memory().verify().digest == healthy.digest
