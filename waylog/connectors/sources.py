"""Numbering events as a source, which fixes their order in the ledger."""

import hashlib
import os
import uuid
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

import msgspec
from msgspec.structs import replace
from typing_extensions import Self

from waylog.connectors.choices import Choice
from waylog.connectors.files.external_sort import spill_to_disk
from waylog.connectors.files.frame_files import FrameFiles
from waylog.models.embedding import DEFAULT_EMBEDDER
from waylog.schemas.events import ChooseEmbedder, InputRefused, MapNamed, Origin, RecordingEnded, TextEvent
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
    """A finite stream of events, such as a file or a bag, that goes on the log as one source.

    The events may be read only once, and an end record closes them. The source is named for its content. So a
    recording that is sent again, whole or after a crash, brings the same numbers again, and whatever the
    ledger already has is recognised as a repeat.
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
    no_poses_message: str | None = None
    """The message for the user, if it has no poses by which to place its frames."""
    choices: Sequence[Choice] = ()
    """What its reader chose. A reader may add to them as its events are read."""
    appendix: Iterable[SourceEvent] = ()
    """What earlier releases did not read of its format. It is numbered after the end record.

    So the other events keep their numbers, and a scope that has them already gets only these.
    """

    @classmethod
    def of(cls, events: Iterable[SourceEvent], choices: Sequence[Choice] = ()) -> Self:
        """Return a recording of these events, reading them all first to name the source by their hash.

        Events without an id must be in order of time, or numbered.
        """
        summary = _RecordingSummary()
        spilled = spill_to_disk(map(summary.add, events))
        return cls(
            source=summary.content.hexdigest()[:24],
            events=_with_images_and_ids(spilled),
            total=summary.total,
            map=summary.map,
            embedder=summary.embedder,
            has_frames=summary.has_frames,
            needs_detector=summary.needs_detector,
            choices=choices,
        )

    def numbered(self, refused: Container[tuple[str, str, str]] = ()) -> Iterator[SourceEvent]:
        """Yield the events, an end record and the appendix, each with an id and its number in this source.

        An event whose key is in `refused` gets a new id, so that it is not taken for a repeat.
        """
        for number, event in enumerate(chain(self.events, [RecordingEnded(time=0.0)], self.appendix)):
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
    """The hash, count and traits of a recording, which must be known before its first event is sent."""

    def __init__(self) -> None:
        self.content, self.total = hashlib.sha256(), 0
        self.map: MapNamed | None = None
        self.embedder: str | None = None
        self._chosen_embedder = DEFAULT_EMBEDDER
        self.has_frames = self.needs_detector = False

    def add(self, event: SourceEvent) -> SourceEvent:
        """Add the event to the summary, and return it unchanged."""
        content: object = content_hash(event)
        match event:
            case FrameCaptured():
                content, self.has_frames = FrameFiles.of(event).fingerprint(), True
                self.needs_detector |= event.detections is None
            case MapNamed():
                self.map = self.map or event
            case ChooseEmbedder():
                self._chosen_embedder = event.model
            case TextEvent() if event.vectors:
                self.embedder = self.embedder or self._chosen_embedder
        self.content.update(msgspec.json.encode((event.id, content, event.recording)))
        self.total += 1
        return event


def _with_images_and_ids(events: Iterable[SourceEvent]) -> Iterator[SourceEvent]:
    """Yield the events with their image files loaded and their missing ids filled in.

    Equal events have equal times, so duplicates need be counted only within each run of one time.
    """

    def group_key(event: SourceEvent) -> float | None:
        return None if event.origin and event.origin.number is not None else event.time

    def load(event: SourceEvent) -> SourceEvent:
        return FrameFiles.of(event).load_or_refuse() if isinstance(event, FrameCaptured) else event

    for _, group in groupby(events, group_key):
        yield from with_ids(map(load, group), keep=is_recording_metadata)


def file_fingerprint(path: Path) -> str:
    """Return a fingerprint of a file too long to read twice: its size and a hash of both its ends.

    The ends are where the index and the checksums are.
    """
    with path.open("rb") as file:
        head, size = file.read(FINGERPRINT_BYTES), file.seek(0, os.SEEK_END)
        file.seek(max(0, size - FINGERPRINT_BYTES))
        return f"{size} {hashlib.sha256(head + file.read()).hexdigest()}"


def is_recording_metadata(event: SourceEvent) -> bool:
    """Return whether the event is about its own recording, and so never repeats an event of another."""
    return isinstance(event, InputRefused | MapNamed | RecordingEnded)


class LiveSource:
    """A source that numbers live events as they happen.

    Discard it after a failed append, whose numbers may or may not be on the log.
    """

    def __init__(self) -> None:
        self.source = uuid.uuid4().hex
        self.next_number = 0

    def numbered(self, events: Iterable[SourceEvent]) -> Iterator[SourceEvent]:
        """Yield the events, each with an id and the next sequence number of this source."""
        for event in with_ids(events):
            yield replace(event, origin=Origin(self.source, self.next_number, live=True))
            self.next_number += 1


def append(log: Log, scope: str, events: Iterable[SourceEvent]) -> None:
    """Append the events to the log, in transactions of bounded size.

    Frames go outside the transactions, as Faust would read aborted ones too.
    """
    records: list[OutgoingRecord] = []
    size = 0
    for event in events:
        records.append(OutgoingRecord.handed_over(scope, event))
        size += len(records[-1].value)
        if len(records) == TRANSACTION_RECORDS or size > TRANSACTION_BYTES:
            _write(log, records)
            records, size = [], 0
    _write(log, records)


def _write(log: Log, records: Sequence[OutgoingRecord]) -> None:
    """Write one batch: all but its frames in a transaction, and then the frames."""
    if others := [record for record in records if record.topic is not Topic.FRAMES]:
        log.append(others)
    if frames := [record for record in records if record.topic is Topic.FRAMES]:
        log.send(frames)
