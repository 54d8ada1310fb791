"""`make sim`: run disturbed episodes under Waylog and two baselines, and let the simulator score them."""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from arm import Arm, task_for
from video import Video

from waylog import Memory, WaylogError

MAX_SECONDS, QUIET_SECONDS = 50, 2
"""An episode ends at this simulated time, or once Waylog has had no goal open or in doubt for so long."""
ATTEMPTS, SETTLE_SECONDS = 3, 5
"""The baselines have Waylog's default limits."""


class Simulator:
    """The simulator's process. Each method of `World` in world.py is a method of this."""

    def __init__(self, process):
        self.process = process

    def __getattr__(self, method):
        return partial(self.call, method)

    def call(self, method, *arguments):
        print(json.dumps([method, arguments]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline() or sys.exit("The simulator has stopped."))


@contextmanager
def running(memory, executor=None, **options):
    """Keep Waylog's processors going in a thread, and with them the connector of an executor."""
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        service = pool.submit(memory.run, executor, stop=stop, **options)
        try:
            yield service
        finally:
            stop.set()
        service.result()


def waylog(memory, arm, task):
    """Waylog instructs the arm, and has what was undone repaired. Return whether it claims success."""
    memory.start_task(task)
    with running(memory, arm, clock=lambda: arm.time) as service:
        busy_at = 0
        while not service.done():
            with arm.lock:  # While the arm works, it runs the simulator itself.
                [state] = memory.tasks().tasks
                if not all(goal.status == "failed" or is_sure(goal) for goal in state.goals):
                    busy_at = arm.time
                if not state.active and arm.time >= min(MAX_SECONDS, busy_at + QUIET_SECONDS):
                    break
                if not state.active:
                    arm.tick()
            time.sleep(0.01)
    return all(goal.status == "satisfied" for goal in memory.tasks().tasks[0].goals)


def is_sure(goal):
    """Return whether a goal is satisfied. One that evidence has put in doubt gives that as its reason."""
    return goal.status == "satisfied" and not goal.reason


def direct_update(memory, arm, task):
    """REMM's baseline: evidence updates the facts, but a goal that was reached stays reached."""
    reached = set()

    def is_reached(fact):
        reached.update(
            state.fact for state in memory.tasks().facts if state.value and state.status == "active"
        )
        return fact in reached

    facts = [tuple(goal["fact"]) for goal in task["goals"]]
    memory.start_task({**task, "waits": True})  # It only watches.
    with running(memory):
        for fact in facts:
            for _ in range(ATTEMPTS):
                if not is_reached(fact) and arm.put(*fact[1:]):
                    deadline = arm.time + SETTLE_SECONDS
                    while not is_reached(fact) and arm.time < deadline:
                        arm.tick()
        return all(map(is_reached, facts))


def no_memory(memory, arm, task):
    """The other baseline: a goal is reached when the arm says so. Waylog's tracks only aim the arm."""
    memory.start_task({**task, "waits": True})
    with running(memory):
        finished = [any(arm.put(*goal["fact"][1:]) for _ in range(ATTEMPTS)) for goal in task["goals"]]
    return all(finished)


STRATEGIES = {"waylog": waylog, "direct update": direct_update, "no memory": no_memory}


def run_episode(simulator, name, seed, folder):
    """Run one episode in a new memory, and return what was claimed beside what the simulator says."""
    began, scene = time.monotonic(), simulator.reset(seed)
    with tempfile.TemporaryDirectory() as home, Memory(home, scope="arm", kafka="") as memory:
        with Video(folder / f"{seed}-{name.replace(' ', '-')}.mp4", memory) as video:
            arm = Arm(memory, simulator, scene, video.add)
            claimed = STRATEGIES[name](memory, arm, task_for(scene))
        repairs = len(list(memory.log("repairs")))
    times = {"simulated_seconds": arm.time, "seconds": round(time.monotonic() - began, 1)}
    return {
        "strategy": name,
        "seed": seed,
        **simulator.score(),
        "claimed": claimed,
        "repairs": repairs,
        **times,
    }


def totals(episodes, name):
    """Count a strategy's episodes: all, those that ended well, and those in which it wrongly said so."""
    own = [episode for episode in episodes if episode["strategy"] == name]
    return {
        "total": len(own),
        "correct": sum(episode["success"] for episode in own),
        "wrong": sum(episode["claimed"] and not episode["success"] for episode in own),
        "disturbed": sum(episode["disturbed"] for episode in own),
    }


def main():
    parser = argparse.ArgumentParser(prog="make sim ARGS=", description=__doc__)
    parser.add_argument("--python", required=True, help="the Python of the simulator's environment")
    parser.add_argument("--seed", type=int, default=0, help="the first episode's seed; the others count on")
    parser.add_argument("--episodes", type=int, default=1)
    parser.add_argument("--no-baselines", action="store_true", help="run Waylog alone")
    parser.add_argument("--videos", type=Path, default=Path("build/sim/videos"), help="the folder for videos")
    parser.add_argument("--json", action="store_true", help="end with the results as one line of JSON")
    options = parser.parse_args()
    if options.seed < 0 or options.episodes < 1:
        parser.error("--seed must be at least 0, and --episodes at least 1")
    options.videos.mkdir(parents=True, exist_ok=True)

    names, episodes = ["waylog"] if options.no_baselines else list(STRATEGIES), []
    command = [options.python, Path(__file__).with_name("world.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for seed in range(options.seed, options.seed + options.episodes):
            for name in names:
                episodes.append(run_episode(Simulator(process), name, seed, options.videos))
                print(", ".join(f"{field} {value}" for field, value in episodes[-1].items()), flush=True)

    print(f"The videos are in {options.videos}.")
    scores = {name: totals(episodes, name) for name in names}
    for name, score in scores.items():
        print(f"{name}: {score['correct']} of {score['total']} true, {score['wrong']} wrongly claimed")
    if options.json:
        print(json.dumps({**scores.pop("waylog"), "baselines": scores, "episodes": episodes}))


if __name__ == "__main__":
    try:
        main()
    except WaylogError as error:
        sys.exit(str(error))
