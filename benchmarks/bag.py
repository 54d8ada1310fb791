"""reading a bag, against a bare rosbags pass over its topics, and the memory to ingest a longer one"""

import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from rosbags.highlevel import AnyReader

from benchmarks.timing import medians, verdict
from tools import bags
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions


def textured(width: int) -> tuple[np.ndarray, np.ndarray]:
    """Blotches with a sensor's noise, which cost as much to compress as a real scene."""
    random, size = np.random.default_rng(0), (width, width * 3 // 4)
    blotches = np.asarray(Image.fromarray(random.integers(20, 230, (24, 32, 3), np.uint8)).resize(size))
    colour = (blotches + random.integers(0, 8, blotches.shape)).astype(np.uint8)
    return colour, (blotches[..., 0] * 15.0 + random.integers(0, 6, blotches.shape[:2])).astype(np.uint16)


def bare(path: Path) -> None:
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)


def waylog(path: Path) -> None:
    with open_recording(path, IngestOptions()) as recording:
        deque(recording.events, maxlen=0)


def processor_seconds(read: Callable[[Path], None], path: Path) -> float:
    start = time.process_time()
    read(path)
    return time.process_time() - start


def peak_megabytes(path: Path) -> float:
    blind = "--detector", "none", "--captioner", "none", "--every", "0"
    place = "--home", f"{path}-home", "--kafka", ""
    command = [sys.executable, "-m", "waylog", "ingest", path, *place, *blind]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for kind, compression in (("mcap", None), ("mcap", "STORAGE"), ("sqlite3", None), ("ros1", None)):
            messages = bags.drive(
                60, ros1=kind == "ros1", width=640, camera_hz=30, odometry_hz=100, pictures=textured(640)
            )
            with tempfile.TemporaryDirectory(dir=folder) as own:
                path = bags.write(Path(own, "b.bag" if kind == "ros1" else "b"), messages, kind, compression)
                passes = (partial(processor_seconds, read, path) for read in (bare, waylog))
                theirs, ours = medians(*passes, rounds=7)
            name = f"{kind}{' with zstd' if compression else ''}, {ours:.1f} s against {theirs:.1f} s"
            verdict(name, ours / theirs, at_most=1.5)
        short, long = (
            peak_megabytes(
                bags.write(Path(folder, str(n)), bags.drive(n, camera_hz=1, pictures=textured(320)))
            )
            for n in (200, 2000)
        )
        verdict(f"peak memory, {long:.0f} MB against {short:.0f} MB", long / short, at_most=1.2)
