"""reading a bag, against a bare rosbags pass over its topics, and the memory to ingest a longer one"""

import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image
from rosbags.highlevel import AnyReader

from benchmarks.timing import medians, verdict
from tools import bags
from tools.camera_messages import video_packets
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions

VIDEO = f"{bags.COLOUR}/h264"
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def textured(width: int) -> tuple[np.ndarray, np.ndarray]:
    """Blotches with a sensor's noise, which cost as much to compress as a real scene."""
    random, size = np.random.default_rng(0), (width, width * 3 // 4)
    blotches = np.asarray(Image.fromarray(random.integers(20, 230, (24, 32, 3), np.uint8)).resize(size))
    colour = (blotches + random.integers(0, 8, blotches.shape)).astype(np.uint8)
    return colour, (blotches[..., 0] * 15.0 + random.integers(0, 6, blotches.shape[:2])).astype(np.uint16)


def drive(seconds: int, width: int, *, video: bool = False, **options: Any) -> Iterator[Any]:
    """A drive whose colour is raw, or else H.264 of a panning view, with a keyframe in every 30 pictures."""
    pictures, make = textured(width), bags.Messages()
    panned = [np.roll(pictures[0], 2 * step, axis=1) for step in range(30)]
    packets = cycle(video_packets(panned, keyframes=30) if video else ())
    for topic, received, message in bags.drive(seconds, width=width, pictures=pictures, **options):
        if video and topic == bags.COLOUR:
            data = np.frombuffer(next(packets)[1], np.uint8)
            yield VIDEO, received, make.make("sensor_msgs/CompressedImage", message.header, "h264", data)
        else:
            yield topic, received, message


def bare(path: Path) -> None:
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_count = 1
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            if connection.topic == VIDEO:
                decoder.decode(av.Packet(message.data.tobytes()))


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
    # A process starts with its parent's peak, so a small one stands in between.
    measured = subprocess.run([sys.executable, "-c", PEAK, *command], capture_output=True, check=True)
    return int(measured.stdout) / 1024


def main() -> None:
    cases: list[tuple[str, str, str | None, dict[str, Any]]] = [
        ("mcap", "mcap", None, {}),
        ("mcap with zstd", "mcap", "STORAGE", {}),
        ("sqlite3", "sqlite3", None, {}),
        ("ros1", "ros1", None, {"ros1": True}),
        ("mcap with a localiser from 40 s", "mcap", None, {"map_from": 40}),
        ("mcap with H.264", "mcap", None, {"video": True}),
    ]
    for name, kind, compression, options in cases:
        with tempfile.TemporaryDirectory() as folder:
            messages = drive(60, 640, camera_hz=30, odometry_hz=100, **options)
            path = bags.write(Path(folder, "b.bag" if kind == "ros1" else "b"), messages, kind, compression)
            passes = (partial(processor_seconds, read, path) for read in (bare, waylog))
            theirs, ours = medians(*passes, rounds=7)
        verdict(f"{name}, {ours:.1f} s against {theirs:.1f} s", ours / theirs, at_most=1.5)
    for name, is_late_video in (("peak memory", False), ("with H.264 and a late localiser", True)):
        peaks = []
        for seconds in (200, 2000):
            with tempfile.TemporaryDirectory() as folder:
                map_from = 0.9 * seconds * is_late_video
                messages = drive(seconds, 320, video=is_late_video, camera_hz=1, map_from=map_from)
                peaks.append(peak_megabytes(bags.write(Path(folder, "b"), messages)))
        short, long = peaks
        verdict(f"{name}, {long:.0f} MB against {short:.0f} MB", long / short, at_most=1.2)
