"""The perceiver, which turns frames into inputs of the sequencer.

It handles each frame at least once. An event that is made twice has the same id, so the sequencer drops it.
While a model's endpoint is down, the batch waits, and its frames stay uncommitted.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from waylog.models.outages import OutageWaiter, WaitAbandoned
from waylog.models.tracking import load_tracker
from waylog.models.verifier import RelationVerifier
from waylog.models.vision import ENDPOINT_PREFIX, VisionModels
from waylog.processors.counters import Counters, Processor
from waylog.processors.outage_note import OutageNote
from waylog.processors.validation import decode_or_refuse, refusal_for_fault
from waylog.projections.faults import RETRYABLE_ERRORS
from waylog.schemas.events import Event, Label, Observation, Origin
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.watches import Watched
from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Log, OutgoingRecord, Record

if TYPE_CHECKING:
    from waylog.perception.appearance import CropEmbedder, OpenView
    from waylog.perception.tracking.watch_tracker import WatchTracker

BATCH_FRAMES = 4

WatchTrackers = dict[tuple[str, str], "WatchTracker"]
"""Trackers by scope and lane. They outlive a perceiver, which may last for only one append."""


class Perceiver(Processor):
    """The processor that runs vision models and trackers on frames, and emits what they find."""

    role = "perceiver"
    inputs = (Topic.FRAMES,)

    def __init__(
        self,
        log: Log,
        models: VisionModels,
        open_view: "OpenView",
        trackers: WatchTrackers | None = None,
        verifier: RelationVerifier | None = None,
        note: OutageNote | None = None,
        tracker_model: str | None = None,
        blank: Callable[[FrameCaptured], Event] | None = None,
    ) -> None:
        self._log, self._models, self._verifier = log, models, verifier
        self._open_view, self._load_tracker = open_view, partial(load_tracker, tracker_model)
        self._trackers = {} if trackers is None else trackers
        self._note, self._waiter = note, OutageWaiter(self._report_outage)
        self._blank = blank
        self._frames: list[tuple[str, FrameCaptured]] = []
        """The batch in hand, each frame with its scope."""

    def interrupt(self) -> None:
        """From any thread, end every wait for an endpoint, for good."""
        self._waiter.stop()

    def process(self, records: Sequence[Record]) -> list[OutgoingRecord]:
        """Return the encoded events that a batch of frames gives. A frame that fails gives a refusal.

        It waits for as long as an endpoint is down, and raises `WaitAbandoned` after `interrupt`.
        """
        if self._note:
            self._note.clear()  # An earlier perceiver may have stopped during an outage.
        with self._waiter.in_force():
            return self._process(records)

    def perceive(self, arrivals: Sequence[tuple[str, Any]]) -> list[Sequence[Event] | Exception]:
        """Return the events that each frame of a scope gives, or its error. Any other event gives itself."""
        from waylog.perception.pipeline import perceive, track_frame

        perceived: Iterator[list[Observation]] | None = None
        with suppress(Exception):  # Then each frame is tried alone, which finds the one at fault.
            frames = [(scope, event) for scope, event in arrivals if _needs_models(event)]
            perceived = iter(perceive(frames, self._models, self._crop_embedder))
        results: list[Sequence[Event] | Exception] = []
        for scope, event in arrivals:
            try:
                observations: list[Observation] = []
                if _needs_models(event):
                    alone = partial(perceive, [(scope, event)], self._models, self._crop_embedder)
                    observations = next(perceived) if perceived else alone()[0]
                outputs: Sequence[Event] = observations or [event]
                if isinstance(event, FrameCaptured) and event.watched:
                    outputs = track_frame(event, observations, partial(self._track, scope, event.watched))
                results.append(outputs)
            except RETRYABLE_ERRORS:
                raise
            except Exception as error:
                results.append(error)
        return results

    def _process(self, records: Sequence[Record]) -> list[OutgoingRecord]:
        arrivals = [decode_or_refuse(record, self._log) for record in records]
        self._frames = [(scope, event) for scope, event in arrivals if isinstance(event, FrameCaptured)]
        arrivals = [(scope, self._fit_to_send(event)) for scope, event in arrivals]
        outgoing: list[OutgoingRecord] = []
        for record, (scope, event), outputs in zip(records, arrivals, self.perceive(arrivals), strict=True):
            try:
                if isinstance(outputs, Exception):
                    raise outputs
                outgoing += [
                    OutgoingRecord.of(scope, part) for part in _with_frame_origin(record, event, outputs)
                ]
            except RETRYABLE_ERRORS:
                raise
            except Exception as error:
                [refused] = _with_frame_origin(record, event, [refusal_for_fault(error, record.ref, None)])
                outgoing.append(OutgoingRecord.of(scope, refused))
        return outgoing

    def _fit_to_send(self, event: Event) -> Event:
        """Return a frame blanked if it goes to an endpoint, as whoever stored it may not have done that."""
        if self._blank and isinstance(event, FrameCaptured) and self._needs_endpoint(event):
            return self._blank(event)
        return event

    def _report_outage(self, cause: str | None) -> None:
        """Note an outage with the scopes whose frames wait on it, or with None its end."""
        if self._note:
            scopes = {scope for scope, frame in self._frames if cause and self._needs_endpoint(frame)}
            self._note.report(cause, tuple(sorted(scopes)))

    def _needs_endpoint(self, frame: FrameCaptured) -> bool:
        """Return whether a frame's detector or captioner is behind an endpoint, or it may be verified."""
        choice = self._models.choose(
            frame.detector, frame.captioner, has_detections=frame.detections is not None
        )
        is_remote = any(name and name.startswith(ENDPOINT_PREFIX) for name in choice[:2])
        return is_remote or bool(frame.watched and self._verifier)

    @cached_property
    def _crop_embedder(self) -> "CropEmbedder":
        from waylog.perception.appearance import CropEmbedder

        return CropEmbedder(self._open_view)

    def _track(
        self, scope: str, watched: Watched, frame: FrameCaptured, labels: Sequence[Label]
    ) -> list[Event]:
        """Give a frame to its camera's tracker, and return the tracks and relations that result.

        Tracking lives in memory alone, so a process that takes over a camera says that it is lost.
        """
        from waylog.perception.tracking.watch_tracker import WatchTracker

        tracker = self._trackers.get(camera := (scope, frame.lane))
        if tracker is None or tracker.id != watched.id:
            tracker = self._trackers[camera] = WatchTracker(watched, self._verifier, self._load_tracker)
        return list(tracker.track(frame, labels))


def _needs_models(event: Event) -> bool:
    """Return whether the event is a frame for the vision models, and not only for a tracker."""
    return isinstance(event, FrameCaptured) and not event.is_only_tracked


def _with_frame_origin(record: Record, frame: Event, outputs: Sequence[Event]) -> Iterator[Event]:
    """Yield a frame's outputs, each with an origin that names the frame and its own part.

    They share the frame's number, so the ledger has them where the frame stood in its source.
    """
    origin = frame.origin or Origin("frames")
    for part, output in enumerate(outputs):
        yield replace(output, origin=replace(origin, frame=record.ref, part=part, parts=len(outputs)))


class LocalPerceiver:
    """The worker that runs the perceiver on the SQLite log, which Faust cannot read."""

    def __init__(self, log: Log, perceiver: Perceiver, counters: Counters) -> None:
        self._perceiver, self._counters = perceiver, counters
        self._subscription = log.subscribe(perceiver.role, perceiver.inputs, lambda: None)

    def step(self) -> int:
        """Perceive and commit one batch of frames, and return how many there were."""
        if records := self._subscription.poll(BATCH_FRAMES).get(0):
            try:
                outgoing = self._perceiver.process(records)
            except WaitAbandoned:
                return 0
            batch = CommitBatch(outgoing, {Topic.FRAMES: records[-1].offset + 1})
            with self._counters.count_commit(self._perceiver.role, [records], [batch]):
                self._subscription.commit({0: batch})
        return len(records or ())

    def interrupt(self) -> None:
        self._perceiver.interrupt()

    def close(self) -> None:
        self._subscription.close()
