"""Print two more rounds of the store, with depth, as JSON Lines. Overnight, things change."""

import json

from inspection import STORE, frames
from office import START

HOUR = 3600
EVENING = {name: thing for name, thing in STORE.items() if name != "person"}
MORNING = {name: thing for name, thing in EVENING.items() if name != "water cooler"} | {
    "oil drum": ((11.6, 7.9, 0.45), *STORE["oil drum"][1:]),
    "pallet": ((17.6, 6.5, 0.25), (1.1, 0.5), "peru", 0.92),
}

if __name__ == "__main__":
    for store, hours in ((EVENING, 9), (MORNING, 25)):
        for event in frames(store, START + hours * HOUR, with_depth=True):
            print(json.dumps(event))
