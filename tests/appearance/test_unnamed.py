"""A thing that no detector names is found by how it looks, and is otherwise out of sight."""

import pytest
from PIL import Image

from tests.appearance.scenes import BALL, BLUE_BOX, GREEN_BOX, ROOM, Thing, best, colour_of, photo, shots
from tests.support import task, values
from waylog import NotFoundError


def test_it_is_found_with_a_position_evidence_and_an_id(room):
    [ball] = room.find("red ball").objects
    assert (ball.matched_by, ball.label, ball.position_source) == ("appearance", "(unnamed)", "measured")
    assert BALL.is_at(ball.position)
    assert room.show(ball.id).object.position == ball.position
    [evidence] = ball.evidence
    trail = room.audit(evidence.offset, topic=evidence.topic)
    assert (trail.frame, trail.chain[-1].topic) == ("stored", "frames")
    assert BALL.is_at(best(room, "ball").position)
    assert [room.find(text).objects for text in ("giraffe", "fire hydrant", "purple umbrella")] == [[]] * 3


def test_it_is_in_no_list_count_change_review_or_diff(room, local, monkeypatch):
    monkeypatch.setenv("WAYLOG_IMAGE_EMBEDDER", "none")
    plain = local.memory(scope="plain")
    plain.append(*shots([1, 2], *ROOM))

    def shown(memory):
        lists = memory.objects(), memory.objects(all=True), memory.near(2, 0), memory.when(1)
        about = [*memory.changes(), *memory.review()]
        return (
            [[thing.label for thing in things] for things in lists],
            [item.object.label for item in about],
            [thing.label for thing in memory.show(memory.objects()[0].id).near],
            memory.status().objects,
            memory.ask("How many boxes are there?").count,
            memory.ask("What did you see?").text,
            memory.find("unnamed").objects,
        )

    assert shown(room) == shown(plain)
    assert (room.status().objects, plain.find("red ball").objects) == (2, [])
    difference = room.diff("plain", "default")
    assert (difference.added, difference.removed, difference.changed) == ([], [], [])


def test_a_robot_can_go_to_it_and_a_task_can_be_bound_to_it(room):
    ball = best(room, "red ball")
    room.goto(ball.id, robot="robot")
    assert values(room, "instructions")[-1]["destination"] == ball.viewpoint
    assert f"Go to the unnamed thing {ball.id}, by" in str(values(room, "instructions")[-1])
    room.append(task("at block table", time=3))
    room.bind("block", ball.id)
    assert ("block", ball.id) in [(each.entity, each.object) for each in room.tasks().bindings]
    assert best(room, "red ball").id == ball.id


@pytest.mark.slow
def test_a_name_makes_it_an_object_like_any_other_until_that_is_undone(room):
    ball = best(room, "red ball")
    room.relabel(ball.id, "stress toy")
    room.append(*shots([3, 4], *ROOM))
    named = best(room, "stress toy")
    assert (named.id, named.matched_by, best(room, "red ball").id) == (ball.id, "label", ball.id)
    assert (room.status().objects, ball.id in [thing.id for thing in room.objects()]) == (3, True)
    room.undo()
    assert (room.status().objects, len(room.objects()), best(room, "red ball").label) == (2, 2, "(unnamed)")


@pytest.mark.slow
def test_once_it_is_retracted_nothing_on_its_spot_takes_its_place(room):
    room.retract(best(room, "red ball").id)
    room.append(*shots([3, 4], *ROOM))
    assert (room.find("red ball").objects, room.status().objects) == ([], 2)
    room.undo()
    assert BALL.is_at(best(room, "red ball").position)


def test_audit_traces_it_to_its_frame_and_saves_its_crop(room, cli, tmp_path):
    ball = best(room, "red ball")
    trail = cli("audit", ball.id, "--save", saved := tmp_path / "ball.jpg")
    assert (trail["after"]["id"], trail["frame"]) == (ball.id, "stored")
    assert (saved.read_bytes(), colour_of(saved.read_bytes())) == (room.crop(ball.id), "red")
    assert "(unnamed) (by appearance)" in cli("find", "red", "ball", status=0)

    room.purge(frames=True)
    assert (best(room, "red ball").id, room.audit(ball.id).frame) == (ball.id, "expired")
    with pytest.raises(NotFoundError, match="Each frame of that object has expired, was purged"):
        room.crop(ball.id)


def test_audit_saves_the_format_that_the_ending_names_and_says_so(room, cli, tmp_path):
    id = best(room, "red ball").id
    for name, format in {"c.png": "PNG", "c.BMP": "BMP", "c": "JPEG"}.items():
        assert f"Saved {tmp_path / name} as {format}." in cli(
            "audit", id, "--save", tmp_path / name, status=0
        )
        with Image.open(tmp_path / name) as saved:
            assert saved.format == format
    assert "cannot be written as PSD" in cli("audit", id, "--save", tmp_path / "c.psd", status=1)


@pytest.mark.slow
def test_it_goes_missing_and_returns(room):
    ball = best(room, "red ball")
    room.append(*shots(range(10, 14), GREEN_BOX, BLUE_BOX))
    assert best(room, "red ball").status == "missing"
    assert room.ask("Where is the red ball?").candidates[0].missing
    room.append(*shots(range(20, 26), *ROOM))
    [back] = room.find("red ball").objects
    assert (back.id, back.status) == (ball.id, "present")
    assert {change.object.label for change in room.changes()} == {"box"}


@pytest.mark.slow
def test_where_it_is_now_comes_before_where_it_was(room):
    moved = BALL._replace(up=0.6)
    room.append(*shots(range(10, 18), moved, GREEN_BOX, BLUE_BOX))
    now = best(room, "red ball")
    assert (now.status, moved.is_at(now.position)) == ("present", True)


def test_an_attribute_chooses_among_like_things(room):
    for box in (GREEN_BOX, BLUE_BOX):
        [found] = room.find(f"{box.colour} box").objects
        assert (found.label, box.is_at(found.position)) == ("box", True)
        assert box.is_at(room.ask(f"Where is the {box.colour} box?").position)
        assert colour_of(room.crop(found.id)) == box.colour
    assert [(each.label, each.matched_by) for each in room.find("box").objects] == [("box", "label")] * 2
    assert room.find("yellow box").objects == []


def test_places_and_ignored_kinds_narrow_a_search_by_appearance(room):
    room.name_place("left", centre=(2, 0.8), radius=0.3)
    room.name_place("middle", centre=(2, 0), radius=0.3)
    assert [len(room.find("red ball", place=name).objects) for name in ("left", "middle")] == [0, 1]
    room.ignore("box")
    assert room.find("green box").objects == []
    assert best(room, "green box", all=True).ignored


def test_a_photo_finds_its_thing(room, cli, tmp_path):
    for thing in ROOM:
        assert thing.is_at(room.find(image=photo(thing.colour, thing.shape)).objects[0].position)
    (path := tmp_path / "ball.png").write_bytes(photo("red", "ball"))
    assert cli("find", "--image", path)["objects"][0]["id"] == room.find(image=path).objects[0].id


@pytest.mark.slow
def test_ask_answers_by_appearance_within_the_times_that_it_is_given(room):
    room.append(*shots(range(10, 14), *ROOM, late := Thing("yellow", "ball", 0.4, up=0.6)))
    answer = room.ask("Where is the red ball?")
    assert (answer.found, answer.exact, BALL.is_at(answer.position)) == (True, True, True)
    assert (answer.candidates[0].object, bool(answer.evidence)) == (best(room, "red ball").id, True)
    assert late.is_at(room.ask("Where is the yellow ball?").position)
    assert not room.ask("Where is the yellow ball?", until=5).exact
    assert not room.ask("Where is the giraffe?").found
    assert not room.ask("Where is the red ball?", memory="vector").found
