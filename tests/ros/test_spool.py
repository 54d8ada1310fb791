"""The spool and the forwarder, without ROS. A second SQLite log stands for the server's."""

import random
from contextlib import closing

import pytest

from tests.support import labels, pose, reasons, relation, report, task, values
from waylog.connectors.ros2.node.outbox import MAX_QUEUED_FRAMES, Outbox
from waylog.connectors.uplink import forwarder, spool
from waylog.connectors.uplink.forwarder import Forwarder
from waylog.connectors.uplink.spool import Spool
from waylog.errors import WaylogError
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.json_events import parse_event
from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Interrupted, OutgoingRecord

FRAME_BYTES = 10_000


def frame(time):
    return FrameCaptured(bytes(FRAME_BYTES), time=time)


def put(into, *events):
    outbox = Outbox(into, "default", "robot")
    outbox.put([parse_event(each) if isinstance(each, dict) else each for each in events], None)
    outbox.close()


def drain(source, server):
    with closing(Forwarder(source, lambda: server)) as copying:
        while copying.step():
            pass


def times(memory, topic):
    return [each["time"] for each in values(memory, topic)]


class Killed(BaseException):
    pass


def test_whatever_part_of_a_send_arrives_each_record_is_copied_once_and_in_order(
    local, new_place, monkeypatch
):
    monkeypatch.setattr(forwarder, "BATCH_RECORDS", 10)
    monkeypatch.setattr(forwarder, "RETRY_SECONDS", 0)
    far, chance = new_place(), random.Random(1)
    server, source = far.log(), Spool(local.log(), 10**6, is_folded=False)
    events = [each for time in range(40) for each in (pose(time), relation(time, "on cup tray"))]
    faults = []

    def send(messages):
        faults.append(fault := chance.choice([None, Interrupted("no link"), Killed()]))
        lost = chance.choice(list(Topic)[1:5]) if fault else None
        server.append([each for each in messages if each.topic is not lost])
        if fault:
            raise fault

    monkeypatch.setattr(server, "send", send)
    for start in range(0, 80, 16):
        put(source, *events[start : start + 16])
        while source.size:
            with closing(Forwarder(source, lambda: server)) as copying:
                try:
                    copying.step(), copying.step(), copying.step()
                except Killed:
                    continue
    assert {type(fault) for fault in faults} == {type(None), Interrupted, Killed}
    memory = far.memory()
    memory.append(pose(99))
    assert times(memory, "poses")[:-1] == times(memory, "relations") == list(range(40))
    ledger = [entry["event"] for entry in values(memory, "ledger")][:-1]
    assert [(each["type"], each["time"]) for each in ledger] == [(e["type"], e["time"]) for e in events]
    assert all(each["origin"]["live"] for each in ledger)
    assert local.log().query("SELECT count(*) FROM loose") == [(0,)]


def test_a_send_in_doubt_is_found_behind_a_fast_camera(local, new_place, monkeypatch):
    monkeypatch.setattr(forwarder, "BATCH_BYTES", FRAME_BYTES)
    monkeypatch.setattr(forwarder, "DUPLICATE_SCAN_BYTES", 8 * FRAME_BYTES)
    far, source = new_place(), Spool(local.log(), 10**6, is_folded=False)
    server = far.log()

    def send(messages):
        server.append(messages)
        if messages and server.end(Topic.FRAMES, 0) == 30:
            raise Killed

    monkeypatch.setattr(server, "send", send)
    put(source, *map(frame, range(40)))
    with pytest.raises(Killed):
        drain(source, server)
    drain(source, server)
    assert times(far.memory(), "frames") == list(range(40))


def test_a_record_that_follows_a_dropped_one_is_not_passed_over(local):
    log = local.log()
    with closing(log.subscribe("reader", [Topic.POSES], lambda: None)) as reader:
        for offset in range(3):
            log.append([OutgoingRecord(Topic.POSES, "default", b"pose")])
            assert [record.offset for record in reader.poll(9)[0]] == [offset]
            log.drop(Topic.POSES, [offset])


def test_a_robot_that_folds_keeps_its_log_and_its_frames_and_the_copy_is_not_live(local, new_place):
    ours, far = local.memory(), new_place()
    source = Spool(local.log(), 10**6, is_folded=True)
    put(source, frame(1))
    ours.start_task(task("on cup tray"))
    ours.append(relation(1, "on cup tray", source="operator"), report(2, "g1"))
    ours.append(relation(3, "on cup tray", False, "operator"), pose(3), labels(3, "cup"))
    drain(source, far.log())
    theirs = far.memory()
    theirs.settings({"graph.radius": 5})
    assert (theirs.tasks().tasks[0].active, theirs.objects()) == (
        ours.tasks().tasks[0].active,
        ours.objects(),
    )
    assert [[each["live"] for each in values(m, "instructions")] for m in (ours, theirs)] == [
        [True] * 2,
        [False] * 2,
    ]
    assert (times(ours, "frames"), times(theirs, "frames"), times(ours, "poses")) == ([1], [], [3])


@pytest.mark.slow
@pytest.mark.parametrize("frames", [False, True])
def test_a_purge_of_a_robots_own_log_takes_nothing_from_the_server(local, new_place, frames):
    ours, far = local.memory(), new_place()
    theirs, source = far.memory(), Spool(local.log(), 10**6, is_folded=True)
    theirs.append(pose(1), labels(1, "sofa"))
    far.log().append([OutgoingRecord.of("default", frame(1))])
    put(source, frame(2))
    ours.purge(frames=frames)
    drain(source, far.log())
    theirs.append(pose(3))
    assert ([state.label for state in theirs.objects()], times(theirs, "frames")) == (["sofa"], [1])


def test_a_full_spool_drops_old_frames_then_new_records_and_counts_them_across_a_restart(
    local, new_place, monkeypatch
):
    monkeypatch.setattr(spool, "REPORT_SECONDS", 0)
    limit, memory = 5 * FRAME_BYTES, local.memory()
    put(Spool(local.log(), limit, is_folded=False), pose(0), *map(frame, range(10)))
    assert times(memory, "frames") == [6, 7, 8, 9]
    source = Spool(local.log(), limit, is_folded=False)
    put(source, *map(pose, range(1, 400)))
    kept = times(memory, "poses")
    assert (times(memory, "frames"), kept) == ([], list(range(len(kept))))
    assert limit - 300 < source.size <= limit

    far = new_place()
    drain(source, far.log())
    source = Spool(local.log(), limit, is_folded=False)
    put(source, pose(400))
    drain(source, far.log())
    far.memory().append(pose(401))
    assert [reason.partition("dropped ")[2] for reason in reasons(far.memory())] == [
        "6 of frames",
        f"4 of frames, {400 - len(kept)} of poses",
    ]


def test_a_frame_that_has_been_perceived_makes_room_without_a_count(local, memory):
    source = Spool(log := local.log(), 3 * FRAME_BYTES, is_folded=True)
    put(source, frame(0), frame(1))
    with closing(log.subscribe("perceiver", [Topic.FRAMES], lambda: None)) as perceiver:
        perceiver.commit({0: CommitBatch([], {Topic.FRAMES: 1})})
    put(source, frame(2), frame(3), *map(pose, range(400)))
    assert (times(memory, "frames"), len(times(memory, "poses"))) == ([2, 3], 400)
    assert [each["reason"] for each in values(memory, "commands")] == [
        "the robot's spool was full, and dropped 1 of frames"
    ]


def test_events_are_held_while_the_disk_fails_and_frames_give_way(local, memory):
    source = Spool(log := local.log(), 10**9, is_folded=False)
    outbox = Outbox(source, "default", "robot")
    outbox.put([*map(frame, range(MAX_QUEUED_FRAMES + 2)), parse_event(pose(1))], None)
    log.query("PRAGMA max_page_count = 20")
    with pytest.raises(WaylogError, match="full"):
        outbox.step()
    log.query("PRAGMA max_page_count = 100000")
    outbox.step()
    assert (times(memory, "frames"), times(memory, "poses")) == (list(range(MAX_QUEUED_FRAMES)), [1])
    assert values(memory, "commands")[0]["reason"].endswith("2 of frames")
