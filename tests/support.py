"""Events in few words, and ways to drive Waylog as its users do."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from waylog import Memory
from waylog.api.wiring import open_log

ENTITIES = ["block", "bowl", "box", "cup", "tray", "shelf", "table", "floor"]


def pose(time, x=0.0, y=0.0, **more):
    return {"type": "pose", "time": time, "x": x, "y": y, **more}


def labels(time, *seen, **more):
    return {"type": "labels", "time": time, "labels": list(seen), **more}


def caption(time, text, **more):
    return {"type": "caption", "time": time, "text": text, **more}


def frame(time, x, y, *seen, **more):
    return [pose(time, x, y, **more), labels(time, *seen)]


def relation(time, fact, value=True, source="vision", **more):
    return {"type": "relation", "time": time, "fact": fact.split(), "value": value, "source": source, **more}


def task(*facts, name="tidy", time=0, **more):
    """Its goals are g1, g2 and so on."""
    goals = [{"goal": f"g{number}", "fact": fact.split()} for number, fact in enumerate(facts, 1)]
    return {"type": "task", "time": time, "task": name, "entities": ENTITIES, "goals": goals, **more}


def report(time, goal, status="finished", task="tidy", **more):
    return {
        "type": "report",
        "time": time,
        "task": task,
        "goal": goal,
        "status": status,
        "stationary": True,
        **more,
    }


def eventually(condition, seconds=60):
    """The first true value of the condition. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


@contextmanager
def running(memory, executor=None, **options):
    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(memory.run, executor, stop=stop, **options)
        try:
            yield
        finally:
            stop.set()
            run.result()


@dataclass
class Place:
    """A home and its log."""

    home: Path
    kafka: str | None
    prefix: str
    stack: ExitStack

    def memory(self, **options):
        options = {"home": self.home, "kafka": self.kafka, "topic_prefix": self.prefix, **options}
        return self.stack.enter_context(Memory(**options))

    def log(self):
        return self.stack.enter_context(closing(open_log(self.home, self.kafka, self.prefix)))

    def file(self, events, name="recording.jsonl"):
        path = self.home.with_name(f"{self.home.name}-{name}")
        lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    def start(self, *arguments, program=("-m", "waylog"), env=None):
        variables = {"HOME": self.home, "KAFKA": self.kafka or "", "TOPIC_PREFIX": self.prefix}
        process = subprocess.Popen(
            [sys.executable, *program, *map(str, arguments)],
            env={**os.environ, **{f"WAYLOG_{k}": str(v) for k, v in variables.items()}, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def run(self, *arguments, **options):
        """The command's JSON."""
        return finish(self.start(*arguments, "--json", **options))


def finish(process):
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return json.loads(output)


def values(memory, topic):
    return [record.value for record in memory.log(topic)]


def reasons(memory):
    return [reject["reason"] for reject in values(memory, "rejects")]
