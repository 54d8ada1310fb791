"""What the server, `plot` and `csv` need beyond the Python API: their one way to its private names."""

import heapq
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from prometheus_client import CollectorRegistry, ProcessCollector

from waylog import arguments
from waylog.memory import Memory
from waylog.processors.follower import read_entry
from waylog.processors.metrics import Metrics
from waylog.processors.perceiver import Perceiver
from waylog.processors.projector import Projector
from waylog.processors.tally import Tally
from waylog.processors.workers import Workers
from waylog.recall.chart import Chart
from waylog.replay.audit import Logged, logged, records_of
from waylog.schemas.fields import Value
from waylog.schemas.ledger import TIMED, Sent
from waylog.topics.catalogue import Topic
from waylog.topics.log import Record
from waylog.topics.sqlite import SqliteLog
from waylog.wiring import PROCESSORS

BATCH = 200


class Summary(Value, frozen=True):
    """As `status`, less the digest, which reads everything."""

    scope: str
    objects: int
    captions: int
    rejects: int
    waiting: int
    faults: int
    lag: dict[str, int]
    span: tuple[float, float] | None
    """The times of the first event and of the newest."""


class Cursor(NamedTuple):
    """The offsets to read next."""

    mutations: int
    repairs: int


def chart(memory: Memory) -> Chart:
    with memory._view() as projection:
        return Chart.of(projection, memory._at)


def owns(memory: Memory, path: Path) -> bool:
    return memory._parts.owns(path)


class Viewing:
    def __init__(self, memory: Memory) -> None:
        self.memory, self._log = memory, memory._log
        self._partition = self._log.partition_of(memory.scope)
        self._chart: Chart | None = None
        self._charted, self._charting = -1, Lock()
        self._past = lru_cache(1)(self._read_past)
        self._first_time = lru_cache(1)(self._read_first_time)

    @contextmanager
    def processing(self, registry: CollectorRegistry) -> Iterator[Workers]:
        """Run the processors whenever nobody else does, and report on them to the registry."""
        parts, tally = self.memory._parts, Tally()
        monitor = Metrics(tally, self._log, (*PROCESSORS, Perceiver))
        registry.register(monitor)
        ProcessCollector(registry=registry)
        starters = parts._processors(standby=True, tally=tally) | {"monitor": lambda: monitor}
        if isinstance(self._log, SqliteLog):  # A fleet's frames are for its machines with a GPU.
            starters[Perceiver.role] = partial(parts._perceiver, parts._models, tally, standby=True)
        with Workers(starters, service=True, tally=tally) as workers:
            yield workers

    def append(self, events: Sequence[Sent], *, wait: bool) -> None:
        self.memory._feed.append(events, wait=wait)

    def folded(self) -> int:
        """It grows whenever any answer may have changed."""
        return self._log.committed(Projector.role, Projector.inputs, self._partition).get(Topic.LEDGER, 0)

    def chart(self, at: str | None, *, cached: bool) -> Chart:
        """With `cached`, the last reading will do, so that panning never waits for a large map to be read."""
        time = None if at is None else arguments.time(at)
        if not cached or self._chart is None:
            with self._charting:  # Those who ask together share one reading.
                if (folded := self.folded()) != self._charted:
                    self._chart, self._charted = chart(self.memory), folded
        assert self._chart is not None
        return self._chart if time is None else self._past(self._chart, time)

    def summary(self) -> Summary:
        with self.memory._view() as view:
            counts = view.counts()
            now, purge = view.now, view.last_full_purge
            # A later recording may be of an earlier day.
            starts = [each.time for each in islice(view.map.raw_glimpses(None, None), 1)]
        if now:
            starts.append(self._first_time(purge.offset if purge else 0))
        return Summary(
            self.memory.scope, **counts, lag=self.memory.lag(), span=(min(starts), now) if starts else None
        )

    def recent(self, topic: Topic, before: int | None, limit: int) -> list[Logged]:
        """Newest first."""
        log, scope = self.memory._readable(), self.memory.scope
        if topic is Topic.REJECTS:
            every = records_of(log, scope, topic, 0)
            earlier = (each for each in every if before is None or each.offset < before)
            return [logged(record) for record in reversed(deque(earlier, limit))]
        end, found = log.end(topic, self._partition), list[Logged]()
        stop = end if before is None else min(before, end)
        while stop > 0 and len(found) < limit:
            start = max(0, stop - 5 * BATCH)
            own = [each for each in log.read(topic, self._partition, start, stop) if each.scope == scope]
            found += map(logged, own[::-1][: limit - len(found)])
            stop = start
        return found

    def cursor(self, offset: int | None) -> Cursor:
        """At a mutation and the repairs that came with it or later; by default, at the end."""
        ends = Cursor(*(self._log.end(Topic(name), self._partition) for name in Cursor._fields))
        if offset is None or (first := next(self.memory.log("mutations", start=offset), None)) is None:
            return ends
        cause = first.value["offset"]
        later = (each.offset for each in self.memory.log("repairs") if each.value["offset"] >= cause)
        return Cursor(offset, next(later, ends.repairs))

    def following(self, cursor: Cursor) -> list[tuple[Cursor, Logged | None]]:
        """The next mutations and repairs in the ledger's order, each with the cursor that follows it.

        Another scope's record is None. It moves the cursor too, so that it is passed over only once.
        """
        log, steps = self.memory._readable(), []
        # Repairs are read first: whatever was committed with one is then there to be read too.
        repairs = list(islice(log.read(Topic.REPAIRS, self._partition, cursor.repairs), BATCH))
        mutations = islice(log.read(Topic.MUTATIONS, self._partition, cursor.mutations), BATCH)
        for record in islice(heapq.merge(mutations, repairs, key=_cause), BATCH):
            cursor = cursor._replace(**{record.topic.value: record.offset + 1})
            steps.append((cursor, logged(record) if record.scope == self.memory.scope else None))
        return steps

    def _read_past(self, present: Chart, time: float) -> Chart:
        with self.memory._view() as projection:
            return present.at(time, projection)

    def _read_first_time(self, start: int) -> float:
        ledger = self._log.read_scope(Topic.LEDGER, self.memory.scope, start)
        events = (read_entry(record).event for record in ledger)
        return next((event.time for event in events if isinstance(event, TIMED)), 0.0)


def _cause(output: Record) -> int:
    return int(logged(output).value["offset"])
