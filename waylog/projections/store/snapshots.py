"""Copies of a projector's store at earlier offsets, from which a query of the past starts its fold."""

import shutil
from pathlib import Path

from waylog.projections.store.rocksdb import RocksStore

SNAPSHOT_INTERVAL = 10_000
MAX_SNAPSHOTS = 6


class SnapshotStore:
    """The snapshots of one projector's store, each named by the offset that it was folded up to.

    They lie inside the store's folder, so whatever erases the store erases them.
    """

    def __init__(self, store: Path) -> None:
        self._folder = store / "past"

    def before(self, stop: int) -> list[Path]:
        """Return the folders of the snapshots at or before an offset, the nearest first."""
        return [self._folder / str(offset) for offset in reversed(self._offsets()) if offset <= stop]

    def take_if_due(self, rocks: RocksStore, previous_offset: int, next_offset: int) -> None:
        """Take a snapshot if the fold has passed a multiple of `SNAPSHOT_INTERVAL`, and thin the old ones."""
        if previous_offset // SNAPSHOT_INTERVAL == next_offset // SNAPSHOT_INTERVAL:
            return
        path = self._folder / str(next_offset)
        shutil.rmtree(path, ignore_errors=True)  # A power cut undid what led to it.
        rocks.copy_to(path)
        if len(offsets := [0, *self._offsets()]) > MAX_SNAPSHOTS + 1:
            # The one whose loss leaves the shortest stretch to fold.
            index = min(range(1, len(offsets) - 1), key=lambda n: offsets[n + 1] - offsets[n - 1])
            shutil.rmtree(self._folder / str(offsets[index]))
            (self._folder / f"{offsets[index]}.door").unlink(missing_ok=True)

    def _offsets(self) -> list[int]:
        """Return the offsets of the snapshots, in ascending order."""
        return sorted(int(path.name) for path in self._folder.glob("*") if path.name.isdecimal())
