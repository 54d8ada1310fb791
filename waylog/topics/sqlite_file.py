"""The SQLite log's file: its format, and how it is made, opened, locked, checked and copied."""

import fcntl
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from waylog.errors import RefusedError, UnavailableError, WaylogError
from waylog.topics.atomic_file import named_draft, write_atomically
from waylog.topics.catalogue import Topic
from waylog.topics.sqlite_records import RecordTables
from waylog.topics.sqlite_reserve import Reserve

FORMAT = 2
FORMAT_1_TABLES = """
CREATE TABLE records (
    arrival INTEGER PRIMARY KEY,
    topic TEXT NOT NULL,
    position INTEGER NOT NULL,
    scope TEXT NOT NULL,
    value BLOB NOT NULL,
    UNIQUE (topic, position)
);
CREATE TABLE offsets (consumer TEXT, topic TEXT, position INTEGER NOT NULL, PRIMARY KEY (consumer, topic));
PRAGMA user_version = 1;
"""
TO_FORMAT_2 = (
    # A process of an earlier version that has the file open finds no `records`, and so writes nothing.
    "ALTER TABLE records RENAME TO loose",
    "CREATE TABLE blocks (id INTEGER PRIMARY KEY, data BLOB NOT NULL)",
    """CREATE TABLE runs (
        topic TEXT, first INTEGER, last INTEGER, last_arrival INTEGER, block INTEGER, checksum INTEGER,
        PRIMARY KEY (topic, last)
    ) WITHOUT ROWID""",
    "CREATE INDEX runs_by_arrival ON runs (topic, last_arrival)",
    "CREATE INDEX runs_by_block ON runs (block)",
    """CREATE TABLE heads (
        topic TEXT PRIMARY KEY, next_position INTEGER, next_arrival INTEGER, tail INTEGER, tail_bytes INTEGER
    ) WITHOUT ROWID""",
    "PRAGMA user_version = 2",
)
FORMAT_1_DROPPED_SCOPE = "\n"
"""In format 1, a topic's last row was kept under this scope when it was dropped, to mark the topic's end."""
JOURNAL_BYTES = 4 << 20
WAIT_SECONDS, CLOSE_WAIT_SECONDS, POLL_SECONDS = 60.0, 1.0, 0.001
CHUNK_BYTES = 8 << 20


class WriteLock:
    """The file lock that a connection holds while it writes or checkpoints a log. It is reentrant.

    SQLite before 3.51.3 can corrupt a database if one connection commits while another checkpoints (the
    WAL-reset bug). Its own locks allow that: a commit gives up the write lock before its automatic
    checkpoint. This lock is held until the commit has returned. Readers do not take it.

    It is for one thread at a time. It calls `flock` itself, as `FileLock` doubles the CPU time of an append.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._lock_file, self._is_held = path, f"{path.resolve()}.writer", False

    @contextmanager
    def held(self, wait: float = WAIT_SECONDS) -> Iterator[None]:
        """Hold the lock for a block. Raises `UnavailableError` if it is not free within `wait` seconds."""
        if self._is_held:
            yield
            return
        with ExitStack() as stack:
            try:
                descriptor = os.open(self._lock_file, os.O_RDWR | os.O_CREAT, 0o666)
                stack.callback(os.close, descriptor)
                self._acquire(descriptor, wait)
            except OSError as error:
                raise unusable_error(self._path, error.strerror) from error
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # A forked child may have it open too.
            try:
                self._is_held = True
                yield
            finally:
                self._is_held = False

    def _acquire(self, descriptor: int, wait: float) -> None:
        """Poll for the lock until it is free, for at most `wait` seconds."""
        deadline = time.monotonic() + wait
        while True:
            with suppress(BlockingIOError):
                return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if time.monotonic() >= deadline:
                raise UnavailableError(
                    f"Another process has been writing the log {self._path} for {wait:g} s. "
                    "Let it finish or stop it, and run the command again. Nothing that was stored is lost."
                )
            time.sleep(POLL_SECONDS)


def connect(path: Path) -> sqlite3.Connection:
    """Open the log's file in WAL mode, created or upgraded if need be. Refuse one damaged or too new."""
    # SQLite does not wait for a rival while it switches a new file to WAL, so openers take turns.
    with FileLock(f"{path}.lock"), translate_errors(path), ExitStack() as on_failure:
        journal = Path(f"{path}-wal")
        if not path.exists():
            journal.unlink(missing_ok=True)  # Of a log that was deleted. SQLite would apply it to this one.
            with _new_database(path) as new:
                new.executescript(FORMAT_1_TABLES + ";".join(TO_FORMAT_2))
        if not (size := path.stat().st_size):
            raise _damaged_error(path, "it is empty")  # SQLite would take it for a new one.
        Reserve(path).lend_for_opening()
        has_journal = journal.exists() and journal.stat().st_size
        db = sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        on_failure.callback(close, db, path)
        version, page_size = db.execute("SELECT * FROM pragma_user_version, pragma_page_size").fetchone()
        if version > FORMAT:
            raise UnavailableError(
                f"A newer Waylog wrote the log {path} (format {version}). Upgrade to open it."
            )
        if version < 1:
            raise _damaged_error(path, "it is not a log of Waylog's")
        if size % page_size and not has_journal:
            raise _damaged_error(path, "it ends in the middle of a page")
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA secure_delete = ON")
        db.execute(f"PRAGMA journal_size_limit = {JOURNAL_BYTES}")
        if version < FORMAT:
            with WriteLock(path).held(), db:
                db.execute("BEGIN IMMEDIATE")
                _upgrade_tables(db)
        on_failure.pop_all()
    return db


def _upgrade_tables(db: sqlite3.Connection) -> None:
    """Make a log of format 1 one of format 2 whose records are all loose. It changes only a few pages."""
    for statement in TO_FORMAT_2:
        db.execute(statement)
    for topic in Topic:
        sql = "SELECT position, arrival, scope FROM loose WHERE topic = ? ORDER BY position DESC LIMIT 1"
        position, arrival, scope = db.execute(sql, [topic.value]).fetchone() or (-1, -1, "")
        db.execute("INSERT INTO heads VALUES (?, ?, ?, 0, NULL)", (topic.value, position + 1, arrival + 1))
        if scope == FORMAT_1_DROPPED_SCOPE:
            db.execute("DELETE FROM loose WHERE arrival = ?", [arrival])


def close(db: sqlite3.Connection, path: Path) -> None:
    """Close a connection to a log under the write lock, as the last one to close checkpoints.

    A query does not wait out a long write. It can close without the lock then, because SQLite
    checkpoints on closing only while it has shut out every other connection.
    """
    with ExitStack() as stack:
        with suppress(WaylogError):
            stack.enter_context(WriteLock(path).held(CLOSE_WAIT_SECONDS))
        db.close()


def check(path: Path) -> None:
    """Raise if the structure of the log is damaged, or a block differs from its checksum."""
    with translate_errors(path), ExitStack() as stack:
        stack.callback(close, db := sqlite3.connect(path), path)
        with db:  # It ends before closing waits for the lock, whose holder may be waiting for readers.
            db.execute("BEGIN")
            (finding,) = db.execute("PRAGMA integrity_check(1)").fetchone()
            if finding != "ok":
                raise _damaged_error(path, finding.splitlines()[-1])
            RecordTables(db).check()


def disk_bytes(path: Path) -> int:
    """Return the room that the log and its journal take, without any holes in them."""
    total = 0
    for file in (path, Path(f"{path}-wal")):
        with suppress(FileNotFoundError):
            status = file.stat()
            total += min(status.st_size, status.st_blocks * 512)
    return total


def copy(path: Path, target: Path) -> None:
    """Copy the log as of one moment, with what is still in the journal and without deleted rows."""
    if target.exists() or Path(f"{target}-wal").exists():
        raise RefusedError(f"{target.parent} already holds a log. Choose a new folder.")
    check(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        for folder in target.parent.glob(f"{target.name}.draft-{'?' * 8}"):  # An earlier version's drafts.
            shutil.rmtree(folder, ignore_errors=True)
        with _new_database(target, path.stat().st_mode & 0o644 | 0o600) as db, ExitStack() as stack:
            stack.callback(close, db, path)
            db.execute("ATTACH ? AS log", [str(path.absolute())])
            _copy_tables(db)
    except (OSError, sqlite3.Error) as error:
        raise UnavailableError(
            f"Cannot write {target}: {getattr(error, 'strerror', None) or error}."
        ) from error


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Turn an SQLite error into an `UnavailableError` that says what to do about the log."""
    try:
        yield
    except sqlite3.Error as error:
        if type(error) is sqlite3.DatabaseError:  # Corrupt, or no database. Other faults have subclasses.
            raise _damaged_error(path, str(error)) from error
        if "closed database" in str(error):
            raise UnavailableError(f"The memory in {path.parent} is closed. Open it again.") from error
        raise unusable_error(path, error) from error


def unusable_error(path: Path, cause: object) -> UnavailableError:
    """Return the error for a log that is intact but cannot be used, as on a full disk."""
    return UnavailableError(
        f"Cannot use the log {path}: {cause}. Check that its disk is writable and has room, "
        "and run the command again. Nothing that was stored is lost."
    )


def _damaged_error(path: Path, cause: str) -> UnavailableError:
    """Return the error for a log whose file is corrupt or truncated."""
    return UnavailableError(
        f"The log {path} is damaged or was cut short: {cause}. "
        "Restore the home from a backup, or start a new one with --home."
    )


def _copy_tables(db: sqlite3.Connection) -> None:
    """Copy the attached database `log` into `db` in one transaction. `VACUUM INTO` needs a named file."""
    db.execute("BEGIN")
    schema = db.execute("SELECT type, name, sql FROM log.sqlite_master WHERE name NOT LIKE 'sqlite%'")
    for kind, name, sql in schema.fetchall():
        db.execute(sql)
        if kind == "table":
            quoted = name.replace('"', '""')
            db.execute(f'INSERT INTO main."{quoted}" SELECT * FROM log."{quoted}"')
    (version,) = db.execute("PRAGMA log.user_version").fetchone()
    db.execute(f"PRAGMA main.user_version = {version}")
    db.execute("COMMIT")


@contextmanager
def _new_database(path: Path, mode: int = 0o644) -> Iterator[sqlite3.Connection]:
    """Yield an empty database that appears at `path` once the block has ended and it is all on the disk."""
    with write_atomically(path, mode) as draft:
        if draft.path:
            with closing(_open_draft(draft.path)) as db:
                yield db
            return
        # SQLite opens only a file with a name, and a file that has lost its name cannot be given another.
        with named_draft(path.parent) as scratch:
            assert scratch.path
            with closing(_open_draft(scratch.path)) as db:
                scratch.path.unlink()
                yield db
            _move_bytes(scratch.file, draft.file)


def _open_draft(path: Path) -> sqlite3.Connection:
    """Open a draft as a database, with no locks, journal or syncing, since nobody else sees it yet."""
    db = sqlite3.connect(f"{path.as_uri()}?mode=rw&nolock=1", uri=True, isolation_level=None)
    db.execute("PRAGMA main.auto_vacuum = INCREMENTAL")
    db.executescript("PRAGMA main.journal_mode = OFF; PRAGMA main.synchronous = OFF")
    return db


def _move_bytes(source: BinaryIO, target: BinaryIO) -> None:
    """Move a file's content from its end backwards, so that the disk needs room for it only once."""
    for start in reversed(range(0, source.seek(0, os.SEEK_END), CHUNK_BYTES)):
        source.seek(start)
        target.seek(start)
        target.write(source.read())
        source.truncate(start)
