"""Tasks that stand on objects of the graph."""

import pytest

from tests.map.scenery import look, looks, the, thing
from tests.support import pose, relation, report, task, values
from waylog import WaylogError
from waylog.cli.task_display import format_overview

pytestmark = pytest.mark.slow


def deliver(memory):
    memory.append(*looks([1, 2], thing("cup", 2)))
    memory.name_place("study", centre=(22, 0), radius=3)
    memory.append(task("on cup tray", time=3))
    memory.bind("cup", the(memory, "cup").id)
    seen = (relation(time, "on cup tray", observation=str(time)) for time in (4, 5))
    memory.append(*seen, *look(5, thing("cup", 2)), report(6, "g1"))
    assert goals(memory) == ["satisfied"]


def goals(memory, name="tidy"):
    return [goal.status for each in memory.tasks().tasks if each.task == name for goal in each.goals]


def test_a_delivered_cup_seen_in_another_room_is_repaired_and_the_repair_audits_to_the_sighting(place):
    memory = place.memory()
    deliver(memory)
    memory.append(*looks([50, 51], thing("cup", 22), x=20, robot="scout"))
    assert goals(memory) == ["withdrawn"]
    [repair] = memory.log("repairs")
    assert "study" in repair.value["text"]
    chain = memory.audit(repair.offset, topic="repairs").chain
    sightings = [link.value for link in chain if link.topic == "labels"]
    assert {(each["robot"], each["time"]) for each in sightings} == {("scout", 50), ("scout", 51)}

    assert values(memory, "instructions")[-1]["destination"] == [20, 0, 0]
    drive = values(memory, "instructions")[-1]
    memory.append(pose(70, 20, 0), report(71, drive["goal"], task=drive["task"]))
    fetch = values(memory, "instructions")[-1]
    assert (fetch["task"], fetch["goal"], fetch["destination"]) == ("tidy", "g1", None)


@pytest.mark.parametrize("how", ["seen empty", "said missing", "retracted"])
def test_a_goal_is_withdrawn_when_its_object_is_gone(memory, how):
    deliver(memory)
    if how == "seen empty":
        memory.append(*looks([20, 21, 22]))
    else:
        (memory.retract if how == "retracted" else memory.mark_missing)(the(memory, "cup").id)
    assert goals(memory) == ["withdrawn"]
    assert len(values(memory, "repairs")) == 1


def test_a_corrected_trajectory_or_one_stray_sighting_withdraws_nothing(memory):
    deliver(memory)
    memory.correct([{"time": time, "x": 4, "y": 4} for time in (1, 5)])
    memory.append(*look(50, thing("cup", 22), x=20))
    assert goals(memory) == ["satisfied"]


def test_goto_interrupts_a_task_which_goes_on_when_the_robot_has_arrived(memory):
    memory.append(*look(1, thing("sofa", 22), x=20), pose(30), task("on cup tray", time=30))
    memory.goto(the(memory, "sofa").id)
    memory.append(report(31, "g1", "failed"))
    drive = values(memory, "instructions")[-1]
    assert drive["destination"] == [20, 0, 0]
    memory.append(pose(60, 20.2, 0), report(61, drive["goal"], task=drive["task"]))
    assert goals(memory, drive["task"]) == ["satisfied"]
    assert values(memory, "instructions")[-1]["task"] == "tidy"


def test_a_binding_is_shown_follows_a_merge_and_comes_back_with_its_undo(memory):
    deliver(memory)
    memory.append(*look(4.5, thing("book", 3, 1)))
    cup, book = the(memory, "cup").id, the(memory, "book").id
    assert f"cup       {cup}" in format_overview(memory.tasks())
    memory.merge(cup, book)
    assert [each.object for each in memory.tasks().bindings] == [book]
    memory.undo()
    assert [each.object for each in memory.tasks().bindings] == [cup]
    assert goals(memory) == ["satisfied"]


def test_objects_of_two_entities_are_merged_by_neither_a_person_nor_a_correction(memory):
    memory.append(*look(1, thing("cup", 2)), *look(10, thing("cup", 2, 1), y=1), task("on cup tray"))
    first, second = (each.id for each in memory.objects())
    memory.bind("cup", first)
    memory.bind("bowl", second)
    with pytest.raises(WaylogError, match="two entities"):
        memory.merge(first, second)
    assert memory.correct([pose(10)]).merged == 0
