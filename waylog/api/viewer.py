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

from waylog.api import arguments
from waylog.api.memory import Memory
from waylog.api.wiring import PROCESSORS
from waylog.processors.counters import Counters
from waylog.processors.follower import read_entry
from waylog.processors.metrics import Metrics
from waylog.processors.perceiver import Perceiver
from waylog.processors.projector import Projector
from waylog.processors.workers import WorkerPool
from waylog.queries.map_chart import MapChart
from waylog.replay.audit import DecodedRecord, decode_record, scope_records
from waylog.schemas.fields import Value
from waylog.schemas.ledger import CLOCK_EVENTS, SourceEvent
from waylog.topics.catalogue import Topic
from waylog.topics.log import Record
from waylog.topics.sqlite import SqliteLog

BATCH = 200


class ViewerSummary(Value, frozen=True):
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


class StreamCursor(NamedTuple):
    """The offsets to read next."""

    mutations: int
    repairs: int


def read_map_chart(memory: Memory) -> MapChart:
    with memory._view() as projection:
        return MapChart.of(projection, memory._at)


def is_own_file(memory: Memory, path: Path) -> bool:
    return memory._parts.owns(path)


class ViewerBackend:
    def __init__(self, memory: Memory) -> None:
        self.memory, self._log = memory, memory._log
        self._partition = self._log.partition_of(memory.scope)
        self._chart: MapChart | None = None
        self._charted, self._charting = -1, Lock()
        self._past = lru_cache(1)(self._read_past)
        self._first_time = lru_cache(1)(self._read_first_time)

    @contextmanager
    def processing(self, registry: CollectorRegistry) -> Iterator[WorkerPool]:
        """Run the processors whenever nobody else does, and report on them to the registry."""
        parts, counters = self.memory._parts, Counters()
        monitor = Metrics(counters, self._log, (*PROCESSORS, Perceiver))
        registry.register(monitor)
        ProcessCollector(registry=registry)
        starters = parts._processors(standby=True, counters=counters) | {"monitor": lambda: monitor}
        if isinstance(self._log, SqliteLog):  # A fleet's frames are for its machines with a GPU.
            starters[Perceiver.role] = partial(parts._perceiver, parts._models, counters, standby=True)
        with WorkerPool(starters, service=True, counters=counters) as workers:
            yield workers

    def append(self, events: Sequence[SourceEvent], *, wait: bool) -> None:
        self.memory._feed.append(events, wait=wait)

    def folded(self) -> int:
        """It grows whenever any answer may have changed."""
        return self._log.committed(Projector.role, Projector.inputs, self._partition).get(Topic.LEDGER, 0)

    def chart(self, at: str | None, *, cached: bool) -> MapChart:
        """With `cached`, the last reading will do, so that panning never waits for a large map to be read."""
        time = None if at is None else arguments.time(at)
        if not cached or self._chart is None:
            with self._charting:  # Those who ask together share one reading.
                if (folded := self.folded()) != self._charted:
                    self._chart, self._charted = read_map_chart(self.memory), folded
        assert self._chart is not None
        return self._chart if time is None else self._past(self._chart, time)

    def summary(self) -> ViewerSummary:
        with self.memory._view() as view:
            counts = view.counts()
            now, purge = view.now, view.last_full_purge
            # A later recording may be of an earlier day.
            starts = [each.time for each in islice(view.map.raw_observations(None, None), 1)]
        if now:
            starts.append(self._first_time(purge.offset if purge else 0))
        return ViewerSummary(
            self.memory.scope, **counts, lag=self.memory.lag(), span=(min(starts), now) if starts else None
        )

    def recent(self, topic: Topic, before: int | None, limit: int) -> list[DecodedRecord]:
        """Newest first."""
        log, scope = self.memory._readable(), self.memory.scope
        if topic is Topic.REJECTS:
            every = scope_records(log, scope, topic, 0)
            earlier = (each for each in every if before is None or each.offset < before)
            return [decode_record(record) for record in reversed(deque(earlier, limit))]
        end, found = log.end(topic, self._partition), list[DecodedRecord]()
        stop = end if before is None else min(before, end)
        while stop > 0 and len(found) < limit:
            start = max(0, stop - 5 * BATCH)
            own = [each for each in log.read(topic, self._partition, start, stop) if each.scope == scope]
            found += map(decode_record, own[::-1][: limit - len(found)])
            stop = start
        return found

    def cursor(self, offset: int | None) -> StreamCursor:
        """At a mutation and the repairs that came with it or later; by default, at the end."""
        ends = StreamCursor(*(self._log.end(Topic(name), self._partition) for name in StreamCursor._fields))
        if offset is None or (first := next(self.memory.log("mutations", start=offset), None)) is None:
            return ends
        cause = first.value["offset"]
        later = (each.offset for each in self.memory.log("repairs") if each.value["offset"] >= cause)
        return StreamCursor(offset, next(later, ends.repairs))

    def outputs_after(self, cursor: StreamCursor) -> list[tuple[StreamCursor, DecodedRecord | None]]:
        """The next mutations and repairs in the ledger's order, each with the cursor that follows it.

        Another scope's record is None. It moves the cursor too, so that it is passed over only once.
        """
        log, steps = self.memory._readable(), []
        # Repairs are read first: whatever was committed with one is then there to be read too.
        repairs = list(islice(log.read(Topic.REPAIRS, self._partition, cursor.repairs), BATCH))
        mutations = islice(log.read(Topic.MUTATIONS, self._partition, cursor.mutations), BATCH)
        for record in islice(heapq.merge(mutations, repairs, key=_cause), BATCH):
            cursor = cursor._replace(**{record.topic.value: record.offset + 1})
            steps.append((cursor, decode_record(record) if record.scope == self.memory.scope else None))
        return steps

    def _read_past(self, present: MapChart, time: float) -> MapChart:
        with self.memory._view() as projection:
            return present.at(time, projection)

    def _read_first_time(self, start: int) -> float:
        ledger = self._log.read_scope(Topic.LEDGER, self.memory.scope, start)
        events = (read_entry(record).event for record in ledger)
        return next((event.time for event in events if isinstance(event, CLOCK_EVENTS)), 0.0)


def _cause(output: Record) -> int:
    return int(decode_record(output).value["offset"])
