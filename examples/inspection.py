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

# Each thing's centre, its width and height, and its colour.
STORE = {
    "filing cabinet": ((8, 7.5, 0.7), (0.6, 1.4), "slategray"),
    "traffic cone": ((10.5, 6.8, 0.35), (0.4, 0.7), "darkorange"),
    "blue crate": ((13, 7.6, 0.3), (0.9, 0.6), "steelblue"),
    "water cooler": ((15.5, 7.0, 0.6), (0.4, 1.2), "turquoise"),
}


def frames() -> Iterator[dict]:
    """The robot drives east with its camera to the left. Bearings alone place what it sees."""
    for step in range(25):
        x, y, z, when = 6 + step / 2, 4, 1, {"robot": "inspector", "time": START + 20 + 3 * step}
        image = Image.new("RGB", (WIDTH, HEIGHT), "whitesmoke")
        draw, detections = ImageDraw.Draw(image), []
        draw.rectangle([0, 170, WIDTH, HEIGHT], "tan")
        for text, (centre, size, colour) in STORE.items():
            scale = FOCAL / (centre[1] - y)
            u, v = WIDTH / 2 + (centre[0] - x) * scale, HEIGHT / 2 + (z - centre[2]) * scale
            across, up = (metres * scale / 2 for metres in size)
            draw.rounded_rectangle(
                box := [round(n) for n in (u - across, v - up, u + across, v + up)], 6, colour
            )
            if box[0] > 0 and box[2] < WIDTH:
                detections.append({"text": text, "score": 0.9, "box": box})
        image.save(file := io.BytesIO(), "JPEG")
        yield {"type": "pose", **when, "x": x, "y": y}
        yield {
            "type": "frame",
            **when,
            "image": base64.b64encode(file.getvalue()).decode(),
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
    places = ({"type": "place", "time": START, "name": n, "centre": ROOMS[n][0], "radius": 3} for n in ROOMS)
    for event in (*places, *frames(), *task()):
        print(json.dumps(event))
