import pytest
from PIL import Image

from tests.support import caption, frame, pose, task, values
from waylog import WaylogError
from waylog.topics.catalogue import Topic
from waylog.topics.sqlite import SqliteLog


def picture(folder, time):
    Image.new("RGB", (32, 24), (time, 0, 0)).save(path := folder / f"{time}.png")
    return {"type": "frame", "time": time, "image": str(path), "detections": [{"text": "cup"}]}


def test_a_purged_scope_is_gone_from_every_answer_and_can_be_used_again(place):
    memory, other = place.memory(), place.memory(scope="other")
    recording = place.file([*frame(1, 0, 0, "cup"), caption(1, "Somebody in a bathrobe.")])
    memory.ingest(recording)
    other.append(*frame(1, 0, 0, "sofa"))
    first, digest = next(memory.log("ledger")), memory.status().digest

    assert memory.purge().erased == (place.kafka is None)
    assert memory.rebuild().objects == len(memory.captions("bathrobe").captions) == 0
    assert not [each for topic in ("labels", "captions", "mutations") for each in values(memory, topic)]
    with pytest.raises(WaylogError, match="purged"):
        memory.as_of(first.offset)
    assert [each.label for each in other.objects()] == ["sofa"]
    if not place.kafka:
        assert not [
            path for path in place.home.rglob("*") if path.is_file() and b"bathrobe" in path.read_bytes()
        ]

    memory.ingest(recording)
    assert memory.status().digest == digest


def test_frames_are_purged_by_time_and_what_was_made_of_them_stays(local, memory, tmp_path):
    memory.ingest(
        local.file([event for time in (10, 20, 30) for event in (pose(time), picture(tmp_path, time))])
    )
    digest = memory.status().digest
    assert memory.purge(frames=True, since=15, until=25).frames == 1
    assert [each["time"] for each in values(memory, "frames")] == [10, 30]
    assert memory.status().digest == digest
    with pytest.raises(WaylogError, match="purged"):
        memory.frame(list(memory.log("mutations"))[1].offset)


@pytest.mark.slow
def test_a_purge_that_was_killed_within_the_ledger_is_finished_by_the_next(local, memory, monkeypatch):
    memory.append(*frame(1, 0, 0, "cup"), *frame(2, 0, 0, "cup"), caption(2, "A bathrobe."))
    drop = SqliteLog.drop

    def killed(log, topic, offsets):
        drop(log, topic, offsets[:3] if topic == "ledger" else offsets)
        if topic == "ledger":
            raise KeyboardInterrupt

    monkeypatch.setattr(SqliteLog, "drop", killed)
    with pytest.raises(KeyboardInterrupt):
        memory.purge()
    monkeypatch.setattr(SqliteLog, "drop", drop)
    assert memory.rebuild().objects == 0
    assert memory.purge().erased
    assert [record.topic for record in local.log().read_scope(Topic.LEDGER, "default")] == ["ledger"]


@pytest.mark.slow
def test_a_purge_needs_confirmation_and_no_open_live_task(local, memory):
    memory.append(*frame(1, 0, 0, "cup"))
    asked = local.start("purge")
    assert "cannot be undone" in asked.communicate("n\n")[1]
    memory.append(task("on cup tray"))
    with pytest.raises(WaylogError, match="Cancel it"):
        memory.purge()
    assert memory.status().objects == 1


def test_a_mistyped_scope_is_not_reported_as_erased(local):
    with pytest.raises(WaylogError, match="'typo' is empty"):
        local.memory(scope="typo").purge()
