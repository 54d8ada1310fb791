import pytest

from tests.map.scenery import look, looks, statuses, the, thing
from tests.support import caption, frame, reasons, relation, task
from waylog import WaylogError

pytestmark = pytest.mark.slow


@pytest.fixture
def kitchen(memory):
    seen = thing("cup", 2), thing("sink", 2, 1), thing("mug", 3.5, -1.5), thing("reflection", 4)
    memory.append(
        *looks([1, 2], *seen),
        caption(2, "A kitchen."),
        *look(9, thing("cup", 32), x=30),
        caption(9, "A hall."),
    )
    return memory


def test_edges_lead_to_what_is_near_alike_and_seen_together(kitchen):
    [cup] = kitchen.find("cup", near="sink").objects
    assert cup.position[:2] == (2, 0)
    shown = kitchen.show(cup.id)
    assert shown.near[0].label == "sink"
    assert [each.label for each in shown.alike[:2]] == ["cup", "mug"]
    assert {(each.label, each.score) for each in shown.together} == {
        ("sink", 2),
        ("mug", 2),
        ("reflection", 2),
    }
    assert shown.age == 7


def test_a_named_place_bounds_a_search(kitchen):
    kitchen.name_place("Hall", centre=(31, 0), radius=3)
    kitchen.name_place("counter", polygon=[(-1, -0.5), (3, -0.5), (3, 2), (-1, 2)])
    assert [each.position[0] for each in kitchen.find("cup", place="hall").objects] == [32]
    assert {each.label for each in kitchen.objects(place="counter")} == {"cup", "sink"}
    assert [each.text for each in kitchen.captions(time=0, place="hall").captions] == ["A hall."]
    kitchen.name_place("hall")
    with pytest.raises(WaylogError, match="The places are: counter"):
        kitchen.find("cup", place="hall")


def test_a_retracted_label_does_not_come_back_at_its_place_but_may_elsewhere(kitchen):
    edit = kitchen.retract(the(kitchen, "reflection").id, by="night shift", reason="a window")
    kitchen.append(*looks([20, 21], thing("reflection", 4)))
    assert not kitchen.find("reflection").objects
    assert not kitchen.ask("Where is the reflection?").found
    [logged] = kitchen.edits()
    assert (logged.edit, logged.by, logged.reason) == (edit.edit, "night shift", "a window")
    kitchen.append(*look(30, thing("reflection", 34), x=30))
    assert the(kitchen, "reflection").position[0] == 34


def test_retracting_one_object_touches_no_unrelated_fact(kitchen):
    facts = "on cup tray", "at tray shelf", "inside block bowl", "at bowl table"
    kitchen.append(
        task("on cup tray", "inside block bowl"), *(relation(3, each, source="operator") for each in facts)
    )
    kitchen.bind("cup", the(kitchen, "mug").id)
    kitchen.bind("bowl", the(kitchen, "sink").id)
    objects, before = kitchen.objects(), kitchen.tasks().facts
    kitchen.retract(the(kitchen, "mug").id)
    fallen = {tuple(each.fact) for each in before if each not in kitchen.tasks().facts}
    assert fallen == {("on", "cup", "tray"), ("at", "cup", "shelf")}
    assert kitchen.objects() == [each for each in objects if each.label != "mug"]


def test_a_new_label_replaces_the_old_in_searches_and_the_detector_still_refreshes_it(kitchen):
    kitchen.relabel(the(kitchen, "sink").id, "bathtub")
    kitchen.append(*look(20, thing("sink", 2, 1)))
    assert [each.sightings for each in kitchen.find("bathtub").objects] == [3]
    assert not kitchen.find("sink").objects


def test_a_merge_holds_for_later_frames_and_a_split_parts_by_time(kitchen):
    mug, sink = the(kitchen, "mug"), the(kitchen, "sink")
    kitchen.merge(mug.id, sink.id)
    kitchen.append(*look(20, thing("mug", 3.5, -1.5)))
    assert the(kitchen, "sink").sightings == 5
    assert sorted(each.sightings for each in kitchen.split(sink.id, since=20).objects) == [1, 4]


def test_the_review_list_has_the_doubtful_until_they_are_confirmed(memory):
    memory.append(*look(1, thing("cup", 2), thing("book", 2, 1), {**thing("cat", 3), "score": 0.3}))
    memory.append(*looks([5, 6, 7], thing("book", 2, 1), {**thing("cat", 3), "score": 0.3}))
    assert [each.object.label for each in memory.review()] == ["cup", "cat"]
    memory.confirm(the(memory, "cat").id)
    assert [each.reason for each in memory.review()] == ["its place was seen empty"]


def test_an_edit_of_an_unknown_merged_or_retracted_object_says_so_and_changes_nothing(kitchen):
    mug, sink, ghost = (the(kitchen, label).id for label in ("mug", "sink", "reflection"))
    merged, retracted = kitchen.merge(mug, sink), kitchen.retract(ghost)
    kitchen.confirm(sink)
    digest = kitchen.status().digest
    for attempt, message in [
        (lambda: kitchen.retract("nothing"), "no object 'nothing'"),
        (lambda: kitchen.relabel(mug, "jug"), f"has been merged into {sink}"),
        (lambda: kitchen.merge(sink, ghost), f"`waylog undo {retracted.edit}` brings it back"),
        (lambda: kitchen.merge(sink, sink), "into itself"),
        (lambda: kitchen.split(sink, ["nothing"]), "no sighting 'nothing'"),
        (lambda: kitchen.split(sink, since=0), "at least one sighting"),
        (lambda: kitchen.undo(merged.edit), "undo that first"),
        (lambda: kitchen.undo("nothing"), "no edit 'nothing'"),
        (lambda: kitchen.at(5).confirm(sink), "past cannot be changed"),
    ]:
        with pytest.raises(WaylogError, match=message):
            attempt()
    assert kitchen.status().digest == digest


def test_a_retraction_in_a_file_applies_or_is_rejected_with_its_line(local, memory):
    memory.ingest(local.file(frame(1, 0, 0, "cup", "ghost")))
    lines = [
        {"type": "retract", "time": 9, "object": id, "by": "operator"}
        for id in (the(memory, "ghost").id, "x")
    ]
    assert memory.ingest(local.file(lines, "edits.jsonl")).rejected == 1
    assert statuses(memory) == {("cup", 0): "present"}
    assert "no object 'x'" in reasons(memory)[0]


def test_undoing_a_report_of_missing_leaves_later_empty_views_standing(memory):
    memory.append(*look(1, thing("cup", 2)))
    memory.mark_missing(the(memory, "cup").id)
    memory.append(*look(5, thing("cup", 2)), *looks([10, 11, 12]))
    memory.undo()
    assert [(each.change, each.time) for each in memory.changes()] == [("appeared", 1), ("missing", 10)]


def test_a_confirmed_object_that_goes_missing_needs_a_look_again(memory):
    memory.append(*look(1, thing("cup", 2)))
    memory.confirm(cup := the(memory, "cup").id)
    memory.append(*looks([10, 11, 12]))
    assert [each.object.id for each in memory.review()] == [cup]
    memory.confirm(cup)
    assert memory.review() == []


def test_a_move_is_told_even_if_the_range_holds_the_first_appearance(memory):
    memory.append(*look(1, thing("cup", 2)), *looks([10, 11, 12]), *look(20, thing("cup", 22), x=20))
    assert [each.change for each in memory.changes()] == ["appeared", "moved"]


def test_the_past_is_not_silently_taken_for_the_present(kitchen, tmp_path):
    for attempt in (lambda past: past.replay("copy"), lambda past: past.export(tmp_path / "out.jsonl")):
        with pytest.raises(WaylogError, match="for queries"):
            attempt(kitchen.at(5))
    with pytest.raises(WaylogError, match="2026-03-01T09:00:20Z"):
        kitchen.as_of(1772355620)
