import json

import av
import pytest

from benchmarks.tracking import BOXES, RATE, shell_game
from waylog.evaluation.clips import hidden, transport
from waylog.evaluation.clips.recall import lcs_length
from waylog.evaluation.clips.shell_game import ShellGame
from waylog.evaluation.clips.table import RenderedTable

pytestmark = pytest.mark.slow

CHECKPOINTS = {87: "left", 124: "right", 163: "middle", 200: "left", 239: "middle", 283: "right"}
MIRRORED = {"left": "right", "middle": "middle", "right": "left"}


def mirror(source, path):
    with av.open(source) as video, av.open(path, "w") as copy:
        stream = copy.add_stream("libx264", video.streams.video[0].guessed_rate, {"preset": "ultrafast"})
        stream.width, stream.height = 1280, 720
        for frame in video.decode(video=0):
            pixels = frame.to_ndarray(format="rgb24")[:, ::-1].copy()
            copy.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        copy.mux(stream.encode())
    return path


@pytest.mark.drives
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_the_real_shell_game_is_right_at_every_checkpoint(local, data, tmp_path, is_mirrored):
    video, boxes, wanted = data / "video" / "02_cups.mp4", BOXES, list(CHECKPOINTS.values())
    if is_mirrored:
        video, wanted = mirror(video, tmp_path / "mirrored.mp4"), [MIRRORED[each] for each in wanted]
        boxes = [(1280 - right, top, 1280 - left, bottom) for left, top, right, bottom in BOXES]
    (task := tmp_path / "shells.json").write_text(json.dumps(shell_game(boxes)))
    assert local.run("ingest", video, "--task", task, "--start", 0)["rejected"] == 0
    assert local.run("tasks")["tasks"][0]["active"]["instruction"] == f"Lift the {wanted[-1]} cup."

    memory = local.memory()
    frame_of = {each.offset: round(each.value["event"]["time"] * RATE) for each in memory.log("ledger")}
    plans = [each.value for each in memory.log("mutations") if each.value["type"] == "plan"]
    queued = [
        (frame_of[p["offset"]], p["after"]["queue"][0]["instruction"]) for p in plans if p["after"]["queue"]
    ]
    said = [[text for frame, text in queued if frame <= checkpoint][-1] for checkpoint in CHECKPOINTS]
    assert said == [f"Lift the {place} cup." for place in wanted]


def test_generated_shell_games_are_answered_and_mil_is_scored_beside_them(local):
    result = local.run("eval", "hidden", "--seed", 1, "--clips", 2)
    assert (result["total"], result["correct"], result["wrong"]) == (4, 4, 0)
    assert sum(sum(each.values()) for each in result["mil"].values()) == 4


def test_a_shuffle_behind_a_screen_is_reported_lost(tmp_path):
    game = ShellGame("0 hard 9", hard=True, screened=True)
    assert "cannot be told from" in hidden._instruction(*hidden._save_clip(game, tmp_path / "screened"))


def test_demonstrations_are_repeated_though_disturbed_and_not_without_memory(local):
    result = local.run("eval", "recall", "--seed", 1, "--clips", 2)
    assert (result["correct"], result["wrong"], result["disturbed_repeats"]) == (2, 0, 2)
    assert result["no_memory"]["correct"] == 0


def test_cues_in_order_are_the_longest_common_subsequence():
    assert [lcs_length("abc", other) for other in ("abc", "bac", "cba", "")] == [3, 2, 1, 0]


def test_a_repair_audits_to_the_two_frames_that_show_the_block_outside_its_bowl(place):
    memory, table = place.memory(), RenderedTable("0 transport", blocks=1, bowls=1)
    robot, [block], [bowl] = transport.run(memory, table), table.blocks, table.bowls
    assert [(each["text"], each["repair"]) for each in robot.done] == [
        (f"Put the {block} in the {bowl}.", False),
        (f"Move the {bowl} to the shelf.", False),
        (f"Put the {block} in the {bowl} at the shelf.", True),
    ]
    assert {goal.status for goal in robot.task.goals} == {"satisfied"}
    [repair] = memory.log("repairs")
    chain = memory.audit(repair.offset, topic="repairs").chain
    seen = [link.value for link in chain if link.topic == "relations"]
    frames = [link.value for link in chain if link.topic == "frames"]
    assert [(each["fact"], each["value"]) for each in seen] == [(["inside", block, bowl], False)] * 2
    assert [each["id"] for each in frames] == [each["observation"] for each in seen]
    assert frames[1]["time"] - frames[0]["time"] >= 0.25
