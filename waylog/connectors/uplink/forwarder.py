"""Copies a robot's inputs from its spool to the server's log, in order and once.

1. Number a batch as one source, going on from the noted numbers. That keeps its order across topics.
2. Send it. After a failure or a crash, some of it may have arrived.
3. Note the new cursor and numbers, and release the batch, in one transaction of the spool.

So a batch that is sent again has the same bytes, and the forwarder first looks for them on the server. What
arrives only after that search is on its topic twice, and the sequencer drops the second by its id.
"""

import logging
import time
import uuid
from collections.abc import Callable, Iterator

import msgspec
from filelock import Timeout
from msgspec.structs import replace

from waylog.connectors.uplink.spool import Spool
from waylog.errors import WaylogError
from waylog.processors.expiry import FORWARDER_GROUP
from waylog.processors.validation import decode_or_refuse
from waylog.schemas.codec import codec
from waylog.schemas.edits import Purge
from waylog.schemas.events import Origin
from waylog.schemas.retention import SetRetention
from waylog.topics.catalogue import INPUTS, Topic
from waylog.topics.log import Log, OutgoingRecord, Record

BATCH_RECORDS, BATCH_BYTES = 200, 1 << 20
"""Few enough to cross a weak link before the producer gives up."""
MARK_SECONDS = 5.0
DUPLICATE_SCAN_BYTES = 8 << 20
RETRY_SECONDS = 1.0

logger = logging.getLogger(__name__)


class ForwarderCursor(msgspec.Struct):
    """How far the spool has been forwarded to one server. It is stored in the spool, as JSON."""

    source: str
    arrival: int = 0
    """Where to go on reading the spool, in its order of arrival."""
    numbers: dict[str, int] = {}
    """By scope, the next sequence number of the source."""
    marks: dict[str, int] = {}
    """By topic and partition of the server, an offset below all that is in doubt."""


class Forwarder:
    """The worker that copies the spool's records to the server's log, and retries while that is down.

    Frames are perceived wherever the log is folded. So a robot that folds keeps its frames, and the server's
    copy of its events is not live.
    """

    def __init__(self, spool: Spool, connect: Callable[[], Log]) -> None:
        self._spool, self._connect = spool, connect
        self._topics = INPUTS if spool.is_folded else (Topic.FRAMES, *INPUTS)
        self._lock = spool.log.lock("forwarder")
        self._in_doubt, self._problem, self._retry_at = True, "", 0.0
        self._next_mark_at: dict[str, float] = {}
        self._unmarked_bytes = 0
        if spool.is_folded and not spool.log.committed(FORWARDER_GROUP, INPUTS, 0):
            spool.log.write([], FORWARDER_GROUP, dict.fromkeys(INPUTS, 0))

    def step(self) -> int:
        """Forward one batch and return its size, or 0 in an outage or if another process is forwarding."""
        if time.monotonic() < self._retry_at:
            return 0
        try:
            if not self._lock.is_locked:
                self._lock.acquire()
            count = self._forward(self._connect())
        except Timeout:
            return 0
        except WaylogError as error:
            if str(error) != self._problem:
                logger.warning("Records stay on the robot until they can be forwarded. %s", error)
            self._in_doubt, self._problem, self._retry_at = True, str(error), time.monotonic() + RETRY_SECONDS
            return 0
        if count and self._problem:
            logger.info("Forwarding again.")
            self._problem = ""
        return count

    def close(self) -> None:
        self._lock.release()

    def _forward(self, server: Log) -> int:
        """Send the next batch, leaving out what an earlier attempt delivered, and return its size."""
        name = f"forwarded to {server.name}"
        cursor = self._spool.noted(name, ForwarderCursor) or ForwarderCursor(uuid.uuid4().hex)
        records, arrival = self._next_batch(cursor.arrival)
        if not records:
            return 0
        numbers = dict(cursor.numbers)
        messages = [self._renumber(record, cursor.source, numbers) for record in filter(_is_shared, records)]
        routes = [(message.topic, server.partition_of(message.key)) for message in messages]
        partitions = {f"{topic} {partition}": (topic, partition) for topic, partition in routes}
        delivered: set[bytes] = set()
        if self._in_doubt:
            for key in partitions.keys() & cursor.marks.keys():
                delivered.update(_read_unconfirmed(server, *partitions[key], cursor.marks[key]))
        # A partition that already has part of the batch keeps its mark, which must stay below that part.
        begun = {route for route, message in zip(routes, messages, strict=True) if message.value in delivered}
        now = time.monotonic()
        # A watched camera soon leaves its mark far behind.
        if self._unmarked_bytes > DUPLICATE_SCAN_BYTES // 4:
            self._next_mark_at, self._unmarked_bytes = {}, 0
        untouched = [key for key, route in partitions.items() if route not in begun]
        if due := [key for key in untouched if now >= self._next_mark_at.get(key, 0.0)]:
            cursor.marks |= {key: server.end(*partitions[key]) for key in due}
            self._spool.note(name, cursor)
            self._next_mark_at |= dict.fromkeys(due, now + MARK_SECONDS)
        server.send([message for message in messages if message.value not in delivered])
        with self._spool.log.transaction():
            self._spool.note(name, replace(cursor, arrival=arrival, numbers=numbers))
            self._spool.release(records)
            self._spool.log.write(
                [], FORWARDER_GROUP, {record.topic: record.offset + 1 for record in records}
            )
        self._in_doubt = False
        self._unmarked_bytes += sum(len(message.value) for message in messages)
        return len(records)

    def _next_batch(self, start: int) -> tuple[list[Record], int]:
        """Return the spool's next records from the arrival number `start`, and the number to go on from.

        A send may fail in part, so a command ends its batch: nothing can then overtake it.
        """
        records: list[Record] = []
        size = 0
        while len(records) < BATCH_RECORDS and (found := self._spool.log.arrivals(self._topics, start, 10)):
            for arrival, record in found:
                records.append(record)
                start, size = arrival + 1, size + len(record.value)
                if size >= BATCH_BYTES or record.topic is Topic.COMMANDS:
                    return records, start
        return records, start

    def _renumber(self, record: Record, source: str, numbers: dict[str, int]) -> OutgoingRecord:
        """Return the record as the server is to get it, numbered in this source, and advance `numbers`.

        A frame gets no number, as nothing should wait for a model. A recording has numbers of its own.
        """
        scope, event = decode_or_refuse(record, self._spool.log)
        if record.topic is Topic.FRAMES:
            origin = event.origin
        elif event.recording:
            origin = replace(event.origin, frame=None)
        else:
            origin = Origin(source, numbers.get(scope, 0), live=event.is_live and not self._spool.is_folded)
            numbers[scope] = numbers.get(scope, 0) + 1
        return OutgoingRecord.of(scope, replace(event, origin=origin))


def _is_shared(record: Record) -> bool:
    """Return whether the server gets a record. Retention and purges are for the robot's own disk."""
    return not any(codec.has_type(record.value, kind) for kind in (SetRetention, Purge))


def _read_unconfirmed(server: Log, topic: Topic, partition: int, start: int) -> Iterator[bytes]:
    """Yield the values of the server's records from `start` on, until `DUPLICATE_SCAN_BYTES` are passed.

    Other robots have gone on writing, perhaps for days, and what is in doubt lies at the start.
    """
    size = 0
    for record in server.read(topic, partition, start):
        yield record.value
        if (size := size + len(record.value)) > DUPLICATE_SCAN_BYTES:
            return
