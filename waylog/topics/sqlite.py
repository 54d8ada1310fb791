"""The log of one machine: one SQLite file, one partition, and a file lock where Kafka has a group."""

import logging
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from waylog.errors import UnavailableError
from waylog.topics import sqlite_file
from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Log, Offsets, OutgoingRecord, Record, Subscription
from waylog.topics.sqlite_pages import DatabasePages
from waylog.topics.sqlite_records import PACKED_TOPICS, RecordTables
from waylog.topics.sqlite_reserve import Reserve

MIN_STEP_BYTES, MAX_STEP_BYTES = 8 << 10, 2 << 20
"""How much one transaction of a migration or of a `drop` changes."""
MAX_OFFSET = (1 << 63) - 1
SPARE_PAGES = 256
"""The free pages that a `drop` leaves in the file, for the next commits."""
PROGRESS_SECONDS = 2.0

logger = logging.getLogger(__name__)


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
        self._tables, self.reserve = RecordTables(self._db), Reserve(path)
        self._has_freed_pages = False
        try:
            self._migrate()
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
            self._db.executemany(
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
            with self._step() as budget, self._sparing_the_journal(topic):
                index, self._has_freed_pages = self._tables.drop(topic.value, ordered, index, budget), True

    def scrub(self) -> None:
        """Erase what is left of deleted records in the file and its journal, and give back all free room."""
        self._trim(0)
        with self._mutex, self._write_lock.held(), sqlite_file.translate_errors(self.path):
            self._empty_journal()
            with self.transaction():
                self._wipe_pages()
            self._db.execute("PRAGMA shrink_memory")  # Cached pages still have the bytes.
            if not self._pragma("auto_vacuum"):
                self._rewrite_if_there_is_room()
            self._empty_journal()

    def read(self, topic: Topic, partition: int, start: int = 0, stop: int | None = None) -> Iterator[Record]:
        if stop is None or stop > start + 1:  # So that what is written meanwhile is left out.
            end = self.end(topic, partition)
            stop = end if stop is None else min(stop, end)
        stop = min(stop, MAX_OFFSET)
        while start < stop:
            with self._snapshot():
                rows = self._tables.rows(topic.value, start, stop)
            yield from [Record(topic, 0, offset, scope, value) for offset, _, scope, value in rows]
            start = rows[-1][0] + 1 if rows else stop

    def arrivals(self, topics: Sequence[Topic], start: int, limit: int) -> list[ArrivedRecord]:
        """Return up to `limit` records of the topics from arrival `start`, in the order of writing."""
        with self._snapshot():
            rows = self._tables.arrivals(topics, start, limit)
        return [
            ArrivedRecord(arrival, Record(topic, 0, offset, scope, value))
            for topic, (offset, arrival, scope, value) in rows
        ]

    def arrival_from(self, topic: Topic, offset: int) -> int | None:
        """Return the arrival number of the topic's first record at or after an offset, if it has one."""
        with self._snapshot():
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
            if self._has_freed_pages:
                self._has_freed_pages = False
                with suppress(UnavailableError):  # The commit stands, and later ones will use the pages.
                    self._trim(SPARE_PAGES)

    @contextmanager
    def _snapshot(self) -> Iterator[None]:
        """Read the log as of one moment, as another process may move a record into a block."""
        with self._mutex, sqlite_file.translate_errors(self.path):
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute("BEGIN")
                yield

    @contextmanager
    def _step(self) -> Iterator[int]:
        """Run one transaction of a long job, and yield how many bytes it may change on this disk.

        The journal is then moved into the file, so that the next step can use its room again.
        """
        with self._mutex:
            with sqlite_file.translate_errors(self.path):
                is_nested = self._db.in_transaction
            with self.transaction():
                yield self._step_bytes()
            if is_nested:
                return
            self.query("PRAGMA wal_checkpoint(PASSIVE)")
        time.sleep(2 * sqlite_file.POLL_SECONDS)  # For a writer that is waiting.

    @contextmanager
    def _sparing_the_journal(self, topic: Topic) -> Iterator[None]:
        """On a full disk, leave deleted frames' pages to `scrub`: their zeros would fill the journal."""
        if topic is not Topic.FRAMES or shutil.disk_usage(self.path.parent).free > MAX_STEP_BYTES:
            yield
            return
        self._db.execute("PRAGMA secure_delete = FAST")
        try:
            yield
        finally:
            self._db.execute("PRAGMA secure_delete = ON")
            self._db.execute("PRAGMA shrink_memory")  # A cached page would be used again as it is.

    def _step_bytes(self) -> int:
        """Return the size of a step, for a journal that is small beside the free room and the log."""
        room = min(shutil.disk_usage(self.path.parent).free, self.disk_bytes()) // 16
        return max(MIN_STEP_BYTES, min(room, MAX_STEP_BYTES))

    def _trim(self, spare_pages: int) -> None:
        """Cut the file's free pages off its end, if it has auto-vacuum. Pages there move into the gaps."""
        while self._pragma("auto_vacuum") and (free := self._pragma("freelist_count")) > spare_pages:
            pages = min(free - spare_pages, 1 + self._step_bytes() // self._pragma("page_size"))
            with self._mutex, self._write_lock.held(), sqlite_file.translate_errors(self.path):
                self._db.executescript(f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(PASSIVE)")

    def _empty_journal(self) -> None:
        """Move the whole journal into the file, and cut it to nothing."""
        [(is_busy, _, _)] = self.query("PRAGMA wal_checkpoint(TRUNCATE)")
        if is_busy:
            raise self._held_up_error()

    def _wipe_pages(self) -> None:
        """Wipe the file's unused bytes. A transaction must have been opened on an empty journal."""
        roots = self.query("SELECT rootpage FROM sqlite_master WHERE name IN ('loose', 'blocks')")
        try:
            if Path(f"{self.path.resolve()}-wal").stat().st_size:  # A writer that takes no lock came between.
                raise self._held_up_error()
            DatabasePages(self.path, self._pragma("page_size")).wipe(root for (root,) in roots)
        except OSError as error:
            raise sqlite_file.unusable_error(self.path, error.strerror or error) from error
        self._db.execute(f"PRAGMA user_version = {sqlite_file.FORMAT}")  # Others then drop their caches.

    def _rewrite_if_there_is_room(self) -> None:
        """Give auto-vacuum to a file that began in format 1. That takes room for two more copies."""
        used = (self._pragma("page_count") - self._pragma("freelist_count")) * self._pragma("page_size")
        if shutil.disk_usage(self.path.parent).free > 2.2 * used:
            with suppress(sqlite3.OperationalError):  # The temporary folder is full. The holes will do.
                self._db.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")

    def _held_up_error(self) -> UnavailableError:
        return UnavailableError(
            f"The records are deleted, but their bytes stay in {self.path} while another process, "
            "such as a backup, is reading it. Let that finish, and purge again."
        )

    def _pragma(self, name: str) -> int:
        with self._mutex, sqlite_file.translate_errors(self.path):
            return int(self._db.execute(f"PRAGMA {name}").fetchone()[0])

    def _migrate(self) -> None:
        """Pack the records that were written in format 1, unless that is done or another process is at it.

        The log is whole and usable after every step. So a full disk only puts the rest off.
        """
        if not self.query("SELECT 1 FROM heads WHERE tail_bytes IS NULL"):
            return
        try:
            with suppress(Timeout), self.lock("migration"):
                before = self.disk_bytes()
                logger.info("Migrating the log %s to format %d.", self.path, sqlite_file.FORMAT)
                self._pack_backlog()
                self.scrub()
                self.query("UPDATE heads SET tail_bytes = 0 WHERE tail_bytes IS NULL")
                logger.info(
                    "Migrated the log, from %.1f MB to %.1f MB.", before / 1e6, self.disk_bytes() / 1e6
                )
                if self.end(Topic.FRAMES, 0):
                    self.reserve.keep(self.disk_bytes())
        except UnavailableError as error:
            cause = error.__cause__ or "another process is using it"
            logger.warning("The log's migration stopped: %s. It goes on when the log is next opened.", cause)
            with suppress(UnavailableError):
                self._empty_journal()

    def _pack_backlog(self) -> None:
        """Pack each topic that a migration has yet to finish, and report the progress."""
        report_at = time.monotonic() + PROGRESS_SECONDS
        while True:
            with self._step() as budget:
                heads = {
                    topic: head for topic, head in self._tables.heads().items() if topic in PACKED_TOPICS
                }
                if not (waiting := [topic for topic, head in heads.items() if head.tail_bytes is None]):
                    return
                # The oldest first, so that the pages that hold several topics come free as the work goes on.
                self._tables.pack_backlog(min(waiting, key=self._tables.first_loose_arrival), budget)
            if time.monotonic() >= report_at:
                report_at = time.monotonic() + PROGRESS_SECONDS
                done, total = sum(h.tail for h in heads.values()), sum(h.end for h in heads.values())
                logger.info(
                    "Migrating the log: %(percent)d%% done.", {"percent": 100 * done // max(1, total)}
                )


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
