"""a warm answer on a 28-minute drive, against the 24 s of EmbodiedLGR's agent"""

import os
import statistics
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import seconds, verdict
from waylog import Memory
from waylog.evaluation.navqa.dataset import load_drives

SEQUENCE = "16"
PAPER_SECONDS = 23.73


def main() -> None:
    folder = Path(os.environ.get("WAYLOG_TEST_DATA", "../shared/data"), "navqa")
    if not (folder / SEQUENCE).exists():
        print(f"  not run: set WAYLOG_TEST_DATA to the folder that holds navqa/{SEQUENCE}")
        return
    [drive] = (each for each in load_drives(folder) if each.sequence == SEQUENCE)
    with tempfile.TemporaryDirectory() as home, Memory(home, kafka="", milvus="") as memory:
        memory.ingest(drive.captions["large"])
        first = seconds(partial(memory.ask, "Where is the door?"))
        # Each question is asked once, so its words have yet to be embedded.
        taken = [
            seconds(partial(memory.ask, text)) for text in dict.fromkeys(c.question for c in drive.cases)
        ]
    median = statistics.median(taken)
    print(f"  first answer: {1000 * first:.0f} ms")
    print(f"  {len(taken)} more: median {1000 * median:.0f} ms, slowest {1000 * max(taken):.0f} ms")
    verdict("per cent of the paper's time", 100 * median / PAPER_SECONDS, at_most=1)
