"""Snapshots of a projector's store at recent offsets, from which a query of the past starts its fold.

A snapshot is no copy. It is the former value of each row that has changed since, kept in the store itself.
"""

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import groupby
from operator import itemgetter

from msgspec import msgpack

from waylog.projections.store.rocksdb import RocksStore

SNAPSHOT_INTERVAL = 250
"""The fewest ledger records between two snapshots."""
STORE_SHARE, MIN_BYTES, MAX_BYTES = 0.1, 1 << 19, 32 << 20
"""The snapshots take at most this share of the store's size, within these bounds. The oldest go first."""
_INDEX, _ROWS, _END = b"\x00snapshots", b"\x00snapshot ", b"\x00snapshot!"
"""Keys that no table has. A write's former rows are under `_ROWS` and the offset that the write began at."""

Change = tuple[bytes, bytes | None]


class SnapshotWriter:
    """The writer of a store's batches, which adds to each the rows that it replaces."""

    def __init__(self, rocks: RocksStore) -> None:
        self._rocks, self._index = rocks, _index(rocks)
        self._noted: set[bytes] = set()
        """The keys whose former rows the newest snapshot has."""

    def write(
        self, changes: Iterable[Change], erased: list[tuple[bytes, bytes]], *, start: int, is_kept: bool
    ) -> None:
        """Write the batch that follows the ledger offset `start`.

        Unless it `is_kept`, or if it erases a scope, there is no way back past it, and every snapshot goes.
        """
        batch = list(changes)
        if erased or not is_kept or not start:
            batch += self._drop(len(self._index))
        else:
            is_due = not self._index or start >= self._index[-1][0] + SNAPSHOT_INTERVAL
            upkeep = self._begin(start) if is_due else []
            former = {key: self._rocks.get(key) for key, _ in batch if key not in self._noted}
            self._noted.update(former)
            batch += [*upkeep, (_key(start), zlib.compress(msgpack.encode(former), 1))]
        self._rocks.write(batch, erased)

    def _begin(self, start: int) -> list[Change]:
        """Begin a snapshot, and return the changes that list it and drop those for which there is no room."""
        if self._index:
            newest, _ = self._index.pop()
            self._index.append((newest, sum(len(row) for _, row in self._rocks.scan(*_span(newest), False))))
        self._index.append((start, 0))
        self._noted = set()
        room = min(max(STORE_SHARE * self._rocks.size(), MIN_BYTES), MAX_BYTES)
        excess, count = sum(size for _, size in self._index) - room, 0
        while excess > 0 and count < len(self._index) - 2:
            excess, count = excess - self._index[count][1], count + 1
        return self._drop(count) or [(_INDEX, msgpack.encode(self._index))]

    def _drop(self, count: int) -> list[Change]:
        """Return the changes that drop the oldest snapshots."""
        if not count:
            return []
        self._index = self._index[count:]
        stop = _span(self._index[0][0])[0] if self._index else _END
        dropped = [(key, None) for key, _ in self._rocks.scan(_ROWS, stop, False)]
        return [*dropped, (_INDEX, msgpack.encode(self._index))]


class Snapshot(RocksStore):
    """A read-only store as it was when it had folded up to an earlier offset. Its reader stays open."""

    def __init__(self, reader: RocksStore, start: int) -> None:
        self.path, self._reader = reader.path, reader
        self._former: dict[bytes, bytes | None] = {}
        for _, rows in reader.scan(*_span(start), True):
            self._former |= msgpack.decode(zlib.decompress(rows))
        self._keys = sorted(self._former)

    @classmethod
    def before(cls, reader: RocksStore, stop: int) -> "Snapshot | None":
        """Return the store's newest snapshot that has folded nothing from the offset `stop` on, if any."""
        starts = [start for start, _ in _index(reader) if start <= stop]
        return cls(reader, starts[-1]) if starts else None

    def get(self, key: bytes) -> bytes | None:
        return self._former[key] if key in self._former else self._reader.get(key)

    def scan(self, start: bytes, stop: bytes, reverse: bool) -> Iterator[tuple[bytes, bytes]]:
        indexes = range(bisect_left(self._keys, start), bisect_left(self._keys, stop))
        keys = map(self._keys.__getitem__, reversed(indexes) if reverse else indexes)
        former = ((key, self._former[key]) for key in keys)
        rows = merge(former, self._reader.scan(start, stop, reverse), key=itemgetter(0), reverse=reverse)
        for key, versions in groupby(rows, itemgetter(0)):
            if (row := next(versions)[1]) is not None:
                yield key, row


def _index(rocks: RocksStore) -> list[tuple[int, int]]:
    """Return the offset and the size of each of a store's snapshots, oldest first."""
    stored = rocks.get(_INDEX)
    return msgpack.decode(stored, type=list[tuple[int, int]]) if stored else []


def _key(start: int) -> bytes:
    """Return the key of the former rows of the write that began at an offset."""
    return _span(start)[0] + b"."


def _span(start: int) -> tuple[bytes, bytes]:
    """Return the bounds of the keys of all writes from an offset on."""
    return _ROWS + start.to_bytes(8, "big"), _END
