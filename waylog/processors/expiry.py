"""The deletion of a scope's old frames, inputs and mutations from the log.

It follows the projector's commit, and never takes from the ledger. On SQLite each topic's progress is stored
like a consumer group's offset, after the deletion, so that a crash only leaves a stretch to be read again.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, cast

from waylog.errors import UnavailableError
from waylog.processors.follower import read_entry
from waylog.processors.sequencer import Sequencer
from waylog.projections.views import RetentionView, is_routine
from waylog.schemas.codec import codec
from waylog.schemas.events import Event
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
        """Return the offsets of the frames that are no evidence, of those that these ledger records end.

        A frame that stayed as the last of an object is judged again with the record that supersedes it. A
        replay points to another scope's frames, which are that scope's to keep.
        """
        retention, frames = self._retention, dict[Ref, tuple[int, Event]]()
        for record in records:
            event = read_entry(record).event
            for offset, part in self._events(retention.superseded_by(record.offset)):
                if part.origin and part.origin.frame:
                    frames[part.origin.frame] = offset, part
            if (origin := event.origin) and origin.frame and origin.part + 1 == origin.parts:
                frames[origin.frame] = record.offset, event
        behind_facts, offsets = retention.behind_facts() if frames else set(), []
        for ref, known in frames.items():
            parts = self._parts(*known)
            if not any(at in behind_facts or retention.is_evidence(part.time, at) for at, part in parts):
                frame = self._log.at(Topic.FRAMES, 0, ref.offset)
                offsets += [ref.offset] if frame and frame.scope == self._scope else []
        return offsets

    def _parts(self, offset: int, event: Event) -> Iterator[tuple[int, Event]]:
        """Yield all the events that were made of the same frame as one, with their ledger offsets."""
        origin = event.origin
        assert origin is not None
        yield offset, event
        for step, count in ((-1, origin.part), (1, origin.parts - 1 - origin.part)):
            near = self._events(range(offset + step, max(offset + step * MAX_FRAME_SPAN, -1), step))
            same = ((at, part) for at, part in near if part.origin and part.origin.frame == origin.frame)
            yield from islice(same, count)

    def _events(self, offsets: Iterable[int]) -> Iterator[tuple[int, Event]]:
        """Yield the scope's events at some ledger offsets, each after its offset."""
        for offset in offsets:
            if (record := self._log.at(Topic.LEDGER, 0, offset)) and record.scope == self._scope:
                yield offset, read_entry(record).event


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
