"""Turns frames into inputs of the sequencer, at least once. What is made twice is known by its id."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from waylog.models.vision import Models
from waylog.processors.intake import checked
from waylog.processors.tally import Reader, Tally
from waylog.schemas.events import Event, Origin
from waylog.schemas.frames import FrameCaptured
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log, Message, Record, Work

BATCH = 4


class Perceiver(Reader):
    role = "perceiver"
    inputs = (Topic.FRAMES,)

    def __init__(self, log: Log, models: Models) -> None:
        self._log, self._models = log, models

    def process(self, records: Sequence[Record]) -> list[Message]:
        from waylog.perception.observing import perceive

        arrivals = [(record, *checked(record, self._log)) for record in records]
        made = iter(
            perceive([event for *_, event in arrivals if isinstance(event, FrameCaptured)], self._models)
        )
        return [
            Message.of(scope, output)
            for record, scope, event in arrivals
            for output in _in_place_of(
                record, event, next(made) if isinstance(event, FrameCaptured) else [event]
            )
        ]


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
