"""Turns frames into inputs of the sequencer, at least once. What is made twice is known by its id."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from waylog.models.verifier import Verifier
from waylog.models.vision import Models
from waylog.processors.intake import ENVIRONMENTAL, checked, fault
from waylog.processors.tally import Reader, Tally
from waylog.schemas.events import Event, Label, Observation, Origin
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.watches import Watched
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log, Message, Record, Work

if TYPE_CHECKING:
    from waylog.perception.tracking.watcher import Watcher

BATCH = 4

Watchers = dict[tuple[str, str], "Watcher"]
"""By scope and lane. They outlive a perceiver, which may last for only one append."""


class Perceiver(Reader):
    role = "perceiver"
    inputs = (Topic.FRAMES,)

    def __init__(
        self, log: Log, models: Models, watchers: Watchers | None = None, verifier: Verifier | None = None
    ) -> None:
        self._log, self._models, self._verifier = log, models, verifier
        self._watchers = {} if watchers is None else watchers

    def process(self, records: Sequence[Record]) -> list[Message]:
        from waylog.perception.observing import follow, perceive

        arrivals = [(record, *checked(record, self._log)) for record in records]
        made: Iterator[list[Observation]] | None = None
        with suppress(Exception):  # Then each frame is tried alone, which finds the one at fault.
            made = iter(perceive([event for *_, event in arrivals if _is_for_models(event)], self._models))
        messages: list[Message] = []
        for record, scope, event in arrivals:
            try:
                seen: list[Observation] = []
                if _is_for_models(event):
                    seen = next(made) if made else perceive([event], self._models)[0]
                outputs: Sequence[Event] = seen or [event]
                if isinstance(event, FrameCaptured) and event.watched:
                    outputs = follow(event, seen, partial(self._see, scope, event.watched))
                messages += [Message.of(scope, output) for output in _in_place_of(record, event, outputs)]
            except ENVIRONMENTAL:
                raise
            except Exception as error:
                [refused] = _in_place_of(record, event, [fault(error, record.ref, None)])
                messages.append(Message.of(scope, refused))
        return messages

    def _see(
        self, scope: str, watched: Watched, frame: FrameCaptured, labels: Sequence[Label]
    ) -> list[Event]:
        """Tracking lives in memory alone, so a process that takes over a camera says that it is lost."""
        from waylog.perception.tracking.watcher import Watcher

        watcher = self._watchers.get(camera := (scope, frame.lane))
        if watcher is None or watcher.id != watched.id:
            watcher = self._watchers[camera] = Watcher(watched, self._verifier)
        return list(watcher.see(frame, labels))


def _is_for_models(event: Event) -> bool:
    return isinstance(event, FrameCaptured) and (not event.watched or event.watched.described)


def _in_place_of(record: Record, frame: Event, outputs: Sequence[Event]) -> Iterator[Event]:
    """They share the frame's number, so the ledger has them where the frame stood in its source."""
    origin = frame.origin or Origin("frames")
    for part, output in enumerate(outputs):
        yield replace(output, origin=replace(origin, frame=record.ref, part=part, parts=len(outputs)))


class LocalPerceiver:
    """On SQLite, which Faust cannot read."""

    def __init__(self, log: Log, perceiver: Perceiver, tally: Tally) -> None:
        self._perceiver, self._tally = perceiver, tally
        self._subscription = log.subscribe(perceiver.role, perceiver.inputs, lambda: None)

    def step(self) -> int:
        if records := self._subscription.poll(BATCH).get(0):
            work = Work(self._perceiver.process(records), {Topic.FRAMES: records[-1].offset + 1})
            with self._tally.commit(self._perceiver.role, [records], [work]):
                self._subscription.commit({0: work})
        return len(records or ())

    def close(self) -> None:
        self._subscription.close()
