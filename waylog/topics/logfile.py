"""The SQLite log's file: its format, and how it is made, opened, checked and copied."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock

from waylog.errors import WaylogError

FORMAT = 1
TABLES = f"""
CREATE TABLE records (
    arrival INTEGER PRIMARY KEY,
    topic TEXT NOT NULL,
    position INTEGER NOT NULL,
    scope TEXT NOT NULL,
    value BLOB NOT NULL,
    UNIQUE (topic, position)
);
CREATE TABLE offsets (consumer TEXT, topic TEXT, position INTEGER NOT NULL, PRIMARY KEY (consumer, topic));
PRAGMA user_version = {FORMAT};
"""
DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}


def connect(path: Path) -> sqlite3.Connection:
    # SQLite does not wait for a rival while it switches a new file to WAL, so openers take turns.
    with FileLock(f"{path}.lock"), explained(path), ExitStack() as on_failure:
        journal = Path(f"{path}-wal")
        if not path.exists():
            journal.unlink(missing_ok=True)  # Of a log that was deleted. SQLite would apply it to this one.
            with _whole(path) as draft, closing(sqlite3.connect(draft)) as new:
                new.executescript(TABLES)
        if not (size := path.stat().st_size):
            raise _damaged(path, "it is empty")  # SQLite would take it for a new one.
        has_journal = journal.exists() and journal.stat().st_size
        db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        on_failure.callback(db.close)
        found, page = db.execute("SELECT * FROM pragma_user_version, pragma_page_size").fetchone()
        if found > FORMAT:
            raise WaylogError(f"A newer Waylog wrote the log {path} (format {found}). Upgrade to open it.")
        if found < 1:
            raise _damaged(path, "it is not a log of Waylog's")
        if size % page and not has_journal:
            raise _damaged(path, "it ends in the middle of a page")
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        on_failure.pop_all()
    return db


def check(path: Path) -> None:
    with explained(path), closing(sqlite3.connect(path)) as db:
        (finding,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    if finding != "ok":
        raise _damaged(path, finding.splitlines()[-1])


def copy(path: Path, target: Path) -> None:
    """As of one moment, with what is still in the journal."""
    if target.exists() or Path(f"{target}-wal").exists():
        raise WaylogError(f"{target.parent} already holds a log. Choose a new folder.")
    check(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _whole(target) as draft, closing(sqlite3.connect(path)) as db:
            db.execute("VACUUM INTO ?", [str(draft)])
    except (OSError, sqlite3.Error) as error:
        raise WaylogError(f"Cannot write {target}: {getattr(error, 'strerror', None) or error}.") from error


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in DAMAGE:
            raise _damaged(path, str(error)) from error
        raise WaylogError(
            f"Cannot use the log {path}: {error}. Check that its disk is writable and has room, "
            "and run the command again. Nothing that was stored is lost."
        ) from error


def _damaged(path: Path, cause: str) -> WaylogError:
    return WaylogError(
        f"The log {path} is damaged or was cut short: {cause}. "
        "Restore the home from a backup, or start a new one with --home."
    )


@contextmanager
def _whole(path: Path) -> Iterator[Path]:
    """A draft that takes the path once it is all on the disk."""
    with tempfile.TemporaryDirectory(prefix=f"{path.name}.draft-", dir=path.parent) as folder:
        yield (draft := Path(folder, path.name).absolute())
        _sync(draft)
        draft.rename(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
