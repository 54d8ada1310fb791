"""The log of one machine: one SQLite file, one partition, and a file lock where Kafka has a group."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from waylog.errors import UnavailableError
from waylog.topics import sqlite_file
from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Log, Offsets, OutgoingRecord, Record, Subscription

PAGE_ROWS = 500
DROPPED_SCOPE = "\n"
"""The scope of a row that `drop` has emptied. No real scope can have this name."""


class ArrivedRecord(NamedTuple):
    """A record with its arrival number, which gives the order of writing across all topics."""

    arrival: int
    record: Record


class SqliteLog(Log):
    """A log in one SQLite file, with one partition. Threads and processes may share it."""

    name, partitions = "sqlite", 1

    def __init__(self, path: Path) -> None:
        self.path, self._db, self._mutex = path, sqlite_file.connect(path), threading.RLock()
        self._write_lock = sqlite_file.WriteLock(path)

    def partition_of(self, scope: str) -> int:
        return 0

    def append(self, records: Sequence[OutgoingRecord]) -> None:
        self.write(records, "", {})

    def write(self, records: Sequence[OutgoingRecord], group: str, offsets: Offsets) -> list[Record]:
        """Append records and store a group's offsets in one transaction, and return what was written."""
        with self.transaction():
            ends = {topic: self.end(topic, 0) for topic in {record.topic for record in records}}
            dropped_rows = [(topic.value, end - 1, DROPPED_SCOPE) for topic, end in ends.items()]
            written = []
            for topic, scope, value, _ in records:
                written.append(Record(topic, 0, ends[topic], scope, value))
                ends[topic] += 1
            self._db.executemany(
                "INSERT INTO records (topic, position, scope, value) VALUES (?, ?, ?, ?)",
                [(topic.value, offset, scope, value) for topic, _, offset, scope, value in written],
            )
            # What `drop` has only emptied can go now. Any sooner, and SQLite would use its arrival again.
            self._db.executemany(
                "DELETE FROM records WHERE topic = ? AND position = ? AND scope = ?", dropped_rows
            )
            self._db.executemany(
                "REPLACE INTO offsets VALUES (?, ?, ?)", [(group, *item) for item in offsets.items()]
            )
        return written

    def drop(self, topic: Topic, offsets: Iterable[int]) -> None:
        """Delete records. A topic's last is only emptied, so that no offset is ever given out twice."""
        with self.transaction():
            last, keys = self.end(topic, 0) - 1, [(topic.value, offset) for offset in offsets]
            where = "WHERE topic = ? AND position = ?"
            self._db.executemany(f"DELETE FROM records {where}", (key for key in keys if key[1] < last))
            if (topic.value, last) in keys:
                self._db.execute(
                    f"UPDATE records SET scope = ?, value = x'' {where}", (DROPPED_SCOPE, topic.value, last)
                )

    def scrub(self) -> None:
        """Erase the bytes of deleted rows, by rewriting the file and emptying the journal."""
        self.query("VACUUM")
        [(is_busy, _, _)] = self.query("PRAGMA wal_checkpoint(TRUNCATE)")
        if is_busy:
            raise UnavailableError(
                f"The records are deleted, but their bytes stay in {self.path} while another process, "
                "such as a backup, is reading it. Let that finish, and purge again."
            )

    def read(self, topic: Topic, partition: int, start: int = 0, stop: int | None = None) -> Iterator[Record]:
        end = self.end(topic, partition)
        stop = end if stop is None else min(stop, end)
        for first in range(start, stop, PAGE_ROWS):
            for offset, scope, value in self.query(
                "SELECT position, scope, value FROM records"
                " WHERE topic = ? AND position >= ? AND position < ? ORDER BY position",
                *(topic, first, min(first + PAGE_ROWS, stop)),
            ):
                if scope != DROPPED_SCOPE:
                    yield Record(topic, 0, offset, scope, value)

    def arrivals(self, topics: Sequence[Topic], start: int, limit: int) -> list[ArrivedRecord]:
        """Return up to `limit` records of the topics from arrival `start`, in the order of writing."""
        # The plus keeps SQLite off the topic index, by which it would sort the whole log on every call.
        rows = self.query(
            "SELECT arrival, topic, position, scope, value FROM records WHERE arrival >= ? AND scope != ?"
            f" AND +topic IN ({', '.join('?' * len(topics))}) ORDER BY arrival LIMIT ?",
            *(start, DROPPED_SCOPE, *topics, limit),
        )
        return [ArrivedRecord(arrival, Record(Topic(topic), 0, *rest)) for arrival, topic, *rest in rows]

    def next_arrival(self) -> int:
        """Return an arrival number above that of every record."""
        [(end,)] = self.query("SELECT coalesce(max(arrival) + 1, 0) FROM records")
        return int(end)

    def end(self, topic: Topic, partition: int) -> int:
        """Return the offset that the topic's next record will get."""
        [(end,)] = self.query("SELECT coalesce(max(position) + 1, 0) FROM records WHERE topic = ?", topic)
        return int(end)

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
        """Run SQLite's integrity check on the file, and raise if it is damaged."""
        sqlite_file.check(self.path)

    def disk_bytes(self) -> int:
        return sqlite_file.disk_bytes(self.path)

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy of the log to a new file."""
        sqlite_file.copy(self.path, path)

    def close(self) -> None:
        with self._mutex:  # After Ctrl-C a worker may still be writing.
            sqlite_file.close(self._db, self.path)

    def query(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        """Run one statement and return its rows. Any but a SELECT runs under the write lock."""
        lock = nullcontext() if sql.startswith("SELECT") else self._write_lock.held()
        with self._mutex, lock, sqlite_file.translate_errors(self.path):
            return self._db.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Write all of a block or none of it. A transaction that is opened within another is part of it."""
        with self._mutex, sqlite_file.translate_errors(self.path):
            if self._db.in_transaction:
                yield
                return
            with self._write_lock.held(), self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield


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
        arrivals = self._log.arrivals(self._topics, self._next_arrival, limit)
        after = arrivals[-1].arrival + 1 if arrivals else 0
        self._next_arrival = after if len(arrivals) == limit else max(after, end)
        return {0: [arrived.record for arrived in arrivals]}

    def commit(self, batches: Mapping[int, CommitBatch]) -> list[Record]:
        return self._log.write(batches[0].outputs, self._group, batches[0].offsets)

    def close(self) -> None:
        self._lock.release()

    def _first_uncommitted(self) -> int:
        """Return the arrival number of the first record that the group has not committed."""
        arrivals = [self._log.next_arrival()]
        committed = self._log.committed(self._group, self._topics, 0)
        for topic in self._topics:
            sql = "SELECT arrival FROM records WHERE topic = ? AND position >= ? ORDER BY position LIMIT 1"
            arrivals += [arrival for (arrival,) in self._log.query(sql, topic, committed.get(topic, 0))]
        return min(arrivals)
