"""Turns frames into inputs of the sequencer, at least once. What is made twice is known by its id."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from waylog.models.verifier import RelationVerifier
from waylog.models.vision import VisionModels
from waylog.processors.counters import Counters, Processor
from waylog.processors.validation import RETRYABLE_ERRORS, decode_or_refuse, refusal_for_fault
from waylog.schemas.events import Event, Label, Observation, Origin
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.watches import Watched
from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Log, OutgoingRecord, Record

if TYPE_CHECKING:
    from waylog.perception.tracking.watch_tracker import WatchTracker

BATCH = 4

WatchTrackers = dict[tuple[str, str], "WatchTracker"]
"""By scope and lane. They outlive a perceiver, which may last for only one append."""


class Perceiver(Processor):
    role = "perceiver"
    inputs = (Topic.FRAMES,)

    def __init__(
        self,
        log: Log,
        models: VisionModels,
        watchers: WatchTrackers | None = None,
        verifier: RelationVerifier | None = None,
    ) -> None:
        self._log, self._models, self._verifier = log, models, verifier
        self._watchers = {} if watchers is None else watchers

    def process(self, records: Sequence[Record]) -> list[OutgoingRecord]:
        from waylog.perception.pipeline import perceive, track_frame

        arrivals = [(record, *decode_or_refuse(record, self._log)) for record in records]
        made: Iterator[list[Observation]] | None = None
        with suppress(Exception):  # Then each frame is tried alone, which finds the one at fault.
            made = iter(perceive([event for *_, event in arrivals if _needs_models(event)], self._models))
        messages: list[OutgoingRecord] = []
        for record, scope, event in arrivals:
            try:
                seen: list[Observation] = []
                if _needs_models(event):
                    seen = next(made) if made else perceive([event], self._models)[0]
                outputs: Sequence[Event] = seen or [event]
                if isinstance(event, FrameCaptured) and event.watched:
                    outputs = track_frame(event, seen, partial(self._see, scope, event.watched))
                messages += [
                    OutgoingRecord.of(scope, output) for output in _with_frame_origin(record, event, outputs)
                ]
            except RETRYABLE_ERRORS:
                raise
            except Exception as error:
                [refused] = _with_frame_origin(record, event, [refusal_for_fault(error, record.ref, None)])
                messages.append(OutgoingRecord.of(scope, refused))
        return messages

    def _see(
        self, scope: str, watched: Watched, frame: FrameCaptured, labels: Sequence[Label]
    ) -> list[Event]:
        """Tracking lives in memory alone, so a process that takes over a camera says that it is lost."""
        from waylog.perception.tracking.watch_tracker import WatchTracker

        watcher = self._watchers.get(camera := (scope, frame.lane))
        if watcher is None or watcher.id != watched.id:
            watcher = self._watchers[camera] = WatchTracker(watched, self._verifier)
        return list(watcher.see(frame, labels))


def _needs_models(event: Event) -> bool:
    return isinstance(event, FrameCaptured) and (not event.watched or event.watched.described)


def _with_frame_origin(record: Record, frame: Event, outputs: Sequence[Event]) -> Iterator[Event]:
    """They share the frame's number, so the ledger has them where the frame stood in its source."""
    origin = frame.origin or Origin("frames")
    for part, output in enumerate(outputs):
        yield replace(output, origin=replace(origin, frame=record.ref, part=part, parts=len(outputs)))


class LocalPerceiver:
    """On SQLite, which Faust cannot read."""

    def __init__(self, log: Log, perceiver: Perceiver, tally: Counters) -> None:
        self._perceiver, self._tally = perceiver, tally
        self._subscription = log.subscribe(perceiver.role, perceiver.inputs, lambda: None)

    def step(self) -> int:
        if records := self._subscription.poll(BATCH).get(0):
            work = CommitBatch(self._perceiver.process(records), {Topic.FRAMES: records[-1].offset + 1})
            with self._tally.commit(self._perceiver.role, [records], [work]):
                self._subscription.commit({0: work})
        return len(records or ())

    def close(self) -> None:
        self._subscription.close()
