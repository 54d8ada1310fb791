"""Edits under settings that group the sightings otherwise."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.map.scenery import the
from tests.support import frame, reasons, task, values
from waylog import Memory, WaylogError
from waylog.processors import follower, projector
from waylog.schemas.settings import Settings

pytestmark = pytest.mark.slow

WIDE, NARROW = {"graph.radius": 20}, {"graph.radius": 0.5}


@pytest.fixture
def twins(memory):
    """One cup that is taken for two, each with two sightings."""
    for time, x in enumerate((0, 8, 1, 9), 1):
        memory.append(*frame(time, x, 0, "cup"))
    return sorted(memory.objects(), key=lambda state: state.first_seen)


@pytest.fixture
def replayed(local, memory):
    def replay(settings, **span):
        memory.replay("again", settings, **span)
        return local.memory(scope="again")

    return replay


def summary(memory):
    return sorted((state.label, state.status, state.sightings, state.id) for state in memory.objects())


def lost(memory):
    return [doubt.edit for doubt in memory.review(limit=100) if doubt.edit]


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(
    ("edit", "arguments"), [("retract", ()), ("mark_missing", ()), ("relabel", ("vase",))]
)
def test_an_edit_of_a_duplicate_stays_with_its_sightings(memory, twins, replayed, which, edit, arguments):
    getattr(memory, edit)(twins[which].id, *arguments)
    again = replayed(WIDE)
    assert summary(again) == summary(memory)
    assert (reasons(again), lost(again)) == ([], [])
    again.undo()
    assert summary(again) == [("cup", "present", 4, twins[0].id)]


def test_an_edit_that_names_only_an_id_is_carried_over_too(memory, twins, replayed):
    memory.append({"type": "retract", "time": 5, "object": twins[0].id})
    assert summary(replayed(WIDE)) == summary(memory)


def test_a_confirmation_stays_with_the_twin_that_was_not_retracted(memory, twins, replayed):
    memory.confirm(twins[1].id)
    memory.retract(twins[0].id)
    assert [(state.id, state.confirmed) for state in replayed(WIDE).objects()] == [(twins[1].id, True)]


def test_a_binding_stays_with_the_twin_that_was_not_retracted(memory, twins, replayed):
    memory.append(task("on cup tray"))
    memory.bind("cup", twins[1].id)
    memory.retract(twins[0].id)
    assert replayed(WIDE).tasks().bindings == memory.tasks().bindings


def test_a_merge_that_the_rules_now_make_is_kept(memory, twins, replayed):
    memory.merge(twins[1].id, twins[0].id)
    memory.undo()
    again = replayed(WIDE)
    assert (len(again.objects()), reasons(again)) == (1, [])
    assert [(edit.kind, edit.undone) for edit in again.edits()] == [("merge", True), ("undo", False)]


def test_an_edit_covers_every_part_of_an_object_that_is_now_several(memory, twins, replayed):
    memory.retract(twins[0].id)
    memory.relabel(twins[1].id, "vase")
    assert summary(replayed(NARROW)) == summary(memory)


def test_a_retraction_hides_no_more_than_it_did(memory, replayed):
    memory.append(*frame(1, 0, 0, "cup"))
    memory.retract(memory.objects()[0].id)
    memory.append(*frame(2, 8, 0, "cup"), *frame(3, 0, 0, "cup"))
    assert [state.first_seen for state in replayed(WIDE).objects()] == [2]


def test_an_edit_that_cannot_be_carried_over_is_listed_until_it_is_undone(memory, twins, replayed):
    memory.append(*frame(10, 50, 0, "sofa"), {"type": "confirm", "time": 10, "object": "mistyped"})
    edit = memory.relabel(twins[0].id, "vase")
    again = replayed({}, since=10)
    [doubt] = [doubt for doubt in again.review() if doubt.edit]
    assert (doubt.edit, doubt.object.id) == (edit.edit, twins[0].id)
    assert "none of the sightings" in doubt.reason
    again.undo(edit.edit)
    assert lost(again) == []


def test_the_undo_of_an_edit_that_was_not_carried_over_counts_as_applied(memory, twins, replayed, tmp_path):
    memory.append(*frame(10, 50, 0, "sofa"))
    [sofa] = [state for state in memory.objects() if state.label == "sofa"]
    edit = memory.merge(sofa.id, twins[0].id)
    again = replayed({}, since=10)
    assert lost(again) == [edit.edit]
    again.undo(edit.edit)
    assert (again.objects(), lost(again)) == ([sofa], [])
    again.export(path := tmp_path / "all.jsonl")
    undo = json.loads(path.read_text().splitlines()[-1])
    assert (undo["type"], undo["basis"]["was_applied"]) == ("undo", True)


def test_an_edit_by_id_after_a_carried_edit_is_about_the_right_sightings(local, memory, twins, replayed):
    memory.append(*frame(5, 50, 0, "sofa"), *frame(6, 58, 0, "sofa"), *frame(7, 51, 0, "sofa"))
    memory.append(*frame(8, 59, 0, "sofa"))
    sofas = sorted(memory.objects(), key=lambda state: state.first_seen)[2:]
    memory.relabel(twins[1].id, "vase")
    memory.relabel(sofas[1].id, "bed")
    again = replayed(WIDE)
    again.merge(sofas[1].id, twins[0].id)
    again.append({"type": "retract", "time": 9, "object": twins[0].id})
    again.replay("third")
    assert summary(local.memory(scope="third")) == summary(again)


def test_any_sightings_id_leads_to_its_object(memory, twins):
    later = memory.history(twins[1].id).sightings[1].id
    assert memory.show(later).object == twins[1]
    assert memory.relabel(later, "vase").objects[0].id == twins[1].id


def test_an_export_carries_what_its_edits_were_about(local, memory, twins, tmp_path):
    memory.retract(twins[0].id)
    memory.export(tmp_path / "all.jsonl")
    other = local.memory(scope="other")
    other.settings(WIDE)
    other.ingest(tmp_path / "all.jsonl")
    assert summary(other) == summary(memory)


def test_an_upgrade_that_groups_otherwise_keeps_an_edit_that_names_only_an_id(memory, twins, monkeypatch):
    memory.append({"type": "retract", "time": 5, "object": twins[0].id})
    before, changed = summary(memory), Settings.changed
    monkeypatch.setattr(Settings, "changed", lambda self, values: changed(self, {**values, **WIDE}))
    for module in (follower, projector):
        monkeypatch.setattr(module, "RULES_VERSION", module.RULES_VERSION + 1)
    assert memory.settings()["graph.radius"] == 20
    assert summary(memory) == before


def test_a_scope_keeps_the_defaults_that_it_began_with(memory, twins):
    assert values(memory, "ledger")[0]["defaults"] == Settings().by_name()
    assert not any(entry["defaults"] for entry in values(memory, "ledger")[1:])


@pytest.mark.parametrize("settings", [WIDE | {"graph.similarity": 0.1}, NARROW | {"graph.tolerance": 0}])
def test_every_edit_of_a_format_1_home_is_kept_or_listed(tmp_path, settings):
    with tarfile.open(Path(__file__).parents[1] / "homes" / "1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with Memory(tmp_path / "home", scope="office", kafka="") as memory:
        memory.replay("again", settings)
        edits = [(edit.edit, edit.kind) for edit in memory.edits()]
    with Memory(tmp_path / "home", scope="again", kafka="") as again:
        assert [(edit.edit, edit.kind) for edit in again.edits()] == edits
        assert lost(again) == [edit.edit for edit in again.edits() if edit.problem]
        states = {state.label: state for state in again.objects()}
        assert (states["sofa"].confirmed, states["plant"].status) == (True, "missing")
        assert {"floor lamp", "poster"} & states.keys() == {"floor lamp"}


def test_a_merge_that_was_a_move_stays_one(memory, replayed):
    memory.append(*frame(1, 0, 0, "cup"), *frame(2, 8, 0, "cup"))
    old, new = sorted(memory.objects(), key=lambda state: state.first_seen)
    memory.mark_missing(old.id)
    memory.merge(old.id, new.id)
    assert [(cup.status, cup.position) for cup in replayed(WIDE).objects()] == [("present", (8, 0, 0))]


def test_an_edit_that_was_refused_is_not_listed_as_lost(memory, twins, replayed):
    memory.retract(twins[0].id)
    with pytest.raises(WaylogError, match="retracted"):
        memory.relabel(twins[0].id, "vase")
    assert lost(replayed(WIDE)) == []


def measured(text, y):
    return {"text": text, "position": [3, y, 1], "size": 0.1}


@pytest.fixture
def neighbours(memory):
    """A cup and a bowl, never seen together, that only a small `graph.tolerance` keeps apart."""
    memory.settings({"graph.tolerance": 0.1})
    memory.append(task("on cup bowl"), *frame(1, 0, 0, measured("bowl", 0)))
    memory.append(*frame(10, 0, 0, measured("cup", 0.3)), *frame(20, 0, 0, measured("cup", 0.3)))
    return the(memory, "cup"), the(memory, "bowl")


def test_one_confirmation_of_two_objects_keeps_both(memory, neighbours, replayed):
    memory.confirm([state.id for state in neighbours])
    again = replayed({"graph.tolerance": 1})
    assert summary(again) == summary(memory)
    assert all(state.confirmed for state in again.objects())


@pytest.mark.parametrize("entities", [["bowl"], ["cup", "bowl"]])
def test_a_binding_stays_with_the_thing_that_the_person_saw(memory, neighbours, replayed, entities):
    for entity in entities:
        memory.bind(entity, the(memory, entity).id)
    again = replayed({"graph.tolerance": 1})
    assert (summary(again), again.tasks().bindings) == (summary(memory), memory.tasks().bindings)


def test_a_row_of_confirmed_things_does_not_become_a_track(memory, replayed):
    memory.settings({"graph.track": 0})
    memory.append(*(event for time in range(5) for event in frame(time, 0, 0, measured("box", time))))
    memory.confirm([state.id for state in memory.objects()])
    again = replayed({"graph.track": 2.5})
    assert sorted((state.position[1], state.confirmed) for state in again.objects()) == [
        (y, True) for y in range(5)
    ]


def test_a_confirmed_label_outlives_the_sightings_that_had_it(memory, replayed):
    for time, text in ((1, "apple"), (2, "apple"), (100, "orange")):
        memory.append(*frame(time, 0, 0, measured(text, 0)))
    memory.append({"type": "confirm", "time": 101, "object": the(memory, "apple").id})
    memory.append(*frame(200, 0, 0, measured("ball", 0)))
    assert [(state.label, state.sightings) for state in replayed({}, since=50).objects()] == [("apple", 2)]
