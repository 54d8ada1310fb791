"""Whole copies of stores in a folder that workers share, from which a worker with an empty home starts."""

import logging
import os
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread

from waylog.projections.store.rocksdb import RocksStore, StoreDamaged

SHARING_INTERVAL = 20_000
"""The ledger records between two copies, and so about the most that a new worker folds."""

Seal = Callable[[int], str | None]
"""Gives the hash of the checkpoint that a store must have at an offset, to be a fold of this log."""

logger = logging.getLogger(__name__)


class SharedSnapshots:
    """The shared copies of one processor's store for one partition, each named by its offset and its seal.

    The folder only saves time, so its failures are logged and stop nothing.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tried: set[Path] = set()
        """A copy is restored once. If the store then proves damaged, it is folded from the ledger."""
        self._due: int | None = None
        self._own: Path | None = None
        """The last copy of the open store. Its tables never change, so the next copy links to them."""
        self._copying: Thread | None = None

    def restore(self, rocks: RocksStore, folded: int, stop: int, seal: Seal) -> bool:
        """Replace a store by the newest copy that is well ahead of it, and not past the offset `stop`.

        Returns whether the store has changed, which it has too if the copy was damaged and left it empty.
        """
        self.wait()
        self._own, self._due = None, None
        for offset, path in self._copies(seal):
            if (folded + SHARING_INTERVAL if folded else 0) < offset <= stop and path not in self._tried:
                self._tried.add(path)
                logger.info("Starting from the snapshot %(snapshot)s.", {"snapshot": str(path)})
                try:
                    rocks.copy_in(path)
                except OSError as error:
                    logger.warning("Cannot use the snapshot %s: %s", path, error)
                    return False
                except StoreDamaged as damage:
                    logger.warning("Cannot use the snapshot %s: %s", path, damage.cause)
                    rocks.erase()
                return True
        return False

    def share_if_due(self, rocks: RocksStore, offset: int, seal: Seal) -> None:
        """Begin to copy a store that has folded up to an offset, if the newest copy is old enough."""
        if self._due is None:
            self._due = max((shared for shared, _ in self._copies(seal)), default=0) + SHARING_INTERVAL
        if offset >= self._due and not (self._copying and self._copying.is_alive()):
            self._due, outgoing = offset + SHARING_INTERVAL, rocks.copy_out()
            self._copying = Thread(target=self._share, args=(outgoing, offset, seal(offset)), daemon=True)
            self._copying.start()

    def remove_before(self, offset: int) -> None:
        """Remove the copies from before an offset, finished or not, as a purge there requires."""
        self.wait()
        self._own, self._due = None, None
        self._remove(lambda path: _offset_of(path) < offset)

    def wait(self) -> None:
        """Wait until the copy that is being made, if any, is whole."""
        if self._copying:
            self._copying.join()

    def _share(self, outgoing: Path, offset: int, seal: str) -> None:
        """Copy a local checkpoint into the folder, where it appears whole, and remove the others there."""
        draft, path = (self._folder / f"{offset}-{name}" for name in (f"draft{uuid.uuid4().hex}", seal))
        try:
            draft.mkdir(parents=True)
            for file in outgoing.iterdir():
                self._copy(file, draft / file.name)
            self._own = draft.rename(path)
            self._remove(lambda other: other != path)
        except OSError as error:
            logger.warning("Cannot write a snapshot to %s: %s", self._folder, error)
            shutil.rmtree(draft, ignore_errors=True)
        finally:
            shutil.rmtree(outgoing, ignore_errors=True)

    def _copy(self, file: Path, target: Path) -> None:
        """Copy one file of a store durably, or link to it if the last copy has it."""
        if self._own and file.suffix == ".sst":
            with suppress(OSError):
                os.link(self._own / file.name, target)
                return
        shutil.copyfile(file, target)
        with target.open("rb+") as written:
            os.fsync(written.fileno())

    def _copies(self, seal: Seal) -> list[tuple[int, Path]]:
        """Return the whole copies that are folds of this log by these rules, the newest first."""
        found = sorted(((_offset_of(path), path) for path in self._paths()), reverse=True)
        return [(offset, path) for offset, path in found if path.name == f"{offset}-{seal(offset)}"]

    def _remove(self, is_unwanted: Callable[[Path], bool]) -> None:
        """Remove copies. Each is renamed first, so that no half of one is taken for whole."""
        for path in filter(is_unwanted, self._paths()):
            try:
                shutil.rmtree(path.rename(self._folder / f"0-removed{uuid.uuid4().hex}"))
            except OSError as error:
                logger.warning("Cannot remove the snapshot %s: %s", path, error)

    def _paths(self) -> list[Path]:
        """Return the copies and drafts in the folder, or none if it cannot be read."""
        with suppress(OSError):
            return [path for path in self._folder.iterdir() if path.name.partition("-")[0].isdecimal()]
        return []


def _offset_of(path: Path) -> int:
    """Return the ledger offset that a copy has folded up to."""
    return int(path.name.partition("-")[0])
