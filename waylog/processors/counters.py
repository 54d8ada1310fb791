"""What the processors of this process have done, and how far those of the whole log are behind."""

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
    def __init__(self) -> None:
        self._totals: dict[tuple[str, str], float] = {}
        self._lock = Lock()

    def add(self, name: str, label: str, amount: float = 1) -> None:
        with self._lock:
            self._totals[name, label] = self._totals.get((name, label), 0) + amount

    def totals(self, name: str) -> dict[str, float]:
        with self._lock:
            return {label: total for (each, label), total in self._totals.items() if each == name}

    @contextmanager
    def commit(
        self, role: str, read: Iterable[Sequence[Record]], work: Collection[CommitBatch]
    ) -> Iterator[None]:
        """Counts a commit if it succeeds."""
        start = time.monotonic()
        yield
        self.add("commits", role)
        self.add("commit_seconds", role, time.monotonic() - start)
        self.add("records_read", role, sum(map(len, read)))
        self.add("faults", role, sum(done.faults for done in work))
        for topic, count in Counter(output.topic for each in work for output in each.outputs).items():
            self.add("records_written", topic, count)


class Processor:
    """A processor, as its group on the log knows it."""

    role: ClassVar[str]
    inputs: ClassVar[Sequence[Topic]]


def lag(log: Log, kind: type[Processor], partition: int) -> int:
    """The input records that the processor has yet to commit. A large lag counts transaction markers too."""
    committed, behind = log.committed(kind.role, kind.inputs, partition), 0
    for topic in kind.inputs:
        start, end = committed.get(topic, 0), log.end(topic, partition)
        exact = 0 < end - start <= MAX_EXACT_LAG
        behind += len(list(log.read(topic, partition, start, end))) if exact else max(0, end - start)
    return behind
