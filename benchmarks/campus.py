"""100,000 objects, a million sightings and 200,000 captions: ingest, searches and rebuild"""

import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.generated import OBJECTS, START, Campus, embed, standing_in
from benchmarks.timing import medians, processor_seconds, seconds, verdict
from waylog import Memory
from waylog.processors.follower import read_entry
from waylog.projections.store.vectors import cosines
from waylog.queries.milvus import MilvusIndex
from waylog.queries.text_search import by_descending_cosine
from waylog.topics.catalogue import Topic

DRIVE_OBJECTS, DRIVE_ROUNDS = 4_000, 1
"""800 frames, as many as the longest drive of NaVQA has."""
LIMIT, ROUNDS, BATCH, MOST_MEGABYTES = 10, 9, 10, 600


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def waylog(home: Path, *arguments: object) -> Cost:
    """Of a new process: its processor time and its peak memory."""
    command = [sys.executable, "-m", "benchmarks.generated", "--home", home, "--kafka", "", *arguments]
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(home.parent / "bytecode")}
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=os.environ | cached)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def megabytes_on_disk(home: Path) -> float:
    return sum({(stat := each.stat()).st_ino: stat.st_size for each in home.rglob("*")}.values()) / 2**20


def ingest(folder: Path, name: str, campus: Campus, **rounds: int) -> Cost:
    return waylog(folder / name, "ingest", campus.write(folder / f"{name}.jsonl", **rounds))


def scaling(folder: Path, campus: Campus) -> None:
    costs = ingest(folder, "tenth", Campus(OBJECTS // 10)), ingest(folder, "campus", campus)
    sizes = [megabytes_on_disk(folder / name) for name in ("tenth", "campus")]
    for name, cost, size in zip(("a tenth", "the campus"), costs, sizes, strict=True):
        print(f"  ingest of {name}: {cost.seconds:.0f} s, {size:,.0f} MB on disk")
    verdict("time, at ten times the input", costs[1].seconds / costs[0].seconds, at_most=12)
    verdict("disk, at ten times the input", sizes[1] / sizes[0], at_most=12)
    verdict("peak MB to ingest", costs[1].megabytes, at_most=MOST_MEGABYTES)


def cold(folder: Path, campus: Campus) -> None:
    ingest(folder, "drive", drive := Campus(DRIVE_OBJECTS), rounds=DRIVE_ROUNDS)
    small, large = medians(
        lambda: waylog(folder / "drive", "find", drive.labels[0]).seconds,
        lambda: waylog(folder / "campus", "find", campus.labels[0]).seconds,
        rounds=7,
    )
    print(f"  cold find: {large:.2f} s on the campus, {small:.2f} s on one drive")
    verdict("cold find, over that on one drive", large / small, at_most=1.5)
    label = campus.labels[1]
    queries = (
        ["find", label],
        ["near", 9, 9],
        ["when", START],
        ["captions", label],
        ["ask", f"Where is {label}?"],
    )
    costs = {query[0]: waylog(folder / "campus", *query) for query in queries}
    print(
        "  "
        + ", ".join(
            f"{name} {cost.seconds:.1f} s and {cost.megabytes:.0f} MB" for name, cost in costs.items()
        )
    )
    verdict("peak MB to query", max(cost.megabytes for cost in costs.values()), at_most=MOST_MEGABYTES)


def race(name: str, draw: Callable[[], tuple], ours: Callable, theirs: Callable, *, at_least: float) -> None:
    """Both sides get the same queries, each once."""
    batches = [[draw() for _ in range(BATCH)] for _ in range(ROUNDS)]

    def timer(search: Callable) -> Callable[[], float]:
        remaining = iter(batches)
        return lambda: seconds(lambda: [search(*query) for query in next(remaining)]) / BATCH

    mine, other = medians(timer(ours), timer(theirs), rounds=ROUNDS)
    print(f"  {name}: {mine * 1000:.2f} ms against {other * 1000:.1f} ms")
    verdict(f"{name}, times faster", other / mine, at_least=at_least)


def searches(memory: Memory, campus: Campus) -> None:
    plain, chance = campus.plain(), random.Random(1)
    for name, draw, ours, theirs in (
        ("label search", lambda: (chance.choice(campus.labels),), memory.find, plain.by_label),
        (
            "position search",
            lambda: campus.position(chance.randrange(len(campus.sites))),
            memory.near,
            plain.by_position,
        ),
        ("time search", lambda: (chance.uniform(START, campus.time),), memory.when, plain.by_time),
    ):
        race(name, draw, ours, lambda *query, theirs=theirs: theirs(*query, LIMIT), at_least=50)


def captions(memory: Memory, campus: Campus, folder: Path) -> None:
    """Each filter keeps a tenth of the time. Milvus gives only its nearest, with no wording checked."""
    chance, tenth = random.Random(2), (campus.time - START) / 10

    def draw() -> tuple[str, float, float]:
        return chance.choice(campus.labels), (since := START + chance.uniform(0, 9) * tenth), since + tenth

    with (
        closing(MilvusIndex(str(folder / "milvus.db"), None, "campus")) as milvus,
        memory._handle.view() as projection,
    ):
        owned, index = milvus.catch_up(memory.scope, projection), projection.captions.texts

        def theirs(text: str, since: float, until: float) -> list[tuple[int, float]]:
            return milvus.nearest(*embed([text]), [owned, f"time >= {since} and time <= {until}"], LIMIT)

        def ours(text: str, since: float, until: float) -> object:
            return memory.captions(text, since=since, until=until)

        race("caption search, against Milvus Lite", draw, ours, theirs, at_least=1)
        exact = 0
        for text, since, until in (draw() for _ in range(ROUNDS)):
            texts = [caption.text for caption in projection.captions.between(since, until)]
            truth = -np.sort(-cosines(embed([text]), embed(texts))[0])[:LIMIT]
            found = by_descending_cosine(index, index.cosines(*embed([text]), since, until))
            exact += np.allclose(truth, [next(found).cosine for _ in truth], rtol=0, atol=1e-12)
        verdict(f"of {ROUNDS} searches, equal to a pass over every caption", exact, at_least=ROUNDS)


def rebuild(memory: Memory) -> None:
    def decode() -> None:
        for record in memory._handle.log.read(Topic.LEDGER, 0):
            read_entry(record)

    before, rebuilt, after = map(processor_seconds, (decode, memory.rebuild, decode))
    print(f"  rebuild: {rebuilt:.0f} s; reading and decoding: {before:.1f} s before it, {after:.1f} s after")
    verdict("rebuild, over reading and decoding", 2 * rebuilt / (before + after), at_most=10)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, standing_in():
        folder, campus = Path(name), Campus()
        scaling(folder, campus)
        cold(folder, campus)
        with Memory(folder / "campus", kafka="", milvus="") as memory:
            searches(memory, campus)
            captions(memory, campus, folder)
            rebuild(memory)
