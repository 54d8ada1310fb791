"""The main job, on three drives of a real robot."""

import json

import pytest

pytestmark = [pytest.mark.drives, pytest.mark.usefixtures("each_text_embedded_once")]

MAIN = "0/captions_Florence2-large_2_secs.json"
DENSE = [MAIN, "4/captions_Florence2-large_2_secs.json", "16/captions_Florence2-large_2_secs.json"]
FILES = [
    *DENSE,
    "0/captions_Florence2-base_2_secs.json",
    "0/captions_Florence2-large_2_secs_onlyDlabels.json",
    "0/captions_Florence2-large_3_secs.json",
]


@pytest.fixture
def drive(data, new_place):
    def ingested(name, log="sqlite", **options):
        memory = new_place(log).memory(**options)
        assert memory.ingest(data / "navqa" / name).rejected == 0
        return memory

    return ingested


@pytest.mark.kafka
@pytest.mark.parametrize("name", FILES)
def test_a_drive_has_one_digest(drive, data, new_place, tmp_path, name):
    memory = drive(name, batch_size=1000)
    expected = memory.status()
    assert expected.captions == len(json.loads((data / "navqa" / name).read_text()))
    assert drive(name, batch_size=1).status() == expected
    on_kafka = drive(name, "kafka", batch_size=1 if name == MAIN else 1000)
    assert on_kafka.status() == on_kafka.rebuild() == memory.rebuild() == expected

    copy = new_place().memory()
    on_kafka.export(tmp_path / "export.jsonl")
    copy.ingest(tmp_path / "export.jsonl")
    assert copy.status() == expected


@pytest.mark.parametrize("name", DENSE)
def test_a_drive_has_bicycles_and_no_giraffe(drive, name):
    memory = drive(name)
    assert memory.find("giraffe").objects == memory.captions("giraffe").captions == []
    bicycles = {each.id for each in memory.objects() if each.label == "bicycle"}
    assert bicycles
    assert bicycles <= {each.id for each in memory.find("bike", limit=1000).objects}


def test_a_hydrant_is_no_fire_extinguisher(drive):
    memory = drive(MAIN)
    assert memory.find("fire hydrant").objects[0].label == "fire hydrant"
    found = memory.find("fire extinguisher")
    assert (found.objects, found.similar[0].label) == ([], "fire hydrant")


def test_every_mutation_of_a_drive_audits_back_to_its_frame(drive, data):
    memory = drive(MAIN)
    frames = {frame["time"]: frame for frame in json.loads((data / "navqa" / MAIN).read_text())}
    mutations = list(memory.log("mutations"))
    assert len(mutations) == sum(len(frame["dlabels"]) + 1 for frame in frames.values())
    for mutation in mutations:
        inputs = {link.topic: link.value for link in memory.audit(mutation.offset).chain}
        frame = frames[inputs["poses"]["time"]]
        assert [inputs["poses"][axis] for axis in "xyz"] == frame["position"]
        if sighting := mutation.value.get("sighting"):
            assert [label["text"] for label in inputs["labels"]["labels"]] == frame["dlabels"]
            assert (sighting["time"], sighting["label"] in frame["dlabels"]) == (frame["time"], True)
        else:
            assert inputs["captions"]["text"] == mutation.value["after"]["text"] == frame["caption"].strip()


def test_the_kitchen_example(place, data):
    memory = place.memory()
    memory.ingest(data.parent / "examples" / "kitchen.jsonl")
    assert (memory.status().objects, memory.status().captions) == (5, 2)
    [sofa] = memory.find("couch").objects
    assert (sofa.label, sofa.sightings, sofa.position, sofa.yaw) == ("sofa", 2, (1, 0, 0), 0.5)
    assert sorted((cup.position[0] > 10, cup.sightings) for cup in memory.find("cup").objects) == [
        (False, 1),
        (False, 2),
        (True, 1),
    ]
    assert memory.find("giraffe").objects == memory.find("giraffe").similar == []
