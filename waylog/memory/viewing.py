"""What the server needs beyond the commands. None of it is part of the Python API."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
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
from waylog.projections.tasks.fold import TIMED
from waylog.recall.chart import Chart
from waylog.replay.audit import Logged, logged, records_of
from waylog.schemas.fields import Value
from waylog.topics.catalogue import Topic
from waylog.wiring import PROCESSORS

BATCH = 200


class Summary(Value, frozen=True):
    """As `status`, less the digest, which reads everything."""

    scope: str
    objects: int
    captions: int
    rejects: int
    waiting: int
    lag: dict[str, int]
    span: tuple[float, float] | None
    """The times of the first event and of the newest."""


class Cursor(NamedTuple):
    """The offsets to read next."""

    mutations: int
    repairs: int


def chart(memory: Memory) -> Chart:
    with memory._view() as projection:
        return Chart(projection, math.inf if memory._at is None else memory._at)


class Viewing:
    def __init__(self, memory: Memory) -> None:
        self.memory, self._log = memory, memory._log
        self._partition = self._log.partition_of(memory.scope)
        self._charts = lru_cache(4)(lambda folded, at: chart(memory if at is None else memory.at(at)))
        self._charting = Lock()

    @contextmanager
    def processing(self, registry: CollectorRegistry) -> Iterator[Workers]:
        """Run the processors whenever nobody else does, and report on them to the registry."""
        tally = Tally()
        monitor = Metrics(tally, self._log, (*PROCESSORS, Perceiver))
        registry.register(monitor)
        ProcessCollector(registry=registry)
        starters = self.memory._parts._processors(standby=True, tally=tally)
        with Workers({**starters, "monitor": lambda: monitor}, service=True, tally=tally) as workers:
            yield workers

    def folded(self) -> int:
        """It grows whenever any answer may have changed."""
        return self._log.committed(Projector.role, Projector.inputs, self._partition).get(Topic.LEDGER, 0)

    def chart(self, at: str | None) -> Chart:
        with self._charting:  # Those who ask together share one reading.
            return self._charts(self.folded(), None if at is None else arguments.time(at))

    def summary(self) -> Summary:
        ledger = self.memory._readable().read_scope(Topic.LEDGER, self.memory.scope)
        events = (read_entry(record).event for record in ledger)
        first = next((event.time for event in events if isinstance(event, TIMED)), None)
        with self.memory._view() as view:
            earliest = next(view.graph.raw_glimpses(None, None), None)
            start = first if first is None or earliest is None else min(first, earliest.time)
            span = None if start is None else (start, max(start, view.tasks.now))
            counts = len(view.graph), len(view.captions), view.sources.rejects, len(view.join.waiting)
        return Summary(self.memory.scope, *counts, self.memory.lag(), span)

    def recent(self, topic: Topic, before: int | None, limit: int) -> list[Logged]:
        """Newest first."""
        log, scope = self.memory._readable(), self.memory.scope
        if topic is Topic.REJECTS:
            every = (
                each for each in records_of(log, scope, topic, 0) if before is None or each.offset < before
            )
            return [logged(record) for record in reversed(deque(every, limit))]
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
        later = (each.offset for each in self.memory.log("repairs") if _cause(each) >= _cause(first))
        return Cursor(offset, next(later, ends.repairs))

    def following(self, cursor: Cursor) -> list[Logged]:
        """The next mutations and repairs, in the ledger's order."""
        # Repairs are read first: whatever was committed with one is then there to be read too.
        repairs, mutations = (
            list(islice(self.memory.log(name, start=getattr(cursor, name)), BATCH))
            for name in ("repairs", "mutations")
        )
        return sorted(mutations + repairs, key=_cause)[:BATCH]


def _cause(output: Logged) -> int:
    return int(output.value["offset"])
