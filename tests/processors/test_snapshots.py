"""What a query of the past, a new worker and a query beside a rebuild have to fold."""

import logging
import shutil
from collections import Counter
from contextlib import closing

import pytest

from tests.support import frame, pose
from waylog.api.operations import current_status
from waylog.errors import UnavailableError
from waylog.processors.edit_history import EditHistory
from waylog.processors.follower import read_entry
from waylog.processors.projector import Projector
from waylog.projections.store.rocksdb import RocksStore
from waylog.topics.catalogue import Topic

FRAMES = 60


def walk(first=0, stop=FRAMES, label="cup"):
    return [event for time in range(first, stop) for event in frame(time, 10 * time, 0, label)]


@pytest.fixture
def folds(monkeypatch):
    """Counts the records that projectors fold."""
    counter, fold = Counter(), Projector.fold

    def counting(*arguments):
        counter["records"] += 1
        return fold(*arguments)

    monkeypatch.setattr(Projector, "fold", counting)
    return counter


@pytest.fixture
def shared(monkeypatch, tmp_path):
    monkeypatch.setenv("WAYLOG_SNAPSHOTS", str(folder := tmp_path / "shared"))
    monkeypatch.setattr("waylog.projections.store.shared_snapshots.SHARING_INTERVAL", 50)
    return folder


@pytest.mark.slow
def test_a_query_of_the_recent_past_folds_only_from_a_snapshot(local, monkeypatch, folds):
    monkeypatch.setattr("waylog.projections.store.snapshots.SNAPSHOT_INTERVAL", 10)
    monkeypatch.setattr("waylog.projections.store.snapshots.MIN_BYTES", 6000)
    monkeypatch.setattr("waylog.projections.timeline.MARK_RECORDS", 8)
    memory = local.memory(batch_size=10)
    memory.append(*walk(0, FRAMES - 10))
    then, offset = memory.status(), [*memory.log("ledger")][-1].offset
    memory.append(*walk(FRAMES - 10))
    memory.status()
    folds.clear()
    assert memory.as_of(offset).status() == then
    assert memory.at(FRAMES - 5).tasks().tasks == []
    assert folds["records"] < 40
    assert memory.as_of(21).status().objects == 11  # Its snapshot had no room.


def test_the_past_leaves_the_present_as_it_was(memory):
    memory.append(*walk(0, 5))
    status = memory.status()
    assert [memory.at(time).status().objects for time in (2, 0, 3)] == [3, 1, 4]
    assert memory.status() == status


@pytest.mark.slow
def test_a_worker_with_an_empty_home_starts_from_a_shared_snapshot(place, shared, folds):
    with place.memory(batch_size=20) as memory:
        memory.append(*walk())
        status = memory.status()
    shutil.rmtree(place.home / "projections")
    folds.clear()
    memory = place.memory()
    assert memory.status() == status
    assert folds["records"] < FRAMES * 2 - 45
    memory.append(*walk(FRAMES, FRAMES + 1))
    assert memory.status().digest == memory.verify().digest


@pytest.mark.slow
def test_a_shared_snapshot_of_another_log_is_not_used(new_place, shared):
    new_place().memory(batch_size=20).append(*walk())
    assert list(shared.glob("*/projector-0/*/CURRENT"))
    other = new_place()
    with other.memory() as memory, pytest.MonkeyPatch.context() as patch:
        patch.setattr("waylog.projections.store.shared_snapshots.SHARING_INTERVAL", 1000)
        memory.append(*walk(label="bowl"))
    shutil.rmtree(other.home / "projections")
    assert {state.label for state in other.memory().objects()} == {"bowl"}


@pytest.mark.slow
def test_a_shared_snapshot_that_cannot_be_copied_leaves_the_store_as_it_was(local, shared, folds, caplog):
    with local.memory(batch_size=20) as memory:
        memory.append(*walk())
    log = local.log()
    with closing(RocksStore.writer(Projector.folder(local.home, log, 0), wait=0, erase=True)) as store:
        Projector(log, 0, store).catch_up(2)
    [copy] = shared.glob("*/projector-0/*")
    (copy / "lost.sst").symlink_to("nowhere")
    folds.clear()
    assert local.memory().status().objects == FRAMES
    assert "Cannot use the snapshot" in caplog.text
    assert folds["records"] == 2 * FRAMES - 2


@pytest.mark.slow
def test_a_damaged_shared_snapshot_is_passed_over(local, shared):
    with local.memory(batch_size=20) as memory:
        memory.append(*walk())
        status = memory.status()
    shutil.rmtree(local.home / "projections")
    next(shared.glob("*/projector-0/*/CURRENT")).write_text("damaged")
    assert local.memory().status() == status


@pytest.mark.slow
def test_the_copy_that_a_killed_worker_was_sharing_is_removed(local):
    with local.memory() as memory:
        memory.append(*walk(0, 5))
    with closing(RocksStore.writer(Projector.folder(local.home, local.log(), 0), wait=0)) as store:
        left = store.copy_out()
    local.memory().append(pose(6))
    assert not left.exists()


@pytest.mark.slow
def test_no_shared_snapshot_holds_a_purged_scope(place, shared):
    def holding():
        return [file for file in shared.rglob("*") if file.is_file() and b"bathrobe" in file.read_bytes()]

    memory = place.memory(batch_size=20)
    memory.append(*walk(label="bathrobe"))
    assert holding()
    memory.purge()
    assert not holding()
    memory.append(*walk())
    assert list(shared.glob("*/projector-*/*/CURRENT"))
    assert not holding()


@pytest.mark.slow
def test_beside_a_rebuild_a_query_says_so_and_input_is_kept(local, monkeypatch, folds, caplog):
    monkeypatch.setattr("waylog.replay.replica.MAX_UNSTORED_RECORDS", 10)
    monkeypatch.setattr("waylog.processors.follower.FLUSH_EVERY", 10)
    monkeypatch.setattr("waylog.processors.rebuild_progress.FIRST_REPORT_SECONDS", 0)
    with local.memory() as memory:
        memory.append(*walk())
    memory, log = local.memory(), local.log()
    with closing(RocksStore.writer(Projector.folder(local.home, log, 0), wait=0, erase=True)) as store:
        Projector(log, 0, store).catch_up(40)
        folds.clear()
        status = current_status(memory)
        assert (status["rebuilding"], status["objects"]) == ({"folded": 40, "total": 120}, 20)
        assert status["lag"]["projector"] == 80
        memory._handle.replica.patience = 0
        with pytest.raises(UnavailableError, match="being rebuilt, and has folded 40 of 120"):
            memory.objects()
        memory._handle.feed.watches.cameras()
        memory.append(pose(FRAMES), wait=False)
        assert not folds

    with caplog.at_level(logging.INFO, "waylog"):
        assert local.memory().status().objects == FRAMES
    assert folds["records"] == 80  # It goes on where it stopped.
    assert "50 of 120 ledger records (41%)" in caplog.text
    assert memory.lag()["sequencer"] == 1


def test_an_edit_with_its_basis_is_sought_among_the_mutations(local, monkeypatch):
    memory, log = local.memory(), local.log()
    memory.append(*walk(0, 5))
    memory.confirm(memory.objects()[0].id)
    record = log.last(Topic.LEDGER, 0)
    memory.append(*walk(5, 8))
    edit = read_entry(record).event
    read_through = EditHistory(log, "default").with_basis(edit, record.offset)
    monkeypatch.setattr("waylog.processors.edit_history.MAX_READ_THROUGH", 0)
    monkeypatch.delattr(EditHistory, "_read_through")
    assert EditHistory(log, "default").with_basis(edit, record.offset) == read_through != edit
