"""A RocksDB folder, as ordered bytes. One process writes it, and any number read beside the writer."""

import errno
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from rocksdict import (
    AccessType,
    BlockBasedOptions,
    Checkpoint,
    DbClosedError,
    DBCompressionType,
    Options,
    Rdict,
    WriteBatch,
)
from typing_extensions import Self

from waylog.errors import UnavailableError, WaylogError

FORMAT, FORMAT_FILE = 1, "WAYLOG-FORMAT"
"""Kept beside RocksDB's files, as opening those already rewrites some. Without it, a store is of format 1."""
COMPACTIONS, COMPACTION_WAIT_SECONDS = "rocksdb.num-running-compactions", 3
UNWRITABLE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


class StoreDamaged(UnavailableError):
    """The error for a projection's store that cannot be read or written. The ledger can rebuild it."""

    def __init__(self, path: Path, cause: object) -> None:
        self.cause = cause
        self.is_unwritable = any(os.strerror(code) in str(cause) for code in UNWRITABLE_ERRNOS)
        """No reason to erase a store, which may take an hour to fold again."""
        super().__init__(
            f"Cannot write the projection at {path} ({cause}). Check that its disk is writable and has room, "
            "and run the command again. Nothing that was stored is lost."
            if self.is_unwritable
            else f"The projection at {path} is damaged ({cause}). "
            "Nothing is lost: `waylog rebuild` makes it again from the log."
        )


class RocksStore:
    """An open RocksDB folder: ordered keys and values, both as bytes."""

    def __init__(self, path: Path, access: AccessType, cleanup: ExitStack) -> None:
        self.path, self._cleanup = path, cleanup
        try:
            with _open_lock(path), _translate_errors(self.path):
                self._db = Rdict(str(path), _options(), access_type=access)
        except BaseException:
            cleanup.close()
            raise

    @classmethod
    def writer(cls, path: Path, *, wait: float, erase: bool = False) -> Self:
        """Open the store as its only writer, creating it if need be, or emptying it if `erase` is set.

        Raises `TimeoutError` if another writer stays for more than `wait` seconds.
        """
        with ExitStack() as locks, _translate_errors(path):
            locks.enter_context(FileLock(f"{path}.writer", timeout=wait, thread_local=False))
            with _open_lock(path):
                _check_format(path)
                _remove_leftovers(path)
                if erase:
                    _erase(path)
                if not path.exists():
                    _create(path)
            cleanup = locks.pop_all()
        return cls(path, AccessType.read_write(), cleanup)

    @classmethod
    def reader(cls, path: Path) -> Self | None:
        """Open a read-only copy of what has been written so far, or return None if there is no store.

        Later writes do not show in it.
        """
        with _translate_errors(path), _open_lock(path):
            if not path.exists():
                return None
            _check_format(path)
            # RocksDB only opens its own log file there. Removed at once, the folder is not left by a kill.
            with tempfile.TemporaryDirectory(prefix="waylog-") as scratch:
                store = cls(path, AccessType.secondary(scratch), ExitStack())
            store._db.try_catch_up_with_primary()  # The writer may have flushed while this was opening.
        return store

    def get(self, key: bytes) -> bytes | None:
        try:
            return self._db.get(key)
        except Exception as error:
            raise StoreDamaged(self.path, error) from error

    def scan(self, start: bytes, stop: bytes, reverse: bool) -> Iterator[tuple[bytes, bytes]]:
        """Yield the keys and values from `start` to before `stop`, which must not itself be a key.

        The bounds are checked here, because rocksdict's own bounds misread raw keys.
        """
        with _translate_errors(self.path):
            cursor = self._db.iter()
            advance = cursor.prev if reverse else cursor.next
            try:
                cursor.seek_for_prev(stop) if reverse else cursor.seek(start)
                while cursor.valid() and start <= (key := cursor.key()) < stop:
                    yield key, cursor.value()
                    advance()
                cursor.status()  # A corrupt block ends a scan as quietly as the last key does.
            finally:
                # A cursor keeps the store locked after `close`, and a traceback may keep this frame.
                # On Python 3.10 one does whenever a scan is left before its end.
                del cursor, advance

    def write(
        self, changes: Iterable[tuple[bytes, bytes | None]], erased: Iterable[tuple[bytes, bytes]] = ()
    ) -> None:
        """Delete the `erased` key ranges and apply the changes in one atomic batch. A value of None deletes.

        The write is not synced: what a power cut takes from the end is folded again.
        """
        batch = WriteBatch(raw_mode=True)
        for start, stop in erased:
            batch.delete_range(start, stop)
        for key, value in changes:
            batch.delete(key) if value is None else batch.put(key, value)
        with _translate_errors(self.path):
            self._db.write(batch)

    def copy_out(self) -> Path:
        """Copy the store to a folder beside it, and return that. The next writer removes it, if it is left.

        It is a RocksDB checkpoint, of hard links. So it takes room only as the two come to differ.
        """
        path = Path(f"{self.path}.outgoing")
        with _translate_errors(self.path):
            _remove_leftovers(self.path)
            Checkpoint(self._db).create_checkpoint(str(path))
            _mark_format(path)
        return path

    def size(self) -> int:
        """Return the bytes of the store's tables on disk."""
        with _translate_errors(self.path):
            return self._db.property_int_value("rocksdb.live-sst-files-size") or 0

    def compact(self) -> None:
        """Rewrite the store's files, so that they hold nothing that was deleted."""
        with _translate_errors(self.path):
            self._db.flush()
            self._db.compact_range(None, None)
            with _open_lock(self.path):  # The manifest names old keys too, and is written anew on opening.
                self._db.close()
                self._db = Rdict(str(self.path), _options())

    def erase(self) -> None:
        """Replace the store with an empty one. It stays open."""
        with _translate_errors(self.path):
            _remove_leftovers(self.path)
        self._replace(_create)

    def copy_in(self, folder: Path) -> None:
        """Replace the store with a copy of another's folder. After an `OSError` it is as it was."""
        try:
            self._replace(Path(shutil.copytree(folder, Path(f"{self.path}.draft"))).rename)
        finally:
            _remove_leftovers(self.path)

    def close(self) -> None:
        """Close the store, after waiting a few seconds for a running compaction to end.

        Closing cancels a compaction, so without the wait each short command would start the same one again.
        """
        deadline = time.monotonic() + COMPACTION_WAIT_SECONDS
        with self._cleanup, _translate_errors(self.path):
            while self._db.property_int_value(COMPACTIONS) and time.monotonic() < deadline:
                time.sleep(0.02)
            with _open_lock(self.path):
                self._db.close()

    def _replace(self, make: Callable[[Path], object]) -> None:
        """Remove the store, have another made at its path, and open that."""
        with _translate_errors(self.path), _open_lock(self.path):
            with suppress(DbClosedError):  # The last that was made did not open.
                self._db.close()
            _erase(self.path)
            make(self.path)
            self._db = Rdict(str(self.path), _options())


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    """Turn any error from RocksDB or the file system into `StoreDamaged`."""
    try:
        yield
    except (WaylogError, TimeoutError):
        raise
    except Exception as error:  # rocksdict raises nothing narrower.
        raise StoreDamaged(path, error) from error


def _open_lock(path: Path) -> FileLock:
    """Return the lock that is held to open, close or erase a store.

    Each of those rewrites files that another opener would be reading.
    """
    return FileLock(f"{path}.door", is_singleton=True)


def _create(path: Path) -> None:
    """Create an empty store.

    It is made as a draft and renamed, so that a killed process leaves a whole store or none, never one that
    looks damaged.
    """
    draft, options = Path(f"{path}.draft"), _options()
    options.create_if_missing(True)
    Rdict(str(draft), options).close()
    _mark_format(draft)
    draft.rename(path)


def _mark_format(path: Path) -> None:
    """Write the format number into a store's folder."""
    (path / FORMAT_FILE).write_text(f"{FORMAT}\n")


def _check_format(path: Path) -> None:
    """Refuse a store that a newer Waylog wrote."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        if (found := int((path / FORMAT_FILE).read_bytes())) > FORMAT:
            raise UnavailableError(
                f"A newer Waylog wrote the projection at {path} (format {found}). Upgrade to open it, "
                "or delete the home's `projections` folder, which is then made again from the log."
            )


def _erase(path: Path) -> None:
    """Remove a store. It is renamed first, so that a kill leaves no half of one."""
    if path.is_dir():
        shutil.rmtree(path.rename(f"{path}.erased"))
    path.unlink(missing_ok=True)


def _remove_leftovers(path: Path) -> None:
    """Remove what a writer left that was killed while it erased, created or copied the store."""
    for suffix in ("erased", "draft", "outgoing", "outgoing.tmp"):  # The last is RocksDB's draft.
        with suppress(FileNotFoundError):
            shutil.rmtree(f"{path}.{suffix}")


def _options() -> Options:
    """Return the RocksDB options that every store is opened with."""
    options = Options(raw_mode=True)  # The default mode pickles.
    options.create_if_missing(False)
    options.set_max_open_files(-1)  # A reader's open files outlive the writer's compactions.
    options.set_write_buffer_size(8 << 20)  # Every reader replays this much when it opens.
    options.set_compression_type(DBCompressionType.zstd())
    options.set_compression_options(-14, 1, 0, 0)  # RocksDB's own values, but for the quickest level.
    options.set_keep_log_file_num(2)
    blocks = BlockBasedOptions()
    blocks.set_block_size(16 << 10)
    blocks.set_bloom_filter(10, False)
    options.set_block_based_table_factory(blocks)
    return options
