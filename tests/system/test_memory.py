"""The promises of the whole, on both logs."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import numpy as np
import pytest

from examples.office import patrol
from tests.support import caption, eventually, finish, frame, labels, pose, values
from waylog import WaylogError
from waylog.schemas.events import SceneCaptioned
from waylog.topics.catalogue import Topic
from waylog.topics.log import OutgoingRecord


def no_model(texts):
    assert not texts, "a model was needed"
    return []


def test_one_recording_gives_one_digest_at_any_batch_size_on_either_log(place, new_place):
    reference = new_place()
    reference.memory().ingest(reference.file(patrol(1)))
    for size in (1, 1000):
        memory = place.memory(scope=f"batches of {size}", batch_size=size)
        memory.ingest(place.file(patrol(1)))
        assert memory.status() == reference.memory().status()


@pytest.mark.parametrize("change", [pose(9), labels(1, "cup"), caption(1, "A hall.")])
def test_the_digest_tells_any_difference(memory, change):
    memory.append(*frame(1, 0, 0, "cup", "sofa"))
    before = memory.status().digest
    memory.append(change)
    assert memory.status().digest != before


def test_ingesting_twice_changes_nothing_not_even_the_log(place):
    memory, path = place.memory(), place.file([*patrol(1), "junk", labels(0, "no pose")])
    assert memory.ingest(path).rejected == 2
    before = memory.status(), [values(memory, topic) for topic in Topic]
    assert set(memory.ingest(path.rename(path.with_suffix(".copy"))).appended.values()) == {0}
    assert (memory.status(), [values(memory, topic) for topic in Topic]) == before


def test_a_file_that_has_grown_adds_only_what_is_new(local, memory):
    events = list(patrol(1))
    memory.ingest(local.file(events[:12]))
    assert memory.ingest(local.file(events)).repeats == 12
    whole = local.memory(scope="whole")
    whole.ingest(local.file(events))
    assert memory.status().digest == whole.status().digest


def test_a_rebuild_needs_no_model_and_emits_nothing(place):
    memory = place.memory()
    memory.ingest(place.file(patrol(1)))
    before = memory.status(), values(memory, "mutations")
    memory._handle.components.embed = no_model
    assert (memory.rebuild(), values(memory, "mutations")) == before


def test_an_export_and_a_replay_of_mixed_sources_give_the_same_state_without_a_model(place, new_place):
    memory = place.memory()
    memory.append(labels(7, "lamp"), *frame(50, 0, 0, "cup"))
    memory.ingest(place.file([*frame(10, 4, 0, "cup"), labels(20, "plant"), "junk"]))
    memory.settings({"graph.radius": 1})
    place.memory().append(pose(20), pose(7), *frame(60, 3, 0, "cup"))
    expected = memory.status()
    assert (expected.objects, expected.rejects) == (4, 2)

    path, copy = place.home / "export.jsonl.gz", new_place().memory()
    copy._handle.components.embed = memory._handle.components.embed = no_model
    assert memory.export(path) == len(values(memory, "ledger"))
    copy.ingest(path)
    assert copy.status() == memory.replay("again") == expected


def test_a_replay_tries_other_settings_and_leaves_the_original(local, memory):
    memory.settings({"graph.radius": 9})
    memory.append(*frame(1, 0, 0, "cup"), *frame(2, 2, 0, "cup"))
    assert memory.replay("tight", {"graph.radius": 1}).objects == 2
    assert memory.replay("tight", {"graph.radius": 1}).objects == 2
    assert local.memory(scope="tight").settings()["graph.radius"] == 1
    assert (memory.status().objects, memory.settings()["graph.radius"]) == (1, 9)
    assert not any(event["origin"]["live"] for event in values(local.memory(scope="tight"), "labels"))
    for taken in ("tight", "default"):
        with pytest.raises(WaylogError, match="already holds"):
            memory.replay(taken)


def test_a_replay_of_a_replay_rejects_nothing(local, memory):
    memory.append(*frame(1, 0, 0, "cup"))
    first = memory.replay("first", {"graph.radius": 1})
    assert local.memory(scope="first").replay("second", {"graph.radius": 1}) == first


def test_an_export_keeps_untidy_text_from_other_producers_as_it_is(local, memory, new_place):
    local.log().append([OutgoingRecord.of("default", SceneCaptioned(" A hall. ", time=1.0))])
    memory.append(pose(1))
    memory.export(local.home / "export.jsonl")
    copy = new_place().memory()
    copy.ingest(local.home / "export.jsonl")
    assert (copy.status(), copy.status().captions) == (memory.status(), 1)


def test_an_export_destroys_neither_a_backup_nor_the_log(local, memory):
    backup = local.file([pose(1)])
    with pytest.raises(WaylogError, match="nothing to export"):
        memory.export(backup)
    memory.ingest(backup)
    with pytest.raises(WaylogError, match="own files"):
        memory.export(local.home / "projections" / ".." / "log.sqlite")
    assert len(values(local.memory(), "poses")) == 1


def test_numpy_values_and_datetimes_are_taken_as_they_mean(memory):
    time, seen = (
        datetime.fromtimestamp(5, timezone.utc),
        {"text": "cup", "position": np.array([1.0, 2.0, 3.0])},
    )
    memory.append(
        pose(time, np.float32(0.5), np.int64(1)), labels(np.float64(5), seen), caption(5, "A hall.")
    )
    assert memory.when(time)[0].position == (1, 2, 3)
    assert memory.captions(near=np.array([0.5, 2])).captions[0].score == 1


def test_every_mutation_audits_back_to_its_words_and_both_poses(place):
    memory = place.memory()
    memory.ingest(place.file(patrol(1)))
    for record in list(memory.log("mutations"))[:20]:
        audit = memory.audit(record.offset)
        assert (audit.before, audit.after) == (record.value["before"], record.value["after"])
        words, before, after = (link for link in audit.chain if link.topic not in ("mutations", "ledger"))
        assert (words.topic, before.topic, after.topic) in [
            (t, "poses", "poses") for t in ("labels", "captions")
        ]
        assert before.value["time"] < words.value["time"] < after.value["time"]
        assert words.value["time"] == (audit.after.get("last_seen") or audit.after["time"])


def test_a_reject_audits_back_to_its_input(local, memory):
    memory.ingest(local.file([labels(1, "cup")]))
    assert [link.topic for link in memory.audit(0, topic="rejects").chain] == ["rejects", "ledger", "labels"]


def test_one_scope_never_shows_in_anothers_answers(place):
    log = place.log()
    name = next(name for n in range(999) if log.partition_of(name := f"a{n}") == log.partition_of("a"))
    ours, theirs = place.memory(scope="a"), place.memory(scope=name)
    theirs.settings({"graph.radius": 1})
    theirs.append(*frame(1, 0, 0, "cup"), caption(1, "A cup."))
    ours.append(labels(1, "sofa"))
    assert ours.objects() == ours.find("cup").objects == ours.near(0, 0) == ours.when(1) == []
    assert ours.captions("cup").captions == values(ours, "mutations") == []
    assert (ours.settings()["graph.radius"], ours.export(place.home / "ours.jsonl")) == (5, 1)
    with pytest.raises(WaylogError, match="no record at offset"):
        ours.audit(next(theirs.log("mutations")).offset)


def test_an_invalid_live_event_keeps_its_whole_call_out(memory):
    with pytest.raises(WaylogError, match=r"nothing was appended.*x is NaN"):
        memory.append(pose(1), pose(2, float("nan")))
    memory.append(pose(3))
    assert [(event["time"], event["origin"]["live"]) for event in values(memory, "poses")] == [(3, True)]


def test_threads_share_a_memory(memory):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: memory.append(*frame(n, 10 * n, 0, "cup")), range(12)))
    assert memory.status().objects == 12


@pytest.mark.slow
def test_queries_answer_while_two_ingests_run_in_other_processes(place, new_place):
    events = list(patrol(6))
    path = place.file(events)
    ingests = [place.start("ingest", path, "--json", "--scope", scope, "--batch-size", 4) for scope in "ab"]
    memory, counts = place.memory(scope="a"), []

    def all_done():
        counts.append(sum(each.sightings for each in memory.objects()))
        return all(process.poll() is not None for process in ingests)

    eventually(all_done, 300)
    assert [finish(process)["rejected"] for process in ingests] == [0, 0]
    total = sum(len(event.get("labels", [])) for event in events)
    assert counts == sorted(counts)
    assert any(0 < count < total for count in counts)

    reference = new_place()
    reference.memory().ingest(path)
    expected = reference.memory().status().digest
    assert [place.run("status", "--scope", scope)["digest"] for scope in "ab"] == [expected] * 2


@pytest.mark.parametrize(
    "mistake",
    [
        lambda memory: memory.replay(None),
        lambda memory: memory.replay("copy", [1]),
        lambda memory: memory.audit("first"),
        lambda memory: memory.find("cup", near=(2, 0)),
    ],
)
def test_an_argument_of_the_wrong_kind_is_explained(memory, mistake):
    with pytest.raises(WaylogError, match=r"unlike|not 'first'|takes a point"):
        mistake(memory)


def test_setting_the_scope_turns_reads_and_writes_to_it(local):
    memory = local.memory()
    memory.name_place("hall", centre=(0, 0), radius=1)
    memory.scope = "other"
    assert memory.places() == []
    memory.name_place("attic", centre=(0, 0), radius=1)
    assert [place.name for place in local.memory(scope="other").places()] == ["attic"]
    assert [place.name for place in local.memory().places()] == ["hall"]
