"""the general tracker on real episodes of an arm, and its speed with five things"""

import json
import os
import tempfile
import time
from pathlib import Path

from benchmarks.timing import verdict
from waylog import Memory
from waylog.models.tracking import DEFAULT_TRACKER, load_tracker

RATE = 4
# The boxes are model-labelled. Episodes 0001 and 0013 bring tasks of their own.
THINGS = {
    "0006": [
        ("towel", [141, 93, 182, 115], None),
        ("bowl", [208, 113, 243, 141], "inside"),
        ("box", [221, 84, 295, 131], "inside"),
    ],
    "0008": [
        ("tissue", [170, 86, 213, 104], None),
        ("tissue box", [162, 92, 221, 137], "inside"),
        ("bowl", [139, 86, 170, 109], "inside"),
        ("sponge", [205, 125, 242, 153], None),
    ],
    "0010": [("block", [156, 89, 168, 98], None), ("laptop", [167, 63, 237, 128], "on")],
    "0012": [
        ("blue block", [133, 89, 146, 101], None),
        ("red block", [155, 97, 172, 116], "on"),
        ("sponge", [186, 101, 210, 120], None),
        ("box", [195, 75, 264, 112], "inside"),
    ],
}
GOALS = {
    "0006": [["inside", "towel", "box"]],
    "0008": [["inside", "tissue", "tissue box"], ["inside", "sponge", "bowl"]],
    "0010": [["on", "block", "laptop"]],
    "0012": [["on", "blue block", "red block"], ["inside", "sponge", "box"]],
}
TWO_MORE = [{"name": "red block", "box": [153, 84, 166, 95]}, {"name": "ring", "box": [140, 103, 153, 113]}]


def task_for(folder: Path, episode: str) -> dict:
    if episode not in THINGS:
        return json.loads((folder / f"{episode}.json").read_text())
    things = [{"name": name, "box": box, "holds": holds} for name, box, holds in THINGS[episode]]
    goals = [{"goal": f"g{n}", "fact": fact} for n, fact in enumerate(GOALS[episode], 1)]
    return {"task": episode, "waits": True, "goals": goals, "watch": [{"things": things}]}


def play(video: Path, task: dict) -> tuple[str, float]:
    """Return the goals and tracks at the end of a video, and the frames a second that it was taken in at."""
    with tempfile.TemporaryDirectory() as home, Memory(home, kafka="", milvus="") as memory:
        (path := Path(home, "task.json")).write_text(json.dumps(task))
        start = time.perf_counter()
        frames = memory.ingest(video, task=path, start=0).appended["frames"]
        rate, [state] = frames / (time.perf_counter() - start), memory.tasks().tasks
    goals = [f"{' '.join(goal.fact)}: {goal.status}" for goal in state.goals]
    return "; ".join([*goals, *(f"{track.name}: {track.state}" for track in state.tracks["camera"])]), rate


def main() -> None:
    if not (data := os.environ.get("WAYLOG_TEST_DATA")):
        print("  not run: it needs video/droid under WAYLOG_TEST_DATA")
        return
    folder = Path(data, "video", "droid")
    load_tracker(os.environ.setdefault("WAYLOG_TRACKER", DEFAULT_TRACKER))
    for episode in ("0001", "0013", *THINGS):
        outcome, rate = play(folder / f"{episode}.mp4", task_for(folder, episode))
        print(f"  {episode}, at {rate:.1f} frames a second. {outcome}")
    five = task_for(folder, "0001")
    five["watch"][0]["things"] += TWO_MORE
    verdict(
        "five things in 0001, over the clip's own rate", play(folder / "0001.mp4", five)[1] / RATE, at_least=1
    )
