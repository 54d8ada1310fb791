"""A robot's own log as a buffer of bounded size, and the notes that must change together with it."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from waylog.processors.perceiver import Perceiver
from waylog.schemas.events import refusal
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.schemas.ledger import SourceEvent
from waylog.topics.catalogue import Topic
from waylog.topics.log import OutgoingRecord, Record
from waylog.topics.sqlite import SqliteLog

REPORT_SECONDS = 30.0
ROW_BYTES = 100
"""What SQLite spends on a record beside its value."""
TABLES = (
    "notes (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "spooled (topic TEXT, position INTEGER, size INTEGER, PRIMARY KEY (topic, position)) WITHOUT ROWID",
)

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Spool:
    """A robot's local log used as a buffer of at most `limit` bytes, which drops its oldest frames first.

    If the log `is_folded` on the robot, it is the robot's memory, and only frames are ever deleted.
    """

    def __init__(self, log: SqliteLog, limit: int, *, is_folded: bool) -> None:
        self.log, self.is_folded, self._limit = log, is_folded, limit
        self._report_at = 0.0
        for table in TABLES:
            log.query(f"CREATE TABLE IF NOT EXISTS {table}")

    @property
    def size(self) -> int:
        """The bytes that count against the limit."""
        return self.noted("size", int) or 0

    def noted(self, name: str, kind: type[T]) -> T | None:
        """Return the value that `note` stored under this name, or None."""
        rows = self.log.query("SELECT value FROM notes WHERE name = ?", name)
        return msgspec.json.decode(rows[0][0], type=kind) if rows else None

    def note(self, name: str, value: object) -> None:
        """Store a value under this name, as JSON in the log's database, and so in its transactions."""
        self.log.query("REPLACE INTO notes VALUES (?, ?)", name, msgspec.json.encode(value))

    def put(self, scope: str, events: Sequence[SourceEvent], lost: Counter[str] | None = None) -> None:
        """Write the events to the spool in one transaction.

        What does not fit is counted, along with what the caller has `lost`, and reported as a reject.
        """
        with self.log.transaction():
            noted = Counter(self.noted("dropped", dict[str, int]))
            dropped = noted + (lost or Counter())
            for event in events:
                if not self._write(message := _to_record(scope, event), dropped):
                    dropped[message.topic.value] += 1
            if dropped and time.monotonic() >= self._report_at:
                self._report_at = time.monotonic() + REPORT_SECONDS
                counts = ", ".join(f"{count} of {topic}" for topic, count in sorted(dropped.items()))
                logger.warning("The spool is full, and has dropped records: %s.", counts)
                reason = f"the robot's spool was full, and dropped {counts}"
                report = replace(refusal(reason), time=time.time())
                reported = dropped.copy()
                if self._write(OutgoingRecord.of(scope, report), dropped):
                    dropped -= reported
            if dropped != noted:
                self.note("dropped", dropped)

    def release(self, records: Sequence[Record]) -> None:
        """Delete records that the server now has, unless this log is the robot's own memory."""
        if not self.is_folded:
            self._delete([(record.topic, record.offset) for record in records])

    def _write(self, message: OutgoingRecord, dropped: Counter[str]) -> bool:
        """Write one record, dropping old frames to make room, and return whether it fitted."""
        if self.is_folded and message.topic is not Topic.FRAMES:
            self.log.append([message])
            return True
        size = len(message.value) + ROW_BYTES
        while self.size + size > self._limit:
            if not self._drop_oldest_frame(dropped):
                return False
        [record] = self.log.write([message], "", {})
        self.log.query("INSERT INTO spooled VALUES (?, ?, ?)", record.topic, record.offset, size)
        self.note("size", self.size + size)
        return True

    def _drop_oldest_frame(self, dropped: Counter[str]) -> bool:
        """Delete the oldest frame, and return whether there was one.

        It counts as dropped only if it had not been perceived yet.
        """
        [(oldest,)] = self.log.query("SELECT min(position) FROM spooled WHERE topic = ?", Topic.FRAMES)
        if oldest is not None:
            self._delete([(Topic.FRAMES, oldest)])
            if oldest >= self.log.committed(Perceiver.role, Perceiver.inputs, 0).get(Topic.FRAMES, 0):
                dropped[Topic.FRAMES.value] += 1
        return oldest is not None

    def _delete(self, addresses: Sequence[tuple[Topic, int]]) -> None:
        """Delete the records at these topics and offsets, and subtract their size."""
        sql = "DELETE FROM spooled WHERE topic = ? AND position = ? RETURNING size"
        with self.log.transaction():
            freed = sum(size for address in addresses for (size,) in self.log.query(sql, *address))
            self.note("size", self.size - freed)
            for topic in {topic for topic, _ in addresses}:
                self.log.drop(topic, [offset for its_topic, offset in addresses if its_topic is topic])


def _to_record(scope: str, event: SourceEvent) -> OutgoingRecord:
    """Return the event as a record, or a refusal in its place if it is over the size limit."""
    message = OutgoingRecord.of(scope, event)
    if (size := len(message.value)) <= MAX_RECORD_BYTES:
        return message
    reason = f"{size:,} bytes is over the limit of {MAX_RECORD_BYTES:,} a record"
    return OutgoingRecord.of(scope, refusal(reason, f"{event.type} at {event.time}"))
