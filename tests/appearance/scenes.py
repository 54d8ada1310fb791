"""RGB-D frames of coloured things before a grey wall, from a camera that looks along the map's x."""

import math
from typing import NamedTuple

import numpy as np

from tests.cameras.conftest import decoded, encoded
from tests.support import pose, values
from waylog.evaluation.changes.camera import CAMERA_HEIGHT, Pose2D

WIDTH, HEIGHT, FOCAL = 160, 120, 120
AHEAD, WALL, SIZE = 2.0, 3.0, 0.3
PALETTE = {
    "wall": (128, 128, 128),
    "red": (220, 20, 20),
    "green": (20, 170, 20),
    "blue": (20, 20, 220),
    "yellow": (230, 220, 20),
    "purple": (150, 20, 170),
}


class Thing(NamedTuple):
    """A ball is drawn as a disc, and all else as a square. The detector reports what has a `label`."""

    colour: str
    shape: str
    y: float
    label: str | None = None
    up: float = 0.0

    @property
    def position(self):
        return AHEAD, self.y, CAMERA_HEIGHT + self.up

    def is_at(self, position):
        return math.dist(position, self.position) < SIZE / 2


BALL = Thing("red", "ball", 0.0)
GREEN_BOX, BLUE_BOX = Thing("green", "box", 0.8, "box"), Thing("blue", "box", -0.8, "box")
ROOM = BALL, GREEN_BOX, BLUE_BOX
PATROL = range(3, 40)
"""The times of enough frames to embed every region of one view of the room."""


def render(things, x=0.0, y=0.0):
    """Return the colours, the depths in millimetres, and the detections."""
    pixels = np.full((HEIGHT, WIDTH, 3), PALETTE["wall"], np.uint8)
    depths, detections = np.full((HEIGHT, WIDTH), 1000 * (WALL - x), np.uint16), []
    (rows, columns), scale = np.mgrid[:HEIGHT, :WIDTH] + 0.5, FOCAL / (AHEAD - x)
    for thing in things:
        u, v, half = WIDTH / 2 - scale * (thing.y - y), HEIGHT / 2 - scale * thing.up, scale * SIZE / 2
        distance = np.hypot if thing.shape == "ball" else np.maximum
        inside = distance(abs(columns - u), abs(rows - v)) <= half
        pixels[inside], depths[inside] = PALETTE[thing.colour], 1000 * (AHEAD - x)
        if thing.label:
            box = [u - half, v - half, u + half, v + half]
            detections.append({"text": thing.label, "score": 0.95, "box": box})
    return pixels, depths, detections


def shots(times, *things, x=0.0, y=0.0, **more):
    """Return a pose and a frame, with its own detections, for each time."""
    pixels, depths, detections = render(things, x, y)
    frame = {
        "type": "frame",
        "image": encoded(pixels),
        "depth": encoded(depths),
        "intrinsics": [FOCAL, FOCAL, WIDTH / 2, HEIGHT / 2],
        "camera_pose": Pose2D(x, y, 0).camera,
        "detections": detections,
        **more,
    }
    return [event for time in times for event in (pose(time, x, y), {**frame, "time": time})]


def recording(place, events, name="frames.jsonl"):
    """Write events as a file to ingest, with their pictures beside it."""

    def on_disk(event, field):
        path = place.home.with_name(f"{name}-{event['time']}-{field}.png")
        path.write_bytes(event[field])
        return path.name

    pictures = ({field: on_disk(e, field) for field in ("image", "depth") if e.get(field)} for e in events)
    return place.file([event | paths for event, paths in zip(events, pictures, strict=True)], name)


def photo(colour, shape):
    """A close picture of one thing."""
    return encoded(render([Thing(colour, shape, 0)], x=1.2)[0][32:88, 52:108])


def palette_indices(pixels):
    """The nearest colour of the palette to each pixel."""
    return np.abs(np.asarray(pixels, int)[..., None, :] - list(PALETTE.values())).sum(axis=-1).argmin(axis=-1)


def colour_of(jpeg):
    """The colour in the middle of a picture."""
    pixels = decoded(jpeg)
    return list(PALETTE)[palette_indices(pixels[len(pixels) // 2, pixels.shape[1] // 2])]


def best(memory, text, **options):
    """The first sure result."""
    return memory.find(text, **options).objects[0]


def embedded(memory):
    """How many crops each of the scope's frames has had embedded."""
    frames = ([*event["labels"], *(event.get("regions") or ())] for event in values(memory, "labels"))
    return [sum(bool(label.get("appearance")) for label in labels) for labels in frames]
