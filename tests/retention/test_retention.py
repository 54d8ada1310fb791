import shutil

import pytest
from PIL import Image

from tests.map.scenery import looks, the, thing
from tests.support import eventually, labels, pose, reasons, running, values
from waylog import InvalidInputError, NotFoundError, RefusedError, UnavailableError
from waylog.connectors.uplink.forwarder import Forwarder
from waylog.connectors.uplink.spool import Spool
from waylog.processors import expiry
from waylog.projections.map.sighting_table import SightingTable
from waylog.topics.sqlite import SqliteLog

CUP, LAMP = thing("cup", 2), thing("lamp", 3, 1)
SHORT = {"inputs": "2m", "mutations": "2m", "sightings": "2m"}
T0 = 1_700_000_000


def minutes(first, last):
    return range(T0 + 60 * first, T0 + 60 * last, 30)


def day():
    """The lamp stays. The cup goes after 15 minutes, and is back after 20."""
    spans = (0, 15, CUP, LAMP), (15, 20, LAMP), (20, 45, CUP, LAMP)
    return [event for a, b, *seen in spans for event in looks(minutes(a, b), *seen)]


def rules(memory):
    return [mutation["rule"] for mutation in values(memory, "mutations")]


@pytest.fixture
def whole(local):
    memory = local.memory(scope="whole")
    memory.append(*day())
    return memory


@pytest.fixture
def thinned(local, whole):
    memory = local.memory()
    memory.retention(**SHORT)
    memory.append(*day())
    return memory


@pytest.mark.slow
def test_nothing_expires_unless_it_is_asked_for(whole):
    kept = whole.retention(apply=True)
    assert (kept.frames, kept.inputs, kept.mutations, kept.sightings, kept.expired_until) == (*[None] * 4, {})
    assert len(whole.history(the(whole, "lamp").id).sightings) == len(values(whole, "labels")) == 90


@pytest.mark.slow
def test_what_is_routine_goes_and_objects_and_changes_stay(thinned, whole):
    assert thinned.objects() == whole.objects()
    assert thinned.changes() == whole.changes()
    history = thinned.history(the(thinned, "lamp").id)
    assert len(history.sightings) + history.expired == 90
    assert history.expired > 55
    eventually(lambda: len(values(thinned, "labels")) < 10 and rules(thinned).count("graph.refresh") < 20)
    assert [rule for rule in rules(thinned) if rule != "graph.refresh"] == [
        *["graph.create"] * 2,
        "graph.missing",
        "graph.return",
    ]
    kept = {sighting.time - T0 for sighting in thinned.history(the(thinned, "cup").id).sightings}
    assert {0, 870, 1200} <= kept
    assert 600 not in kept
    assert len(values(whole, "labels")) == 90
    assert rules(whole).count("graph.refresh") > 160


@pytest.mark.slow
def test_a_deleted_projection_is_rebuilt_alike(local, thinned):
    digest, ages = thinned.status().digest, thinned.retention()
    assert thinned.verify().digest == digest
    thinned.close()
    shutil.rmtree(local.home / "projections")
    assert (local.memory().status().digest, local.memory().retention()) == (digest, ages)


@pytest.mark.slow
def test_an_age_that_is_set_later_applies_to_the_past(whole, monkeypatch):
    monkeypatch.setattr("waylog.projections.retention.fold.MAX_PERIODS_ON_COMMAND", 10)
    objects = whole.objects()
    assert whole.retention(sightings=0, inputs="0s", mutations=0).expired_until["sightings"] == T0 + 2670
    assert whole.objects() == objects
    assert not values(whole, "labels")
    assert "graph.refresh" not in rules(whole)
    assert len(whole.history(the(whole, "lamp").id).sightings) == 13
    assert whole.retention(sightings="forever").sightings is None
    assert whole.verify().digest == whole.status().digest


@pytest.mark.slow
def test_the_id_of_an_expired_sighting_still_leads_to_its_object(thinned, whole):
    old = whole.history(the(whole, "lamp").id).sightings[20].id
    assert thinned.show(old).object.label == "lamp"
    thinned.merge(the(thinned, "lamp").id, the(thinned, "cup").id)
    assert thinned.show(old).object.label == "cup"


@pytest.mark.slow
def test_edits_and_corrections_go_on_counting_what_has_expired(thinned, whole, caplog):
    for memory in (thinned, whole):
        assert memory.merge(the(memory, "lamp").id, the(memory, "cup").id).objects[-1].sightings == 170
        memory.undo()
        memory.correct([{"time": time, "x": 0.05, "y": 0} for time in minutes(0, 45)])
    for label in ("cup", "lamp"):
        ours, theirs = the(thinned, label), the(whole, label)
        assert (ours.id, ours.sightings, ours.confidence) == (theirs.id, theirs.sightings, theirs.confidence)
        assert ours.position == pytest.approx(theirs.position)
    assert [change.change for change in thinned.changes()] == [change.change for change in whole.changes()]
    assert not reasons(thinned)
    assert "only those that are kept move" in caplog.text


@pytest.mark.slow
def test_a_replay_has_every_sighting_and_carries_an_edit_over_all_of_them(local, thinned, caplog):
    thinned.relabel(lamp := the(thinned, "lamp").id, "light")
    thinned.replay("copy")
    copy = local.memory(scope="copy")
    assert copy.objects() == thinned.objects()
    assert len(copy.history(lamp).sightings) == 90
    assert copy.retention().sightings is None
    assert "digest may differ" in caplog.text


@pytest.mark.slow
def test_answers_about_the_past_say_what_has_expired(thinned, caplog):
    thinned.retention(apply=True)
    missing = next(record for record in thinned.log("mutations") if record.value["rule"] == "graph.missing")
    trail = thinned.audit(missing.offset)
    assert [link.topic for link in trail.chain].count("ledger") == len(trail.expired) >= 3
    with pytest.raises(NotFoundError, match="has expired"):
        thinned.audit(missing.offset + 1)
    assert {each.label: each.status for each in thinned.at(T0 + 1100).objects()} == {
        "cup": "missing",
        "lamp": "present",
    }
    assert "Routine sightings up to" in caplog.text
    assert "have expired" in thinned.ask("Did you see the lamp 35 minutes ago?").text
    assert "have expired" not in thinned.ask("Where is the lamp?").text
    assert the(thinned.as_of(missing.value["offset"]), "lamp").sightings == 33


@pytest.mark.slow
def test_a_file_that_is_ingested_again_counts_once(local, memory):
    events = [event for time in minutes(0, 20) for event in (pose(time), labels(time, LAMP))]
    memory.retention(**SHORT)
    memory.ingest(local.file(events))
    assert memory.ingest(local.file([*events, pose(T0 + 1200)], "longer.jsonl")).repeats == 80
    assert the(memory, "lamp").sightings == 40
    assert memory.history(the(memory, "lamp").id).expired


@pytest.mark.slow
def test_neither_an_old_date_nor_a_jump_of_a_clock_makes_things_old(memory):
    memory.retention(inputs="1h", sightings="1h")
    memory.append(*looks(minutes(0, 20), LAMP))
    memory.append(pose(T0 + 10**7, robot="wrong"), *looks(minutes(20, 25), LAMP))
    assert memory.retention(apply=True).expired_until == {}


@pytest.mark.slow
def test_the_evidence_of_an_alert_stays(memory):
    memory.retention(**SHORT)
    memory.append(*looks(minutes(0, 5), LAMP))
    memory.append({"type": "alert", "time": T0 + 300, "name": "lit", "find": "lamp", "for": 0})
    memory.append(*looks(minutes(5, 30), LAMP))
    [raised], history = values(memory, "alerts"), memory.history(the(memory, "lamp").id)
    seen = {record.offset for record in memory.log("ledger") if record.value["event"]["type"] == "labels"}
    assert history.expired
    assert set() < seen & set(raised["causes"]) <= {s.offset for s in history.sightings}


@pytest.mark.slow
def test_frames_expire_but_for_those_of_changes(local, memory, tmp_path):
    def shot(time, *seen):
        Image.new("RGB", (32, 24), (time % 256, 0, 0)).save(path := tmp_path / f"{time}.png")
        detections = [{"text": text} for text in seen]
        return pose(time), {"type": "frame", "time": time, "image": str(path), "detections": detections}

    shots = [shot(time, "cup", *["sofa"] * (time >= 300)) for time in range(0, 600, 60)]
    memory.ingest(local.file([event for events in shots for event in events]))
    memory.replay("copy")
    local.memory(scope="copy").retention(frames=0)
    assert len(values(memory, "frames")) == 10
    memory.retention(frames=0)
    assert [frame["time"] for frame in values(memory, "frames")] == [0, 300, 540]


def test_an_input_that_was_refused_stays(local, memory):
    memory.ingest(local.file([pose(1), '{"type": "pose"}', pose(2)]))
    memory.retention(inputs=0)
    assert not values(memory, "poses")
    assert "refused" in [each["type"] for each in values(memory, "commands")]


@pytest.mark.slow
def test_a_deletion_that_was_cut_off_is_finished_later(whole, monkeypatch):
    def drop(log, topic, offsets, real=SqliteLog.drop):
        real(log, topic, offsets[:5])
        raise UnavailableError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(SqliteLog, "drop", drop)
        with pytest.raises(UnavailableError):
            whole.retention(inputs=0, mutations=0)
    whole.retention(apply=True)
    assert not values(whole, "labels")
    assert "graph.refresh" not in rules(whole)


@pytest.mark.slow
def test_a_robot_keeps_its_inputs_until_they_are_forwarded_and_its_ages_to_itself(local, memory, new_place):
    server = new_place()
    forwarder = Forwarder(Spool(local.log(), 10**6, is_folded=True), server.log)
    memory.append(*looks(minutes(0, 2), LAMP))
    memory.retention(inputs=0)
    assert len(values(memory, "labels")) == 4
    eventually(lambda: not forwarder.step())
    forwarder.close()
    memory.retention(apply=True)
    assert not values(memory, "labels")
    assert (len(values(server.memory(), "labels")), values(server.memory(), "commands")) == (4, [])


@pytest.mark.slow
def test_a_service_reads_only_what_is_newly_old(memory, monkeypatch):
    reads = []

    def counted(function):
        return lambda *arguments: (reads.append(row) or row for row in function(*arguments))

    monkeypatch.setattr(SightingTable, "before", counted(SightingTable.before))
    monkeypatch.setattr(expiry.SqliteExpiry, "_read", counted(expiry.SqliteExpiry._read))
    memory.retention(**SHORT)
    costs = []
    with running(memory):
        for start in range(0, 80, 20):
            memory.append(*looks(minutes(start, start + 20), LAMP))
            eventually(lambda: len(values(memory, "labels")) < 10 and len(rules(memory)) < 10)
            costs.append(len(reads) - sum(costs))
    assert 0 < costs[3] < 1.3 * costs[1]


@pytest.mark.parametrize("age", ["", "-1", "soon", "6M", "1 month", "nan", "1e99", True, "999y"])
def test_a_doubtful_age_is_refused(memory, age):
    with pytest.raises(InvalidInputError, match="like 90s"):
        memory.retention(frames="1d", sightings=age)
    assert memory.retention().frames is None


def test_no_file_sets_an_age(local, memory):
    assert memory.ingest(
        local.file([pose(1), {"type": "retention", "time": 1, "ages": {"inputs": 0}}])
    ).rejected


@pytest.mark.kafka
def test_kafka_deletes_inputs_up_to_the_first_that_another_scope_keeps(new_place, monkeypatch):
    monkeypatch.setenv("WAYLOG_PARTITIONS", "1")
    place = new_place("kafka")
    memory, other = place.memory(), place.memory(scope="other")
    with pytest.raises(RefusedError, match="cannot spare"):
        memory.retention(mutations="1d")
    memory.append(*looks(minutes(0, 10), LAMP))
    other.append(pose(1))
    memory.append(*looks(minutes(10, 12), LAMP))
    memory.retention(inputs=0, sightings=0)
    assert [len(values(memory, "labels")), len(values(memory, "poses")), len(values(other, "poses"))] == [
        0,
        4,
        1,
    ]
    assert memory.history(the(memory, "lamp").id).expired
    assert memory.verify().digest == memory.status().digest
