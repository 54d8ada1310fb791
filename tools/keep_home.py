"""Generate a small home with every type of record, for later versions to open: tests/homes/NAME.tar.xz."""

import io
import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

from PIL import Image

from tests.homes.contents import contents
from tests.map.scenery import look, looks, the, thing
from tests.support import caption, frame, pose, relation, report, task
from waylog import Memory
from waylog.projections.fold import Projection
from waylog.topics import sqlite_blocks, sqlite_records

HOMES = Path(__file__).absolute().parents[1] / "tests" / "homes"


def fails_at_time_40(projection, entry, offset, fold=Projection.fold):
    if entry.event.time == 40:
        raise ZeroDivisionError
    return fold(projection, entry, offset)


def office(memory: Memory) -> None:
    memory.append({"type": "embedder", "time": 0, "model": "sentence-transformers/all-MiniLM-L6-v2"})
    recording = [
        {"type": "map", "time": 0, "frame": "map"},
        *frame(0.5, 9, 9, "sofa", "lamp", "plant", "poster", "bin"),
        caption(0.5, "A lounge with a sofa."),
        {"type": "pose", "time": "never"},
    ]
    Path("office.jsonl").write_text("\n".join(map(json.dumps, recording)))
    memory.ingest("office.jsonl")
    memory.settings({"search.near": 3})
    memory.append(*looks([1, 2], thing("cup", 2), thing("book", 3, 1)))
    memory.name_place("study", centre=(22, 0), radius=3, floor=0)
    Image.frombytes("L", (3, 2), bytes([0, 0, 205, 254, 254, 0])).save("office.pgm")
    Path("office.yaml").write_text("image: office.pgm\nresolution: 5\norigin: [-1, -1, 0.1]\n")
    memory.ingest("office.yaml")
    memory.confirm(the(memory, "sofa").id)
    memory.relabel(the(memory, "lamp").id, "floor lamp")
    memory.mark_missing(the(memory, "plant").id)
    memory.retract(the(memory, "poster").id)
    memory.merge(the(memory, "bin").id, the(memory, "sofa").id)
    memory.undo()
    memory.split(the(memory, "book").id, since=2)
    memory.ignore("person")
    memory.synonyms("bin", "trash can")
    memory.alert("seating", find="sofa")
    memory.confirm([the(memory, "bin").id, the(memory, "floor lamp").id])
    memory.correct([{"time": 0.5, "x": 9, "y": 8}])

    memory.define_predicate("open", "Open the {thing}.", kind="state")
    memory.append(task("on cup tray", "at box shelf", time=3))
    memory.bind("cup", the(memory, "cup").id)
    memory.append(*(relation(time, "on cup tray", observation=str(time)) for time in (4, 5)), report(6, "g1"))
    memory.append(relation(7, "on cup tray", observation="7", careful=True, camera="wrist"))
    memory.append(*looks([7], thing("cup", 2)), *looks([20, 21, 22]), {"type": "tick", "time": 30})
    memory.append(*(report(time, "g2", "failed") for time in range(31, 34)))
    memory.retry_task("tidy")
    memory.change_task("tidy", {"g2": "at(box, table)"})
    memory.goto(the(memory, "sofa").id)
    with patch.object(Projection, "fold", fails_at_time_40):  # A fault, for its `pause` record.
        memory.append(pose(40))
    memory.rebuild()
    memory.resume_task("tidy")
    memory.cancel_task("tidy")

    memory.define_predicate("dark", "Put out the {thing}.", kind="state")
    memory.define_predicate("lit", "Light the {thing}.", kind="state", opposite="dark")
    steps = [
        {"goal": "a", "fact": ["lit", "lamp"], "value": False, "once": True},
        {"goal": "b", "fact": ["at", "seat", "study"], "once": True, "after": ["a"]},
    ]
    times = {"deadline": 500, "schedule": "07:00", "repair_window": "18:00-06:00", "zone": "Europe/Berlin"}
    things = [{"name": "seat", "find": "sofa"}]
    memory.append({"type": "task", "time": 41, "task": "job", "goals": steps, "things": things, **times})
    memory.goto("study")
    memory.retention(frames="36500d", inputs="36500d")


def bench(memory: Memory) -> None:
    picture, image = io.BytesIO(), Image.new("RGB", (64, 48), "grey")
    image.paste("red", (10, 10, 30, 30))
    image.save(picture, "PNG")
    box, watched = [10, 10, 30, 30], {"name": "block", "box": [10, 10, 30, 30]}
    memory.append(task("at block table", watch=[{"things": [watched]}]))
    memory.watch_task({"task": "tidy", "watch": [{"things": [watched]}]})
    seen = {"type": "frame", "image": picture.getvalue(), "detections": [{"text": "block", "box": box}]}
    memory.append(*(event for time in (1, 2) for event in (pose(time), {**seen, "time": time})))
    memory.purge(frames=True, until=1)
    memory.retention(inputs="30d")

    def appearance(*vector: int) -> dict[str, object]:
        return {"vector": bytes(vector), "colours": bytes([120, 200, 170, 5, 5, 5]), "quality": 0.5}

    mug = {**thing("mug", 2), "box": box, "appearance": appearance(127, 3, 0, 9)}
    region = {**thing("(unnamed)", 2, 1), "box": box, "appearance": appearance(2, 127, 40, 0)}
    robot_pose, labels = look(3, mug)
    memory.append(robot_pose, {**labels, "regions": [region], "image_model": "lab/eyes"})


def purged(memory: Memory) -> None:
    memory.append(*frame(1, 0, 0, "visitor"))
    memory.purge()


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """RocksDB's own logs name the machine and its folders."""
    is_log = Path(entry.name).name.startswith("LOG")
    return None if is_log else entry.replace(uname="", gname="", uid=0, gid=0, deep=False)


def main(name: str) -> None:
    os.environ["LOGNAME"] = "operator"
    sqlite_blocks.BLOCK_BYTES = sqlite_records.BLOCK_BYTES = 8 << 10  # So that a small log has blocks too.
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for fill in (purged, office, bench):
            with Memory("home", scope=fill.__name__, kafka="", milvus="") as memory:
                fill(memory)
        Path("contents.json").write_text(json.dumps(contents("home")))
        with tarfile.open(HOMES / f"{name}.tar.xz", "x:xz") as archive:
            for each in ("home", "contents.json"):
                archive.add(each, filter=anonymous)


if __name__ == "__main__":
    main(*sys.argv[1:])
