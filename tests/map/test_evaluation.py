"""`waylog eval rooms` and `waylog eval cars`, on scenes that are small enough to score by eye."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.conftest import DATA
from tests.support import pose
from waylog.cli import main
from waylog.evaluation.maps.scoring import compare, pair_nearest_first, summary, true_counts
from waylog.evaluation.maps.truth import Thing
from waylog.schemas.records import ObjectState

pytestmark = pytest.mark.slow

FORMULA = r"$\nonsense{$"


def state(label, x, z=0, status="present"):
    return ObjectState("id", label, 1, [x, 0, z], "measured", 0, 1, 0, 0, status=status)


def thing(kind, x, required=True, group=False):
    return Thing(kind, [kind], [[x, 0, 0]], 1, required, group)


def write_recording(file, *seen):
    """Write two views of some labels along the x axis. The second puts each 5 cm further."""
    events = []
    for time in (1, 2):
        labels = [{"text": text, "position": [x + 0.05 * (time - 1), 0, 0]} for text, x in seen]
        events += [pose(time), {"type": "labels", "time": time, "labels": labels}]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(map(json.dumps, events)))


def write_room(folder):
    """A chair is found, a sink is not, and one object is just out of its thing's reach."""
    write_recording(folder / "frames.jsonl", ("chair", 10), (FORMULA, 20))
    things = [("chair", 10.5, True), ("sink", 30, True), (FORMULA, 20.7, False)]
    entries = [
        {"name": kind, "kinds": [kind], "centre": [x, 0, 0], "radius": 0.4, "required": required}
        for kind, x, required in things
    ]
    (folder / "inventory.json").write_text(json.dumps({"objects": entries}))


def write_street(folder):
    """A parked car and a moving van are found, a parked car is not, and one object is nothing."""
    write_recording(folder / "high.jsonl", ("car", 10), ("car", 30), ("car", 50))
    vehicles = [
        {"kind": "car", "required": True, "path": [[10, 1.9]]},
        {"kind": "van", "required": False, "path": [[20, 0], [30, 0]]},
        {"kind": "car", "required": True, "path": [[50, 2.1]]},
    ]
    (folder / "high.truth.json").write_text(json.dumps(vehicles))


def run(*words):
    return CliRunner().invoke(main, ["eval", *map(str, words)], catch_exceptions=False)


def test_the_nearest_pair_is_made_first_and_each_side_is_used_once():
    objects = [state("cup", 0.4), state("cup", 0.1), state("cup", -0.5)]
    assert pair_nearest_first(objects, [thing("cup", 0), thing("cup", 1)]) == {1: 0, 0: 1}


def test_a_group_takes_any_number_of_objects():
    assert pair_nearest_first([state("book", 0), state("book", 1)], [thing("book", 0, group=True)]) == {
        0: 0,
        1: 0,
    }


def test_label_and_height_count_only_where_the_truth_has_them():
    objects = [state("bowl", 0), state("cup", 0, z=2)]
    assert pair_nearest_first(objects, [thing("cup", 0)]) == {}
    assert pair_nearest_first(objects, [Thing("van", None, [[9, 9], [0, 0]], 1, True)] * 2) == {0: 0, 1: 1}


def test_missing_objects_and_optional_things_cost_nothing():
    objects = [state("cup", 0), state("cup", 5), state("cup", 20), state("sink", 9, status="missing")]
    things = [thing("cup", 0), thing("cup", 5, False), thing("sink", 9), thing("tap", 9, False)]
    counts = {"objects": 3, "right": 2, "required": 2, "found": 1, "missing": 1}
    shares = {"precision": 2 / 3, "recall": 1 / 2, "f1": 4 / 7}
    assert summary([compare(objects, things)]) == pytest.approx(counts | shares)


@pytest.mark.parametrize("objects", [[], [state("sofa", 0)]])
def test_a_map_with_nothing_right_has_an_f1_of_zero(objects):
    assert summary([compare(objects, [thing("cup", 0)])])["f1"] == 0


def test_chairs_and_required_kinds_are_counted_unless_they_form_a_group():
    things = [thing("cup", 0), thing("cup", 1, False), thing("tap", 2, False), thing("book", 3, group=True)]
    assert true_counts(things) == {"chair": 0, "cup": 2}


def test_a_folder_of_rooms_is_pooled_and_drawn_with_plain_labels(tmp_path):
    for name in ("hall", "study"):
        write_room(tmp_path / name)
    result = json.loads(run("rooms", tmp_path, "--json", "--picture", tmp_path / "map.svg").stdout)
    assert [result[name] for name in ("objects", "precision", "recall", "missing")] == [4, 0.5, 0.5, 0]
    hall, study = result["scenes"]
    assert (hall["name"], study["name"], hall["objects"]) == ("hall", "study", 2)
    assert hall["counts"]["chair"] == {"answer": 1, "truth": 1}
    assert [wrong["label"] for wrong in hall["wrong_objects"]] == [FORMULA]
    assert hall["not_found"] == [{"name": "sink", "position": [30, 0, 0]}]
    assert FORMULA in (tmp_path / "map.svg").read_text()


def test_a_street_lists_its_mistakes_and_then_its_scores(tmp_path):
    write_street(tmp_path)
    lines = [line.split() for line in run("cars", tmp_path).stdout.splitlines()]
    assert ["car", "50.00,", "2.10"] in lines
    assert lines[-1] == ["high", "3", "2", "1/2", "0.67", "0.50", "0.57", "0"]


@pytest.mark.parametrize(
    ("command", "file", "content", "message"),
    [
        ("rooms", "inventory.json", None, "There is no inventory.json in"),
        ("rooms", "frames.jsonl", None, "There is no frames.jsonl beside"),
        ("rooms", "inventory.json", b"{", "inventory.json: Input data was truncated"),
        ("rooms", "inventory.json", b"\xff", "inventory.json: 'utf-8' codec"),
        ("rooms", "inventory.json", b'{"objects": [{"name": "cup"}]}', "missing required field `kinds`"),
        ("cars", "high.truth.json", None, "There is no NAME.truth.json in"),
        ("cars", "high.jsonl", None, "There is no high.jsonl beside"),
        ("cars", "high.truth.json", b'[{"kind": "car", "required": true, "path": []}]', "$[0].path"),
    ],
)
def test_a_missing_or_malformed_file_is_named(tmp_path, command, file, content, message):
    write_room(tmp_path)
    write_street(tmp_path)
    (tmp_path / file).unlink()
    if content:
        (tmp_path / file).write_bytes(content)
    result = run(command, tmp_path)
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [("--picture", "map.txt", "A picture's name ends in"), ("--set", "graph.nothing=1", "graph.nothing")],
)
def test_a_wrong_option_is_refused_before_the_recording_is_read(tmp_path, option, value, message):
    write_street(tmp_path)
    (tmp_path / "high.jsonl").write_text("not a recording")
    result = run("cars", tmp_path, option, value)
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.drives
def test_the_real_kitchen_is_mapped_to_its_targets():
    [kitchen] = json.loads(run("rooms", Path(DATA) / "rooms" / "kitchen", "--json").stdout)["scenes"]
    assert kitchen["f1"] >= 0.85
    assert 5 <= kitchen["counts"]["chair"]["answer"] <= 7
    assert (kitchen["missing"], kitchen["rejects"]) == (0, 0)


@pytest.mark.drives
def test_the_real_streets_together_are_mapped_to_their_targets():
    pooled = json.loads(run("cars", Path(DATA) / "cars", "--json").stdout)
    assert min(pooled["precision"], pooled["recall"]) >= 0.93
