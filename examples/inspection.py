"""Print more of the office's morning, as JSON Lines: named rooms, a robot with a camera, and a task."""

import base64
import io
import json
import math
from collections.abc import Iterator

from office import ROOMS, START
from PIL import Image, ImageDraw

WIDTH, HEIGHT, FOCAL = 320, 240, 220
FACING_NORTH = [-math.sqrt(0.5), 0, 0, math.sqrt(0.5)]

# Each thing's centre, its width and height, its colour, and the detector's score. The furthest come first.
STORE = {
    "door": ((11.8, 9.0, 1.0), (1.0, 2.0), "sienna", 0.88),
    "person": ((14.2, 8.9, 1.3), (0.6, 0.9), "thistle", 0.41),  # A poster, for the review to catch.
    "locker": ((16.8, 8.4, 0.9), (0.8, 1.8), "darkseagreen", 0.86),
    "filing cabinet": ((8, 7.8, 0.7), (0.7, 1.4), "slategray", 0.93),
    "blue crate": ((13, 7.0, 0.35), (1.0, 0.7), "steelblue", 0.95),
    "oil drum": ((10.2, 6.7, 0.45), (0.6, 0.9), "firebrick", 0.91),
    "water cooler": ((15.5, 6.6, 0.6), (0.4, 1.2), "turquoise", 0.89),
}
WALLS = [[6, 3.4], [19, 3.4], [19, 9.2], [6, 9.2]]


def places() -> Iterator[dict]:
    for name, (centre, _) in ROOMS.items():
        yield {"type": "place", "time": START, "name": name, "centre": centre, "radius": 2.5}
    yield {"type": "place", "time": START, "name": "store", "polygon": WALLS}


def encoded(image: Image.Image, format: str) -> str:
    image.save(file := io.BytesIO(), format, quality=90)
    return base64.b64encode(file.getvalue()).decode()


def frames(store: dict = STORE, start: float = START + 20, *, with_depth: bool = False) -> Iterator[dict]:
    """The robot drives east with its camera to the left. Without depth, bearings alone place what it sees."""
    for step in range(25):
        x, y, z, when = 6.5 + step / 2, 4.2, 1, {"robot": "inspector", "time": start + 3 * step}
        image = Image.new("RGB", (WIDTH, HEIGHT), "gainsboro")
        millimetres = Image.new("I;16", image.size, round(1000 * (WALLS[2][1] - y)))
        draw, detections = ImageDraw.Draw(image), []
        draw.rectangle([0, HEIGHT / 2 + FOCAL * z / 5, WIDTH, HEIGHT], "tan")
        for text, (centre, size, colour, score) in store.items():
            scale = FOCAL / (centre[1] - y)
            u, v = WIDTH / 2 + (centre[0] - x) * scale, HEIGHT / 2 + (z - centre[2]) * scale
            across, up = (metres * scale / 2 for metres in size)
            box = [round(n) for n in (u - across, v - up, u + across, v + up)]
            draw.rounded_rectangle([box[0] + 4, box[1] + 4, box[2] - 4, box[3] - 4], 4, colour, "dimgray")
            ImageDraw.Draw(millimetres).rectangle(box, round(1000 * (centre[1] - y)))
            for level in (v - up / 3, v + up / 3):
                draw.line([box[0] + 4, level, box[2] - 4, level], "dimgray")
            if box[0] > 0 and box[2] < WIDTH:
                detections.append({"text": text, "score": score, "box": box})
        yield {"type": "pose", **when, "x": x, "y": y}
        yield {
            "type": "frame",
            **when,
            "image": encoded(image, "JPEG"),
            **({"depth": encoded(millimetres, "PNG")} if with_depth else {}),
            "intrinsics": [FOCAL, FOCAL, WIDTH / 2, HEIGHT / 2],
            "camera_pose": [x, y, z, *FACING_NORTH],
            "detections": detections,
        }


def task() -> Iterator[dict]:
    """The cup goes on the tray and the tray on the shelf. Then someone takes the cup."""
    facts = [["inside", "cup", "tray"], ["at", "tray", "shelf"], ["at", "cup", "shelf"]]
    goals = [{"goal": f"g{number}", "fact": fact} for number, fact in enumerate(facts, 1)]
    entities = ["cup", "tray", "shelf", "table"]
    yield {"type": "task", "time": START + 100, "task": "tidy", "entities": entities, "goals": goals}
    for number, fact in enumerate([*facts[:2], ["at", "cup", "table"]], 1):
        time = START + 100 + 10 * number
        for seen in (time, time + 1):
            vision = {"source": "vision", "observation": f"f{seen - START}", "confidence": 0.9}
            yield {"type": "relation", "time": seen, "fact": fact, **vision}
        if fact in facts:
            done = {"task": "tidy", "goal": f"g{number}", "status": "finished", "stationary": True}
            yield {"type": "report", "time": time + 2, **done}


if __name__ == "__main__":
    for event in (*places(), *frames(), *task()):
        print(json.dumps(event))
