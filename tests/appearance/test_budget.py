"""Only what is new, or is seen better than before, is embedded."""

import pytest

from tests.appearance.scenes import (
    BLUE_BOX,
    FOCAL,
    GREEN_BOX,
    PATROL,
    ROOM,
    WIDTH,
    Thing,
    best,
    embedded,
    shots,
)
from tests.support import pose, reasons, running, values
from waylog.perception.budget import FIRST_FRAME_CROPS


@pytest.mark.slow
def test_a_view_is_paid_for_once_even_after_a_restart(model, local):
    """What the first frame had no room for is embedded one crop at a time, until none is left."""
    with local.memory() as memory:
        memory.append(*shots(PATROL, *ROOM))
        first, *rest = visit = embedded(memory)
        assert (first, max(rest), rest[-8:]) == (FIRST_FRAME_CROPS, 1, [0] * 8)
    memory = local.memory()
    memory.append(*shots(range(200, 206), *ROOM))
    assert embedded(memory) == [*visit, *[0] * 6]
    assert {box.sightings for box in memory.objects()} == {len(PATROL) + 6}


@pytest.mark.slow
def test_a_new_memory_embeds_no_known_box_again(room):
    before = embedded(room)
    room.append(*shots([3], *ROOM))
    assert (before[0], embedded(room)[-1] <= 1) == (FIRST_FRAME_CROPS, True)
    assert [label.get("appearance") for label in values(room, "labels")[-1]["labels"]] == [None, None]


@pytest.mark.slow
def test_each_scope_has_a_budget_of_its_own(room, local):
    other = local.memory(scope="other")
    other.append(*shots([1, 2], *ROOM))
    assert embedded(other) == embedded(room)


@pytest.mark.slow
def test_a_changed_look_is_embedded_again(room):
    repainted = Thing("yellow", "ball", 0.0), GREEN_BOX._replace(colour="purple"), BLUE_BOX
    room.append(*shots(range(10, 18), *repainted))
    assert repainted[0].is_at(best(room, "yellow ball").position)
    assert repainted[1].is_at(best(room, "purple box").position)


def test_without_depth_the_detections_are_embedded_once_and_no_region_is(model, memory):
    memory.append(*shots([1, 2, 3], *ROOM, depth=None))
    assert embedded(memory) == [2, 0, 0]
    assert memory.find("red ball").objects == []


@pytest.mark.slow
def test_a_crowded_frame_keeps_to_its_share(model, memory):
    crowd = [Thing("blue", "box", y / 2.5, "box", up / 2.5) for y in range(-3, 4) for up in range(-2, 3)]
    memory.append(*shots([1], *crowd))
    assert embedded(memory) == [FIRST_FRAME_CROPS]


@pytest.mark.slow
def test_a_far_thing_that_has_only_bearings_is_paid_for_once(model, memory):
    stops = -3, -1.5, 0, 1.5, 3
    for time, y in enumerate(stops * 2):
        middle = WIDTH / 2 + FOCAL * y / 15
        car = {"text": "car", "box": [middle - 8, 52, middle + 8, 68]}
        memory.append(*shots([time], y=y, depth=None, detections=[car]))
    assert [car.position[:2] for car in memory.objects()] == [pytest.approx((15, 0), abs=0.1)]
    assert embedded(memory) == [1] * len(stops) + [0] * len(stops)


def test_a_frame_counts_while_it_waits_for_a_pose_and_not_once_it_is_rejected(model, memory):
    first, second, third = shots([100, 101, 200], GREEN_BOX, depth=None, camera_pose=None)[1::2]
    with running(memory, image_embedder=model):
        for event in (pose(0), first, second, pose(200), third):
            memory.append(event)
    assert (len(reasons(memory)), embedded(memory)) == (2, [1, 0, 1])
