"""milliseconds from a live append until a committed reader sees its effect, with 100 robots on one worker"""

import random
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle, islice
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from benchmarks.fleet import SCOPES, kafka, workers
from benchmarks.timing import verdict
from waylog import Memory
from waylog.schemas.codec import codec

ROBOTS, WARM_UP, SECONDS = 100, 15, 40
THINGS = ["chair", "table", "door", "person", "cup", "box", "ladder", "cart", "pallet", "window"]


def drive(memory: Memory, robots: list[int], start: float) -> None:
    """Each robot sends a pose and three labels once a second, stamped with when they were due."""
    chance = random.Random(robots[0])
    phases = sorted((chance.random(), robot) for robot in robots)
    for second in range(WARM_UP + SECONDS):
        for phase, robot in phases:
            sent = {"time": start + second + phase, "robot": f"robot{robot}"}
            time.sleep(max(0, sent["time"] - time.time()))
            pose = {"type": "pose", "x": second * 0.5, "y": robot * 20, **sent}
            memory.append(pose, {"type": "labels", "labels": chance.sample(THINGS, 3), **sent}, wait=False)


def disturb(memory: Memory, start: float) -> list[float]:
    """Twice a second, a block leaves its bowl and is put back. Returns when each disturbance was sent."""
    goal, times = ["inside", "block", "bowl"], []

    def seen(value: bool) -> dict:
        return {"type": "relation", "time": time.time(), "source": "operator", "fact": goal, "value": value}

    repairs = {"type": "settings", "time": 0, "values": {"task.repairs": 1000}}
    task = {"type": "task", "time": 0, "task": "keep", "goals": [{"goal": "g", "fact": goal}]}
    done = {"type": "report", "task": "keep", "goal": "g", "status": "finished", "stationary": True}
    memory.append(repairs, task, wait=False)
    for step in range(2 * (WARM_UP + SECONDS)):
        memory.append(seen(True), {**done, "time": time.time()}, wait=False)
        time.sleep(max(0, start + (step + 0.5) / 2 - time.time()))
        times.append(time.time())
        memory.append(seen(False), wait=False)
        time.sleep(0.2)
    return times


def watch(servers: str, prefix: str) -> tuple[list[tuple[float, float]], list[float]]:
    """When each frame was sent and first seen, and when each repair was seen."""
    settings = {"group.id": "watch", "isolation.level": "read_committed", "fetch.wait.max.ms": 100}
    frames, repairs, expected = {}, [], (ROBOTS * (WARM_UP + SECONDS), 2 * (WARM_UP + SECONDS))
    with closing(Consumer({"bootstrap.servers": servers, **settings})) as consumer:
        topics = (f"{prefix}.mutations", f"{prefix}.repairs")
        consumer.assign(
            [TopicPartition(topic, partition, 0) for topic in topics for partition in range(len(SCOPES))]
        )
        while (len(frames), len(repairs)) != expected:
            value, now = codec.fields(consumer.poll(60).value()), time.time()
            if value["type"] == "object":
                frames.setdefault(value["sighting"]["time"], now)
            elif value["type"] == "repair":
                repairs.append(now)
    return list(frames.items()), repairs


def measure(folder: Path, servers: str, how_many: int) -> None:
    """The robots share so many scopes. Either way, each of eight writers sends for an eighth of them."""
    prefix, scopes = f"latency{how_many}", islice(cycle(SCOPES[:how_many]), len(SCOPES))
    print(f"  In {how_many} scope(s):", flush=True)
    with ExitStack() as stack, ThreadPoolExecutor(len(SCOPES) + 1) as pool:
        options = {"home": folder / "robots", "kafka": servers, "topic_prefix": prefix}
        tabletop, *memories = (stack.enter_context(Memory(scope=s, **options)) for s in [SCOPES[0], *scopes])
        stack.enter_context(workers(1, folder, servers, prefix))
        tabletop.append({"type": "pose", "time": time.time(), "x": 0, "y": 0}, wait=False)
        while any(tabletop.lag().values()):  # The worker is starting.
            time.sleep(0.5)
        start = time.time() + 1
        for number, memory in enumerate(memories):
            pool.submit(drive, memory, list(range(number, ROBOTS, len(SCOPES))), start)
        disturbances = pool.submit(disturb, tabletop, start)
        frames, repairs = watch(servers, prefix)
        measured = {
            "append to visible": frames,
            "evidence to repair": zip(disturbances.result(), repairs, strict=True),
        }
    for name, pairs in measured.items():
        delays = [1000 * (seen - sent) for sent, seen in pairs if sent > start + WARM_UP]
        print(f"  {name}: median {statistics.median(delays):.0f} over {len(delays)} samples")
        verdict(
            f"{name}, 99th percentile",
            statistics.quantiles(delays, n=100, method="inclusive")[98],
            at_most=250,
        )


def main(scope_counts: Sequence[int] = (1, len(SCOPES))) -> None:
    with kafka() as (folder, servers):
        for how_many in scope_counts:
            measure(folder, servers, how_many)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [1])
