"""Spoils small recordings at random, and follows each as far as the fold. Only a `WaylogError` may stop one.

python -m tools.fuzz values 0 10000
"""

import gzip
import hashlib
import io
import json
import logging
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from random import Random
from types import SimpleNamespace

import av
import numpy as np
from msgspec.structs import replace
from PIL import Image

from tools import bags, camera_messages
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions
from waylog.errors import WaylogError
from waylog.models.vision import NO_MODEL, VisionModels
from waylog.processors.perceiver import Perceiver
from waylog.processors.validation import validate_input
from waylog.projections.fold import Projection
from waylog.projections.store.tables import TableStore
from waylog.schemas.codec import codec
from waylog.schemas.events import TextEvent
from waylog.schemas.fields import DEFAULT_DIMENSIONS
from waylog.schemas.ledger import Entry
from waylog.topics.catalogue import Topic
from waylog.topics.log import OutgoingRecord, Record

EVENTS = Path(__file__).with_name("fuzz-events.jsonl")
NUMBERS = [0, -1, 1, 1e-9, 5e-324, 1e9, -1e9, 9e10, 1e308, 2**31, 2**53, 2**64, 10**400]
OTHERS = [
    None,
    True,
    "",
    " ",
    "*",
    "nan",
    "\0",
    "\ud800",
    "{",
    "{0.x}",
    "x" * 300,
    [],
    {},
    [[]],
    {"\udc00": "AA=="},
]
WORDS = [
    b"\0" * 8,
    b"\xff" * 4,
    b"\xff" * 8,
    b"\xff\xff\xff\x7f",
    b"\0\0\0\0\0\0\xf8\x7f",
    b"\0\0\0\0\0\0\xe0\x7f",
]
ONE_PARTITION = SimpleNamespace(partitions_with=lambda topic, scope: [0])


def spoiled_bytes(data: bytes, chance: Random) -> bytes:
    for _ in range(chance.choice((1, 1, 2, 8))):
        at = chance.randrange(len(data) + 1)
        word = chance.choice([*WORDS, *(chance.randbytes(1) for _ in WORDS)])
        head, tail = data[:at], data[at + len(word) :]
        data = chance.choices([head + word + tail, head + tail, head], (18, 1, 1))[0]
    return data


def spoiled_value(value: object, chance: Random) -> object:
    if isinstance(value, dict | list) and value and chance.random() < 0.93:
        copy = value.copy()
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy[key] = spoiled_value(value[key], chance)
        return copy
    return chance.choice(NUMBERS if isinstance(value, int | float) else [*OTHERS, "cup", "bowl", 1])


def fold(messages: Iterable[OutgoingRecord]) -> None:
    """What the processors do, without a log or a model."""
    projection, perceiver = (
        Projection(TableStore(), "s"),
        Perceiver(ONE_PARTITION, VisionModels(NO_MODEL, NO_MODEL), open_view=None),
    )
    for offset, message in enumerate(messages):
        record = Record(message.topic, 0, offset, "s", message.value)
        for each in perceiver.process([record]) if record.topic is Topic.FRAMES else [message]:
            event = validate_input(record._replace(topic=each.topic, value=each.value), ONE_PARTITION).event
            if isinstance(event, TextEvent):
                vectors = {
                    text: hashlib.shake_128(text.encode()).digest(DEFAULT_DIMENSIONS) for text in event.texts
                }
                event = replace(event, vectors=vectors)
            entry = codec.decode(codec.encode(Entry(event, record.ref, 0.0)), Entry)
            for output in projection.fold(entry, offset):
                codec.encode(output)
    projection.digest()


def messages_of(data: bytes, name: str) -> list[OutgoingRecord]:
    with tempfile.TemporaryDirectory() as folder, suppress(WaylogError):
        Path(folder, name).write_bytes(data)
        Image.new("RGB", (64, 48), "red").save(Path(folder, "rgb.png"))
        Image.new("I;16", (64, 48), 2000).save(Path(folder, "depth.png"))
        intrinsics = (50, 50, 32, 24) if name in ("associations.txt", "spoiled.jpg") else None
        options = IngestOptions(every=0, pose=(0, 0, 0), intrinsics=intrinsics)
        with open_recording(Path(folder, name), options) as recording:
            return [OutgoingRecord.of("s", event) for event in recording.numbered()]
    return []


@cache
def samples(target: str) -> list[bytes]:
    if target == "json":
        events, lines = list(map(json.loads, EVENTS.read_bytes().splitlines())), EVENTS.read_bytes()
        indented = "\n".join(json.dumps(each, indent=1) for each in events)
        return [lines, gzip.compress(lines, mtime=0), json.dumps(events).encode(), indented.encode()]
    if target == "trajectory":
        poses = [bags.odom_base(second) for second in range(6)]
        tum = [[second, *pose.placement] for second, pose in enumerate(poses)]
        kitti = [np.column_stack(pose).ravel() for pose in poses]
        forms = (tum, " ", ""), (tum, ",", "time[s],x,y,z,qx,qy,qz,qw\n"), (kitti, " ", "# KITTI\n")
        return [
            (top + "\n".join(mark.join(map(str, row)) for row in rows)).encode() for rows, mark, top in forms
        ]
    if target == "list":
        return [
            b"# colour\n1.5 rgb.png\n2500 rgb.png\n",
            b"1.5 rgb.png 1.6 depth.png\n3;depth.png;3;rgb.png\n",
        ]
    if target == "photo":
        return [_photo(orientation) for orientation in (3, 6, 7)]
    if target == "video":
        return [_video(*each) for each in (("mp4", "mpeg4"), ("matroska", "mjpeg"), ("mpegts", "mpeg2video"))]
    kinds = ("ros1", None), ("ros1", "LZ4"), ("mcap", None), ("mcap", "STORAGE"), ("sqlite3", None)
    return [_bag(*each) for each in kinds]


def _bag(kind: str, compression: str | None) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        messages = bags.drive(1, ros1=kind == "ros1", width=8, odometry_hz=4)
        path = bags.write(Path(folder, "b.bag"), messages, kind, compression)
        return (path if kind == "ros1" else next(path.glob("b.*"))).read_bytes()


def _photo(orientation: int) -> bytes:
    exif = Image.Exif()
    exif[0x0112], exif[0x8769] = orientation, {0x9003: "2026:03:01 14:30:00", 0x9011: "+01:00"}
    Image.new("RGB", (16, 8), "red").save(buffer := io.BytesIO(), "JPEG", exif=exif)
    return buffer.getvalue()


def _video(container: str, encoder: str) -> bytes:
    with av.open(buffer := io.BytesIO(), "w", container) as video:
        layout = "yuvj420p" if encoder == "mjpeg" else "yuv420p"
        stream = video.add_stream(encoder, rate=25, width=32, height=32, pix_fmt=layout)
        for shade in range(12):
            pixels = np.full((32, 32, 3), 20 * shade, np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        video.mux(stream.encode(None))
    return buffer.getvalue()


def _files(target: str, name: str) -> Callable[[Random], list[OutgoingRecord]]:
    return lambda chance: messages_of(spoiled_bytes(chance.choice(samples(target)), chance), name)


def _values(chance: Random) -> list[OutgoingRecord]:
    events = map(json.loads, EVENTS.read_bytes().splitlines())
    lines = (json.dumps(spoiled_value(each, chance) if chance.random() < 0.3 else each) for each in events)
    return messages_of("\n".join(lines).encode(), "spoiled.jsonl")


def _records(chance: Random) -> list[OutgoingRecord]:
    return [
        each._replace(value=spoiled_bytes(each.value, chance)) if chance.random() < 0.3 else each
        for each in messages_of(EVENTS.read_bytes(), "whole.jsonl")
    ]


camera_drives = cache(camera_messages.every_kind)


def _cameras(chance: Random) -> list[OutgoingRecord]:
    """Spoil some messages of a whole bag. The first of each topic gives the topic its type."""
    store, drive = camera_messages.CameraMessages().store, chance.choice(camera_drives())
    spoiled = list(drive[:6])
    for topic, time, message in drive[6:]:
        data = bytes(store.serialize_cdr(message, message.__msgtype__))
        is_spoiled = topic != "/tf" and chance.random() < 0.5
        spoiled.append((topic, time, spoiled_bytes(data, chance) if is_spoiled else data))
    if chance.random() < 0.5:  # Then the survey meets the spoiled ones.
        spoiled[:6] = [
            (topic, time + 9 * (topic[:3] != "/tf"), message) for topic, time, message in drive[:6]
        ]
    with tempfile.TemporaryDirectory() as folder:
        return messages_of(
            (bags.write(Path(folder, "b"), spoiled, store=store) / "b.mcap").read_bytes(), "b.mcap"
        )


TARGETS = {
    "camera": _cameras,
    "json": _files("json", "spoiled.jsonl"),
    "bag": _files("bag", "spoiled.bag"),
    "video": _files("video", "spoiled.mp4"),
    "trajectory": _files("trajectory", "spoiled.txt"),
    "list": _files("list", "associations.txt"),
    "photo": _files("photo", "spoiled.jpg"),
    "values": _values,
    "codec": _records,
}


def main(target: str, first: str, stop: str) -> None:
    """Prints each place that raises once, with a seed that reaches it."""
    logging.disable()
    places = set()
    for seed in range(int(first), int(stop)):
        try:
            fold(TARGETS[target](Random(seed)))
        except Exception as error:
            if (place := traceback.extract_tb(error.__traceback__)[-1][:3]) not in places:
                places.add(place)
                print(f"Seed {seed}: {''.join(traceback.format_exception(error, limit=-4))}", flush=True)
    sys.exit(bool(places))


if __name__ == "__main__":
    main(*sys.argv[1:])
