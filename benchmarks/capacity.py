"""how many robots one worker on Kafka keeps up with, when each patrols a stockroom of its own in one scope"""

import os
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count, islice
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from benchmarks import stockroom
from benchmarks.fleet import SCOPES, kafka, workers
from benchmarks.stockroom import FRAME_SECONDS
from waylog import Memory
from waylog.schemas.codec import codec

FLEETS = [10, 25, 50, 75, 100, 150, 200, 300, 400]
WARM_UP_ROUNDS, ROUNDS = 3, 10
"""In a round, each robot sends one frame."""
ROOM_METRES, DECODE_EVERY, PREFIX = 30, 5, "capacity"


def in_own_room(frame: tuple[dict, dict], robot: int, due: float) -> tuple[dict, dict]:
    """The frame as a robot sends it whose stockroom is further along the x axis."""
    (pose, seen), shift, sent = frame, ROOM_METRES * robot, {"time": due, "robot": f"robot{robot}"}

    def moved(fields: dict, name: str) -> dict:
        return {**fields, name: [fields[name][0] + shift, *fields[name][1:]]} if name in fields else fields

    labels = [moved(label, "position") for label in seen["labels"]]
    return {**pose, **sent, "x": pose["x"] + shift}, {**moved(seen, "camera_pose"), **sent, "labels": labels}


def drive(memory: Memory, frames: Sequence[tuple[dict, dict]], robots: int, start: float) -> None:
    """The robots take turns, evenly spaced. Frames that are overdue go in one append, as from many robots."""
    events = []
    for number in range(total := robots * len(frames)):
        turn, robot = divmod(number, robots)
        due = start + FRAME_SECONDS * number / robots
        events += in_own_room(frames[turn], robot, due)
        time.sleep(max(0, due - time.time()))
        if time.time() < due + FRAME_SECONDS / robots or number == total - 1 or len(events) > 40:
            memory.append(*events, wait=False)
            events = []


def delays(consumer: Consumer, first: float, last: float) -> list[float]:
    """The seconds until each frame from `first` on was visible. Decoding every mutation would load a core."""
    seen: dict[float, float] = {}
    for number in count():
        if (message := consumer.poll(60)) is None:
            sys.exit("The worker has stopped.")
        if number % DECODE_EVERY == 0 and (sighting := codec.fields(message.value()).get("sighting")):
            seen.setdefault(sighting["time"], time.time())
            if sighting["time"] >= last:
                break
    return [at - due for due, at in seen.items() if due >= first]


def worker_seconds(process: int) -> float:
    """The processor time of all of a process's threads, by Linux's count."""
    counts = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(counts[11]) + int(counts[12])) / os.sysconf("SC_CLK_TCK")


def main(fleets: Sequence[int] = FLEETS) -> None:
    frames, held, prompt = stockroom.frames(), 0, 0
    settings = {"group.id": "watch", "isolation.level": "read_committed", "fetch.wait.max.ms": 100}
    with (
        kafka() as (folder, servers),
        Memory(folder / "robots", scope=SCOPES[0], kafka=servers, topic_prefix=PREFIX) as memory,
        workers(1, folder, servers, PREFIX) as [worker],
        closing(Consumer({"bootstrap.servers": servers, **settings})) as consumer,
        ThreadPoolExecutor(1) as pool,
    ):
        consumer.assign([TopicPartition(f"{PREFIX}.mutations", 0, 0)])
        memory.append(*in_own_room(next(frames), 0, time.time()), wait=False)
        delays(consumer, 0, 0)  # The worker has started, and loaded its model.
        for robots in fleets:
            rounds = list(islice(frames, WARM_UP_ROUNDS + ROUNDS))
            start, spent = time.time(), worker_seconds(worker.pid)
            driving = pool.submit(drive, memory, rounds, robots, start)
            last = start + FRAME_SECONDS * (len(rounds) - 1.5 / robots)
            waits = delays(consumer, start + FRAME_SECONDS * WARM_UP_ROUNDS, last)
            driving.result()
            spent, took = worker_seconds(worker.pid) - spent, time.time() - start
            slowest = statistics.quantiles(waits, n=100, method="inclusive")[98]
            each = 1000 * spent / robots / len(rounds)
            print(f"  {robots} robots: the worker takes {each:.1f} ms a frame, {spent / took:.2f} of a core")
            median = 1000 * statistics.median(waits)
            print(f"    median {median:.0f} ms, 99th percentile {1000 * slowest:.0f} ms", flush=True)
            if slowest > FRAME_SECONDS:
                break
            held, prompt = robots, robots if slowest <= 0.25 else prompt
    print(f"  99% of frames are visible before the robot's next with {held} robots")
    print(f"  99% of frames are visible within 250 ms with {prompt} robots")


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or FLEETS)
