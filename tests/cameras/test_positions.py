import math

import pytest

from tests.cameras import tum
from tests.support import labels, pose

CABINET = (-1.52, 0.46)


def seen(time, text, *position, **more):
    return [pose(time), labels(time, {"text": text, "position": position, **more})]


def bearing(time, y, *targets):
    directions = [[there - here for there, here in zip(each, (0, y, 1), strict=True)] for each in targets]
    cups = [{"text": "cup", "bearing": each, "spread": 0.1 / math.hypot(*each)} for each in directions]
    return [pose(time, 0, y), labels(time, *cups, camera_pose=[0, y, 1, -0.5, 0.5, -0.5, 0.5])]


@pytest.mark.parametrize("size", [None, 0.1])
def test_two_cups_half_a_metre_apart_stay_two(memory, size):
    memory.append(
        *(e for t, y in enumerate((0, 0.5, 0.04, 0.47)) for e in seen(t, "cup", 2, y, 1, size=size))
    )
    assert [each.sightings for each in memory.objects()] == [2, 2]


def test_a_wide_thing_seen_from_both_sides_stays_one(memory):
    memory.append(*seen(1, "sofa", 2, 0, 0, size=1.8), *seen(2, "sofa", 3, 0, 0, size=1.8))
    assert [each.position for each in memory.objects()] == [(2.5, 0, 0)]


def test_bearings_give_a_position_once_the_baseline_is_enough(memory):
    memory.append(*bearing(1, 0, (3, 0, 0.8)), *bearing(2, 0.1, (3, 0, 0.8)))
    assert [each.position_source for each in memory.objects()] == ["observer"]
    memory.append(*bearing(3, 0.8, (3, 0, 0.8)))
    [cup] = memory.objects()
    assert (cup.position_source, cup.position) == ("triangulated", pytest.approx((3, 0, 0.8)))


def test_bearings_of_two_things_are_not_mixed_and_a_far_thing_is_found_again(memory):
    targets = [(12, -1, 0.8), (12, 3, 0.8)]
    memory.append(*(e for t in range(10) for e in bearing(t, t * 0.5, *targets[:: (-1) ** t])))
    assert [each.position for each in memory.objects()] == [pytest.approx(each) for each in targets]


def test_a_better_source_replaces_a_worse_and_is_never_diluted(memory):
    memory.append(pose(0), labels(0, "cup"), *bearing(1, 0, (3, 0, 0.8)), *bearing(2, 1, (3, 0, 0.8)))
    memory.append(
        *seen(3, "cup", 3.1, 0, 0.8, size=0.1), *bearing(4, -1, (3, 0, 0.8)), pose(5, 2.9), labels(5, "cup")
    )
    [cup] = memory.objects()
    assert (cup.position, cup.position_source, cup.sightings, cup.viewpoint) == (
        (3.1, 0, 0.8),
        "measured",
        6,
        [0, 0, 0],
    )


def test_the_viewpoint_is_a_recorded_pose_and_not_one_between_two(memory):
    memory.append(pose(0, 0, 0), pose(4, 4, 0, yaw=1), labels(3, "cup"))
    assert [(each.position, each.viewpoint) for each in memory.objects()] == [((3, 0, 0), [4, 0, 1])]


@pytest.mark.drives
@pytest.mark.parametrize(
    ("frames", "source", "within"),
    [(58, "measured", 0.1), (58, "triangulated", 0.1), (29, "measured", 0.15), (29, "triangulated", 0.1)],
)
def test_a_real_cabinet_circled_is_one_object_at_its_centre(local, memory, data, frames, source, within):
    memory.ingest(local.file(list(tum.cabinet(data, depth=source == "measured"))[:frames]), every=0)
    [cabinet] = memory.objects()
    assert cabinet.position_source == source
    assert math.dist(cabinet.position[:2], CABINET) < within
    assert memory.status() == memory.rebuild()
