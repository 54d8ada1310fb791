"""SAM 2 itself, on real recordings."""

import json
from itertools import groupby

import av
import pytest

from waylog.models.tracking import DEFAULT_TRACKER, load_tracker
from waylog.perception import pictures
from waylog.perception.tracking.colours import TrackingImage
from waylog.perception.tracking.tracker import Tracker
from waylog.schemas.watches import Target

pytestmark = [pytest.mark.models, pytest.mark.drives]


def follow(images, rate, **boxes):
    targets = [Target(name, box) for name, box in boxes.items()]
    tracker = Tracker(targets, lambda: load_tracker(DEFAULT_TRACKER))
    return [tracker.follow(TrackingImage(image), n / rate, ()) for n, image in enumerate(images)]


def states(frames, name):
    return [state for state, _ in groupby(frame[name].state for frame in frames)]


def shell_game(data):
    with av.open(data / "video" / "02_cups.mp4") as video:
        frames = (frame for n, frame in enumerate(video.decode(video=0)) if n % 6 == 5)
        return [pictures.encode_jpeg(frame.to_image()) for frame in frames]


@pytest.mark.parametrize(("episode", "satisfied"), [("0001", ["blue"]), ("0013", [])])
def test_an_arm_s_placement_counts_and_a_fallen_block_does_not(memory, data, monkeypatch, episode, satisfied):
    monkeypatch.delenv("WAYLOG_TRACKER")
    clip = data / "video" / "droid" / episode
    memory.ingest(clip.with_suffix(".mp4"), task=clip.with_suffix(".json"), start=0)
    [task] = memory.tasks().tasks
    assert [goal.goal for goal in task.goals if goal.status == "satisfied"] == satisfied
    assert {track.state for track in task.tracks["camera"]} == {"seen"}
    # The gripper holds the block on the red one for many seconds, and that is no placement.
    assert [fact.fact[1] for fact in memory.tasks().facts if fact.value] == [f"{n} block" for n in satisfied]


def test_a_ball_is_hidden_under_a_cup_and_found_where_the_shuffle_leaves_it(data):
    frames = follow(shell_game(data), 5, ball=[362, 425, 440, 502])
    assert states(frames, "ball") == ["seen", "hidden", "seen"]
    assert frames[-1]["ball"].box.centre == pytest.approx((760, 520), abs=50)


def test_a_cup_among_unnamed_twins_is_lost_and_not_guessed(data):
    assert states(follow(shell_game(data)[:18], 5, cup=[578, 298, 730, 539]), "cup")[-1] == "lost"


def test_a_cup_is_found_again_when_a_hand_held_camera_turns_back_to_it(data):
    folder = data / "rooms" / "kitchen"
    records = [json.loads(line) for line in (folder / "frames.jsonl").read_text().splitlines()[:23]]
    first, last = (
        min((each["box"] for each in record["detections"] if each["text"] == "cup"), key=lambda box: box[0])
        for record in (records[0], records[-1])
    )
    frames = follow([(folder / record["image"]).read_bytes() for record in records], 3, cup=first)
    assert states(frames, "cup") == ["seen", "hidden", "seen"]
    assert frames[-1]["cup"].box == pytest.approx(last, abs=20)
