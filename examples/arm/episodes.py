"""`make sim`: run disturbed episodes under Waylog and two baselines, and let the simulator score them."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from arm import Arm, task_for
from strategies import STRATEGIES
from video import Video

from waylog import Memory, WaylogError


class Simulator:
    """The simulator's process. Each method of `World` in world.py is a method of this."""

    def __init__(self, process):
        self.process = process

    def __getattr__(self, method):
        return partial(self.call, method)

    def call(self, method, *arguments):
        print(json.dumps([method, arguments]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline() or sys.exit("The simulator has stopped."))


def run_episode(simulator, name, seed, folder):
    """Run one episode in a new memory, and return what was claimed beside what the simulator says."""
    began, scene = time.monotonic(), simulator.reset(seed)
    with tempfile.TemporaryDirectory() as home, Memory(home, scope="arm", kafka="") as memory:
        with Video(folder / f"{seed}-{name.replace(' ', '-')}.mp4", memory) as video:
            arm = Arm(memory, simulator, scene, video.add)
            claimed = STRATEGIES[name](memory, arm, task_for(scene))
        repairs = len(list(memory.log("repairs")))
    times = {"simulated_seconds": arm.time, "seconds": round(time.monotonic() - began, 1)}
    outcome = {**simulator.score(), "claimed": claimed, "repairs": repairs}
    return {"strategy": name, "seed": seed, **outcome, **times}


def totals(episodes, name):
    """Count a strategy's episodes: all, those that ended well, and those in which it wrongly said so."""
    own = [episode for episode in episodes if episode["strategy"] == name]
    return {
        "total": len(own),
        "correct": sum(episode["success"] for episode in own),
        "wrong": sum(episode["claimed"] and not episode["success"] for episode in own),
        "disturbed": sum(episode["disturbed"] for episode in own),
        "disturbed_correct": sum(episode["disturbed"] and episode["success"] for episode in own),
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
    # Once it is named, a model that cannot be had is an error, and no reason to track by colour.
    os.environ.setdefault("WAYLOG_TRACKER", "facebook/sam2.1-hiera-tiny")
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
