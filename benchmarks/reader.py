"""reading a JSON Lines file of a million labels, against one a tenth its size"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import verdict

READ = """
import collections, pathlib, sys
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions
with open_recording(pathlib.Path(sys.argv[1]), IngestOptions(pose=(0, 0, 0))) as recording:
    collections.deque(recording.numbered(), maxlen=0)
"""


def write(path: Path, moments: int) -> Path:
    """Five labels and a caption at each moment, in no order."""
    chance = random.Random(0)
    with path.open("w") as file:
        for time in chance.sample(range(moments), moments):
            labels = [f"thing {chance.randrange(50_000)}" for _ in range(5)]
            print(json.dumps({"type": "labels", "time": time, "labels": labels}), file=file)
            text = f"A corridor with {', '.join(labels)} along its wall."
            print(json.dumps({"type": "caption", "time": time, "text": text}), file=file)
    return path


def cost(path: Path) -> tuple[float, float]:
    """Seconds of processor time, and peak megabytes."""
    process = subprocess.Popen([sys.executable, "-c", READ, path], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        idle, small, large = (cost(write(Path(folder, f"{n}.jsonl"), n)) for n in (0, 20_000, 200_000))
    short, long = small[0] - idle[0], large[0] - idle[0]
    verdict(f"time, {long:.1f} s against {short:.1f} s", long / short, at_most=12)
    verdict(f"megabytes above the {idle[1]:.0f} of an empty file", large[1] - idle[1], at_most=100)
