"""Copies of a projector's store at earlier offsets, from which a query of the past starts its fold."""

import shutil
from pathlib import Path

from waylog.projections.store.rocksdb import RocksStore

SNAPSHOT_INTERVAL = 10_000
MAX_SNAPSHOTS = 6


class SnapshotStore:
    """They lie inside the store's folder, so whatever erases the store erases them."""

    def __init__(self, store: Path) -> None:
        self._folder = store / "past"

    def before(self, stop: int) -> list[Path]:
        """The nearest first."""
        return [self._folder / str(offset) for offset in reversed(self._offsets()) if offset <= stop]

    def take_if_due(self, disk: RocksStore, was: int, next_offset: int) -> None:
        if was // SNAPSHOT_INTERVAL == next_offset // SNAPSHOT_INTERVAL:
            return
        shutil.rmtree(
            self._folder / str(next_offset), ignore_errors=True
        )  # A power cut undid what led to it.
        disk.copy_to(self._folder / str(next_offset))
        if len(offsets := [0, *self._offsets()]) > MAX_SNAPSHOTS + 1:
            # The one whose loss leaves the shortest stretch to fold.
            index = min(range(1, len(offsets) - 1), key=lambda n: offsets[n + 1] - offsets[n - 1])
            shutil.rmtree(self._folder / str(offsets[index]))
            (self._folder / f"{offsets[index]}.door").unlink(missing_ok=True)

    def _offsets(self) -> list[int]:
        return sorted(int(each.name) for each in self._folder.glob("*") if each.name.isdecimal())
