"""What the server and `plot` need beyond the Python API: the map to draw, the summary and the stream."""

import heapq
import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from threading import Lock
from typing import NamedTuple

from msgspec.structs import replace
from prometheus_client import CollectorRegistry, ProcessCollector
from typing_extensions import Self

from waylog.api import arguments, exports
from waylog.api import parameters as params
from waylog.api.memory import Memory
from waylog.api.supervision import Supervision
from waylog.api.wiring import PROCESSORS
from waylog.connectors.exports.saved_map import SavedMap
from waylog.processors.counters import Counters
from waylog.processors.follower import read_entry
from waylog.processors.metrics import Metrics
from waylog.processors.perceiver import Perceiver
from waylog.processors.projector import Projector
from waylog.processors.workers import WorkerPool
from waylog.projections.views import UnknownName
from waylog.queries.map_chart import MapBounds, MapChart
from waylog.queries.review_page import Pile, ReviewPage, review_page
from waylog.queries.scopes import ScopeCounts
from waylog.queries.visibility import Visibility, shown_counts
from waylog.replay.audit import DecodedRecord, UnscopedRejects, audit, decode_record, scope_records
from waylog.schemas.ledger import CLOCK_EVENTS, SourceEvent
from waylog.schemas.records import ObjectState
from waylog.topics.catalogue import Topic
from waylog.topics.log import Record
from waylog.topics.sqlite import SqliteLog

REBUILD_PATIENCE_SECONDS = 2
"""A request waits so long for a rebuild, and is then told of it."""
READ_BATCH = 200
LATEST_OBJECTS, LATEST_MUTATIONS = 15, 300
"""How many objects are listed as the latest changed, and how many mutations are searched for them."""
MAX_PLOTTED_POSES = 2_000_000


class ViewerSummary(ScopeCounts, frozen=True):
    """The viewer's header: the counts of `status` without the digest, which reads everything."""

    raised_alerts: int
    lag: dict[str, int]
    span: tuple[float, float] | None
    """The times of the first event and of the newest."""
    has_appearance: bool
    """Whether any crop is embedded, so that a picture can be searched for."""
    has_objects: bool
    """Whether any object is present or missing, hidden ones included."""
    last_purge: int | None
    """The ledger offset of the newest purge, of frames or of everything."""


class StreamCursor(NamedTuple):
    """A reader's position in the stream of outputs: the next offset of each topic."""

    mutations: int
    repairs: int
    alerts: int = 0

    @classmethod
    def of(cls, id: str) -> Self:
        """Return the cursor that an event's id stands for."""
        return cls(*map(int, id.split("-")))

    @property
    def id(self) -> str:
        """The cursor as an event's id. It has a third number only once there has been an alert."""
        return "-".join(map(str, self if self.alerts else self[:2]))


class HeldChart(NamedTuple):
    """A chart that is kept between requests, with how far the ledger was folded, and its time if past."""

    chart: MapChart
    offset: int = -1
    time: float | None = None


def read_map_chart(memory: Memory) -> MapChart:
    """Copy all that is drawn of the map out of the memory."""
    with memory._handle.view() as view:
        time = memory._handle.time
        return MapChart().updated(view, math.inf if time is None else time, MAX_PLOTTED_POSES)


def read_review_page(memory: Memory, pile: Pile, skip: int, kept: Sequence[str]) -> ReviewPage:
    """Return a page of objects to review, and whether any of them was last seen in a stored frame."""
    log = memory._handle.visible_log()
    with memory._handle.view() as view:
        page = review_page(view, pile, skip, kept)
        nodes = (view.map.named(card.object.id) for card in page.cards)
        newest = [
            last for node in nodes for last in islice(view.map.sightings(node.number, newest_first=True), 1)
        ]
    trails = (audit(log, memory.scope, Topic.LEDGER, last.offset) for last in newest if last.sighting.box)
    return replace(page, has_pictures=any(trail.frame == "stored" for trail in trails))


def map_to_save(memory: Memory, *, place: params.InPlace = None, all: params.All = False) -> SavedMap:
    """Read all that `Memory.save` would write."""
    return exports.read_saved_map(memory._handle, place, all)


class ViewerBackend:
    """The server's side of a memory: its cached map, its recent records and its stream of outputs."""

    def __init__(self, memory: Memory) -> None:
        self.memory, self._handle = memory, memory._handle
        self.supervision = Supervision(self._handle)
        self._log, self._partition = self._handle.log, self._handle.partition
        self._present = self._past = HeldChart(MapChart())
        self._present_lock, self._past_lock = Lock(), Lock()
        self._first_time = lru_cache(1)(self._read_first_time)
        self._unscoped_rejects = UnscopedRejects(self._log)

    @contextmanager
    def processing(self, registry: CollectorRegistry) -> Iterator[WorkerPool]:
        """Run the processors whenever nobody else does, and report on them to the registry."""
        if screen := self._handle.components.screen:
            screen.load()
        counters, self._handle.replica.patience = Counters(), REBUILD_PATIENCE_SECONDS
        monitor = Metrics(counters, self._log, (*PROCESSORS, Perceiver), self._handle.components.disk)
        registry.register(monitor)
        ProcessCollector(registry=registry)
        is_local = isinstance(self._log, SqliteLog)  # A fleet's frames are for its machines with a GPU.
        starters = self._handle.components.standby_workers(counters, perceives=is_local, service=True)
        with WorkerPool(starters | {"monitor": lambda: monitor}, service=True, counters=counters) as workers:
            yield workers

    def append(self, events: Sequence[SourceEvent], *, wait: bool) -> None:
        """Append events that are already parsed."""
        self._handle.feed.append(events, wait=wait)

    def folded_offset(self) -> int:
        """Return how far the ledger is folded. It grows whenever any answer may have changed."""
        return self._log.committed(Projector.role, Projector.inputs, self._partition).get(Topic.LEDGER, 0)

    def chart(self, at: str | None, bounds: MapBounds | None = None, *, cached: bool) -> MapChart:
        """Return the map to draw, in the present or at a time. With `bounds`, only they may be drawn.

        With `cached`, the last one read will do, so that panning never waits for the map to be read.
        """
        time = arguments.optional_time(at)
        if not cached or self._present.offset < 0:
            with self._present_lock:  # Those who ask together share one read.
                if (folded := self.folded_offset()) != self._present.offset:
                    with self._handle.view() as view:
                        self._present = HeldChart(self._present.chart.updated(view), folded)
        if time is None:
            return self._present.chart
        with self._past_lock:
            present, past = self._present, self._past
            if (past.offset, past.time) != (present.offset, time) or len(past.chart.objects.pending):
                with self._handle.view() as view:  # It may be newer than the present's chart.
                    chart = present.chart.updated(view).at(time, view, past.chart, bounds)
                self._past = HeldChart(chart, present.offset, time)
            return self._past.chart

    def summary(self) -> ViewerSummary:
        """Return the scope's counts, its lag and its span of time."""
        with self._handle.view() as view:
            # To leave out an ignored kind, `shown_counts` would read each of its objects every time.
            counts = view.counts() if view.map.ignored_kinds() else shown_counts(view)
            has_appearance, has_objects = view.map.crops.model is not None, len(view.map) > 0
            last_purge = view.purges[-1].offset if view.purges else None
            counts["raised_alerts"] = sum(alert.state == "raised" for alert in view.alerts())
            now, purge = view.now, view.last_full_purge
            # A later recording may be of an earlier day.
            starts = [first.time for first in islice(view.map.raw_observations(None, None), 1)]
        if "objects" not in counts:
            counts["objects"] = len(self.chart(None, cached=False).shown)
        if now:
            starts.append(self._first_time(purge.offset if purge else 0))
        counts["rejects"] += self._unscoped_rejects.count()
        span = (min(starts), now) if starts else None
        return ViewerSummary(
            self.memory.scope,
            **counts,
            lag=self.memory.lag(),
            span=span,
            has_appearance=has_appearance,
            has_objects=has_objects,
            last_purge=last_purge,
        )

    def recent(self, topic: Topic, before: int | None, limit: int, partition: int = 0) -> list[DecodedRecord]:
        """Return the scope's last records of a topic before an offset, newest first.

        Rejects lie in several partitions, which are listed in turn, so their offset needs its `partition`.
        """
        log, scope = self._handle.visible_log(), self.memory.scope
        if topic is Topic.REJECTS:
            rejects = scope_records(log, scope, topic, 0)
            bound = (math.inf, 0) if before is None else (partition, before)
            earlier = (record for record in rejects if (record.partition, record.offset) < bound)
            return [decode_record(record) for record in reversed(deque(earlier, limit))]
        end, found, width = log.end(topic, self._partition), list[DecodedRecord](), limit
        stop = end if before is None else min(before, end)
        while stop > 0 and len(found) < limit:
            start = max(0, stop - width)
            own = (
                record for record in log.read(topic, self._partition, start, stop) if record.scope == scope
            )
            found += map(decode_record, reversed(deque(own, limit - len(found))))
            stop, width = start, 2 * width  # What has expired may be a gap of millions.
        return found

    def latest_changed(self, *, all: bool) -> list[ObjectState]:
        """Return the objects of the last mutations as they are now, newest first, without the hidden ones."""
        mutations = (record.value for record in self.recent(Topic.MUTATIONS, None, LATEST_MUTATIONS))
        ids = dict.fromkeys(value["after"]["id"] for value in mutations if value.get("type") == "object")
        with self._handle.view() as view:
            visibility, states = Visibility(view.map, all=all), dict[int, ObjectState]()
            for id in ids:
                with suppress(UnknownName):  # The scope may have been purged meanwhile.
                    if not visibility.hides(node := view.map.named(id)):
                        states[node.number] = visibility.state(node)
                if len(states) == LATEST_OBJECTS:
                    break
        return list(states.values())

    def cursor(self, offset: int | None) -> StreamCursor:
        """Return the cursor at a mutation and what else came with it or later; by default, the end."""
        ends = StreamCursor(*(self._log.end(Topic(name), self._partition) for name in StreamCursor._fields))
        if offset is None or (first := next(self.memory.log("mutations", start=offset), None)) is None:
            return ends
        cause = first.value["offset"]
        repairs, alerts = (
            (record.offset for record in self.memory.log(topic) if record.value["offset"] >= cause)
            for topic in ("repairs", "alerts")
        )
        return StreamCursor(offset, next(repairs, ends.repairs), next(alerts, ends.alerts))

    def outputs_after(self, cursor: StreamCursor) -> list[tuple[StreamCursor, DecodedRecord | None]]:
        """Return the next mutations, repairs and alerts in the ledger's order, each with the cursor after it.

        Another scope's record is None. It moves the cursor too, so that it is passed over only once.
        """
        log, steps = self._handle.visible_log(), []
        # Mutations are read last: whatever was committed with a repair or an alert is then there too.
        alerts = list(islice(log.read(Topic.ALERTS, self._partition, cursor.alerts), READ_BATCH))
        repairs = list(islice(log.read(Topic.REPAIRS, self._partition, cursor.repairs), READ_BATCH))
        mutations = islice(log.read(Topic.MUTATIONS, self._partition, cursor.mutations), READ_BATCH)
        for record in islice(heapq.merge(mutations, repairs, alerts, key=_cause), READ_BATCH):
            cursor = cursor._replace(**{record.topic.value: record.offset + 1})
            steps.append((cursor, decode_record(record) if record.scope == self.memory.scope else None))
        return steps

    def _read_first_time(self, start: int) -> float:
        """Return the time of the scope's first timed event from a ledger offset on, or 0."""
        ledger = self._log.read_scope(Topic.LEDGER, self.memory.scope, start)
        events = (read_entry(record).event for record in ledger)
        return next((event.time for event in events if isinstance(event, CLOCK_EVENTS)), 0.0)


def _cause(output: Record) -> int:
    """Return the offset of the ledger record that caused an output."""
    return int(decode_record(output).value["offset"])
