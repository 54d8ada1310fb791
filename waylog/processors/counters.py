"""Counters of what this process's processors have done, and the consumer lag of any processor."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import ClassVar

from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Log, Record

MAX_EXACT_LAG = 200


class Counters:
    """Thread-safe running totals for the metrics, each kept by a name and a label."""

    def __init__(self) -> None:
        self._totals: dict[tuple[str, str], float] = {}
        self._lock = Lock()

    def add(self, name: str, label: str, amount: float = 1) -> None:
        """Increase the total that has this name and label."""
        with self._lock:
            self._totals[name, label] = self._totals.get((name, label), 0) + amount

    def totals(self, name: str) -> dict[str, float]:
        """Return one counter's totals, by label."""
        with self._lock:
            return {label: total for (counter, label), total in self._totals.items() if counter == name}

    @contextmanager
    def count_commit(
        self, role: str, read: Iterable[Sequence[Record]], batches: Collection[CommitBatch]
    ) -> Iterator[None]:
        """Time the commit that the block makes, and count it and its records if it succeeds."""
        start = time.monotonic()
        yield
        self.add("commits", role)
        self.add("commit_seconds", role, time.monotonic() - start)
        self.add("records_read", role, sum(map(len, read)))
        self.add("faults", role, sum(batch.faults for batch in batches))
        for topic, count in Counter(output.topic for batch in batches for output in batch.outputs).items():
            self.add("records_written", topic, count)


class Processor:
    """The base of the processors: a `role`, which names its consumer group, and the topics that it reads."""

    role: ClassVar[str]
    inputs: ClassVar[Sequence[Topic]]


def lag(log: Log, processor: type[Processor], partition: int) -> int:
    """Return how many input records of a partition the processor has yet to commit.

    A lag above `MAX_EXACT_LAG` counts transaction markers too.
    """
    committed, behind = log.committed(processor.role, processor.inputs, partition), 0
    for topic in processor.inputs:
        start, end = committed.get(topic, 0), log.end(topic, partition)
        is_exact = 0 < end - start <= MAX_EXACT_LAG
        behind += len(list(log.read(topic, partition, start, end))) if is_exact else max(0, end - start)
    return behind
