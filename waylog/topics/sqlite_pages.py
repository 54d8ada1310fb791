"""The unused bytes of an SQLite file, which SQL cannot reach without a VACUUM and the room that it takes.

`secure_delete` zeroes a deleted row, but not the copies that SQLite left when it moved the row between pages.
And a file without auto-vacuum keeps its free pages. This module changes only bytes that the file format
(https://www.sqlite.org/fileformat2.html) gives no meaning, so it may be killed at any point.
"""

import ctypes
import fcntl
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

INTERIOR_TABLE_PAGE = 5
PUNCH_HOLE_KEEP_SIZE = 3


class DatabasePages:
    """The pages of a database. The caller must be in a write transaction on it, with an empty journal."""

    def __init__(self, path: Path, page_size: int) -> None:
        self._file, self._size = _sqlite_descriptor(path), page_size

    def wipe(self, table_roots: Iterable[int]) -> None:
        """Zero the gaps in the tables' pages, and make holes of the free pages."""
        for root in table_roots:
            self._wipe_table(root)
        for first, count in self._free_runs():
            if not _punch_hole(self._file, (first - 1) * self._size, count * self._size):
                for number in range(first, first + count):
                    self._zero(number, self._read(number), 0, self._size)
        os.fsync(self._file)

    def _wipe_table(self, root: int) -> None:
        """Zero what lies between the rows of each page of a table's B-tree."""
        waiting = [root]
        while waiting:
            page = self._read(number := waiting.pop())
            kind, free_block, cells, content = struct.unpack_from(">BHHH", page)
            header = 12 if kind == INTERIOR_TABLE_PAGE else 8
            self._zero(number, page, header + 2 * cells, content or self._size)
            while free_block:
                following, length = struct.unpack_from(">HH", page, free_block)
                self._zero(number, page, free_block + 4, free_block + length)
                free_block = following
            if kind == INTERIOR_TABLE_PAGE:
                pointers = (8, *struct.unpack_from(f">{cells}H", page, header))
                waiting += [struct.unpack_from(">I", page, pointer)[0] for pointer in pointers]

    def _free_runs(self) -> Iterator[tuple[int, int]]:
        """Yield the start and length of each run of free pages, and wipe the pages that list them."""
        (trunk,) = struct.unpack_from(">I", self._read(1), 32)
        while trunk:
            page = self._read(trunk)
            following, count = struct.unpack_from(">II", page)
            self._zero(trunk, page, 8 + 4 * count, self._size)
            first = length = 0
            for number in sorted(struct.unpack_from(f">{count}I", page, 8)):
                if number != first + length:
                    if length:
                        yield first, length
                    first, length = number, 0
                length += 1
            if length:
                yield first, length
            trunk = following

    def _read(self, number: int) -> bytes:
        return os.pread(self._file, self._size, (number - 1) * self._size)

    def _zero(self, number: int, page: bytes, start: int, stop: int) -> None:
        """Zero a part of a page in the file, unless it is zero already."""
        if (part := page[start:stop]).strip(b"\0"):
            os.pwrite(self._file, bytes(len(part)), (number - 1) * self._size + start)


def _sqlite_descriptor(path: Path) -> int:
    """Return a descriptor that SQLite has open on the file. To close one of our own would drop its locks."""
    status = path.stat()
    for entry in Path("/dev/fd").iterdir():
        with suppress(OSError):
            descriptor = int(entry.name)
            is_writable = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR
            if is_writable and os.path.samestat(os.fstat(descriptor), status):
                return descriptor
    raise FileNotFoundError("it was moved or replaced while it was open")


def _punch_hole(descriptor: int, start: int, length: int) -> bool:
    """Give a part of a file back to the disk, and return whether the system can. It then reads as zeros."""
    library = ctypes.CDLL(None)
    fallocate = getattr(library, "fallocate64", None) or getattr(library, "fallocate", None)
    span = ctypes.c_int64(start), ctypes.c_int64(length)
    return fallocate is not None and fallocate(descriptor, PUNCH_HOLE_KEEP_SIZE, *span) == 0
