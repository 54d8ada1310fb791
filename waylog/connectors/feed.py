"""Putting events on the log, and waiting until they are folded."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, compress
from threading import Lock

from waylog.connectors.frame_counts import FrameCounts, count_frame
from waylog.connectors.frame_wait import FrameWait
from waylog.connectors.sources import LiveSource, Recording, append, is_recording_metadata
from waylog.connectors.watch_marker import LiveWatches
from waylog.errors import NotFoundError, RefusedError
from waylog.models.embedding import DEFAULT_EMBEDDER
from waylog.processors.follower import read_entry
from waylog.processors.privacy import FrameScreen
from waylog.processors.projector import Projector
from waylog.processors.workers import WorkerPool
from waylog.projections.views import EventRefused, ScopeView, SourceProgress
from waylog.replay.history import without_vectors
from waylog.replay.replica import Replica
from waylog.schemas.fields import Value
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.ledger import InputEvent, SourceEvent
from waylog.schemas.unknown_fields import FieldWarnings
from waylog.topics.catalogue import Topic, topic_of
from waylog.topics.log import Log, OutgoingRecord

WINDOW_RECORDS, WINDOW_FRAMES = 5000, 16
"""An ingest runs at most two such windows ahead of the fold."""
MAX_UNVIEWED = 10
"""How many times in a row the ledger may show a wait no progress, before the wait opens a view."""

ProgressCallback = Callable[[int, int], None]
"""Called with the number of records folded so far, and their total."""


class IngestResult(Value, frozen=True):
    """The counts of one ingest: events appended by topic, events rejected, and repeats that were ignored."""

    appended: dict[str, int]
    rejected: int
    repeats: int
    frames: FrameCounts = FrameCounts()
    """How many of the recording's frames have a pose and a depth, repeats included."""


class AppendReceipt(Value, frozen=True):
    """A receipt for the first `total` events of a source, by which to tell when they have been folded."""

    source: str
    total: int

    def is_folded(self, view: ScopeView) -> bool:
        return view.progress(self.source).next_number >= self.total


class EventFeed:
    """The writer of one scope's events to the log, which can also wait until they are folded.

    `standbys` makes the processors that run during a wait if nobody else runs them. Its argument says whether
    there are frames to perceive. `frame_wait` makes the watch on a wait that has frames. With a
    `screen`, only what it lets through is written.
    """

    def __init__(
        self,
        log: Log,
        replica: Replica,
        scope: str,
        standbys: Callable[[bool], WorkerPool],
        frame_wait: Callable[[], FrameWait],
        screen: FrameScreen | None,
    ) -> None:
        self._log, self._replica, self._scope, self._standbys = log, replica, scope, standbys
        self._frame_wait, self._screen = frame_wait, screen
        self._live_sources: dict[str | None, LiveSource] = {}
        self._append_lock, self._frame_lock = Lock(), Lock()
        """Frames are written in the order in which they are marked. Their screen holds up no other event."""
        self.watches = LiveWatches(replica, scope)
        self.field_warnings = FieldWarnings()

    def ingest(self, recording: Recording, progress: ProgressCallback | None) -> IngestResult:
        """Append a recording and wait until it is folded, skipping what the ledger already has of it."""
        with self._replica.view(self._scope) as view:
            _check_recording(recording, view)
            scope_model = chosen.model if (chosen := view.embedder) else DEFAULT_EMBEDDER
            # Going back to the default after a refused choice is no choice, and has no origin.
            has_chosen = scope_model != DEFAULT_EMBEDDER or bool(chosen and chosen.origin)
            if recording.embedder not in (None, scope_model) and (has_chosen or view.has_vectors()):
                recording = replace(recording, events=without_vectors(recording.events))
            already_folded = view.progress(recording.source).next_number
            events = recording.numbered(view.resendable_events())
        appended, sent, frames = Counter[str](), 0, FrameCounts()
        has_frames = recording.has_frames and (not self._screen or self._screen.stores_frames)
        frame_wait = self._frame_wait() if has_frames else None

        def report(folded: int) -> None:
            if progress:
                progress(folded, max(sent, (recording.total or 0) + 1))

        with self._standbys(has_frames) as workers:
            for window in _windows(events):
                fresh = window[(skipped := max(0, already_folded - sent)) :]
                fresh = self._screen(self._scope, fresh) if self._screen else fresh
                append(self._log, self._scope, fresh)
                for number, event in enumerate((*window[:skipped], *fresh)):
                    if not is_recording_metadata(event):
                        appended[topic_of(type(event)).value] += number >= skipped
                for event in window if recording.has_frames else ():
                    if isinstance(event, FrameCaptured):
                        frames = count_frame(frames, event)
                ahead, sent = sent, sent + len(window)
                # The sequencer holds in memory all that follows a frame not yet perceived.
                if ahead > already_folded:
                    self._await_fold(workers, AppendReceipt(recording.source, ahead), frame_wait, report)
            folded = self._await_fold(workers, AppendReceipt(recording.source, sent), frame_wait, report)
        return IngestResult(dict(appended), folded.rejected, folded.repeats, frames)

    def append(self, events: Sequence[SourceEvent], *, wait: bool) -> list[AppendReceipt]:
        """Append live events, and return a receipt for each source that they were numbered in.

        Each camera is a source of its own, so that a slow model holds up no other event.
        """
        has_frames = any(isinstance(event, FrameCaptured) for event in events)
        with self._frame_lock if has_frames else nullcontext():
            events = [self.watches.marked(event) for event in events]
            events = self._screen(self._scope, events) if self._screen else events
            lanes = [event.lane if isinstance(event, FrameCaptured) else None for event in events]
            receipts = self._send_live(events, lanes)
        if wait:
            frame_wait = self._frame_wait() if any(lanes) else None
            self._await_rebuild()
            with self._standbys(any(lanes)) as workers:
                for receipt in receipts:
                    self._await_fold(workers, receipt, frame_wait)
            if not all(lanes):
                self.watches.invalidate()
        return receipts

    def command(self, event: InputEvent) -> None:
        """Append one live event and wait until it is folded. If it is rejected, raise with the reason."""
        source = LiveSource()
        self._log.send([OutgoingRecord.of(self._scope, numbered) for numbered in source.numbered([event])])
        self._await_rebuild()
        with self._standbys(False) as workers:
            folded = self._await_fold(workers, AppendReceipt(source.source, 1))
        self.watches.invalidate()
        if folded.last_reason:
            raise (NotFoundError if folded.unknown_name else RefusedError)(f"Refused: {folded.last_reason}")

    def _send_live(self, events: Sequence[SourceEvent], lanes: Sequence[str | None]) -> list[AppendReceipt]:
        """Number each event in the source of its lane, write them, and return the sources' receipts."""
        with self._append_lock:
            # The sources are put back only if the append succeeds.
            live = {lane: self._live_sources.pop(lane, LiveSource()) for lane in dict.fromkeys(lanes)}
            numbered = chain.from_iterable(
                source.numbered(compress(events, (event_lane == lane for event_lane in lanes)))
                for lane, source in live.items()
            )
            self._log.send([OutgoingRecord.of(self._scope, event) for event in numbered])
            self._live_sources |= live
            return [AppendReceipt(source.source, source.next_number) for source in live.values()]

    def _await_rebuild(self) -> None:
        """Do or wait out a rebuild that is due, so that the processors need not wait for its store."""
        with self._replica.view(self._scope, patience=math.inf):
            pass

    def _await_fold(
        self,
        workers: WorkerPool,
        receipt: AppendReceipt,
        frame_wait: FrameWait | None = None,
        report: Callable[[int], None] | None = None,
    ) -> SourceProgress:
        """Wait until the receipt's events are folded, and return the progress of their source."""
        unviewed, count = 0, None
        while True:
            # A view of a store that is being written may have to fold the last batch a second time.
            is_idle, before = workers.wait_until_idle(1.0), count
            count = None if is_idle or unviewed == MAX_UNVIEWED else self._count_by_ledger(receipt.source)
            if count is not None and count < receipt.total:
                unviewed, folded = unviewed + 1 if count == before else 0, None
            else:
                with self._replica.view(self._scope, patience=math.inf) as view:
                    unviewed, folded = 0, view.progress(receipt.source)
                count = folded.next_number
            if report:
                report(count)
            if folded and count >= receipt.total:
                return folded
            if frame_wait:
                frame_wait.check(count)

    def _count_by_ledger(self, source: str) -> int | None:
        """Return how many of a source's events precede the last folded one, or None if that is another's.

        It is too few if that event came late, as one that waited for its embedder does.
        """
        partition = self._log.partition_of(self._scope)
        following = self._log.committed(Projector.role, Projector.inputs, partition).get(Topic.LEDGER, 0)
        last = self._log.at(Topic.LEDGER, partition, following - 1)
        origin = read_entry(last).event.origin if last and last.scope == self._scope else None
        return origin.number if origin and origin.source == source else None


def _check_recording(recording: Recording, view: ScopeView) -> None:
    """Raise `RefusedError` if the scope's tasks or its coordinate frame rule out this recording."""
    try:
        view.tasks.check_recording()
        if recording.map:
            view.map.check_coordinate_frame(recording.map)
    except EventRefused as error:
        raise RefusedError(f"Nothing was ingested: {str(error).removesuffix('.')}.") from None


def _windows(events: Iterable[SourceEvent]) -> Iterator[list[SourceEvent]]:
    """Yield the events in batches of at most `WINDOW_RECORDS` events and `WINDOW_FRAMES` frames."""
    window: list[SourceEvent] = []
    frames = 0
    for event in events:
        window.append(event)
        frames += isinstance(event, FrameCaptured)
        if len(window) == WINDOW_RECORDS or frames == WINDOW_FRAMES:
            yield window
            window, frames = [], 0
    if window:
        yield window
