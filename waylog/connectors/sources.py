"""Numbering events as a source, which fixes their order in the ledger."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from waylog.schemas.events import Event, InputRefused, Origin, RecordingEnded
from waylog.schemas.identity import content_hash, short_hash, with_ids
from waylog.schemas.ledger import Input
from waylog.topics.log import Log, Message

TRANSACTION_RECORDS = 1000
TRANSACTION_BYTES = 8 << 20


class Recording:
    """Events as one source, closed by an end record.

    The source is named for its content. So a recording that is sent again, whole or after a crash, brings
    the same numbers again, and whatever the ledger already has is known for a repeat.
    """

    def __init__(self, events: Iterable[Input]) -> None:
        self._events = list(events)
        self.source = short_hash([(e.id, content_hash(e), e.recording) for e in self._events])

    def numbered(self, may_come_again: Callable[[Event], bool]) -> Iterator[Input]:
        for number, event in enumerate(with_ids([*self._events, RecordingEnded(time=0.0)])):
            if isinstance(event, RecordingEnded) or self._refused_here(number):
                # These speak of this file, and repeat nothing that another file has said.
                event = replace(event, id=short_hash(self.source, number))
            while may_come_again(event):  # What it lacked, such as its task, may be there now.
                event = replace(event, id=short_hash(event.id))
            origin = replace(
                event.origin or Origin(self.source),
                source=self.source,
                number=number,
                live=False,
                recording=event.recording or self.source,
            )
            yield replace(event, origin=origin)

    def _refused_here(self, number: int) -> bool:
        return isinstance(event := self._events[number], InputRefused) and event.id is None


class LiveSource:
    """Events as they happen. Of no use after a failed append, whose numbers may or may not be on the log."""

    def __init__(self) -> None:
        self.source = uuid.uuid4().hex
        self.next_number = 0

    def numbered(self, events: Iterable[Input]) -> Iterator[Input]:
        for event in with_ids(events):
            yield replace(event, origin=Origin(self.source, self.next_number, live=True))
            self.next_number += 1


def append(log: Log, scope: str, events: Sequence[Input]) -> None:
    """In transactions of bounded size, so that a crash leaves the first numbers and no gap."""
    messages: list[Message] = []
    size = 0
    for count, event in enumerate(events, 1):
        messages.append(Message.of(scope, event))
        size += len(messages[-1].value)
        if len(messages) == TRANSACTION_RECORDS or size > TRANSACTION_BYTES or count == len(events):
            log.append(messages)
            messages, size = [], 0
