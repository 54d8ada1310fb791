"""Tiny scenes of flat boxes, and the tasks that watch them."""

import io

import numpy as np
from PIL import Image

from waylog.perception import pictures

RED, BLUE, YELLOW, GREEN = (215, 30, 30), (30, 60, 215), (230, 215, 30), (30, 190, 50)
RATE = 20


def image(*painted):
    pixels = np.full((90, 160, 3), 170, np.uint8)
    for colour, (left, top, right, bottom) in painted:
        pixels[round(top) : round(bottom), round(left) : round(right)] = colour
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=95)
    return buffer.getvalue()


def depth(*readings):
    millimetres = np.full((90, 160), 3000, np.uint16)
    for metres, (left, top, right, bottom) in readings:
        millimetres[top:bottom, left:right] = 1000 * metres
    return pictures.encode_png(millimetres)


class Camera:
    def __init__(self, name="camera", **fields):
        self._fields, self.time = {"type": "frame", "camera": name, "detections": [], **fields}, 0.0

    def shows(self, *painted, frames=10, **fields):
        shot, events = image(*painted), []
        for _ in range(frames):
            events.append({**self._fields, "time": self.time, "image": shot, **fields})
            self.time = round(self.time + 1 / RATE, 6)
        return events


def cup(x, lift=0):
    return RED, (x - 10, 45 - lift, x + 10, 75 - lift)


def ball(x):
    return YELLOW, (x - 4, 66, x + 4, 74)


def swap(camera, a, b, *still, frames=12):
    ways = ((1 - np.cos(np.pi * n / frames)) / 2 for n in range(1, frames + 1))
    pairs = ((cup(a + way * (b - a), 9 * np.sin(np.pi * way)), cup(b + way * (a - b))) for way in ways)
    return [frame for pair in pairs for frame in camera.shows(*pair, *still, frames=1)]


def shells(*xs, ball=None, camera="camera", **more):
    cups = [
        {"name": f"cup {n}", "kind": "cup", "box": cup(x)[1], "holds": "covered_by"}
        for n, x in enumerate(xs, 1)
    ]
    row = ["left", "right"] if len(xs) == 2 else ["left", "middle", "right"]
    watch = {
        "camera": camera,
        "things": [*cups, {"name": "ball", **(ball or {"under": "cup 1"})}],
        "row": row,
    }
    goals = [{"goal": "g1", "fact": ["found", "ball"]}]
    return {
        "type": "task",
        "time": 0,
        "task": "shells",
        "goals": goals,
        "watch": [watch],
        "waits": True,
        **more,
    }


def next_instruction(memory):
    [task] = memory.tasks().tasks
    return (task.active or task.queue[0]).instruction


def believed(memory):
    return {" ".join(each.fact) for each in memory.tasks().facts if each.value and each.status == "active"}
