"""Numbering events as a source, which fixes their order in the ledger."""

import hashlib
import os
import uuid
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import replace

from waylog.connectors.files.external_sort import spill_to_disk
from waylog.connectors.files.frame_files import FrameFiles
from waylog.models.embedding import DEFAULT_EMBEDDER
from waylog.schemas.events import (
    ChooseEmbedder,
    Event,
    InputRefused,
    MapNamed,
    Origin,
    RecordingEnded,
    TextEvent,
)
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import content_hash, short_hash, with_ids
from waylog.schemas.ledger import SourceEvent
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log, OutgoingRecord

TRANSACTION_RECORDS = 1000
TRANSACTION_BYTES = 8 << 20
FINGERPRINT_BYTES = 1 << 20


@dataclass(frozen=True)
class Recording:
    """Events as one source, closed by an end record. They may be read only once.

    The source is named for its content. So a recording that is sent again, whole or after a crash, brings
    the same numbers again, and whatever the ledger already has is known for a repeat.
    """

    source: str
    events: Iterable[SourceEvent]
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
    def of(cls, events: Iterable[SourceEvent]) -> Self:
        """Reads them all, to name the source. Those without an id are in order of time, or numbered."""
        survey = _RecordingSummary()
        waiting = spill_to_disk(map(survey.note, events))
        return cls(
            source=survey.content.hexdigest()[:24],
            events=_with_images_and_ids(waiting),
            total=survey.total,
            map=survey.map,
            embedder=survey.embedder,
            has_frames=survey.has_frames,
            needs_detector=survey.needs_detector,
        )

    def numbered(self, refused: Container[tuple[str, str, str]] = ()) -> Iterator[SourceEvent]:
        for number, event in enumerate(chain(self.events, [RecordingEnded(time=0.0)])):
            if isinstance(event, RecordingEnded) or (event.id is None and is_recording_metadata(event)):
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


class _RecordingSummary:
    """What must be known of a recording before its first event is sent."""

    def __init__(self) -> None:
        self.content, self.total = hashlib.sha256(), 0
        self.map: MapNamed | None = None
        self.embedder: str | None = None
        self._chosen = DEFAULT_EMBEDDER
        self.has_frames = self.needs_detector = False

    def note(self, event: SourceEvent) -> SourceEvent:
        content: object = content_hash(event)
        match event:
            case FrameCaptured():
                content, self.has_frames = FrameFiles.of(event).fingerprint(), True
                self.needs_detector |= event.detections is None
            case MapNamed():
                self.map = self.map or event
            case ChooseEmbedder():
                self._chosen = event.model
            case TextEvent() if event.vectors:
                self.embedder = self.embedder or self._chosen
        self.content.update(msgspec.json.encode((event.id, content, event.recording)))
        self.total += 1
        return event


def _with_images_and_ids(events: Iterable[SourceEvent]) -> Iterator[SourceEvent]:
    """With their images and ids. Equal events have one time, so they are counted a time at a time."""

    def moment(event: SourceEvent) -> float | None:
        return None if event.origin and event.origin.number is not None else event.time

    for _, group in groupby(events, moment):
        loaded = (FrameFiles.of(e).sent() if isinstance(e, FrameCaptured) else e for e in group)
        yield from with_ids(loaded, keep=is_recording_metadata)


def file_fingerprint(path: Path) -> str:
    """Of a file too long to read twice: its size and both its ends, where the index and the checksums are."""
    with path.open("rb") as file:
        head, size = file.read(FINGERPRINT_BYTES), file.seek(0, os.SEEK_END)
        file.seek(max(0, size - FINGERPRINT_BYTES))
        return f"{size} {hashlib.sha256(head + file.read()).hexdigest()}"


def is_recording_metadata(event: Event) -> bool:
    """Whether it speaks of its own recording, and so repeats nothing that another has said."""
    return isinstance(event, InputRefused | MapNamed | RecordingEnded)


class LiveSource:
    """Events as they happen. Of no use after a failed append, whose numbers may or may not be on the log."""

    def __init__(self) -> None:
        self.source = uuid.uuid4().hex
        self.next_number = 0

    def numbered(self, events: Iterable[SourceEvent]) -> Iterator[SourceEvent]:
        for event in with_ids(events):
            yield replace(event, origin=Origin(self.source, self.next_number, live=True))
            self.next_number += 1


def append(log: Log, scope: str, events: Iterable[SourceEvent]) -> None:
    """In transactions of bounded size. Frames go outside them, as Faust would read aborted ones too."""
    messages: list[OutgoingRecord] = []
    size = 0
    for event in events:
        messages.append(OutgoingRecord.of(scope, event))
        size += len(messages[-1].value)
        if len(messages) == TRANSACTION_RECORDS or size > TRANSACTION_BYTES:
            _write(log, messages)
            messages, size = [], 0
    _write(log, messages)


def _write(log: Log, messages: Sequence[OutgoingRecord]) -> None:
    if others := [message for message in messages if message.topic is not Topic.FRAMES]:
        log.append(others)
    if frames := [message for message in messages if message.topic is Topic.FRAMES]:
        log.send(frames)
