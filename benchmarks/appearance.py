"""appearance: embedding a room against detecting in it, and searching 100,000 crops against a bare scan"""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from PIL import Image

from benchmarks.timing import medians, processor_seconds, seconds, verdict
from waylog import Memory
from waylog.errors import UnavailableError
from waylog.models.embedding import quantise
from waylog.models.image_embedding import DEFAULT_IMAGE_EMBEDDER, REFERENCE_WORDS, ImageEmbedder
from waylog.projections.store.vectors import to_matrix
from waylog.schemas.fields import UNNAMED
from waylog.topics.catalogue import Topic

KITCHEN = "rooms/kitchen"
DETECTOR, DETECTED_FRAMES = "facebook/detr-resnet-50", 8
SECONDS_BETWEEN_VISITS = 600

CROPS, ROOM_CROPS, ROOM_METRES = 100_000, 700, 5.0
CROPS_A_THING, THINGS_A_FRAME, NAMED_EVERY = 2, 175, 10
"""One thing in ten has a label. The others are regions."""
LABELS = "chair", "cup", "book", "bottle", "bowl", "laptop", "sink", "dining table", "keyboard", "tv"
QUERIES = "cup", "white mug", "game controller", "something to drink coffee from", "fire extinguisher"
COMMON_WEIGHT, KIND_WEIGHT, THING_WEIGHT, CROP_WEIGHT, WORD_WEIGHT = 0.75, 0.4, 0.4, 0.3, 0.2
"""A vector's parts. Two crops have a cosine of about 0.55, and of 0.9 if they are of one thing."""


class Cost(NamedTuple):
    seconds: float
    ledger_bytes: int


def open_memory(home: Path) -> Memory:
    return Memory(home, kafka="", milvus="")


def write_visit(room: Path, path: Path, delay: float) -> Path:
    """Write a room's recording with later times."""
    with path.open("w") as file:
        for frame in map(json.loads, (room / "frames.jsonl").read_text().splitlines()):
            images = {name: str(room.absolute() / frame[name]) for name in ("image", "depth")}
            print(json.dumps({**frame, **images, "time": frame["time"] + delay}), file=file)
    return path


def visit(home: Path, recording: Path, model: str) -> Cost:
    """Ingest a recording in a new `Memory`, whose models are loaded before it is timed."""
    with open_memory(home) as memory:
        components, log = memory._handle.components, memory._handle.log
        components.embed(["loaded"])
        if model != "none":
            loading = seconds(partial(components._models.image_embedder, model, is_needed=True))
            print(f"  loading {model}: {loading:.1f} s")
        start = log.end(Topic.LEDGER, 0)
        ingest = partial(memory.ingest, recording, every=0, captioner="none", image_embedder=model)
        taken = processor_seconds(ingest)
        return Cost(taken, sum(len(record.value) for record in log.read(Topic.LEDGER, 0, start)))


def added_by_appearance(folder: Path, recording: Path) -> Cost:
    """Return what a visit costs with appearance, less what it costs without."""
    plain = visit(folder / "plain", recording, "none")
    whole = visit(folder / "embedded", recording, DEFAULT_IMAGE_EMBEDDER)
    print(
        f"  {recording.stem} visit: {whole.seconds:.1f} s and {whole.ledger_bytes:,} bytes of ledger, "
        f"against {plain.seconds:.1f} s and {plain.ledger_bytes:,} without appearance"
    )
    return Cost(whole.seconds - plain.seconds, whole.ledger_bytes - plain.ledger_bytes)


def detection_seconds(recording: Path) -> float:
    """Return the detector's time for a recording, from a sample of its frames. Each costs it the same."""
    from waylog.models.vision import VisionModels

    paths = [json.loads(line)["image"] for line in recording.read_text().splitlines()]
    pictures = [Image.open(path).convert("RGB") for path in paths[:: math.ceil(len(paths) / DETECTED_FRAMES)]]
    load = partial(VisionModels().detector, DETECTOR)
    print(f"  loading {DETECTOR}, and torch: {seconds(load):.1f} s")
    load().detect(pictures[:1])
    a_frame = processor_seconds(lambda: [load().detect([picture]) for picture in pictures]) / len(pictures)
    print(f"  detection: {a_frame:.2f} s a frame, on {len(pictures)} of the {len(paths)} frames")
    return a_frame * len(paths)


def visits(folder: Path, room: Path) -> None:
    recording = write_visit(room, folder / "first.jsonl", 0)
    detection, first = detection_seconds(recording), added_by_appearance(folder, recording)
    second = added_by_appearance(folder, write_visit(room, folder / "second.jsonl", SECONDS_BETWEEN_VISITS))
    verdict("appearance on a first visit, over detection", first.seconds / detection, at_most=2)
    verdict("its time on a second visit, over the first", second.seconds / first.seconds, at_most=0.2)
    verdict("its bytes, likewise", second.ledger_bytes / first.ledger_bytes, at_most=0.2)


def split(numbers: range, size: int) -> list[range]:
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


class Building:
    """A square of rooms that are as full of crops as the kitchen is.

    The vectors cluster by kind and by thing. Each kind leans to a word's vector, so a search has matches.
    """

    def __init__(self, model: ImageEmbedder, crops: int = CROPS) -> None:
        self._chance, count = np.random.default_rng(0), crops // CROPS_A_THING
        self._words = [*LABELS, *REFERENCE_WORDS.read_text().splitlines()]
        words = to_matrix([*map(model.embed_text, LABELS), *model.references.words]).astype(np.float32)
        words -= words.mean(axis=0)
        self._dimensions = words.shape[1]
        self._kinds = self._chance.integers(len(LABELS), len(words), count)
        self._kinds[::NAMED_EVERY] %= len(LABELS)
        kinds = COMMON_WEIGHT * self._directions(1) + KIND_WEIGHT * self._directions(len(words))
        kinds += WORD_WEIGHT * words / np.linalg.norm(words, axis=1, keepdims=True)
        things = kinds[self._kinds] + THING_WEIGHT * self._directions(count)
        views = (things + CROP_WEIGHT * self._directions(count) for _ in range(CROPS_A_THING))
        self.vectors = [quantise(view) for view in views]
        """Each thing's vector, for each view of it."""
        self._colours = self._chance.integers(0, 256, (count, 6), np.uint8)
        self._offsets = self._chance.uniform(0, (ROOM_METRES, ROOM_METRES, 2), (count, 3))

    def write(self, path: Path, *, appearance: bool) -> Path:
        """Write the building's events. Without appearance, they have the same labels and no regions."""
        path.write_bytes(msgspec.json.Encoder().encode_lines(self._events(appearance)))
        return path

    def _events(self, appearance: bool) -> Iterator[dict]:
        """Yield a pose and an observation for each frame. A room is seen from opposite walls."""
        rooms = split(range(len(self._kinds)), ROOM_CROPS // CROPS_A_THING)
        side, time = math.ceil(math.sqrt(len(rooms))), 1_700_000_000
        for number, things in enumerate(rooms):
            corner = ROOM_METRES * np.array([*divmod(number, side), 0])
            for view in range(CROPS_A_THING):
                x, y, z = (corner + np.array([ROOM_METRES * view, ROOM_METRES / 2, 1])).tolist()
                for seen in split(things, THINGS_A_FRAME):
                    labels = [self._label(thing, corner, view if appearance else None) for thing in seen]
                    event = {"labels": [label for label in labels if label["text"] != UNNAMED]}
                    if appearance:
                        event["regions"] = [label for label in labels if label["text"] == UNNAMED]
                        event["image_model"] = DEFAULT_IMAGE_EMBEDDER
                    time += 1
                    yield {"type": "pose", "time": time, "x": x, "y": y}
                    yield {"type": "labels", "time": time, "camera_pose": [x, y, z, 0, 0, 0, 1], **event}

    def _label(self, thing: int, corner: np.ndarray, view: int | None) -> dict:
        text = UNNAMED if thing % NAMED_EVERY else self._words[self._kinds[thing]]
        label = {"text": text, "position": (corner + self._offsets[thing]).round(3).tolist(), "size": 0.2}
        if view is not None:
            colours = self._colours[thing].tobytes()
            label["appearance"] = {"vector": self.vectors[view][thing], "colours": colours, "quality": 0.5}
        return label

    def _directions(self, count: int) -> np.ndarray:
        """Return random vectors of about unit length."""
        shape = count, self._dimensions
        return self._chance.standard_normal(shape, np.float32) / math.sqrt(self._dimensions)


def warm(home: Path, building: Building, model: ImageEmbedder) -> None:
    matrix = to_matrix([vector for view in building.vectors for vector in view]).astype(np.float32)
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)

    def scan(query: np.ndarray) -> np.ndarray:
        return np.argpartition(matrix @ query, -10)[-10:]

    with open_memory(home) as memory:
        with memory._handle.view() as view:
            print(f"  {len(view.map.crops):,} crops are stored")
            assert len(view.map.crops) == len(matrix)
        ratios = []
        for text in QUERIES:
            found = memory.find(text)  # The text's embedding is kept from here on.
            assert not found.left_out, found.left_out
            query = np.frombuffer(model.embed_text(text), np.int8).astype(np.float32)
            ours, bare = medians(
                partial(seconds, partial(memory.find, text)), partial(seconds, partial(scan, query)), rounds=9
            )
            print(f"  {text!r}: {1000 * ours:.0f} ms against {1000 * bare:.0f} ms, {len(found.objects)} sure")
            ratios.append(ours / bare)
    verdict("the slowest warm find, over a bare scan", max(ratios), at_most=3)


def cold(home: Path, plain_home: Path) -> None:
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(home.parent / "bytecode")}

    def find(home: Path) -> float:
        command = [sys.executable, "-m", "waylog", "--home", home, "--kafka", "", "find", QUERIES[0]]
        return seconds(
            partial(subprocess.run, command, check=True, capture_output=True, env=os.environ | cached)
        )

    find(home)  # It compiles what both import.
    ours, by_label = medians(partial(find, home), partial(find, plain_home), rounds=5)
    print(f"  cold find: {ours:.2f} s with appearance, {by_label:.2f} s without")
    verdict("cold find, over one by label", ours / by_label, at_most=5)


def searches(folder: Path, model: ImageEmbedder, crops: int = CROPS) -> None:
    building = Building(model, crops)
    for name, appearance in (("labels", False), ("crops", True)):
        recording = building.write(folder / f"{name}.jsonl", appearance=appearance)
        with open_memory(folder / name) as memory:
            taken = seconds(partial(memory.ingest, recording))
            print(f"  ingest of the building's {name}: {taken:.0f} s for {memory.status().objects:,} objects")
    warm(folder / "crops", building, model)
    cold(folder / "crops", folder / "labels")


def main() -> None:
    model, room = (
        ImageEmbedder(DEFAULT_IMAGE_EMBEDDER),
        Path(os.environ.get("WAYLOG_TEST_DATA", "../shared/data"), KITCHEN),
    )
    try:
        model.check_is_here()
    except UnavailableError as error:
        print(f"  not run: {error}")
        return
    with tempfile.TemporaryDirectory() as folder:
        searches(Path(folder), model)
        if room.exists():
            visits(Path(folder), room)
        else:
            print(f"  visits not run: set WAYLOG_TEST_DATA to the folder that holds {KITCHEN}")
