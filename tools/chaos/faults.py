"""The workers under test, and what is done to them and to the brokers."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from tools.broker import Broker

SESSION_SECONDS = 3
CLIENT = {"session.timeout.ms": SESSION_SECONDS * 1000, "heartbeat.interval.ms": 500}
BROKER = {
    "group.min.session.timeout.ms": 1000,
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
}
WORKERS, MOST_WORKERS = 3, 4
STRIKE_SECONDS = 20


class Worker:
    def __init__(self, home: Path, arguments: list[str]) -> None:
        self.home, self._arguments, self.output = home, arguments, home.with_suffix(".txt")
        self.start()

    def start(self) -> None:
        command = [sys.executable, "-m", "tools.chaos.worker", "run", "--home", self.home, *self._arguments]
        with self.output.open("w") as file:
            env = {name: value for name, value in os.environ.items() if not name.startswith("WAYLOG_")}
            self.process = subprocess.Popen(command, stderr=file, env=env, cwd=Path(__file__).parents[2])

    def await_running(self) -> None:
        while "Running" not in self.output.read_text():
            self.check_alive()
            time.sleep(0.05)

    def check_alive(self) -> None:
        """Raise if the worker has exited. One that found no broker as it started is started again."""
        if self.process.poll() is None:
            return
        said = self.output.read_text()
        if "Running" in said or "No answer from Kafka" not in said:
            raise RuntimeError(f"A worker exited by itself:\n{said}")
        print("  a worker found no broker as it started, and is started again", flush=True)
        self.start()

    def strike_mid_commit(self, arm: signal.Signals, fallback: signal.Signals) -> bool:
        """Whether it was struck in a commit. One that has nothing to commit is struck where it stands."""
        self.await_running()
        self.process.send_signal(arm)
        deadline = time.monotonic() + STRIKE_SECONDS
        while time.monotonic() < deadline:
            if os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT):
                return True
            time.sleep(0.05)
        self.process.send_signal(fallback)
        return False

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Fleet:
    """Each public method but `close` is one fault, and returns once its victim is on the way back."""

    FAULTS = ("kill_mid_commit", "freeze", "delete_state", "kill", "add_worker", "kill_broker")

    def __init__(
        self, folder: Path, brokers: list[Broker], arguments: list[str], chance: random.Random
    ) -> None:
        self._folder, self._brokers, self._arguments, self._chance = folder, brokers, arguments, chance
        self._made = self.struck_mid_commit = 0
        self.workers: list[Worker] = []
        for _ in range(WORKERS):
            self.add_worker()

    def kill(self) -> None:
        worker = self._chance.choice(self.workers)
        worker.kill()
        worker.start()

    def kill_mid_commit(self) -> None:
        worker = self._chance.choice(self.workers)
        self.struck_mid_commit += worker.strike_mid_commit(signal.SIGUSR1, signal.SIGKILL)
        worker.kill()
        worker.start()

    def freeze(self) -> None:
        worker = self._chance.choice(self.workers)
        in_commit = worker.strike_mid_commit(signal.SIGUSR2, signal.SIGSTOP)
        self.struck_mid_commit += in_commit
        time.sleep(2 * SESSION_SECONDS)
        worker.process.send_signal(signal.SIGCONT)
        if not in_commit:
            worker.process.send_signal(signal.SIGHUP)  # Disarms it.

    def delete_state(self) -> None:
        """From under a running worker, or between its death and its return."""
        worker, is_dead = self._chance.choice(self.workers), self._chance.random() < 0.5
        if is_dead:
            worker.kill()
        shutil.rmtree(worker.home, ignore_errors=True)
        if is_dead:
            worker.start()

    def add_worker(self) -> None:
        if len(self.workers) == MOST_WORKERS:
            leaving = self.workers.pop(0)
            leaving.await_running()
            leaving.process.terminate()
            if leaving.process.wait(60):
                raise RuntimeError(f"A worker did not stop cleanly:\n{leaving.output.read_text()}")
        self._made += 1
        self.workers.append(Worker(self._folder / f"worker-{self._made}", self._arguments))

    def kill_broker(self) -> None:
        broker = self._chance.choice(self._brokers)
        broker.kill()
        time.sleep(6)
        broker.start()
        broker.await_ready()

    def close(self) -> None:
        for worker in self.workers:
            worker.kill()
