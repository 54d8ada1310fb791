"""Which object each detection of a frame joins."""

import itertools
import math
import random

import pytest

from tests.map.scenery import look, looks, the, thing
from tests.support import frame, labels, pose, task
from waylog.evaluation.changes.camera import Pose2D, pixel_box

pytestmark = pytest.mark.slow

DETAILS = pytest.mark.parametrize(
    "details", [{}, {"score": 0.9, "size": 0.1}], ids=["plain", "score and size"]
)


def at(text, x, y=0.0, **details):
    return {"text": text, "position": [x, y, 1.1], **details}


def boxed(text, x, y=0.0, size=0.3, score=0.9):
    """As a camera at the origin reports it."""
    return {**thing(text, x, y, size), "score": score, "box": pixel_box((x, y, 0), size)}


def without_depth(text, x, y=0.0, size=0.3):
    """As a camera at the origin reports a box that has no depth reading."""
    distance = math.hypot(x, y)
    ray = {"bearing": [x / distance, y / distance, 0], "spread": size / distance}
    return {"text": text, "score": 0.9, "box": pixel_box((x, y, 0), size), **ray}


def frames(*contents):
    """One frame a second from the origin, with no camera model."""
    return [event for time, seen in enumerate(contents, 1) for event in frame(time, 0, 0, *seen)]


def counts(memory):
    return sorted((found.label, found.sightings) for found in memory.objects(all=True))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param(boxed("chair", 3, 0, 0.5), boxed("chair", 3.03, 0.02, 0.46, 0.7), id="one label"),
        pytest.param(boxed("chair", 3, 0, 0.5), boxed("couch", 3.02, 0.01, 0.52, 0.6), id="two labels"),
        pytest.param(thing("chair", 3, 0, 0.5), thing("chair", 3.03, 0.02, 0.46), id="sizes and no boxes"),
    ],
)
def test_two_boxes_on_one_thing_count_once(memory, first, second):
    memory.append(*looks([1, 2, 3], first, second))
    assert counts(memory) == [("chair", 3)]
    assert len(memory.history(the(memory, "chair").id).sightings) == 3


@pytest.mark.parametrize(
    "pair",
    [
        pytest.param([boxed("cup", 2, 0, 0.08), boxed("cup", 2, 0.09, 0.08)], id="cups that touch"),
        pytest.param([at("cup", 2), at("cup", 2, 0.1)], id="cups with no size"),
        pytest.param([at("fork", 2), at("knife", 2, 0.03)], id="cutlery with no size"),
        pytest.param([boxed("chair", 3, 0, 0.5), boxed("chair", 3.6, 0.1, 0.5)], id="one behind another"),
        pytest.param([boxed("bowl", 2, 0, 0.25), boxed("apple", 2, 0.01, 0.08)], id="an apple in a bowl"),
        pytest.param([boxed("table", 3, 0, 1.5), boxed("cup", 3, 0, 0.08)], id="a cup on a table"),
    ],
)
def test_things_that_are_seen_together_stay_apart_however_close(memory, pair):
    memory.append(*looks([1, 2, 3, 4], *pair), *look(5, pair[0]), *look(6, pair[1]), *look(7, *pair))
    assert counts(memory) == sorted((seen["text"], 6) for seen in pair)


@DETAILS
def test_a_row_of_like_things_keeps_its_count_under_noise_and_misses(memory, details):
    rng, row = random.Random(0), [-0.5, -0.25, 0, 0.25, 0.5]
    contents = [
        [at("bottle", rng.gauss(2, 0.03), rng.gauss(y, 0.03), **details) for y in row if rng.random() < 0.8]
        for _ in range(15)
    ]
    memory.append(*frames(*contents))
    assert sorted(bottle.position[1] for bottle in memory.objects()) == pytest.approx(row, abs=0.05)
    assert memory.ask("How many bottles are there?").count == 5


def test_a_row_that_comes_into_view_one_by_one_is_counted(memory):
    row = [2 + 0.6 * number for number in range(6)]
    events = []
    for time in range(16):
        x = 0.5 * time
        chairs = [thing("chair", along, 2, 0.5) for along in row if abs(along - x) < 1.1]
        events += look(time, *chairs, x=x, yaw=math.pi / 2)
    memory.append(*events)
    assert sorted(chair.position[0] for chair in memory.objects()) == pytest.approx(row, abs=0.05)
    assert not any(chair.moving for chair in memory.objects())


def test_a_frame_is_matched_as_a_whole_and_not_nearest_first(memory):
    """The pose is off by more than half the gap, so one detection is nearest to the wrong chair."""
    chairs = [thing("chair", 3, y, 0.5) for y in (0, 0.55)]
    shifted = [thing("chair", 3, y + 0.3, 0.5) for y in (0, 0.55)]
    memory.append(*frames(chairs, chairs, chairs, shifted))
    assert counts(memory) == [("chair", 4), ("chair", 4)]


def test_the_order_within_a_frame_does_not_matter(local):
    first = [boxed("cup", 2, 0, 0.1), boxed("cup", 2, 0.15, 0.1)]
    second = [boxed("cup", 2, 0.06, 0.1), boxed("mug", 2, 0.065, 0.1, 0.6), boxed("cup", 2, 0.2, 0.1)]
    maps = []
    for number, order in enumerate(itertools.permutations(second)):
        with local.memory(scope=f"order{number}") as memory:
            memory.append(*looks([1, 2], *first), *look(3, *order))
            found = memory.objects(all=True)
            maps.append(sorted((cup.position, cup.label, cup.sightings, cup.confidence) for cup in found))
    assert len(maps[0]) == 2
    assert maps == [maps[0]] * 6


@pytest.mark.parametrize(("text", "size", "objects"), [("cup", 0.08, 2), ("bed", 2.0, 1)])
def test_the_gate_follows_the_size_of_the_thing(memory, text, size, objects):
    memory.append(*looks([1, 2, 3], thing(text, 2, 0, size)), *looks([60, 61], thing(text, 2, 0.8, size)))
    assert len(memory.objects(all=True)) == objects


def test_the_gate_widens_with_the_range(memory):
    rng = random.Random(0)
    cars = ([thing("car", rng.gauss(30, 0.8), rng.gauss(0, 0.1), 1.8)] for _ in range(12))
    memory.append(*frames(*cars))
    assert counts(memory) == [("car", 12)]
    assert not the(memory, "car").moving


@pytest.mark.parametrize("wall", [0, 6], ids=["no reading at all", "a hole in the depth"])
def test_a_box_with_no_depth_joins_the_object_that_projects_into_it(memory, wall):
    memory.append(
        *looks([1, 2], boxed("bottle", 3, 1), boxed("bottle", 3, -1)),
        *look(3, without_depth("bottle", 3, 1), wall=wall),
    )
    found = {
        (bottle.position[:2], bottle.position_source): bottle.sightings for bottle in memory.objects(all=True)
    }
    assert found == {((3, 1), "measured"): 3, ((3, -1), "measured"): 2}


def test_a_box_with_no_depth_joins_from_a_camera_that_has_none(memory):
    memory.append(
        *looks([1, 2], boxed("bottle", 3, 1)),
        pose(3),
        labels(3, without_depth("bottle", 3, 1), camera_pose=Pose2D(0, 0, 0).camera),
    )
    assert counts(memory) == [("bottle", 3)]


def test_a_box_with_no_depth_votes_for_its_own_label(memory):
    memory.append(*looks([1, 2, 3], boxed("bottle", 3, 1)), *look(4, without_depth("vase", 3, 1)))
    assert counts(memory) == [("bottle", 4)]
    assert list(the(memory, "bottle").labels) == ["bottle", "vase"]


def test_a_box_with_no_depth_does_not_join_a_small_thing_that_lies_within_it(memory):
    memory.append(*looks([1, 2], boxed("cup", 2, 0, 0.08)), *look(3, without_depth("tv", 4, 0, 1.5), wall=2))
    assert the(memory, "cup").sightings == 2


def test_a_box_with_no_depth_in_a_frame_that_has_depth_makes_no_object_at_the_camera(memory):
    memory.append(*looks([1, 2, 3], boxed("cup", 2), without_depth("tv", 4, 1.5)))
    assert [found.label for found in memory.objects()] == ["cup"]


def test_a_box_from_a_camera_with_no_depth_is_still_remembered(memory):
    memory.append(pose(1), labels(1, without_depth("tv", 4, 1.5), camera_pose=Pose2D(0, 0, 0).camera))
    assert the(memory, "tv").position_source == "observer"


def test_a_second_box_is_audited_to_its_frame_and_rebuilt_alike(memory):
    memory.append(
        *look(1, boxed("chair", 3, 0, 0.5)),
        *look(2, boxed("chair", 3, 0, 0.5), boxed("chair", 3.03, 0.02, 0.46, 0.7)),
        *look(3, without_depth("chair", 3, 0, 0.5)),
    )
    audits = [memory.audit(mutation.offset) for mutation in memory.log("mutations")]
    assert all(audit.rule for audit in audits)
    [duplicate] = [audit for audit in audits if audit.rule == "graph.duplicate"]
    assert [link.value["time"] for link in duplicate.chain if link.topic == "labels"] == [2]
    assert memory.status().digest == memory.rebuild().digest


def test_another_thing_in_the_place_of_a_bound_object_is_another_object(memory):
    memory.append(task("on cup tray"), *looks([1, 2], boxed("cup", 2), wall=2))
    memory.bind("cup", the(memory, "cup").id)
    memory.append(*looks(range(100, 105), boxed("apple", 2), wall=2))
    assert counts(memory) == [("apple", 5), ("cup", 2)]


def test_a_retracted_twin_does_not_take_the_sightings_of_the_real_thing(memory):
    memory.append(*frames([thing("chair", 3, 0, 0.5), thing("chair", 3, 0.2, 0.5)]))
    memory.retract(max(memory.objects(), key=lambda chair: chair.position[1]).id)
    memory.append(*looks(range(10, 20), thing("chair", 3, 0.12, 0.5)))
    assert counts(memory) == [("chair", 11)]


@pytest.mark.parametrize(
    ("gap", "expected"),
    [(1, [("cup", 27)]), (3600, [("apple", 12), ("cup", 15)])],
    ids=["misnamed", "replaced"],
)
def test_a_run_of_another_label_is_another_thing_only_after_a_time_out_of_sight(memory, gap, expected):
    memory.append(*looks(range(15), boxed("cup", 2), wall=2))
    memory.append(*looks(range(14 + gap, 26 + gap), boxed("apple", 2), wall=2))
    assert counts(memory) == expected
