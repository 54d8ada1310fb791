"""Copies a robot's inputs from its spool to the server's log, in order and once.

1. Number a batch as one source, going on from the noted numbers. That keeps its order across topics.
2. Send it. After a failure or a crash, some of it may have arrived.
3. Note the new place and numbers, and release the batch, in one transaction of the spool.

So a batch that is sent again has the same bytes, and the forwarder first looks for them on the server. What
arrives only after that look is on its topic twice, and the sequencer drops the second by its id.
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
from waylog.processors.validation import decode_or_refuse
from waylog.schemas.events import Origin
from waylog.topics.catalogue import INPUTS, Topic
from waylog.topics.log import Log, OutgoingRecord, Record

BATCH_RECORDS, BATCH_BYTES = 200, 1 << 20
"""Few enough to cross a weak link before the producer gives up."""
MARK_SECONDS = 5.0
DUPLICATE_SCAN_BYTES = 8 << 20
RETRY_SECONDS = 1.0

logger = logging.getLogger(__name__)


class ForwarderCursor(msgspec.Struct):
    source: str
    arrival: int = 0
    numbers: dict[str, int] = {}
    """By scope."""
    marks: dict[str, int] = {}
    """By topic and partition of the server, an offset below all that is in doubt."""


class Forwarder:
    """Whoever folds, perceives. So a robot that folds keeps its frames, and the server's copy is not live."""

    def __init__(self, spool: Spool, connect: Callable[[], Log]) -> None:
        self._spool, self._connect = spool, connect
        self._topics = INPUTS if spool.is_folded else (Topic.FRAMES, *INPUTS)
        self._lock = spool.log.lock("forwarder")
        self._in_doubt, self._problem, self._retry_at = True, "", 0.0
        self._marked: dict[str, float] = {}
        self._unmarked_bytes = 0

    def step(self) -> int:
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
        name = f"forwarded to {server.name}"
        place = self._spool.noted(name, ForwarderCursor) or ForwarderCursor(uuid.uuid4().hex)
        records, arrival = self._batch(place.arrival)
        if not records:
            return 0
        numbers = dict(place.numbers)
        messages = [self._copy(record, place.source, numbers) for record in records]
        lanes = {
            _partition_key(server, each): (each.topic, server.partition_of(each.key)) for each in messages
        }
        marked = [(*lanes[lane], place.marks[lane]) for lane in lanes if lane in place.marks]
        there = (
            {value for each in marked for value in _read_unconfirmed(server, *each)}
            if self._in_doubt
            else set()
        )
        begun, now = (
            {_partition_key(server, each) for each in messages if each.value in there},
            time.monotonic(),
        )
        if (
            self._unmarked_bytes > DUPLICATE_SCAN_BYTES // 4
        ):  # A watched camera soon leaves its mark far behind.
            self._marked, self._unmarked_bytes = {}, 0
        if due := [lane for lane in lanes.keys() - begun if now >= self._marked.get(lane, 0.0)]:
            place.marks |= {lane: server.end(*lanes[lane]) for lane in due}
            self._spool.note(name, place)
            self._marked |= dict.fromkeys(due, now + MARK_SECONDS)
        server.send([each for each in messages if each.value not in there])
        with self._spool.log.transaction():
            self._spool.note(name, replace(place, arrival=arrival, numbers=numbers))
            self._spool.release(records)
        self._in_doubt = False
        self._unmarked_bytes += sum(len(each.value) for each in messages)
        return len(records)

    def _batch(self, start: int) -> tuple[list[Record], int]:
        """A send may fail in part, so a command ends its batch: nothing can then overtake it."""
        records: list[Record] = []
        size = 0
        while len(records) < BATCH_RECORDS and (found := self._spool.log.arrivals(self._topics, start, 10)):
            for arrival, record in found:
                records.append(record)
                start, size = arrival + 1, size + len(record.value)
                if size >= BATCH_BYTES or record.topic is Topic.COMMANDS:
                    return records, start
        return records, start

    def _copy(self, record: Record, source: str, numbers: dict[str, int]) -> OutgoingRecord:
        """A frame gets no number, as nothing should wait for a model. A recording has its own."""
        scope, event = decode_or_refuse(record, self._spool.log)
        if record.topic is Topic.FRAMES:
            origin = event.origin
        elif event.recording:
            origin = replace(event.origin, frame=None)
        else:
            origin = Origin(source, numbers.get(scope, 0), live=event.is_live and not self._spool.is_folded)
            numbers[scope] = numbers.get(scope, 0) + 1
        return OutgoingRecord.of(scope, replace(event, origin=origin))


def _partition_key(server: Log, message: OutgoingRecord) -> str:
    return f"{message.topic} {server.partition_of(message.key)}"


def _read_unconfirmed(server: Log, topic: Topic, partition: int, start: int) -> Iterator[bytes]:
    """Other robots have gone on writing, perhaps for days, and what is in doubt lies at the start."""
    size = 0
    for record in server.read(topic, partition, start):
        yield record.value
        if (size := size + len(record.value)) > DUPLICATE_SCAN_BYTES:
            return
