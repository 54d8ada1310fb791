"""Typed, ordered tables over a disk. Changes stay in memory until one `flush` writes them all."""

import heapq
import struct
from bisect import bisect_left, insort
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, Generic, TypeVar

from msgspec import DecodeError, msgpack

from waylog.projections.store.rocksdb import RocksStore

Key = tuple[str | float, ...]
Row = TypeVar("Row")

CACHED_ROWS = 250_000
_PREFIX_END = b"\x03"
_DOUBLE = struct.Struct(">d")
_INVERTED = bytes(range(255, -1, -1))


def encode_key(key: Key, prefix: bytes = b"") -> bytes:
    """Bytes that sort as the tuples do, and that start with the bytes of each of the key's prefixes."""
    for part in key:
        if isinstance(part, str):
            prefix += b"\x01" + part.encode().replace(b"\x00", b"\x00\xff") + b"\x00"
        elif part >= 0:  # With the sign bit set. Adding zero turns -0.0 into 0.0 first.
            prefix += b"\x02" + _DOUBLE.pack(-(part + 0.0))
        else:
            prefix += b"\x02" + _DOUBLE.pack(part).translate(_INVERTED)
    return prefix


class Table(Generic[Row]):
    """Rows by key. A row that is changed in place must be `put` again."""

    def __init__(self, disk: RocksStore | None, name: Key, row: type[Row]) -> None:
        self.disk, self._prefix = disk, encode_key(name)
        self._decode = msgpack.Decoder(row).decode
        self.cache: dict[Key, Row | None] = {}
        self._changed: set[Key] = set()
        self._ordered: list[tuple[bytes, Key]] | None = None
        """The changed keys. Few tables are scanned while they are written, so it is made on demand."""
        self._saved: dict[Key, bytes | None] = {}
        """The rows that had changed by the last savepoint, encoded, since a fold may change rows in place."""

    def get(self, *key: str | float) -> Row | None:
        try:
            return self.cache[key]
        except KeyError:
            if self._saved and key in self._saved:
                stored = self._saved[key]
            else:
                stored = self.disk.get(encode_key(key, self._prefix)) if self.disk else None
            row = self.cache[key] = None if stored is None else self._decode(stored)
            return row

    def has(self, *key: str | float) -> bool:
        """Whether there is a row, even one that cannot be decoded."""
        try:
            return self.get(*key) is not None
        except DecodeError:
            return True

    def __getitem__(self, key: Key) -> Row:
        if (row := self.cache.get(key)) is None and (row := self.get(*key)) is None:
            raise KeyError(key)
        return row

    def put(self, key: Key, row: Row | None) -> None:
        """A row of None deletes."""
        self.cache[key] = row
        if self._ordered is not None and key not in self._changed:
            insort(self._ordered, (encode_key(key, self._prefix), key))
        self._changed.add(key)

    def scan(self, first: Key = (), last: Key | None = None, *, reverse: bool = False) -> Iterator[Row]:
        """Rows in key order, from `first` through all that begin with `last`, or with `first` if omitted."""
        start = encode_key(first, self._prefix)
        stop = (start if last is None else encode_key(last, self._prefix)) + _PREFIX_END
        if start >= stop:
            return
        if self._ordered is None:
            self._ordered = sorted((encode_key(key, self._prefix), key) for key in self._changed)
        changed = self._ordered[bisect_left(self._ordered, (start,)) : bisect_left(self._ordered, (stop,))]
        stored = self.disk.scan(start, stop, reverse) if self.disk else ()
        if not changed:
            yield from (self._decode(value) for _, value in stored)
            return
        newer = ((encoded, self.get(*key)) for encoded, key in (changed[::-1] if reverse else changed))
        older = ((encoded, self._decode(value)) for encoded, value in stored)
        merged = heapq.merge(newer, older, key=itemgetter(0), reverse=reverse)
        for _, versions in groupby(merged, itemgetter(0)):
            if (row := next(versions)[1]) is not None:
                yield row

    def take_changes(self) -> Iterator[tuple[bytes, bytes | None]]:
        self.savepoint()
        saved, self._saved, self._changed, self._ordered = self._saved, {}, set(), None
        return ((encode_key(key, self._prefix), row) for key, row in saved.items())

    def savepoint(self) -> None:
        cache = self.cache
        for key in self._changed & cache.keys() if self._saved else self._changed:
            self._saved[key] = None if (row := cache[key]) is None else msgpack.encode(row)

    def roll_back(self) -> None:
        self.cache, self._changed, self._ordered = {}, set(self._saved), None

    def trim(self) -> None:
        self.cache = {key: self.cache[key] for key in self._changed & self.cache.keys()}


class TableStore:
    """The tables of one processor and partition. Without a disk, it starts empty and cannot be flushed."""

    def __init__(self, disk: RocksStore | None = None) -> None:
        self._disk = disk
        self._tables: dict[Key, Table[Any]] = {}
        self._archives: set[Key] = set()
        self._forgotten: set[str] = set()
        self._at_savepoint: tuple[dict[Key, Table[Any]], set[str]] = {}, set()

    def table(self, scope: str, name: str, row: type[Row]) -> Table[Row]:
        if (scope, name) not in self._tables:
            self._tables[scope, name] = Table(
                None if scope in self._forgotten else self._disk, (scope, name), row
            )
        return self._tables[scope, name]

    def archive(self, scope: str, name: str, row: type[Row]) -> Table[Row]:
        """A table that a fold writes and seldom reads, so its rows leave the cache once they are flushed."""
        self._archives.add((scope, name))
        return self.table(scope, name, row)

    def forget(self, scope: str) -> None:
        """Empty the scope's tables. Whoever holds one must ask for it again."""
        self._tables = {key: table for key, table in self._tables.items() if key[0] != scope}
        self._forgotten.add(scope)

    def savepoint(self) -> None:
        """Make the changes so far safe from `roll_back`, without writing them. A flush is a savepoint too."""
        for table in self._tables.values():
            table.savepoint()
        self._at_savepoint = dict(self._tables), set(self._forgotten)

    def roll_back(self) -> None:
        """Drop every change since the last savepoint. Whoever holds a table must ask for it again."""
        tables, forgotten = self._at_savepoint
        self._tables, self._forgotten = dict(tables), set(forgotten)
        for table in tables.values():
            table.roll_back()

    def flush(self) -> None:
        assert self._disk is not None
        starts = [encode_key((scope,)) for scope in self._forgotten]
        changes = (change for table in self._tables.values() for change in table.take_changes())
        self._disk.write(changes, erased=[(start, start + _PREFIX_END) for start in starts])
        for table in self._tables.values() if self._forgotten else ():
            table.disk = self._disk
        self._forgotten.clear()
        self._at_savepoint = {}, set()
        for key in self._archives & self._tables.keys():
            self._tables[key].trim()
        self.trim()

    def trim(self) -> None:
        """If too many rows are cached, forget those that can be read again."""
        if sum(len(table.cache) for table in self._tables.values()) > CACHED_ROWS:
            for table in self._tables.values():
                table.trim()
