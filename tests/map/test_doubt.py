"""Confidence that an object exists, and what doubt does and does not do."""

import math

import pytest

from tests.map.scenery import look, looks, the, thing
from tests.support import frame, labels, pose, relation, report, task, values

pytestmark = pytest.mark.slow

GHOST = {**thing("cat", 2), "score": 0.6}
SINK = {**thing("sink", 3, 1), "score": 0.9}
LATER = range(10, 20)


def plain_looks(times, *seen, x=0.0, yaw=0.0):
    """Frames with no camera model."""
    return [event for time in times for event in frame(time, x, 0, *seen, yaw=yaw)]


def looks_without_depth(times, *seen):
    return looks(times, *seen, wall=0)


def looks_at_a_surface(times, *seen):
    """Something is where the ghost was reported, so that its place is never seen empty."""
    return looks(times, *seen, wall=2)


CAMERAS = pytest.mark.parametrize("camera", [looks_at_a_surface, looks_without_depth, plain_looks])


def cat(memory):
    [only] = [found for found in memory.objects(all=True) if found.label == "cat"]
    return only


def listed(memory):
    return sorted(found.label for found in memory.objects())


@pytest.mark.parametrize("details", [{}, {"score": 0.6, "size": 0.3}], ids=["plain", "score and size"])
def test_confidence_rises_with_each_sighting(memory, details):
    confidences = []
    for time in (1, 2, 3):
        memory.append(*frame(time, 0, 0, {"text": "cat", "position": [2, 0, 0.2], **details}))
        confidences.append(cat(memory).confidence)
    assert 0.5 <= confidences[0] < confidences[1] < confidences[2] <= 1


def test_confidence_rises_with_the_score_which_keeps_its_meaning(memory):
    memory.append(*looks([1, 2], GHOST, SINK))
    assert cat(memory).confidence < the(memory, "sink").confidence
    assert (cat(memory).score, the(memory, "sink").score) == (0.6, 0.9)


@CAMERAS
@pytest.mark.parametrize("ghost", [GHOST, {"text": "cat", "position": [2, 0, 1.1]}], ids=["scored", "plain"])
def test_what_is_not_reported_again_is_doubted_and_never_missing(memory, camera, ghost):
    memory.append(*camera([1], ghost, SINK))
    at_first = cat(memory).confidence
    memory.append(*camera(LATER, SINK))
    assert 0 <= cat(memory).confidence < at_first
    assert listed(memory) == ["sink"]
    assert cat(memory).status == "present"
    assert "missing" not in [change.change for change in memory.changes()]


def test_a_frame_in_which_nothing_is_detected_counts_as_looking_again(memory):
    memory.append(*plain_looks([1], GHOST), *plain_looks(LATER))
    assert listed(memory) == []


def test_a_camera_model_lets_a_look_from_another_pose_count(memory):
    memory.append(*look(1, GHOST), *looks(LATER, x=2, y=-2, yaw=math.pi / 2, wall=2))
    assert listed(memory) == []


def test_doubt_hides_an_object_from_lists_and_counts_until_it_is_seen_again(memory):
    memory.append(*plain_looks([1], GHOST, SINK), *plain_looks(LATER, SINK))
    doubted = cat(memory).id
    assert not memory.find("cat").objects
    assert not memory.ask("How many cats are there?").count
    assert [found.id for found in memory.find("cat", all=True).objects] == [doubted]
    memory.append(*plain_looks(range(20, 30), GHOST, SINK))
    assert the(memory, "cat").id == doubted


@pytest.mark.parametrize(
    "events",
    [
        pytest.param([], id="nothing follows"),
        pytest.param(looks(LATER, yaw=math.pi), id="turns its back"),
        pytest.param(looks(LATER, wall=1), id="something is in the way"),
        pytest.param(looks(LATER, x=-40, wall=60), id="is too far"),
        pytest.param(plain_looks(LATER, yaw=math.pi / 2), id="turns, with no camera model"),
        pytest.param(plain_looks(LATER, x=5), id="drives on, with no camera model"),
    ],
)
def test_a_single_sighting_that_nothing_contradicts_stands(memory, events):
    memory.append(*look(1, {**GHOST, "score": 0.3}))
    at_first = cat(memory).confidence
    memory.append(*events)
    assert the(memory, "cat").confidence == at_first


def test_another_camera_of_the_robot_contradicts_nothing(memory):
    rear = (event for time in LATER for event in (pose(time), labels(time, thing("door", -2), source="rear")))
    memory.append(pose(1), labels(1, GHOST, source="front"), *rear)
    assert listed(memory) == ["cat", "door"]


@CAMERAS
def test_a_thing_that_is_detected_in_half_of_the_frames_is_listed(memory, camera):
    memory.append(
        *(event for time in range(20) for event in camera([time], SINK, *[GHOST] * (time % 2 == 0)))
    )
    assert listed(memory) == ["cat", "sink"]


def test_what_a_person_confirmed_is_never_doubted(memory):
    memory.append(*plain_looks([1], GHOST))
    memory.confirm(cat(memory).id)
    memory.append(*plain_looks(LATER, SINK))
    assert listed(memory) == ["cat", "sink"]


def test_confirming_lifts_doubt_and_its_undo_brings_it_back(memory):
    memory.append(*plain_looks([1], GHOST), *plain_looks(LATER, SINK))
    memory.confirm(cat(memory).id)
    assert listed(memory) == ["cat", "sink"]
    memory.undo()
    assert listed(memory) == ["sink"]


@CAMERAS
def test_what_a_task_is_bound_to_is_never_doubted_and_its_goal_stands(memory, camera):
    memory.append(*camera([1], {**GHOST, "text": "cup"}), task("on cup tray", time=2))
    memory.bind("cup", the(memory, "cup").id)
    memory.append(
        *(relation(time, "on cup tray", observation=str(time)) for time in (4, 5)),
        report(6, "g1"),
        *camera(LATER, SINK),
    )
    assert the(memory, "cup").status == "present"
    assert [goal.status for goal in memory.tasks().tasks[0].goals] == ["satisfied"]
    assert not values(memory, "repairs")


def test_an_established_object_whose_place_is_seen_empty_goes_missing_and_is_not_doubted(memory):
    memory.append(*looks([1, 2, 3], GHOST), *looks(range(10, 40)))
    assert the(memory, "cat").status == "missing"
    assert the(memory, "cat").confidence >= 0.5


def test_bare_labels_are_never_doubted(memory):
    memory.append(
        *plain_looks([1], "cat", {"text": "umbrella", "score": 0.3}),
        *plain_looks(LATER, "sink"),
        *looks(range(20, 30)),
    )
    assert listed(memory) == ["cat", "sink", "umbrella"]


def test_doubt_is_audited_to_the_frames_that_caused_it_and_rebuilt_alike(memory):
    memory.append(*plain_looks([1], GHOST), *plain_looks(LATER, SINK))
    audits = [memory.audit(mutation.offset) for mutation in memory.log("mutations")]
    *_, doubt = [audit for audit in audits if audit.rule == "graph.doubt"]
    assert doubt.after["confidence"] < doubt.before["confidence"]
    assert {link.value["time"] for link in doubt.chain if link.topic == "labels"} & set(LATER)
    assert memory.status().digest == memory.rebuild().digest
