"""Retention beside kills, upgrades, snapshots and other scopes."""

import shutil
import tarfile
from itertools import count

import pytest

from tests.homes.test_homes import ARCHIVES
from tests.map.scenery import looks, the
from tests.retention.test_evidence import film
from tests.retention.test_retention import CUP, LAMP, SHORT, day, minutes
from tests.support import reasons, values
from waylog import Memory
from waylog.processors import follower, projector
from waylog.processors.follower import read_entry
from waylog.schemas.settings import Settings
from waylog.topics.catalogue import Topic

pytestmark = pytest.mark.slow
AT_ONCE = {"frames": 0, "inputs": 0, "mutations": 0, "sightings": 0}


def held(memory):
    """What the log has left, apart from the commands that set ages."""
    topics = "frames", "poses", "labels", "mutations"
    return {topic: [record.offset for record in memory.log(topic)] for topic in topics}


def test_a_kill_at_any_write_of_an_expiry_loses_nothing(new_place):
    first = new_place()
    with first.memory() as memory:
        film(memory, range(0, 1200, 60), "cup")
        film(memory, range(1200, 1400, 60), "cup", "sofa")
        objects = memory.objects()
    outcomes = []
    for moment in count(0, 3):
        place = new_place()
        shutil.copytree(first.home, place.home, dirs_exist_ok=True)
        ages = (f"--{kind}=0" for kind in AT_ONCE)
        process = place.start(moment, "retention", *ages, program=("-m", "tests.processors.crashing"))
        process.communicate()
        with place.memory() as memory:
            memory.retention(**AT_ONCE)
            assert memory.objects() == objects
            outcomes.append((held(memory), memory.verify().digest))
        if not process.returncode:
            break
    assert len(outcomes) > 4
    assert outcomes == outcomes[-1:] * len(outcomes)


@pytest.mark.parametrize("settings", [{}, {"graph.radius": 20, "graph.similarity": 0.1}])
def test_edits_outlast_a_change_of_rules(local, memory, monkeypatch, settings):
    def summary():
        objects = [(state.label, state.status, state.confirmed) for state in memory.objects()]
        return objects, [(edit.edit, edit.undone, edit.problem) for edit in memory.edits()]

    memory.retention(**SHORT)
    memory.append(*day())
    lamp, cup = the(memory, "lamp").id, the(memory, "cup").id
    memory.append({"type": "confirm", "time": minutes(45, 46)[0], "object": cup})
    memory.relabel(lamp, "light")
    memory.merge(lamp, cup)
    memory.append(*looks(minutes(45, 60), CUP, LAMP))
    memory.undo()
    memory.append(*looks(minutes(60, 75), CUP, LAMP))
    memory.retention(apply=True)
    before, log, changed = summary(), held(memory), Settings.changed
    monkeypatch.setattr(Settings, "changed", lambda self, values: changed(self, {**values, **settings}))
    for module in (follower, projector):
        monkeypatch.setattr(module, "RULES_VERSION", module.RULES_VERSION + 1)
    assert summary() == before
    assert memory.verify().digest == memory.status().digest
    assert (held(memory), reasons(memory)) == (log, [])


def test_the_past_of_two_scopes_is_what_a_fold_up_to_it_gives(local, monkeypatch):
    monkeypatch.setattr("waylog.projections.store.snapshots.SNAPSHOT_INTERVAL", 15)
    ours, theirs = (local.memory(scope=scope, batch_size=7) for scope in ("ours", "theirs"))
    ours.retention(**SHORT)
    for start in range(0, 45, 15):
        for memory in (ours, theirs):
            memory.append(*looks(minutes(start, start + 15), LAMP, *[CUP] * (start != 15)))
        ours.correct([{"time": time, "x": start / 100, "y": 0} for time in minutes(0, start + 2)])
        ours.merge(the(ours, "lamp").id, the(ours, "cup").id)
        ours.undo()
    assert ours.history(the(ours, "lamp").id).expired
    assert len(values(theirs, "labels")) == 90
    log, replica = local.log(), ours._handle.replica
    fold = projector.Projector(log, 0, None)
    for record in log.read(Topic.LEDGER, 0):
        fold.fold(record.scope, read_entry(record), record.offset)
        if record.offset % 23 == 0:
            with replica.view_as_of(record.scope, record.offset) as view:
                assert view.full_hash() == fold.view(record.scope).full_hash()


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_a_kept_home_takes_ages(archive, tmp_path):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    with Memory(tmp_path / "home", scope="office", kafka="", milvus="") as memory:
        before = memory.objects(), memory.edits(), memory.changes()
        memory.retention(**AT_ONCE)
        memory.rebuild()
        assert (memory.objects(), memory.edits(), memory.changes()) == before
