"""A fire exit, and a pallet that may stand in it."""

from tests.map.scenery import thing
from tests.support import values

PALLET, ELSEWHERE = thing("pallet", 2), thing("pallet", 2, 4)
FIRE_EXIT = {"type": "place", "time": 0, "name": "fire exit", "centre": [2, 0], "radius": 1.5}


def rule(seconds=120, name="blocked", **more):
    return {
        "type": "alert",
        "time": 0,
        "name": name,
        "find": "pallet",
        "in": "fire exit",
        "for": seconds,
    } | more


def tick(time):
    return {"type": "tick", "time": time}


def told(memory):
    return [(record["state"], record["time"]) for record in values(memory, "alerts")]


def state(memory):
    [only] = memory.alerts()
    return only.state
