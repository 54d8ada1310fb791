"""The log of one machine: one SQLite file, one partition, and a file lock where Kafka has a group."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from waylog.topics import sqlite_file
from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Log, Offsets, OutgoingRecord, Record, Subscription
from waylog.topics.sqlite_database import Database
from waylog.topics.sqlite_migration import migrate
from waylog.topics.sqlite_records import RecordTables
from waylog.topics.sqlite_reserve import Reserve

MAX_OFFSET = (1 << 63) - 1


class ArrivedRecord(NamedTuple):
    """A record with its arrival number, which gives the order of writing across all topics."""

    arrival: int
    record: Record


class SqliteLog(Log):
    """A log in one SQLite file, with one partition. Threads and processes may share it."""

    name, partitions = "sqlite", 1

    def __init__(self, path: Path) -> None:
        self.path, self._database, self.reserve = path, Database(path), Reserve(path)
        self._tables = RecordTables(self._database.connection)
        try:
            migrate(self._database, self.lock("migration"))
        except BaseException:
            self.close()
            raise

    def partition_of(self, scope: str) -> int:
        return 0

    def append(self, records: Sequence[OutgoingRecord]) -> None:
        self.write(records, "", {})

    def write(self, records: Sequence[OutgoingRecord], group: str, offsets: Offsets) -> list[Record]:
        """Append records and store a group's offsets in one transaction, and return what was written."""
        with self.transaction():
            written = self._tables.append(records)
            self._database.connection.executemany(
                "REPLACE INTO offsets VALUES (?, ?, ?)", [(group, *item) for item in offsets.items()]
            )
        if any(record.topic is Topic.FRAMES for record in records):
            self.reserve.keep(self.disk_bytes())
        return written

    def drop(self, topic: Topic, offsets: Iterable[int]) -> None:
        """Delete records, and give their room back. No offset is ever given out twice.

        It works in steps, lowest offsets first, which need almost no free room and let others write between
        them. Within a `transaction` it is atomic.
        """
        ordered = offsets if isinstance(offsets, range) and offsets.step > 0 else sorted(set(offsets))
        index = 0
        while index < len(ordered):
            with (
                self._database.step() as budget,
                self._database.deleting(has_large_rows=topic is Topic.FRAMES),
            ):
                index = self._tables.drop(topic.value, ordered, index, budget)

    def scrub(self) -> None:
        """Erase what is left of dropped records in the log's files, and give back all free room."""
        self._database.scrub()

    def read(self, topic: Topic, partition: int, start: int = 0, stop: int | None = None) -> Iterator[Record]:
        if stop is None or stop > start + 1:  # So that what is written meanwhile is left out.
            end = self.end(topic, partition)
            stop = end if stop is None else min(stop, end)
        stop = min(stop, MAX_OFFSET)
        while start < stop:
            with self._database.snapshot():
                rows = self._tables.rows(topic.value, start, stop)
            yield from [Record(topic, 0, offset, scope, value) for offset, _, scope, value in rows]
            start = rows[-1][0] + 1 if rows else stop

    def arrivals(self, topics: Sequence[Topic], start: int, limit: int) -> list[ArrivedRecord]:
        """Return up to `limit` records of the topics from arrival `start`, in the order of writing."""
        with self._database.snapshot():
            rows = self._tables.arrivals(topics, start, limit)
        return [
            ArrivedRecord(arrival, Record(topic, 0, offset, scope, value))
            for topic, (offset, arrival, scope, value) in rows
        ]

    def arrival_from(self, topic: Topic, offset: int) -> int | None:
        """Return the arrival number of the topic's first record at or after an offset, if it has one."""
        with self._database.snapshot():
            rows = self._tables.rows(topic.value, offset, self.end(topic, 0), limit=1)
        return rows[0][1] if rows else None

    def next_arrival(self) -> int:
        """Return an arrival number above that of every record."""
        [(end,)] = self.query("SELECT coalesce(max(next_arrival), 0) FROM heads")
        return int(end)

    def end(self, topic: Topic, partition: int) -> int:
        """Return the offset that the topic's next record will get."""
        rows = self.query("SELECT next_position FROM heads WHERE topic = ?", topic.value)
        return int(rows[0][0]) if rows else 0

    def committed(self, group: str, topics: Sequence[Topic], partition: int) -> Offsets:
        """Return the group's stored offsets for those of the topics that have one."""
        rows = self.query("SELECT topic, position FROM offsets WHERE consumer = ?", group)
        return {Topic(topic): offset for topic, offset in rows if topic in topics}

    def has_members(self, group: str) -> bool:
        """Return whether any process or thread holds the group's lock."""
        try:
            with self.lock(group):
                return False
        except Timeout:
            return True

    def lock(self, group: str) -> FileLock:
        """Return the file lock, not yet acquired, whose holder is the group's one active member."""
        return FileLock(f"{self.path}.{group}.lock", blocking=False, thread_local=False)

    def subscribe(
        self, group: str, topics: Sequence[Topic], on_revoke: Callable[[], None], *, standby: bool = False
    ) -> Subscription:
        return SqliteSubscription(self, group, topics)  # With one partition, every member is a standby.

    def check(self) -> None:
        """Check the file's structure and each block's checksum, and raise if it is damaged."""
        sqlite_file.check(self.path)

    def disk_bytes(self) -> int:
        return sqlite_file.disk_bytes(self.path)

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy of the log to a new file."""
        sqlite_file.copy(self.path, path)

    def close(self) -> None:
        self._database.close()

    def query(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        """Run one statement and return its rows. Any but a SELECT runs under the write lock."""
        return self._database.query(sql, *parameters)

    def transaction(self) -> AbstractContextManager[None]:
        """Write all of a block or none of it. A transaction that is opened within another is part of it."""
        return self._database.transaction()


class SqliteSubscription(Subscription):
    """A member of a consumer group on SQLite.

    Whoever holds the group's lock has the partition, until it closes or dies. Nobody needs fencing.
    """

    def __init__(self, log: SqliteLog, group: str, topics: Sequence[Topic]) -> None:
        self._log, self._group, self._topics = log, group, topics
        self._lock = log.lock(group)
        self._next_arrival = 0

    def poll(self, limit: int) -> dict[int, list[Record]]:
        """Return the next records in the order of writing, or none while another member has the lock."""
        if not self._lock.is_locked:
            try:
                self._lock.acquire()
            except Timeout:
                return {}
            self._next_arrival = self._first_uncommitted()
        end = self._log.next_arrival()  # First, or what is written during the read would be passed over.
        is_idle = end <= self._next_arrival
        arrivals = [] if is_idle else self._log.arrivals(self._topics, self._next_arrival, limit)
        after = arrivals[-1].arrival + 1 if arrivals else 0
        self._next_arrival = after if len(arrivals) == limit else max(after, end)
        return {0: [arrived.record for arrived in arrivals]}

    def commit(self, batches: Mapping[int, CommitBatch]) -> list[Record]:
        return self._log.write(batches[0].outputs, self._group, batches[0].offsets)

    def close(self) -> None:
        self._lock.release()

    def _first_uncommitted(self) -> int:
        """Return the arrival number of the first record that the group has not committed."""
        end, committed = self._log.next_arrival(), self._log.committed(self._group, self._topics, 0)
        arrivals = (self._log.arrival_from(topic, committed.get(topic, 0)) for topic in self._topics)
        return min([end, *(arrival for arrival in arrivals if arrival is not None)])
