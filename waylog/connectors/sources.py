"""Numbering events as a source, which fixes their order in the ledger."""

import hashlib
import os
import uuid
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from waylog.models.embedding import DEFAULT
from waylog.schemas.events import (
    ChooseEmbedder,
    Event,
    InputRefused,
    MapNamed,
    Origin,
    RecordingEnded,
    Worded,
)
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import content_hash, short_hash, with_ids
from waylog.schemas.ledger import Sent
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log, Message

TRANSACTION_RECORDS = 1000
TRANSACTION_BYTES = 8 << 20
END_BYTES = 1 << 20


@dataclass(frozen=True)
class Recording:
    """Events as one source, closed by an end record. They may be read only once.

    The source is named for its content. So a recording that is sent again, whole or after a crash, brings
    the same numbers again, and whatever the ledger already has is known for a repeat.
    """

    source: str
    events: Iterable[Sent]
    total: int | None = None
    map: MapNamed | None = None
    """Its coordinate frame, if it names one."""
    embedder: str | None = None
    """The model behind its vectors, if it brings any."""
    has_frames: bool = False
    needs_detector: bool = False
    lacks_poses: str | None = None
    """If it cannot place its frames, what to tell its user."""

    @classmethod
    def of(cls, events: Iterable[Sent]) -> Self:
        listed = list(events)
        source = short_hash([fingerprint(event) for event in listed])
        named = next((event for event in listed if isinstance(event, MapNamed)), None)
        embedder = next(
            (event.model for event in reversed(listed) if isinstance(event, ChooseEmbedder)), None
        )
        if any(isinstance(event, Worded) and event.vectors for event in listed):
            embedder = embedder or DEFAULT
        return cls(source, with_ids(listed, keep=is_remark), len(listed), named, embedder)

    def numbered(self, refused: Container[tuple[str, str, str]] = ()) -> Iterator[Sent]:
        for number, event in enumerate(chain(self.events, [RecordingEnded(time=0.0)])):
            if isinstance(event, RecordingEnded) or (event.id is None and is_remark(event)):
                event = replace(event, id=short_hash(self.source, number))
            elif event.id is None:
                event = replace(event, id=short_hash(content_hash(event), 0))
            while event.key in refused:  # What it lacked, such as its task, may be there now.
                event = replace(event, id=short_hash(event.id))
            origin = replace(
                event.origin or Origin(self.source),
                frame=None if isinstance(event, FrameCaptured) or not event.origin else event.origin.frame,
                source=self.source,
                number=number,
                part=0,
                parts=1,
                live=False,
                recording=event.recording or self.source,
            )
            yield replace(event, origin=origin)


def identity(path: Path) -> str:
    """Of a file too long to read twice: its size and both its ends, where the index and the checksums are."""
    with path.open("rb") as file:
        head, size = file.read(END_BYTES), file.seek(0, os.SEEK_END)
        file.seek(max(0, size - END_BYTES))
        return f"{size} {hashlib.sha256(head + file.read()).hexdigest()}"


def fingerprint(event: Event) -> object:
    return event.id, content_hash(event), event.recording


def is_remark(event: Event) -> bool:
    """Whether it speaks of its own recording, and so repeats nothing that another has said."""
    return isinstance(event, InputRefused | MapNamed | RecordingEnded)


class LiveSource:
    """Events as they happen. Of no use after a failed append, whose numbers may or may not be on the log."""

    def __init__(self) -> None:
        self.source = uuid.uuid4().hex
        self.next_number = 0

    def numbered(self, events: Iterable[Sent]) -> Iterator[Sent]:
        for event in with_ids(events):
            yield replace(event, origin=Origin(self.source, self.next_number, live=True))
            self.next_number += 1


def append(log: Log, scope: str, events: Iterable[Sent]) -> None:
    """In transactions of bounded size. Frames go outside them, as Faust would read aborted ones too."""
    messages: list[Message] = []
    size = 0
    for event in events:
        messages.append(Message.of(scope, event))
        size += len(messages[-1].value)
        if len(messages) == TRANSACTION_RECORDS or size > TRANSACTION_BYTES:
            _write(log, messages)
            messages, size = [], 0
    _write(log, messages)


def _write(log: Log, messages: Sequence[Message]) -> None:
    if others := [message for message in messages if message.topic is not Topic.FRAMES]:
        log.append(others)
    if frames := [message for message in messages if message.topic is Topic.FRAMES]:
        log.send(frames)
