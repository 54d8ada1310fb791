"""The log without what was purged. SQLite then deletes those records; Kafka can only go on hiding them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from waylog.projections.views import PurgeRecord
from waylog.replay.replica import Replica
from waylog.schemas.codec import UndecodableRecord, codec
from waylog.topics.catalogue import OUTPUTS, Topic
from waylog.topics.log import Log, ReadableLog, Record
from waylog.topics.sqlite import SqliteLog


class PurgeFilteredLog(ReadableLog):
    """A read-only log that hides purged records.

    It hides those of the given scopes, and the purged frames of any scope, to which a replay may point.
    """

    def __init__(self, log: Log, replica: Replica, *scopes: str) -> None:
        self._log, self._replica, self._scopes, self.partitions = log, replica, scopes, log.partitions
        self._purges = cache(self._read_purges)

    def partition_of(self, scope: str) -> int:
        return self._log.partition_of(scope)

    def end(self, topic: Topic, partition: int) -> int:
        return self._log.end(topic, partition)

    def read(self, topic: Topic, partition: int, start: int = 0, stop: int | None = None) -> Iterator[Record]:
        return (record for record in self._log.read(topic, partition, start, stop) if not self.hides(record))

    def hides(self, record: Record) -> bool:
        """Return whether a record has been purged."""
        is_watched = record.scope in self._scopes or record.topic is Topic.FRAMES
        return is_watched and any(_covers(purged, record) for purged in self._purges(record.scope))

    def _read_purges(self, scope: str) -> list[PurgeRecord]:
        """Return the purges that a scope's ledger has recorded."""
        with self._replica.view(scope) as view:
            return view.purges


def _covers(purged: PurgeRecord, record: Record) -> bool:
    """Return whether a purge applies to a record. A purge of frames covers only those in its time range."""
    if purged.purge.frames:
        is_frame = record.topic is Topic.FRAMES and purged.covers(record.ref)
        return is_frame and _was_taken_within(record, purged.purge.frames)
    if record.topic is Topic.LEDGER:
        return record.offset < purged.offset
    is_output = record.topic in OUTPUTS
    return purged.covers(record.ref) or (is_output and codec.fields(record.value)["offset"] < purged.offset)


def _was_taken_within(frame: Record, times: Sequence[float]) -> bool:
    """Return whether a frame's time is in a range. One that cannot be decoded is in none."""
    since, until = times
    with suppress(UndecodableRecord):
        return bool(since <= codec.fields(frame.value)["time"] <= until)
    return False


def end_offsets(log: Log, scope: str) -> dict[str, int]:
    """Return the end offset of each partition that may hold the scope's records, by "topic/partition"."""
    partitions = ((topic, partition) for topic in Topic for partition in log.partitions_with(topic, scope))
    return {f"{topic}/{partition}": log.end(topic, partition) for topic, partition in partitions}


def frame_offsets(log: ReadableLog, scope: str, times: Sequence[float] | None) -> list[int]:
    """Return the offsets of a scope's frames of a time range, or with None of them all."""
    frames = log.read_scope(Topic.FRAMES, scope)
    return [frame.offset for frame in frames if times is None or _was_taken_within(frame, times)]


def drop_frames(log: SqliteLog, scope: str, times: Sequence[float]) -> int:
    """Delete a scope's frames of a time range, and return how many. It works on a full disk."""
    if offsets := frame_offsets(log, scope, times):
        log.reserve.release()
        log.drop(Topic.FRAMES, offsets)
    log.scrub()  # Even with none, as a purge may have been killed here.
    return len(offsets)


def erase_purged(log: SqliteLog, filtered: PurgeFilteredLog, scope: str, topics: Iterable[Topic]) -> None:
    """Delete the topics' records that a purge of the scope hides, even what a killed purge left."""
    for topic in topics:
        log.drop(topic, [record.offset for record in log.read_scope(topic, scope) if filtered.hides(record)])
    log.scrub()
