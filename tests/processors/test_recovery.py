"""Whatever fails, and wherever, the same ingest run again ends where an undisturbed one does."""

import shutil
from itertools import count
from pathlib import Path

import pytest

from examples.office import patrol
from tests.support import eventually, finish, frame, values
from waylog import WaylogError
from waylog.processors import follower
from waylog.processors.projector import Projector
from waylog.processors.runner import ProcessorRunner
from waylog.processors.sequencer import Sequencer
from waylog.projections.map.existence import Existence
from waylog.topics.catalogue import Topic
from waylog.topics.kafka.subscription import KafkaSubscription
from waylog.topics.log import Interrupted, OutgoingRecord
from waylog.topics.sqlite import SqliteSubscription

pytestmark = pytest.mark.slow

EVENTS = [*patrol(laps=1), "not JSON"]
CRASHING = [str(Path(__file__).with_name("crashing.py"))]


def outcome(memory):
    """The state, and every output in order, without the offsets that differ between logs."""
    outputs = values(memory, "mutations") + values(memory, "rejects")
    return memory.status(), [{**output, "offset": None, "causes": None, "file": None} for output in outputs]


@pytest.fixture
def undisturbed(new_place):
    place = new_place()
    memory = place.memory()
    memory.ingest(place.file(EVENTS))
    return outcome(memory)


def fail_once(patch, owner, method, error, *, after, when=lambda *arguments: True):
    """The second call that `when` accepts fails, before or after it has had its effect."""
    real, calls = getattr(owner, method), count(1)

    def failing(*arguments):
        fails = when(*arguments) and next(calls) == 2
        result = real(*arguments) if after or not fails else None
        if fails:
            raise error
        return result

    patch.setattr(owner, method, failing)
    return calls


def commits_of(place, kind):
    member = KafkaSubscription if place.kafka else SqliteSubscription
    return (
        member,
        lambda _, work: any(Topic.LEDGER in each.offsets for each in work.values()) == (kind is Projector),
    )


@pytest.mark.parametrize("kind", [Sequencer, Projector])
@pytest.mark.parametrize(
    "step", ["after the fold", "before the commit", "after the commit", "after the save"]
)
def test_a_failure_at_each_step_of_the_commit_loses_and_repeats_nothing(place, undisturbed, kind, step):
    memory, path, error = place.memory(batch_size=20), place.file(EVENTS), OSError(step)
    with pytest.MonkeyPatch.context() as patch:
        if "commit" in step:
            member, is_its = commits_of(place, kind)
            fail_once(patch, member, "commit", error, after="after" in step, when=is_its)
        elif "fold" in step:
            fail_once(patch, kind, "process", error, after=True, when=lambda _, records: records)
        else:
            fail_once(patch, kind, "save", error, after=True)
        with pytest.raises(OSError, match=step):
            memory.ingest(path)
    assert memory.ingest(path).rejected == 1
    eventually(lambda: outcome(memory) == undisturbed, 5)


@pytest.mark.parametrize("kind", [Sequencer, Projector])
@pytest.mark.parametrize("after", [False, True], ids=["lost", "written"])
def test_a_commit_of_unknown_outcome_is_recovered_from_in_place(place, undisturbed, monkeypatch, kind, after):
    member, is_its = commits_of(place, kind)
    calls = fail_once(monkeypatch, member, "commit", Interrupted("no reply"), after=after, when=is_its)
    memory = place.memory(batch_size=20)
    memory.ingest(place.file(EVENTS))
    assert next(calls) > 3
    eventually(lambda: outcome(memory) == undisturbed, 5)


def test_kill_9_around_every_write_on_sqlite(new_place, undisturbed):
    for moment in count():
        place = new_place()
        path = place.file(EVENTS)
        process = place.start(moment, "ingest", path, "--batch-size", 40, program=CRASHING)
        if process.wait() == 0:
            break
        assert process.returncode == -9
        place.memory().ingest(path)
        assert outcome(place.memory()) == undisturbed, f"killed at moment {moment}"
    assert moment > 20


@pytest.mark.kafka
def test_kill_9_again_and_again_on_kafka(new_place, undisturbed):
    place = new_place("kafka")
    path = place.file(EVENTS)
    for moment in (1, 3, 7):
        assert place.start(moment, "ingest", path, "--batch-size", 20, program=CRASHING).wait() == -9
    finish(place.start("ingest", path, "--json"))
    assert outcome(place.memory()) == undisturbed


def test_a_lost_or_stale_store_catches_up_without_emitting(place):
    memory, projections = place.memory(), place.home / "projections"
    memory.append(*frame(1, 0, 0, "cup"))
    shutil.copytree(projections, place.home / "stale")
    memory.append(*frame(2, 0, 0, "cup"))
    shutil.rmtree(projections)
    (place.home / "stale").rename(projections)
    memory.append(*frame(3, 0, 0, "cup"))
    shutil.rmtree(projections)
    assert [o.sightings for o in memory.objects()] == [3]
    assert [mutation["after"]["sightings"] for mutation in values(memory, "mutations")] == [1, 2, 3]


@pytest.mark.parametrize("frames", [1, 2, 3], ids=["shorter", "as long", "longer"])
def test_a_store_of_another_log_is_never_trusted(new_place, frames):
    old, new = new_place(), new_place()
    old.memory().append(*frame(1, 0, 0, "stale"), *frame(2, 0, 0, "stale"))
    new.memory().append(*(event for time in range(frames) for event in frame(time, 0, 0, "cup")))
    shutil.rmtree(new.home / "projections")
    shutil.copytree(old.home / "projections", new.home / "projections")
    assert [(o.label, o.sightings) for o in new.memory().objects()] == [("cup", frames)]
    new.memory().append(*frame(9, 0, 0, "stale"))
    assert [(o.label, o.sightings) for o in new.memory().objects()] == [("cup", frames), ("stale", 1)]


def test_new_rules_refold_the_store(local, memory, monkeypatch):
    memory.append(*frame(1, 0, 0, "cup"))
    monkeypatch.setattr(follower, "RULES_VERSION", follower.RULES_VERSION + 1)
    monkeypatch.setattr(Existence, "confidence", lambda *arguments: 0.625)
    assert [o.confidence for o in local.memory().objects()] == [0.625]


def test_a_file_in_place_of_a_store_is_mended_by_a_rebuild(local, memory):
    memory.append(*frame(1, 0, 0, "cup"))
    folder = Projector.folder(local.home, local.log(), 0)
    shutil.rmtree(folder)
    folder.write_text("not a folder")
    memory = local.memory()  # The first has kept a reader open, which needs the folder no more.
    with pytest.raises(WaylogError, match="`waylog rebuild`"):
        memory.status()
    assert memory.rebuild().objects == 1


def test_a_projector_stops_at_a_record_that_it_cannot_read(local, memory):
    memory.append(*frame(1, 0, 0, "cup"))
    log = local.log()
    log.append([OutgoingRecord(Topic.LEDGER, "default", b"junk")])
    loop = ProcessorRunner(log, local.home, Projector, Projector, batch_size=10)
    with pytest.raises(WaylogError, match="offset 2 of ledger"):
        loop.step()
    loop.close()
    assert log.committed(Projector.role, Projector.inputs, 0) == {Topic.LEDGER: 2}


@pytest.mark.parametrize("victim", ["CURRENT", "MANIFEST-*", "*.sst"])
@pytest.mark.parametrize("damage", ["overwritten", "emptied", "deleted", "one flipped byte"])
def test_a_damaged_projection_says_to_rebuild_and_that_mends_it(local, memory, victim, damage):
    memory.ingest(local.file(EVENTS))
    healthy = memory.status()
    path = max(local.home.glob(f"projections/*/projector-0/{victim}"), key=lambda path: path.stat().st_size)
    content = bytearray(path.read_bytes())
    content[len(content) // 8] ^= 0xFF
    path.write_bytes({"overwritten": b"x" * len(content), "emptied": b""}.get(damage, content))
    if damage == "deleted":
        path.unlink()
    memory = local.memory()  # The first has kept a reader open, which has what it needs in memory.
    with pytest.raises(WaylogError, match=r"damaged.*`waylog rebuild`"):
        memory.status(), memory.find("cup"), memory.captions("cup")
    assert memory.rebuild() == healthy
