"""A broker and `waylog run` workers, for the benchmarks that need them."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from confluent_kafka import murmur2

from tools import broker
from waylog.topics.kafka.layout import PARTITIONS

SCOPES = [
    next(name for n in count() if murmur2((name := f"site-{n}").encode(), PARTITIONS) == partition)
    for partition in range(PARTITIONS)
]
"""One in each partition."""


@contextmanager
def kafka() -> Iterator[tuple[Path, str]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        yield folder, stack.enter_context(broker.running(broker.cluster(folder, broker.free_ports(1))))


@contextmanager
def workers(how_many: int, folder: Path, servers: str, prefix: str) -> Iterator[list[subprocess.Popen]]:
    with ExitStack() as stack:
        started = []
        for number in range(how_many):
            options = ["--home", folder / f"{prefix}-{number}", "--kafka", servers, "--topic-prefix", prefix]
            command = [sys.executable, "-m", "waylog", "run", "sequencer", "projector", *options]
            worker = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(worker.terminate)
            started.append(worker)
        yield started
