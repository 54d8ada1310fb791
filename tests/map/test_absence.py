import math

import pytest

from tests.map.scenery import look, looks, statuses, the, thing
from tests.support import frame, values
from waylog.evaluation.changes.scoring import evaluate

CUP = thing("cup", 2)


def test_a_place_seen_empty_three_times_makes_its_object_missing_until_it_is_seen_again(memory):
    memory.append(*look(1, CUP), *looks([10, 11]))
    assert the(memory, "cup").status == "present"
    memory.append(*look(12))
    assert the(memory, "cup").status == "missing"
    *_, last = memory.log("mutations")
    audit = memory.audit(last.offset)
    assert audit.rule == "graph.missing"
    assert {link.value["time"] for link in audit.chain if link.topic == "labels"} == {10, 11, 12}
    memory.append(*look(20, CUP))
    story = memory.history(the(memory, "cup").id)
    assert [(each.change, each.time) for each in story.changes] == [
        ("appeared", 1),
        ("missing", 10),
        ("returned", 20),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "events",
    [
        pytest.param([event for n in range(20) for event in look(10 + n, x=3 + n)], id="drives away"),
        pytest.param(looks(range(10, 30), yaw=math.pi / 2), id="looks elsewhere"),
        pytest.param(looks(range(10, 30), yaw=math.pi), id="turns its back"),
        pytest.param(looks(range(10, 30), x=-9, wall=20), id="is too far"),
        pytest.param(looks(range(10, 30), wall=1), id="something is in the way"),
        pytest.param(looks(range(10, 30), wall=1.9), id="the detector misses it"),
        pytest.param(looks(range(10, 30), wall=0), id="depth has no reading"),
        pytest.param([event for n in range(20) for event in frame(10 + n, 0, 0, "chair")], id="no depth"),
        pytest.param(
            [e for n in range(20) for e in look(10 + n, *[CUP] * (n % 3 == 0))], id="seen now and then"
        ),
        pytest.param(looks([-3, -2, -1]), id="late views from before it came"),
    ],
)
def test_nothing_goes_missing_without_positive_evidence(memory, events):
    memory.append(*look(1, CUP), *events)
    assert [cup.status for cup in memory.objects(all=True) if cup.label == "cup"] == ["present"]
    assert not values(memory, "rejects")


@pytest.mark.parametrize("wall", [1.9, 0], ids=["the detector misses it", "depth has no reading"])
def test_an_object_that_was_often_seen_stays_listed_while_it_is_overlooked(memory, wall):
    memory.append(*looks([1, 2, 3], CUP), *looks(range(10, 30), wall=wall))
    assert the(memory, "cup").status == "present"


def test_answers_put_what_is_present_first_and_say_what_is_missing(memory):
    memory.append(*looks([1, 2, 3], CUP), *looks([10, 11, 12]))
    assert "gone missing" in memory.ask("Where is the cup?").text
    assert "gone missing" not in memory.ask("Where is the cup?", now=5).text
    memory.append(*look(20, thing("cup", 52), x=50))
    assert [each.status for each in memory.find("cup").objects] == ["present", "missing"]
    assert memory.ask("Where is the cup?").position[0] == 52
    assert memory.ask("How many cups are there?").count == 1
    [move] = memory.changes(since=5)
    assert (move.change, move.start[0], move.object.position[0]) == ("moved", 2, 52)


def test_at_a_time_the_world_is_as_it_was_by_all_that_is_known_now(memory):
    memory.append(*look(5, CUP), *looks([10, 11, 12]), *look(20, thing("book", 2, 1)))
    *_, before_the_late_news = memory.log("ledger")
    memory.append(*look(1, thing("sofa", 42), x=40))
    assert statuses(memory.at(6)) == {("cup", 2): "present", ("sofa", 42): "present"}
    assert statuses(memory.at(15)) == {("cup", 2): "missing", ("sofa", 42): "present"}
    assert statuses(memory.as_of(before_the_late_news.offset).at(6)) == {("cup", 2): "present"}
    assert len(memory.objects()) == 3


@pytest.mark.slow
def test_changes_in_a_generated_building_are_found():
    result = evaluate(seed=0, errors=False, sparse=False)
    assert min(result["precision"], result["recall"]) >= 0.9
    assert result["doubled"] < 0.05 < result["doubled_before_closure"]
    assert result["embodiedlgr"]["recall"] < 0.5
