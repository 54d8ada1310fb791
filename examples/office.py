"""Print a generated recording, as JSON Lines: a robot patrols an office floor with an imperfect detector."""

import argparse
import json
import math
import random
from collections.abc import Iterator
from itertools import pairwise

START = 1_772_355_600  # 2026-03-01, 09:00 UTC.
SIGHT = 3.0
ROUTE = [(0, 0), (24, 0), (24, 12), (0, 12), (0, 0)]

# Each room's centre, and its things under the names that a detector might give them.
ROOMS = {
    "lobby": ((3, 0), [["sofa", "couch"], ["potted plant"], ["fire extinguisher"]]),
    "kitchen": ((16, 0), [["refrigerator", "fridge"], ["kettle"], ["cup"], ["cup"], ["trash can"]]),
    "loading bay": ((24, 7), [["bicycle", "bike"], ["cardboard box"], ["fire hydrant"]]),
    "workshop": ((13, 12), [["workbench"], ["ladder"], ["red toolbox"]]),
    "meeting room": ((0, 9), [["television", "tv"], ["chair"], ["chair"], ["chair"], ["whiteboard"]]),
}


def patrol(laps: int = 2, seed: int | str = 0) -> Iterator[dict]:
    """A pose each second and metre. Frames come every other second, between two poses."""
    chance = random.Random(seed)
    for second, (x, y, yaw) in enumerate(list(_lap()) * laps + [(0.0, 0.0, 0.0)] * 2):
        time = START + second
        x, y = (round(value + chance.gauss(0, 0.05), 3) for value in (x, y))
        yield {"type": "pose", "time": time, "x": x, "y": y, "yaw": round(yaw, 3)}
        for room, (centre, things) in ROOMS.items():
            if second % 2 == 0 and math.dist((x, y), centre) <= SIGHT:
                seen = [chance.choice(names) for names in things if chance.random() < 0.85]
                labels = [{"text": text, "score": round(chance.uniform(0.6, 0.99), 2)} for text in seen]
                yield {"type": "labels", "time": time + 0.5, "labels": labels}
                named = " and ".join(f"a {text}" for text in dict.fromkeys(seen)) or "nothing in view"
                yield {"type": "caption", "time": time + 0.5, "text": f"A {room} with {named}."}


def _lap() -> Iterator[tuple[float, float, float]]:
    for (x0, y0), (x1, y1) in pairwise(ROUTE):
        metres = round(math.dist((x0, y0), (x1, y1)))
        for step in range(metres):
            share = step / metres
            yield x0 + share * (x1 - x0), y0 + share * (y1 - y0), math.atan2(y1 - y0, x1 - x0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--laps", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    for event in patrol(**vars(parser.parse_args())):
        print(json.dumps(event))
