"""warm answers about 100,000 located objects, against the same about 1,000"""

import json
import math
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import medians, processor_seconds, seconds, verdict
from waylog import Memory

SMALL, LARGE = 1_000, 100_000
KINDS = "table", "red chair", "blue chair", "crate", "ladder", "pallet", "barrel", "shelf", "trolley"
A_BAY, BAY_METRES, START = len(KINDS) + 1, 12.0, 1_700_000_000
QUESTIONS = (
    "Where is the kettle?",
    "Where is the giraffe?",
    "Where is the nearest ladder?",
    "Where is the red chair nearest to the kettle?",
    "Is there a cup on a table?",
    "Is the kettle in the canteen?",
    "What is in the canteen?",
    "What is on the table in the canteen?",
    "When did you last see a barrel?",
    "What did you see in the last minute?",
    "What is missing?",
    "How many chairs are there?",
    "How many chairs are in the canteen?",
    "How far is the kettle from the nearest crate?",
)
WHOLE_READS = "How many cups are on a table?", "Where is the farthest ladder?", "What is new?"
"""These must test every object of their kind."""
NONSENSE = "where is the " * 76, "x" * 1000, "qzv wkp " * 25, "on the table " * 19


def events(objects: int) -> Iterator[dict]:
    """Yield a pose and labels for each bay of a square. It has one of each kind, and a cup on its table."""
    bays = objects // A_BAY
    for bay in range(bays):
        x, y = (BAY_METRES * each for each in divmod(bay, math.isqrt(bays)))
        labels = [
            {"text": kind, "position": [x + 2 * (n % 3 - 1), y + 2 * (n // 3 - 1), 0.4], "extent": [0.8] * 3}
            for n, kind in enumerate(KINDS)
        ]
        labels.append(
            {"text": "cup" if bay else "kettle", "position": [x - 2, y - 2, 0.85], "extent": [0.1] * 3}
        )
        yield {"type": "pose", "time": START + 5 * bay, "x": x + 3, "y": y + 3}
        yield {"type": "labels", "time": START + 5 * bay, "labels": labels}


def warehouse(folder: Path, objects: int) -> Memory:
    (path := folder / f"{objects}.jsonl").write_text("\n".join(map(json.dumps, events(objects))))
    memory = Memory(folder / str(objects), kafka="", milvus="")
    memory.ingest(path)
    memory.name_place("canteen", centre=(0, 0), radius=5)
    return memory


def ratio(small: Memory, large: Memory, question: str, rounds: int) -> float:
    assert all(memory.ask(question).understood for memory in (small, large)), question
    asks = (partial(processor_seconds, partial(memory.ask, question)) for memory in (small, large))
    few, many = medians(*asks, rounds=rounds)
    print(f"  {question} {1000 * many:.1f} ms against {1000 * few:.1f} ms")
    return many / few


def compare(small: Memory, large: Memory) -> None:
    ratios = [ratio(small, large, question, rounds=9) for question in QUESTIONS]
    verdict("the median ratio", statistics.median(ratios), at_most=5)
    verdict("the greatest ratio", max(ratios), at_most=5)
    ratios = [ratio(small, large, question, rounds=1) for question in WHOLE_READS]
    verdict("the greatest where a whole kind is read", max(ratios), at_most=5)
    counts = [large.ask(f"How many {kind} are there?").count for kind in ("chairs", "things")]
    counts.append(large.ask(WHOLE_READS[0]).count)
    assert counts == [2 * LARGE // A_BAY, LARGE, LARGE // A_BAY - 1], counts
    print(f"  the counts are exact: {counts}")
    slowest = max(seconds(partial(large.ask, text)) for text in NONSENSE)
    print(f"  the slowest reply to nonsense: {1000 * slowest:.0f} ms")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        warehouse(Path(folder), SMALL) as small,
        warehouse(Path(folder), LARGE) as large,
    ):
        compare(small, large)
