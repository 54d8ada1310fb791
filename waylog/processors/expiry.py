"""The deletion of a scope's old frames, inputs and mutations from the log.

It follows the projector's commit, and never takes from the ledger. On SQLite each topic's progress is stored
like a consumer group's offset, after the deletion, so that a crash only leaves a stretch to be read again.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING, cast

from waylog.errors import UnavailableError
from waylog.processors.follower import read_entry
from waylog.processors.sequencer import Sequencer
from waylog.projections.views import RetentionView, is_routine
from waylog.schemas.codec import codec
from waylog.schemas.fields import Ref
from waylog.schemas.records import ObjectChanged
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log, Record
from waylog.topics.sqlite import SqliteLog

if TYPE_CHECKING:
    from waylog.topics.kafka.log import KafkaLog

EXPIRING_INPUTS = (Topic.POSES, Topic.LABELS, Topic.CAPTIONS, Topic.RELATIONS)
"""Commands and reports are edits and tasks, so they stay."""
FORWARDER_GROUP = "forwarder"
"""The group under which a robot's log notes the inputs that a server has. The others must stay."""
RECORDS_A_STEP, MAX_OUTPUTS_A_RECORD = 3000, 100
MAX_FRAME_SPAN = 1000
"""The events that were made of one frame are looked for within so many ledger records."""
InputEnds = Callable[[str], dict[str, int]]
"""Gives, for any scope of the partition, the offset in each input topic below which its records are old."""

logger = logging.getLogger(__name__)


class ExpirySchedule:
    """The projector's share of the deleting: a step after each commit, while a scope has anything due."""

    def __init__(self, log: Log, retention_of: Callable[[str], RetentionView]) -> None:
        self._log, self._retention_of = log, retention_of
        self._reached: dict[str, list[int]] = {}
        """By scope, the ledger offsets up to which all that is old has been deleted, or could not be."""

    def step(self, committed: Sequence[Record]) -> None:
        """Delete somewhat more than these ledger records have added. A failure does not stop the fold."""
        for scope in {record.scope for record in committed}:
            retention = self._retention_of(scope)
            ends = [retention.ledger_end(kind) for kind in ("frames", "inputs", "mutations")]
            if not any(ends) or ends == self._reached.get(scope):
                continue
            try:
                limit = RECORDS_A_STEP + MAX_OUTPUTS_A_RECORD * len(committed)
                if not expire(self._log, scope, retention, self._input_ends, limit):
                    continue
            except UnavailableError as error:
                logger.warning("The old records of scope %r are not deleted yet. %s", scope, error)
            self._reached[scope] = ends

    def _input_ends(self, scope: str) -> dict[str, int]:
        return self._retention_of(scope).input_ends()


def expire(log: Log, scope: str, retention: RetentionView, input_ends: InputEnds, limit: int) -> bool:
    """Delete what is past its age among a topic's next `limit` records. Return whether that was all."""
    if isinstance(log, SqliteLog):
        return SqliteExpiry(log, scope, retention, limit).run()
    return _trim_inputs(cast("KafkaLog", log), log.partition_of(scope), cache(input_ends), limit)


class SqliteExpiry:
    """One pass over what has newly grown old in a scope on SQLite."""

    def __init__(self, log: SqliteLog, scope: str, retention: RetentionView, limit: int) -> None:
        self._log, self._scope, self._retention, self._limit = log, scope, retention, limit
        self._group = f"retention of {scope}"
        self._starts = log.committed(self._group, list(Topic), 0)

    def run(self) -> bool:
        """Delete the old inputs, mutations and frames, and return whether none is left."""
        ends, done = self._retention.input_ends(), []
        sequenced = self._log.committed(Sequencer.role, EXPIRING_INPUTS, 0) if ends else {}
        forwarded = self._log.committed(FORWARDER_GROUP, EXPIRING_INPUTS, 0)
        for topic, offset in sequenced.items():
            records = self._read(topic, min(offset, forwarded.get(topic, offset), ends.get(topic.value, 0)))
            done.append(self._sweep(topic, topic, records, self._old_inputs))
        if end := self._retention.ledger_end("mutations"):
            routine: list[int] = []
            records = self._old_mutations(end, routine)
            done.append(self._sweep(Topic.MUTATIONS, Topic.MUTATIONS, records, lambda _: routine))
        if (end := self._retention.ledger_end("frames")) and self._log.end(Topic.FRAMES, 0):
            records = self._read(Topic.LEDGER, end)
            done.append(self._sweep(Topic.LEDGER, Topic.FRAMES, records, self._routine_frames))
        return all(done)

    def _read(self, topic: Topic, stop: int | None) -> Iterator[Record]:
        """Yield a topic's records from where the last pass ended."""
        return self._log.read(topic, 0, self._starts.get(topic, 0), stop)

    def _sweep(
        self, read: Topic, dropped: Topic, old: Iterator[Record], select: Callable[[list[Record]], list[int]]
    ) -> bool:
        """Delete what is selected of the next old records, and return whether those were the last."""
        if records := list(islice(old, self._limit)):
            offsets = select([record for record in records if record.scope == self._scope])
            self._log.drop(dropped, offsets)
            self._log.write([], self._group, {read: records[-1].offset + 1})
        return len(records) < self._limit

    def _old_inputs(self, records: list[Record]) -> list[int]:
        """Return the offsets of the inputs whose events the ledger has."""
        return [record.offset for record in records if not self._retention.is_refused(record.ref)]

    def _old_mutations(self, end: int, routine: list[int]) -> Iterator[Record]:
        """Yield the mutations from before a ledger offset, and add the scope's routine ones to `routine`."""
        for record in self._read(Topic.MUTATIONS, None):
            if record.scope == self._scope and codec.has_type(record.value, ObjectChanged):
                mutation = codec.decode(record.value, ObjectChanged)
                if mutation.offset >= end:
                    return
                if is_routine(mutation):
                    routine.append(record.offset)
            yield record

    def _routine_frames(self, records: list[Record]) -> list[int]:
        """Return the offsets of the scope's frames that end in these ledger records, and are no evidence.

        A replay points to another scope's frames, which are that scope's to keep.
        """
        origins = ((record, read_entry(record).event.origin) for record in records)
        offsets = []
        for record, origin in origins:
            if not (origin and (ref := origin.frame) and origin.part + 1 == origin.parts):
                continue
            parts = [record.offset, *islice(self._earlier_parts(ref, record.offset), origin.part)]
            if not any(map(self._retention.is_evidence, parts)):
                frame = self._log.at(Topic.FRAMES, 0, ref.offset)
                offsets += [ref.offset] if frame and frame.scope == self._scope else []
        return offsets

    def _earlier_parts(self, frame: Ref, last: int) -> Iterator[int]:
        """Yield the offsets of a frame's other ledger records, backwards from its last."""
        at = partial(self._log.at, Topic.LEDGER, 0)
        for record in filter(None, map(at, range(last - 1, max(last - MAX_FRAME_SPAN, -1), -1))):
            if (origin := read_entry(record).event.origin) and origin.frame == frame:
                yield record.offset


def _trim_inputs(log: "KafkaLog", partition: int, input_ends: InputEnds, limit: int) -> bool:
    """Delete the start of each input topic, up to the first record that its scope still keeps.

    A broker deletes only a partition's oldest records, whichever scope they are of.
    """
    is_done = True
    for topic, sequenced in log.committed(Sequencer.role, EXPIRING_INPUTS, partition).items():
        stop = count = 0
        for record in islice(log.read(topic, partition, 0, sequenced), limit):
            if record.offset >= input_ends(record.scope).get(topic.value, 0):
                break
            stop, count = record.offset + 1, count + 1
        if stop:
            log.drop_before(topic, partition, stop)
        is_done &= count < limit
    return is_done
