"""What lists, counts and answers leave out: doubtful objects, ignored kinds and misnamings."""

import pytest

from tests.map.scenery import look, looks, the, thing
from tests.support import frame
from waylog import IgnoredObject, InvalidInputError, NotFoundError
from waylog.api.viewer import ViewerBackend, read_map_chart

pytestmark = pytest.mark.slow

CUP, PERSON = thing("cup", 2), thing("person", 3, 1)
GHOST = {**thing("vase", 2, -0.6), "score": 0.5}


@pytest.fixture
def room(memory):
    memory.append(*look(1, CUP, PERSON, GHOST), *looks(range(2, 12), CUP, PERSON))
    return memory


def names(states):
    return sorted(state.label for state in states)


def every_list(memory):
    cup = the(memory, "cup")
    details = memory.show(cup.id)
    return [
        names(memory.objects()),
        names(memory.near(0, 0)),
        names(memory.when(1)),
        names(change.object for change in memory.changes()),
        names([cup, *details.near]),
        names([cup, *details.together]),
        sorted(mark.label for mark in read_map_chart(memory).drawing().marks),
        sorted(mark.label for mark in ViewerBackend(memory).chart("1", cached=False).drawing().marks),
        names(memory.at(1).objects()),
    ]


def hidden(memory, label):
    [only] = memory.find(label, all=True).objects
    assert memory.find(label).objects == []
    assert memory.ask(f"how many {label}s are there").count == 0
    assert not memory.ask(f"where is the {label}").found
    assert label not in names(item.object for item in memory.review())
    for found in (memory.objects(all=True), memory.near(0, 0, all=True), memory.when(1, all=True)):
        assert label in names(found)
    assert memory.show(only.id).object.id == memory.history(only.id).object.id == only.id
    return only


def test_a_doubtful_object_is_hidden_until_it_is_confirmed(room):
    assert every_list(room) == [["cup", "person"]] * 9
    assert room.status().objects == ViewerBackend(room).summary().objects == 2
    room.confirm(hidden(room, "vase").id)
    assert every_list(room) == [["cup", "person", "vase"]] * 9
    assert room.status().objects == 3


@pytest.mark.parametrize("kind", ["person", "People"])
def test_an_ignored_kind_is_hidden_until_it_is_forgotten(room, kind):
    before, digest = room.objects(), room.status().digest
    assert room.ignore(kind, "vase") == room.ignore() == room.ignore("persons") == [kind, "vase"]
    assert every_list(room) == [["cup"]] * 9
    assert room.status().objects == 1
    assert room.status().digest != digest
    person = hidden(room, "person")
    assert (person.ignored, type(room.show(person.id).object)) == (True, IgnoredObject)
    assert room.find("cup", near="person").objects == []
    assert names(room.find("cup", near="person", all=True).objects) == ["cup"]
    assert room.ignore("person", "vase", forget=True) == []
    assert (room.objects(), room.status().digest) == (before, digest)
    assert [record.value["rule"] for record in room.log("mutations")].count("ignore") == 4


def test_the_present_label_decides_and_only_a_binding_overrules(room):
    person = the(room, "person")
    room.confirm(person.id)
    room.ignore("person")
    assert room.status().objects == 1
    room.relabel(person.id, "statue")
    assert (names(room.objects()), room.status().objects) == (["cup", "statue"], 2)
    room.undo()
    room.start_task({"task": "greet", "goals": [{"goal": "g", "fact": ["at", "cup", "guest"]}]})
    room.bind("guest", person.id)
    assert (names(room.objects()), room.status().objects) == (["cup", "person"], 2)


def test_a_bad_kind_changes_nothing(room):
    room.ignore("person")
    with pytest.raises(NotFoundError, match="'dog' is not ignored"):
        room.ignore("person", "dog", forget=True)
    for texts in (["the"], [""], [["dog"]], ["dog", "x" * 301]):
        with pytest.raises(InvalidInputError):
            room.ignore(*texts)
    with pytest.raises(InvalidInputError):
        room.ignore(forget=True)
    assert room.ignore() == ["person"]


def test_ignored_kinds_are_exported_replayed_and_purged_but_not_joined(room, local, tmp_path):
    room.ignore("person")
    room.export(tmp_path / "room.jsonl")
    room.replay("again")
    copy, again, joined = (local.memory(scope=scope) for scope in ("copy", "again", "joined"))
    copy.ingest(tmp_path / "room.jsonl")
    assert copy.status().digest == again.status().digest == room.status().digest
    joined.join(room.scope, (0, 0, 0))
    assert (joined.ignore(), names(joined.objects())) == ([], ["cup", "person"])
    room.purge()
    assert room.ignore() == []


def test_a_diff_sees_doubt_and_not_ignored_kinds(room, local):
    room.replay("credulous", settings={"graph.doubt": 0})
    room.ignore("person")
    diff = room.diff(room.scope, "credulous")
    assert (diff.added, diff.removed, names(change.after for change in diff.changed)) == ([], [], ["vase"])


def test_a_misnaming_is_only_similar(memory):
    for time in range(11):
        memory.append(*look(time, thing("orange" if time in (0, 5) else "apple", 2)))
    found = memory.find("orange")
    assert (found.objects, names(found.similar)) == ([], ["apple"])
    assert (names(memory.find("apple").objects), memory.find("apple").similar) == (["apple"], [])
    assert [memory.ask(f"how many {kind} are there").count for kind in ("oranges", "apples")] == [0, 1]
    assert memory.ask("when did you first see the apple").time == 0
    assert memory.review() == []


def test_a_label_that_says_more_is_no_misnaming(memory):
    memory.append(*looks(range(4), CUP), *look(4, thing("red cup", 2)))
    assert names(memory.find("red cup").objects) == ["cup"]


def test_split_votes_are_reviewed(memory):
    for time in range(10):
        memory.append(*look(time, thing("orange" if time > 5 else "apple", 2)))
    assert [item.reason for item in memory.review()] == ["it is seen as 'orange' 40% of the time"]


def test_a_second_box_is_not_in_the_history(memory):
    boxes = [{**CUP, "box": [10, 10, 50, 50 + more], "score": 0.9} for more in (0, 1)]
    memory.append(*looks(range(3), *boxes, PERSON))
    cup = the(memory, "cup")
    assert len(memory.history(cup.id).sightings) == cup.sightings == 3
    assert [state.score for state in memory.show(the(memory, "person").id).together] == [3]


@pytest.mark.parametrize("edit", ["confirm", "mark_missing", "retract", "relabel"])
def test_one_undo_takes_back_an_edit_of_many(room, edit):
    before = room.objects(all=True)
    label = ["toy"] if edit == "relabel" else []
    result = getattr(room, edit)([state.id for state in before], *label)
    assert [state.id for state in result.objects] == [state.id for state in before]
    assert all(new != old for new, old in zip(result.objects, before, strict=True))
    room.undo()
    assert room.objects(all=True) == before
    with pytest.raises(NotFoundError):
        getattr(room, edit)([before[0].id, "nothing"], *label)
    with pytest.raises(InvalidInputError):
        getattr(room, edit)([], *label)
    assert room.objects(all=True) == before


def test_confirming_many_missing_objects_clears_the_review(room):
    ids = [state.id for state in room.objects()]
    room.append(*looks(range(12, 17)))
    assert len(room.review()) == 2
    room.confirm(ids)
    assert room.review() == []


def test_an_edit_of_many_follows_a_renamed_robot(room, local):
    room.retract([state.id for state in room.objects()])
    joined = local.memory(scope="joined")
    joined.join(room.scope, (0, 0, 0), robot="guest")
    assert (names(joined.objects(all=True)), joined.status().rejects) == (["vase"], 0)


def test_a_unique_prefix_is_an_id(room):
    room.append(*frame(20, 40, 0, "ladder"), *frame(30, 41, 0, "bucket"))
    ladder, cup = the(room, "ladder"), the(room, "cup")
    short = ladder.id[:4].upper()
    assert room.show(short).object == room.history(short).object == ladder
    assert names(room.find("bucket", near=short).objects) == ["bucket"]
    room.confirm([cup.id, short])
    assert list(room.log("commands"))[-1].value["others"] == [ladder.id]
    with pytest.raises(NotFoundError):
        room.show(short[:3])
    with pytest.raises(InvalidInputError, match=f"ambiguous.* 3 objects: .*{cup.id} 'cup'"):
        room.retract(cup.id[:8])
    assert room.status().rejects == 0


def test_the_command_line_marks_what_is_hidden(room, local, tmp_path):
    def printed(*words):
        return local.start(*words).communicate()[0]

    cup, person = the(room, "cup"), the(room, "person")
    assert printed("ignore", "people") == "Ignored: people\n"
    listed = printed("objects", "--all")
    assert "vase (doubtful)" in listed
    assert "person (ignored)" in listed
    assert "person 100%" in printed("show", person.id)
    printed("csv", sheet := tmp_path / "all.csv", "--all")
    assert '"confirmed","confidence","ignored"' in sheet.read_text()
    edit = local.run("relabel", f"{cup.id},{person.id}", "toy", "car")
    assert [state["label"] for state in edit["objects"]] == ["toy car"] * 2
    assert len(local.run("retract", cup.id, person.id)["objects"]) == 2


def test_kinds_may_be_joined_by_commas(memory):
    assert sorted(memory.ignore("cup, chair")) == ["chair", "cup"]


def test_a_second_id_is_not_taken_for_part_of_a_label(room):
    with pytest.raises(InvalidInputError, match="commas"):
        room.relabel(the(room, "cup").id, f"{the(room, 'person').id} toy")


def test_hidden_objects_do_not_crowd_shown_ones_out_of_a_search(memory):
    memory.append(*frame(1, 0, 0, "red cup"), *frame(2, 9, 9, "big red cup"))
    memory.relabel(the(memory, "red cup").id, "old red cup")
    memory.ignore("old cup")
    assert [state.label for state in memory.find("red cup", all=True, limit=1).objects] == ["big red cup"]
