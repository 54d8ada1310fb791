"""A connection to the SQLite log: its transactions, and how it frees and erases room on a full disk."""

import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from waylog.errors import UnavailableError
from waylog.topics import sqlite_file
from waylog.topics.sqlite_pages import DatabasePages

MIN_STEP_BYTES, MAX_STEP_BYTES = 8 << 10, 2 << 20
"""How much one transaction of a long job changes."""
SPARE_PAGES = 256
"""The free pages that a deletion leaves in the file, for the next commits."""


class Database:
    """One connection to a log's file, which threads may share."""

    def __init__(self, path: Path) -> None:
        self.path, self.connection, self._mutex = path, sqlite_file.connect(path), threading.RLock()
        self._write_lock = sqlite_file.WriteLock(path)
        self._has_freed_pages = False

    def close(self) -> None:
        with self._mutex:  # After Ctrl-C a worker may still be writing.
            sqlite_file.close(self.connection, self.path)

    def query(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        """Run one statement and return its rows. Any but a SELECT runs under the write lock."""
        lock = nullcontext() if sql.startswith("SELECT") else self._write_lock.held()
        with self._mutex, lock, sqlite_file.translate_errors(self.path):
            return self.connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Write all of a block or none of it. A transaction that is opened within another is part of it."""
        with self._mutex, sqlite_file.translate_errors(self.path):
            if self.connection.in_transaction:
                yield
                return
            with self._write_lock.held(), self.connection:
                self.connection.execute("BEGIN IMMEDIATE")
                yield
            if self._has_freed_pages:
                self._has_freed_pages = False
                with suppress(UnavailableError):  # The commit stands, and later ones will use the pages.
                    self._trim(SPARE_PAGES)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Read the log as of one moment, as another process may move a record into a block."""
        with self._mutex, sqlite_file.translate_errors(self.path):
            if self.connection.in_transaction:
                yield
                return
            with self.connection:
                self.connection.execute("BEGIN")
                yield

    @contextmanager
    def step(self) -> Iterator[int]:
        """Run one transaction of a long job, and yield how many bytes it may change on this disk.

        The journal is then moved into the file, so that the next step can use its room again.
        """
        with self._mutex:
            with sqlite_file.translate_errors(self.path):
                is_nested = self.connection.in_transaction
            with self.transaction():
                yield self._step_bytes()
            if is_nested:
                return
            self.query("PRAGMA wal_checkpoint(PASSIVE)")
        time.sleep(2 * sqlite_file.POLL_SECONDS)  # For a writer that is waiting.

    @contextmanager
    def deleting(self, *, has_large_rows: bool) -> Iterator[None]:
        """Delete rows within a transaction, which then gives their room back.

        On a full disk the pages of large rows are left for `scrub`, as their zeros would fill the journal.
        """
        self._has_freed_pages = True
        if not has_large_rows or shutil.disk_usage(self.path.parent).free > MAX_STEP_BYTES:
            yield
            return
        self.connection.execute("PRAGMA secure_delete = FAST")
        try:
            yield
        finally:
            self.connection.execute("PRAGMA secure_delete = ON")
            self.connection.execute("PRAGMA shrink_memory")  # A cached page would be used again as it is.

    def scrub(self) -> None:
        """Erase what is left of deleted records in the file and its journal, and give back all free room."""
        self._trim(0)
        with self._mutex, self._write_lock.held(), sqlite_file.translate_errors(self.path):
            self.empty_journal()
            with self.transaction():
                self._wipe_pages()
            self.connection.execute("PRAGMA shrink_memory")  # Cached pages still have the bytes.
            if not self._pragma("auto_vacuum"):
                self._rewrite_if_there_is_room()
            self.empty_journal()

    def _step_bytes(self) -> int:
        """Return the size of a step, for a journal that is small beside the free room and the log."""
        room = min(shutil.disk_usage(self.path.parent).free, sqlite_file.disk_bytes(self.path)) // 16
        return max(MIN_STEP_BYTES, min(room, MAX_STEP_BYTES))

    def _trim(self, spare_pages: int) -> None:
        """Cut the file's free pages off its end, if it has auto-vacuum. Pages there move into the gaps."""
        while self._pragma("auto_vacuum") and (free := self._pragma("freelist_count")) > spare_pages:
            pages = min(free - spare_pages, 1 + self._step_bytes() // self._pragma("page_size"))
            with self._mutex, self._write_lock.held(), sqlite_file.translate_errors(self.path):
                self.connection.executescript(
                    f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(PASSIVE)"
                )

    def empty_journal(self) -> None:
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
        # A write, so that other connections drop their caches.
        self.connection.execute(f"PRAGMA user_version = {sqlite_file.FORMAT}")

    def _rewrite_if_there_is_room(self) -> None:
        """Give auto-vacuum to a file that began in format 1. That takes room for two more copies."""
        used = (self._pragma("page_count") - self._pragma("freelist_count")) * self._pragma("page_size")
        if shutil.disk_usage(self.path.parent).free > 2.2 * used:
            with suppress(sqlite3.OperationalError):  # The temporary folder is full. The holes will do.
                self.connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")

    def _held_up_error(self) -> UnavailableError:
        return UnavailableError(
            f"The records are deleted, but their bytes stay in {self.path} while another process, "
            "such as a backup, is reading it. Let that finish, and purge again."
        )

    def _pragma(self, name: str) -> int:
        with self._mutex, sqlite_file.translate_errors(self.path):
            return int(self.connection.execute(f"PRAGMA {name}").fetchone()[0])
