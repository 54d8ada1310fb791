"""tracking the real shell game on one core, against the clip's own frame rate"""

import json
import os
import tempfile
import time
from pathlib import Path

from benchmarks.timing import medians, verdict
from waylog import Memory

RATE, FIRST, LAST = 29.97, 27, 283
BOXES = [(318, 246, 471, 490), (578, 298, 730, 539), (837, 296, 990, 540)]


def shell_game(boxes=BOXES, row=("left", "middle", "right")) -> dict:
    """The task for 02_cups.mp4. The ball is under the first cup."""
    cups = [
        {"name": f"cup {n}", "kind": "cup", "box": box, "holds": "covered_by"}
        for n, box in enumerate(boxes, 1)
    ]
    watch = {"things": [*cups, {"name": "ball", "under": "cup 1"}], "row": row, "first": FIRST, "last": LAST}
    return {
        "task": "shells",
        "goals": [{"goal": "g1", "fact": ["found", "ball"]}],
        "watch": [watch],
        "waits": True,
    }


def frames_a_second(video: Path) -> float:
    with tempfile.TemporaryDirectory() as home, Memory(home, kafka="", milvus="") as memory:
        (task := Path(home, "task.json")).write_text(json.dumps(shell_game()))
        start = time.process_time()  # Of all threads, so it is what one core would need.
        memory.ingest(video, task=task, start=0)
        taken = time.process_time() - start
        assert memory.tasks().tasks[0].active.instruction == "Lift the right cup."
    return (LAST - FIRST + 1) / taken


def main() -> None:
    if not (data := os.environ.get("WAYLOG_TEST_DATA")):
        print("  not run: it needs video/02_cups.mp4 under WAYLOG_TEST_DATA")
        return
    [rate] = medians(lambda: frames_a_second(Path(data, "video", "02_cups.mp4")), rounds=3)
    print(f"  {rate:.0f} frames a second of processor time, from the file through the log to the fold")
    verdict("over the clip's own rate", rate / RATE, at_least=1)
