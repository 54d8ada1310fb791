import base64

import pytest

from tests.openai_server import says, scripted
from tests.pixels.scenes import (
    BLUE,
    GREEN,
    RED,
    Camera,
    ball,
    believed,
    cup,
    depth,
    next_instruction,
    shells,
    swap,
)
from tests.support import reasons, values
from waylog import WaylogError
from waylog.models.tracking import load_tracker
from waylog.perception import pictures

BOWL, IN_BOWL, BESIDE = (BLUE, (90, 25, 140, 75)), (RED, (108, 42, 122, 56)), (RED, (20, 42, 34, 56))
BLOCK_AND_BOWL = [{"name": "block", "colour": "red"}, {"name": "bowl", "colour": "blue", "holds": "inside"}]


def tidy(*watches):
    goals = [{"goal": "g1", "fact": ["inside", "block", "bowl"]}]
    return {"task": "tidy", "goals": goals, "watch": [{"things": BLOCK_AND_BOWL, **each} for each in watches]}


def test_a_live_shuffle_is_followed_across_appends_and_nothing_moves_until_it_is_resumed(memory):
    camera = Camera()
    memory.start_task(shells(40, 110))
    memory.append(*camera.shows(cup(40), cup(110)))
    assert next_instruction(memory) == "Lift the left cup."
    memory.append(*swap(camera, 40, 110), *camera.shows(cup(40), cup(110)))
    assert values(memory, "instructions") == []
    assert memory.resume_task("shells").tasks[0].active.instruction == "Lift the right cup."
    assert values(memory, "instructions")[0]["steps"] == [["held", "cup 1"], ["found", "ball"]]


@pytest.mark.parametrize(("unseen", "instruction"), [(3, "Lift the left cup."), (20, "Look for the ball.")])
def test_a_blink_is_no_loss_but_time_enough_for_a_swap_is(memory, unseen, instruction):
    camera, both = Camera(), (cup(40), cup(110))
    memory.start_task(shells(40, 110))
    memory.append(*camera.shows(*both), *camera.shows(frames=unseen), *camera.shows(*both, frames=14))
    assert next_instruction(memory).startswith(instruction)
    assert ("at ball left" in believed(memory)) == (unseen == 3)


@pytest.mark.parametrize("size", [(80, 45), (320, 180)])
def test_every_target_is_lost_while_the_frames_have_another_size(memory, size):
    def tracks():
        return [value for value in values(memory, "relations") if value["type"] == "tracks"][-1]["tracks"]

    camera, both = Camera(), (cup(40), cup(110))
    memory.start_task(shells(40, 110))
    memory.append(*(frames := camera.shows(*both)))
    resized = pictures.encode_jpeg(pictures.decode_colour(frames[0]["image"]).resize(size))
    memory.append(*camera.shows(image=resized, frames=20))
    reason = f"the camera's frames are {size[0]} by {size[1]} pixels, and were 160 by 90 when the watch began"
    assert [(track["state"], track["reason"]) for track in tracks()] == [("lost", reason)] * 3
    memory.append(*camera.shows(*both, frames=14))
    assert reason not in [track["reason"] for track in tracks()]
    assert "at ball left" not in believed(memory)  # The cups may have been swapped meanwhile.
    assert reasons(memory) == []


@pytest.mark.slow
def test_a_restart_is_reported_as_a_loss_until_the_boxes_are_given_again(local):
    camera, first = Camera(), local.memory()
    first.start_task(shells(40, 110))
    first.append(*camera.shows(cup(40), cup(110)))
    second = local.memory()
    second.append(*camera.shows(cup(40), cup(110)))
    assert "as after a restart" in next_instruction(second)
    assert "at ball left" not in believed(second)
    second.watch_task(shells(110, 40))
    second.append(*camera.shows(cup(40), cup(110)))
    assert next_instruction(second) == "Lift the right cup."


@pytest.mark.slow
def test_a_cover_is_learnt_from_pixels_and_lifting_it_finds_the_ball(memory):
    camera, task = Camera(), shells(40, 110, ball={"colour": "yellow"})
    task["watch"][0]["things"][1]["box"] = cup(110, 25)[1]
    lowering = [camera.shows(ball(110), cup(40), cup(110, lift), frames=1)[0] for lift in (25, 25, 18, 10, 3)]
    memory.start_task(task)
    memory.append(*lowering, *camera.shows(cup(40), cup(110), frames=14))
    assert memory.resume_task("shells").tasks[0].active.instruction == "Lift the right cup."
    memory.append(*camera.shows(ball(110), cup(40), cup(110, 20)))
    assert memory.tasks().tasks[0].goals[0].status == "satisfied"
    assert "covered_by ball cup 2" not in believed(memory)


@pytest.mark.slow
def test_a_ball_that_vanishes_in_the_open_is_under_no_cup_that_comes_later(memory):
    camera = Camera()
    memory.start_task(shells(40, 130, ball={"colour": "yellow"}))
    frames = [*camera.shows(ball(80), cup(40), cup(130)), *camera.shows(cup(40), cup(130), frames=14)]
    frames += [camera.shows(cup(x), cup(130), frames=1)[0] for x in range(40, 80, 4)]
    memory.append(*frames, *camera.shows(cup(80), cup(130)))
    assert memory.resume_task("shells").tasks[0].active.instruction.startswith("Look for the ball.")


def test_a_thing_out_of_sight_proposes_nothing_and_stays_where_it_was(memory):
    camera = Camera()
    memory.start_task(tidy({}))
    memory.append(*camera.shows(BOWL, IN_BOWL), *camera.shows(BOWL, frames=15))
    assert "inside block bowl" in believed(memory)
    assert max(each["time"] for each in values(memory, "relations") if "fact" in each) < 0.5
    assert [each.state for each in memory.tasks().tasks[0].tracks["camera"]] == ["hidden", "seen"]


@pytest.mark.slow
@pytest.mark.parametrize(("metres", "is_inside"), [(2.0, True), (0.6, False)])
def test_depth_tells_a_block_in_a_bowl_from_one_in_front_of_it(memory, metres, is_inside):
    camera = Camera(intrinsics=[150, 150, 80, 45], depth=depth((2.0, BOWL[1]), (metres, IN_BOWL[1])))
    memory.start_task(tidy({}))
    memory.append(*camera.shows(BOWL, IN_BOWL))
    assert ("inside block bowl" in believed(memory)) == is_inside


@pytest.mark.slow
def test_a_block_stands_on_a_tray_and_is_where_the_tray_is(memory):
    things = [{"name": "block", "colour": "red"}, {"name": "tray", "colour": "green", "holds": "on"}]
    memory.start_task(
        tidy({"things": things, "regions": [{"name": "bench", "box": [0, 50, 80, 90]}]})
        | {"entities": ["bowl"]}
    )
    memory.append(*Camera().shows(BESIDE, (GREEN, (8, 56, 60, 68))))
    assert believed(memory) == {"on block tray", "at tray bench", "at block bench"}


@pytest.mark.slow
def test_one_camera_reports_what_another_cannot_see(memory):
    head, wrist = Camera("head"), Camera("wrist")
    memory.start_task(tidy({"camera": "head"}, {"camera": "wrist"}))
    assert memory._handle.feed.watches.cameras() == {("robot", "head"), ("robot", "wrist")}
    memory.append(*head.shows(BOWL), *wrist.shows(BOWL, IN_BOWL))
    assert memory.tasks().tasks[0].goals[0].status == "satisfied"
    memory.cancel_task("tidy")
    assert memory._handle.feed.watches.cameras() == set()


@pytest.mark.slow
def test_a_detector_with_no_scores_starts_the_tracks(memory):
    detections = [{"text": "a red block", "box": IN_BOWL[1]}, {"text": "Bowl", "box": BOWL[1]}]
    memory.start_task(tidy({"things": [{"name": "block"}, {"name": "bowl", "holds": "inside"}]}))
    memory.append(*Camera(detections=detections).shows(BOWL, IN_BOWL))
    assert memory.why("inside(block, bowl)").supports[0].confidence == 1
    assert sum(bool(each["labels"]) for each in values(memory, "labels")) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("reply", "status"), [("Yes, it is.", "satisfied"), ("No.", "pending")])
def test_a_model_can_veto_a_hold(memory, monkeypatch, reply, status):
    monkeypatch.setenv("WAYLOG_VERIFIER", "openai:checker")
    memory.start_task(tidy({}))
    with scripted(monkeypatch, says(reply)) as requests:
        memory.append(*Camera().shows(BOWL, IN_BOWL))
    assert "Is the block inside the bowl?" in requests[0]["messages"][0]["content"][0]["text"]
    assert memory.tasks().tasks[0].goals[0].status == status


@pytest.mark.slow
@pytest.mark.parametrize(
    ("box", "cause"), [([500, 0, 600, 50], "outside the picture"), ([60, 5, 80, 25], "background")]
)
def test_a_box_that_cannot_be_followed_is_lost_with_the_cause(memory, box, cause):
    memory.start_task(tidy({"things": [{"name": "block", "box": box}, BLOCK_AND_BOWL[1]]}) | {"waits": True})
    memory.append(*Camera().shows(BOWL, BESIDE, frames=2))
    assert next_instruction(memory).startswith("Look for the block. It is lost")
    assert cause in next_instruction(memory)


@pytest.mark.parametrize(
    ("watch", "cause"),
    [
        ({"things": [{"name": "block", "box": [9, 9, 1, 1]}]}, "left, top, right and bottom"),
        ({"things": [{"name": "block", "color": "red"}]}, "unknown field `color`"),
        ({"things": [{"name": "block", "under": "bowl"}]}, "must hold `covered_by`"),
        ({"row": ["left"]}, "1 places for 0 covers"),
        ({"regions": [{"name": "bowl", "box": [0, 0, 9, 9]}]}, "named 'bowl'"),
    ],
)
def test_a_watch_that_makes_no_sense_is_refused(memory, watch, cause):
    with pytest.raises(WaylogError, match=cause):
        memory.start_task(tidy(watch))


@pytest.mark.slow
def test_a_recording_gives_one_digest_on_any_log_at_any_batch_size_and_after_export(place, new_place):
    camera, both = Camera(), (cup(40), cup(110))
    frames = [*camera.shows(*both), *swap(camera, 40, 110), *camera.shows(*both), *Camera("idle").shows()]
    lines = [{**each, "image": base64.b64encode(each["image"]).decode()} for each in frames]
    path, memory, other = place.file([shells(40, 110), *lines]), place.memory(batch_size=1), new_place()
    assert memory.ingest(path).appended["frames"] == 32 + 1
    assert (next_instruction(memory), reasons(memory)) == ("Lift the right cup.", [])
    other.memory().ingest(path)
    memory.export(exported := path.with_name("exported.jsonl"))
    other.memory(scope="copy").ingest(exported)
    copies = other.memory(), other.memory(scope="copy")
    assert {each.status().digest for each in copies} == {memory.status().digest}


@pytest.mark.models
def test_a_tracker_s_model_that_is_missing_fails_if_named_and_is_otherwise_done_without(
    memory, monkeypatch, tmp_path, caplog
):
    monkeypatch.setenv("WAYLOG_TRACKER", str(tmp_path / "missing"))
    memory.start_task(tidy({"things": [{"name": "block", "box": IN_BOWL[1]}, BLOCK_AND_BOWL[1]]}))
    camera = Camera()
    with pytest.raises(WaylogError, match="neither a folder nor a model"):
        memory.append(*camera.shows(BOWL, IN_BOWL))
    monkeypatch.delenv("WAYLOG_TRACKER")
    monkeypatch.setattr("waylog.models.tracking.DEFAULT_TRACKER", str(tmp_path / "missing"))
    monkeypatch.setattr("waylog.processors.perceiver.load_tracker", load_tracker.__wrapped__)
    memory.append(*camera.shows(BOWL, IN_BOWL))
    assert "Tracking by colour alone" in caplog.text
    assert "inside block bowl" in believed(memory)
