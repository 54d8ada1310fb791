"""processor time and disk for a robot that sees the same things lap after lap, beside the release ec7cfeb"""

import argparse
import io
import json
import os
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks import stockroom
from benchmarks.timing import medians, processor_seconds, seconds, verdict
from waylog import Memory

RELEASE = "ec7cfeb"
PROJECT = Path(__file__).parents[1]
FRAMES, LONG_FRAMES = 3000, 100_000
SHORT_AGES = "--frames", "5m", "--inputs", "5m", "--mutations", "5m", "--sightings", "5m"
OLD_FRAME = 45
FRAMES_A_YEAR = 365 * 24 * 3600 // stockroom.FRAME_SECONDS


class Patrol(NamedTuple):
    """A JSON Lines file of poses and labels, and what the measurements need to know of it."""

    path: Path
    lines: int
    frames: int
    labels: int
    last_label: str
    last_poses: list[dict]
    old_poses: list[dict]
    """Five from near the start."""

    @classmethod
    def read(cls, path: Path) -> "Patrol":
        lines = frames = labels = 0
        last_label, poses, old = "", deque(maxlen=5), []
        with path.open() as file:
            for line in file:
                lines, event = lines + 1, json.loads(line.strip() or "{}")
                if event.get("type") == "pose":
                    poses.append({name: value for name, value in event.items() if name != "type"})
                    old = list(poses) if frames < OLD_FRAME else old
                elif event.get("type") == "labels":
                    frames, labels = frames + 1, labels + len(event["labels"])
                    for label in event["labels"][:1]:
                        last_label = label if isinstance(label, str) else label["text"]
        if not (labels and poses):
            sys.exit(f"{path} needs events of the types pose and labels.")
        return cls(path.resolve(), lines, frames, labels, last_label, list(poses), old)

    def part(self, path: Path, start: float, stop: float) -> "Patrol":
        """The lines between two shares of the file, as a file of their own."""
        with self.path.open() as whole, path.open("w") as file:
            file.writelines(islice(whole, int(start * self.lines), int(stop * self.lines)))
        return self.read(path)


def command(source: Path, home: Path, *arguments: object) -> float:
    """Run the `waylog` in a folder, and return the processor seconds of the whole process."""
    unwanted = ("WAYLOG_", "PYTHONDONTWRITEBYTECODE")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    words = [sys.executable, "-m", "waylog", "--home", home, *map(str, arguments)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(words, cwd=source, env=variables, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def opened(home: Path) -> Memory:
    return Memory(home, scope="default", kafka="", milvus="")


def kilobytes(folder: Path) -> float:
    """The size of the files in a folder. Snapshots share files by hard links, which count once."""
    sizes = {(status := file.stat()).st_ino: status.st_size for file in folder.rglob("*") if file.is_file()}
    return sum(sizes.values()) / 1000


def unpack_release(folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", RELEASE, "waylog"], cwd=PROJECT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"This benchmark needs a clone with the commit {RELEASE}.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def ingest(source: Path, home: Path, patrol: Patrol) -> float:
    shutil.rmtree(home, ignore_errors=True)
    spent = command(source, home, "ingest", patrol.path)
    if source == PROJECT:
        with opened(home) as memory:
            if (status := memory.status()).rejects or status.waiting:
                sys.exit(f"Not all of {patrol.path} was folded, so its figures would mislead: {status}")
    return spent


def against_release(patrol: Patrol, folder: Path, rounds: int) -> None:
    """Ingest and rebuild with both versions in turn. This leaves the project's home in `folder / "home"`."""
    sides = [(PROJECT, folder / "home"), (unpack_release(folder / "release"), folder / "release-home")]
    for source, home in sides:
        command(source, home, "--version")  # Python compiles the modules once.
    times = {"ingest": medians(*(partial(ingest, *side, patrol) for side in sides), rounds=rounds)}
    size, release_size = (kilobytes(home) / patrol.frames for _, home in sides)
    projections = kilobytes(folder / "home" / "projections") / patrol.frames
    times["rebuild"] = medians(*(partial(command, *side, "rebuild") for side in sides), rounds=rounds)
    for name, both in times.items():
        ours, release = (1000 * time / patrol.frames for time in both)
        print(f"  {name}: {ours:.2f} ms a frame, against {release:.2f}")
        verdict(f"{name}, against the release", ours / release, at_most=0.5)
    print(f"  disk: {size:.1f} KB a frame, {projections:.1f} of it projections, against {release_size:.1f}")
    verdict("KB a frame", size, at_most=15)


def routine(patrol: Patrol) -> dict[str, Callable[[Memory], object]]:
    """The work whose cost must not grow with history."""
    poses, old_poses = ([dict(pose) for pose in five] for five in (patrol.last_poses, patrol.old_poses))
    minute_ago = poses[-1]["time"] - 60

    def correct(five: list[dict], memory: Memory) -> None:
        for pose in five:
            pose["x"] += 0.01
        memory.correct(five)

    def history(memory: Memory) -> None:
        memory.history(memory.find(patrol.last_label).objects[0].id, last=20)

    return {
        "find, a minute in the past": lambda memory: memory.at(minute_ago).find(patrol.last_label),
        "status": Memory.status,
        "review": Memory.review,
        "changes of the last minute": lambda memory: memory.changes(minute_ago),
        "an object's last sightings": history,
        "correcting five poses": partial(correct, poses),
        "correcting five old poses": partial(correct, old_poses),
    }


def against_a_tenth(patrol: Patrol, folder: Path) -> None:
    """Compare the cost of routine work after the whole patrol with that after its first tenth."""
    tenth = patrol.part(folder / "tenth.jsonl", 0, 0.1)
    ingest(PROJECT, folder / "tenth", tenth)
    if not (folder / "home").exists():
        ingest(PROJECT, folder / "home", patrol)
    with opened(folder / "home") as long, opened(folder / "tenth") as short:
        for (name, on_long), on_short in zip(routine(patrol).items(), routine(tenth).values(), strict=True):
            works = partial(on_long, long), partial(on_short, short)
            whole, part = medians(*(partial(processor_seconds, work) for work in works), rounds=5)
            print(f"  {name}: {1000 * whole:.1f} ms, against {1000 * part:.1f} after a tenth")
            verdict(f"{name}, against a tenth", whole / part, at_most=2)


def with_retention(patrol: Patrol, folder: Path) -> None:
    """Measure how much a home grows in the second half of the patrol, when all routine soon expires."""
    home, sizes, spent = folder / "retention", [], 0.0
    command(PROJECT, home, "retention", *SHORT_AGES)
    for start in (0, 0.5):
        half = patrol.part(folder / "half.jsonl", start, start + 0.5)
        spent += command(PROJECT, home, "ingest", half.path)
        sizes.append(kilobytes(home))
    growth = (sizes[1] - sizes[0]) / half.frames
    command(PROJECT, home, "verify")
    print(f"  with {' '.join(SHORT_AGES)}: ingest {1000 * spent / patrol.frames:.2f} ms a frame")
    print(f"  its second half grew by {growth * FRAMES_A_YEAR / 1e6:.0f} GB a year")
    verdict("KB a frame with retention, in all", sizes[1] / patrol.frames, at_most=5)
    verdict("KB a frame with retention, once steady", growth, at_most=5)


def a_year(patrol: Patrol, folder: Path) -> None:
    """Work out a year's disk and rebuild time from a long patrol, and measure a restart after it."""
    home, years = folder / "home", patrol.frames / FRAMES_A_YEAR
    spent, size = ingest(PROJECT, home, patrol), kilobytes(home)
    print(f"  a year is {FRAMES_A_YEAR:,} frames, one every {stockroom.FRAME_SECONDS} s")
    print(f"  ingest: {1000 * spent / patrol.frames:.2f} ms a frame")
    print(f"  disk: {size / patrol.frames:.1f} KB a frame, or {size / years / 1e6:.0f} GB a year", flush=True)

    def restart(what: str) -> None:
        """Time a new process until it has folded one more pose."""
        pose = patrol.last_poses[-1]
        pose["time"] += stockroom.FRAME_SECONDS
        (more := folder / "more.jsonl").write_text(json.dumps({"type": "pose", **pose}))
        waited = seconds(lambda: command(PROJECT, home, "ingest", more))
        print(f"  restart {what}, until a new pose is folded: {waited:.1f} s by the clock", flush=True)

    restart("after a stop")
    spent = command(PROJECT, home, "rebuild")
    print(f"  rebuild: {1000 * spent / patrol.frames:.2f} ms a frame, or {spent / years / 3600:.1f} h a year")
    restart("after a rebuild")


def main(arguments: Sequence[str] = ()) -> None:
    parts = ["release", "retention", "history"]
    parser = argparse.ArgumentParser("python -m benchmarks.patrol", description=__doc__)
    parser.add_argument("--file", type=Path, help="JSON Lines of poses and labels, in place of the stockroom")
    parser.add_argument("--frames", type=int, help=f"of the stockroom [{FRAMES}, or {LONG_FRAMES} if long]")
    parser.add_argument("--rounds", type=int, default=1, help="of each command, to take the median")
    parser.add_argument("--only", choices=parts, action="append", help="a part of the table")
    parser.add_argument("--long", action="store_true", help="give a year's figures in place of the table")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as name:
        folder, frames = Path(name), options.frames or (LONG_FRAMES if options.long else FRAMES)
        patrol = Patrol.read(options.file or stockroom.write(folder / "patrol.jsonl", frames))
        print(f"  {patrol.frames:,} frames of {patrol.labels / patrol.frames:.0f} labels", flush=True)
        chosen = ["year"] if options.long else options.only or parts
        if "release" in chosen:
            against_release(patrol, folder, options.rounds)
        if "retention" in chosen:
            with_retention(patrol, folder)
        if "history" in chosen:
            against_a_tenth(patrol, folder)
        if "year" in chosen:
            a_year(patrol, folder)


if __name__ == "__main__":
    main(sys.argv[1:])
