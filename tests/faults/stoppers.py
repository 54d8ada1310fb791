"""Inputs that stopped the homes of format 1 for good. Each takes a memory, and only calls its public API."""

from contextlib import suppress

from tests.support import frame, labels, pose
from waylog import WaylogError


def cup(time, x, **more):
    seen = {"text": "cup", "position": [x, 0, 0.5], "size": 0.1}
    return [pose(time, **more), labels(time, seen, **more)]


def merged_twins(memory):
    memory.append(*frame(1, 4.9, 1, "chair", "chair"))
    memory.merge(*(chair.id for chair in memory.objects()))
    memory.append(*frame(2, 5.2, 1.3, "chair", "chair"))
    memory.append(*frame(3, 5.2, 1.3, "chair", "chair"))


def failed_frame(memory):
    memory.append(pose(1), labels(1, "cup", failure="blurred"))
    memory.append(*frame(2, 0, 0, "cup"), *frame(3, 0, 0, "cup"))


def long_label(memory):
    memory.append(*frame(1, 3, 4, "crate " * 34 + "crates"))
    memory.goto(memory.objects()[0].id)


def undo_after_closure(memory):
    for time, x in enumerate((2, 2, 3, 2), 1):
        memory.append(*cup(time, x))
    usual, stray = memory.objects()
    memory.merge(stray.id, usual.id)
    memory.split(usual.id, since=2)
    for x in (-1, 0):  # A closure parts only what fitted before it, so the first one makes the stray fit.
        memory.correct([{"time": time, "x": x * (time == 3), "y": 0} for time in (1, 2, 3, 4)])
    memory.undo()
    with suppress(WaylogError):
        memory.undo()


def missing_embedder(memory):
    memory.append({"type": "embedder", "time": 0, "model": "/no/such", "dimensions": 384})
    memory.append(*frame(1, 0, 0, "cup"))


STOPPERS = [merged_twins, failed_frame, long_label, undo_after_closure, missing_embedder]
