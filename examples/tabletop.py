"""A live task on a make-believe tabletop. Someone undoes part of it, and Waylog has that repaired."""

import sys
import threading
import time
from itertools import count

from waylog import Memory

memory = Memory(*sys.argv[1:], scope="tabletop", kafka="")
frames = count()


def camera_sees(fact):
    """Vision has to see a fact twice."""
    for frame in (next(frames), next(frames)):
        seen = {"type": "relation", "source": "vision", "fact": fact, "confidence": 0.9}
        memory.append({**seen, "time": time.time(), "observation": f"frame{frame}"})
        time.sleep(0.3)


def arm(instruction):
    print(f"  arm{' (repair)' if instruction.repair else ''}: {instruction.text}")
    for step in instruction.steps:
        camera_sees(step)


def show_when_idle():
    while (task := memory.tasks().tasks[0]).active or task.queue:
        time.sleep(0.1)
    print("  goals:", ", ".join(f"{goal.goal} {goal.status}" for goal in task.goals))


stop = threading.Event()
runner = threading.Thread(target=memory.run, args=[arm], kwargs={"stop": stop}, daemon=True)
runner.start()

print("Task: the block in the bowl (g1), the bowl on the shelf (g2), and so the block on the shelf (g3).")
facts = [["inside", "block", "bowl"], ["at", "bowl", "shelf"], ["at", "block", "shelf"]]
goals = [{"goal": f"g{number}", "fact": fact} for number, fact in enumerate(facts, 1)]
memory.start_task({"task": "tidy", "entities": ["block", "bowl", "shelf", "floor"], "goals": goals})
show_when_idle()

print("Someone drops the block on the floor.")
camera_sees(["at", "block", "floor"])
show_when_idle()

print("What the log says of it:")
changes = [record for record in memory.log("mutations") if record.value["type"] in ("fact", "goal")]
first = next(record for record in changes if record.value["after"]["status"] == "superseded")
for record in changes[changes.index(first) :]:
    after = record.value["after"]
    print(f"  mutation {record.offset}: {after.get('goal') or ' '.join(after['fact'])} is {after['status']}")

stop.set()
runner.join()
memory.close()
