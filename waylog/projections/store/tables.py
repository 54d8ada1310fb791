"""Typed, ordered tables over RocksDB. Changes stay in memory until one `flush` writes them all."""

import heapq
import struct
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, Generic, TypeVar

from msgspec import DecodeError, msgpack

from waylog.projections.store.checksums import Checksum
from waylog.projections.store.rocksdb import RocksStore

Key = tuple[str | float, ...]
Row = TypeVar("Row")
BatchWriter = Callable[[Iterable[tuple[bytes, bytes | None]], list[tuple[bytes, bytes]]], None]

CACHED_ROWS = 250_000
_PREFIX_END = b"\x03"
_DOUBLE = struct.Struct(">d")
_INVERTED = bytes(range(255, -1, -1))


def encode_key(key: Key, prefix: bytes = b"") -> bytes:
    """Encode a key as bytes that sort as the tuples do, and begin with the bytes of each of its prefixes."""
    for part in key:
        if isinstance(part, str):
            prefix += b"\x01" + part.encode().replace(b"\x00", b"\x00\xff") + b"\x00"
        elif part >= 0:  # With the sign bit set. Adding zero turns -0.0 into 0.0 first.
            prefix += b"\x02" + _DOUBLE.pack(-(part + 0.0))
        else:
            prefix += b"\x02" + _DOUBLE.pack(part).translate(_INVERTED)
    return prefix


class Table(Generic[Row]):
    """A table of typed rows in key order, with a write-back cache.

    A row that is changed in place must be `put` again.
    """

    def __init__(self, rocks: RocksStore | None, name: Key, row_type: type[Row]) -> None:
        self.rocks, self._prefix = rocks, encode_key(name)
        self._decode = msgpack.Decoder(row_type).decode
        self.checksum: Checksum | None = None
        self.cache: dict[Key, Row | None] = {}
        self._changed: set[Key] = set()
        self._sorted_keys: list[tuple[bytes, Key]] | None = None
        """The changed keys in order. Few tables are scanned while being written, so it is made on demand."""
        self._saved: dict[Key, bytes | None] = {}
        """The rows that had changed by the last savepoint, encoded, since a fold may change rows in place."""

    def get(self, *key: str | float) -> Row | None:
        """Return the row with this key, or None."""
        try:
            return self.cache[key]
        except KeyError:
            if self._saved and key in self._saved:
                stored = self._saved[key]
            else:
                stored = self.rocks.get(encode_key(key, self._prefix)) if self.rocks else None
            row = self.cache[key] = None if stored is None else self._decode(stored)
            return row

    def unwritten(self, key: Key) -> Row | None:
        """Return a row that is yet to be flushed, and so may be changed in place without another `put`."""
        return self.cache.get(key) if key in self._changed else None

    def has(self, *key: str | float) -> bool:
        """Return whether the key has a row, even one that cannot be decoded."""
        try:
            return self.get(*key) is not None
        except DecodeError:
            return True

    def __getitem__(self, key: Key) -> Row:
        if (row := self.cache.get(key)) is None and (row := self.get(*key)) is None:
            raise KeyError(key)
        return row

    def put(self, key: Key, row: Row | None) -> None:
        """Set the row with this key, or delete it if `row` is None."""
        self.cache[key] = row
        if self._sorted_keys is not None and key not in self._changed:
            insort(self._sorted_keys, (encode_key(key, self._prefix), key))
        self._changed.add(key)

    def scan(self, first: Key = (), last: Key | None = None, *, reverse: bool = False) -> Iterator[Row]:
        """Yield rows in key order, from `first` through all whose keys begin with `last`.

        Without `last`, these are the rows whose keys begin with `first`. Unflushed changes are included.
        Whether a row that is put meanwhile is yielded depends on the last flush, so no fold may heed it.
        """
        start = encode_key(first, self._prefix)
        stop = (start if last is None else encode_key(last, self._prefix)) + _PREFIX_END
        if start >= stop:
            return
        if (keys := self._sorted_keys) is None:
            keys = self._sorted_keys = sorted((encode_key(key, self._prefix), key) for key in self._changed)
        changed = keys[bisect_left(keys, (start,)) : bisect_left(keys, (stop,))]
        stored = self.rocks.scan(start, stop, reverse) if self.rocks else ()
        if not changed:
            yield from (self._decode(value) for _, value in stored)
            return
        newer = ((encoded, self.get(*key)) for encoded, key in (changed[::-1] if reverse else changed))
        older = ((encoded, self._decode(value)) for encoded, value in stored)
        merged = heapq.merge(newer, older, key=itemgetter(0), reverse=reverse)
        for _, versions in groupby(merged, itemgetter(0)):
            if (row := next(versions)[1]) is not None:
                yield row

    def changes(self) -> Iterator[tuple[bytes | None, bytes | None]]:
        """Yield each row that has changed since the last flush, encoded: as it is stored, and as it is."""
        for key in self._changed:
            stored = self.rocks.get(encode_key(key, self._prefix)) if self.rocks else None
            yield stored, None if (row := self.get(*key)) is None else msgpack.encode(row)

    def take_changes(self) -> Iterator[tuple[bytes, bytes | None]]:
        """Return the encoded keys and rows that changed since the last flush, and mark them as written."""
        self.savepoint()
        saved, self._saved, self._changed, self._sorted_keys = self._saved, {}, set(), None
        return ((encode_key(key, self._prefix), row) for key, row in saved.items())

    def savepoint(self) -> None:
        """Encode the rows that have changed, so that `roll_back` returns to them."""
        cache = self.cache
        for key in self._changed & cache.keys() if self._saved else self._changed:
            self._saved[key] = None if (row := cache[key]) is None else msgpack.encode(row)

    def roll_back(self) -> None:
        """Drop every change since the last savepoint."""
        self.cache, self._changed, self._sorted_keys = {}, set(self._saved), None

    def trim(self) -> None:
        """Drop from the cache every row that has no unflushed change."""
        self.cache = {key: self.cache[key] for key in self._changed & self.cache.keys()}


class TableStore:
    """The tables of one processor and partition.

    Without a `RocksStore`, it starts empty and cannot be flushed.
    """

    def __init__(self, rocks: RocksStore | None = None) -> None:
        self._rocks = rocks
        self._tables: dict[Key, Table[Any]] = {}
        self._archives: set[Key] = set()
        self._erased_scopes: set[str] = set()
        self._at_savepoint: tuple[dict[Key, Table[Any]], set[str]] = {}, set()

    def table(self, scope: str, name: str, row_type: type[Row]) -> Table[Row]:
        """Return the scope's table of this name, opening it on first use."""
        if (scope, name) not in self._tables:
            rocks = None if scope in self._erased_scopes else self._rocks
            self._tables[scope, name] = Table(rocks, (scope, name), row_type)
        return self._tables[scope, name]

    def archive(self, scope: str, name: str, row_type: type[Row]) -> Table[Row]:
        """Return a table that a fold writes and seldom reads, whose rows leave the cache once flushed."""
        self._archives.add((scope, name))
        return self.table(scope, name, row_type)

    def scopes(self) -> set[str]:
        """Return the scopes that have rows, with one seek for each."""
        found = {str(key[0]) for key, table in self._tables.items() if next(table.scan(), None) is not None}
        start = b"\x01"
        while self._rocks and (row := next(self._rocks.scan(start, b"\x02", False), None)):
            found.add(scope := row[0][1:].partition(b"\x00")[0].decode())  # No scope's name holds a null.
            start = encode_key((scope,)) + _PREFIX_END
        return found

    def checksum(
        self, scope: str, name: str, covered: Callable[[Any], object] | None = None
    ) -> Callable[..., bytes]:
        """Keep a checksum of an open table's rows, or of the `covered` part of each.

        Returns the function that gives it. That takes the rows to leave out, and then any to add.
        """
        table, sums = self._tables[scope, name], self.table(scope, "checksums", bytes)
        checksum = table.checksum = Checksum(table._decode, covered)
        return lambda *rows: checksum.updated(sums.get(name), table.changes(), *rows)

    @property
    def has_erased(self) -> bool:
        """Whether a scope has been forgotten since the last flush."""
        return bool(self._erased_scopes)

    def forget(self, scope: str) -> None:
        """Empty the scope's tables. Whoever holds one must ask for it again."""
        self._tables = {key: table for key, table in self._tables.items() if key[0] != scope}
        self._erased_scopes.add(scope)

    def savepoint(self) -> None:
        """Make the changes so far safe from `roll_back`, without writing them. A flush is a savepoint too."""
        for table in self._tables.values():
            table.savepoint()
        self._at_savepoint = dict(self._tables), set(self._erased_scopes)

    def roll_back(self) -> None:
        """Drop every change since the last savepoint. Whoever holds a table must ask for it again."""
        tables, erased = self._at_savepoint
        self._tables, self._erased_scopes = dict(tables), set(erased)
        for table in tables.values():
            table.roll_back()

    def flush(self, write: BatchWriter | None = None) -> None:
        """Write every change to RocksDB in one atomic batch, through `write` if given. Trim the caches."""
        assert self._rocks is not None
        for (scope, name), table in self._tables.items():
            if table.checksum and table._changed:
                sums = self._tables[scope, "checksums"]
                sums.put((name,), table.checksum.updated(sums.get(name), table.changes()))
        starts = [encode_key((scope,)) for scope in self._erased_scopes]
        changes = (change for table in self._tables.values() for change in table.take_changes())
        (write or self._rocks.write)(changes, [(start, start + _PREFIX_END) for start in starts])
        for table in self._tables.values() if self._erased_scopes else ():
            table.rocks = self._rocks
        self._erased_scopes.clear()
        self._at_savepoint = {}, set()
        for key in self._archives & self._tables.keys():
            self._tables[key].trim()
        self.trim()

    def trim(self) -> None:
        """Drop the cached rows that can be read again, if more than `CACHED_ROWS` are cached."""
        if sum(len(table.cache) for table in self._tables.values()) > CACHED_ROWS:
            for table in self._tables.values():
                table.trim()
