"""Of two like boxes, appearance tells which one went where."""

import pytest

from tests.appearance.scenes import BLUE_BOX, GREEN_BOX, best, colour_of, shots
from tests.support import task

SWAPPED = GREEN_BOX._replace(y=BLUE_BOX.y), BLUE_BOX._replace(y=GREEN_BOX.y)
ELSEWHERE = GREEN_BOX._replace(y=-0.3, up=0.6), BLUE_BOX._replace(y=0.3, up=-0.6)


@pytest.fixture
def boxes(model, memory):
    """The ids of the green box and the blue one."""
    memory.append(*shots([1, 2, 3], GREEN_BOX, BLUE_BOX))
    return [memory.near(*box.position[:2])[0].id for box in (GREEN_BOX, BLUE_BOX)]


@pytest.mark.slow
def test_boxes_that_swap_places_keep_their_ids(memory, boxes):
    memory.append(*shots(range(100, 104), *SWAPPED))
    assert {(box.id, box.status) for box in memory.objects()} == {(id, "present") for id in boxes}
    for id, box in zip(boxes, SWAPPED, strict=True):
        found = best(memory, f"{box.colour} box")
        assert (found.id, box.is_at(found.position), colour_of(memory.crop(id))) == (id, True, box.colour)
    changes = {(change.change, change.object.id) for change in memory.changes(since=50)}
    assert changes == {("moved", id) for id in boxes}

    memory.append(*shots(range(200, 204), GREEN_BOX, BLUE_BOX))
    assert [memory.near(*box.position[:2])[0].id for box in (GREEN_BOX, BLUE_BOX)] == boxes
    assert memory.verify().digest == memory.status().digest


@pytest.mark.slow
def test_a_box_that_takes_the_others_place_leaves_that_one_missing(memory, boxes):
    memory.append(*shots(range(100, 104), SWAPPED[0]))
    green, blue = (memory.show(id).object for id in boxes)
    assert (SWAPPED[0].is_at(green.position), green.status, blue.status) == (True, "present", "missing")


@pytest.mark.slow
def test_changes_tell_which_box_went_where(memory, boxes):
    memory.append(*shots(range(100, 105), *ELSEWHERE))
    moves = {change.was: change for change in memory.changes(since=50)}
    assert {was: change.change for was, change in moves.items()} == dict.fromkeys(boxes, "moved")
    for id, before, after in zip(boxes, (GREEN_BOX, BLUE_BOX), ELSEWHERE, strict=True):
        assert (before.is_at(moves[id].start), after.is_at(moves[id].object.position)) == (True, True)


@pytest.mark.slow
def test_a_box_of_another_colour_is_not_the_missing_one(memory, boxes):
    memory.append(*shots(range(100, 105), BLUE_BOX, ELSEWHERE[0]._replace(colour="yellow")))
    assert sorted(change.change for change in memory.changes(since=50)) == ["appeared", "missing"]


@pytest.mark.parametrize("after", [SWAPPED, ELSEWHERE], ids=["swapped", "elsewhere"])
@pytest.mark.slow
def test_a_binding_follows_the_box_that_looks_like_its_own(memory, boxes, after):
    memory.append(task("at box shelf", time=4))
    memory.bind("box", boxes[0], unique=False)
    memory.append(*shots(range(100, 106), *after))
    [binding] = memory.tasks().bindings
    bound = memory.show(binding.object).object
    assert (bound.status, after[0].is_at(bound.position)) == ("present", True)
