"""The checksum of a table: a sum of its rows' hashes, which a change updates without reading the rest."""

from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any

from msgspec import msgpack

SUM_BYTES = 32


class Checksum:
    """The rule for one table's checksum. With `covered`, only that part of each row is hashed."""

    def __init__(self, decode: Callable[[bytes], Any], covered: Callable[[Any], object] | None) -> None:
        self._decode, self._covered = decode, covered

    def updated(
        self,
        stored: bytes | None,
        changes: Iterable[tuple[bytes | None, bytes | None]],
        left_out: Iterable[object] = (),
        added: Iterable[object] = (),
    ) -> bytes:
        """Return a checksum after changes, as encoded rows before and after, less and plus some rows."""
        total = int.from_bytes(stored or b"", "big")
        total += sum(self._hash(after) - self._hash(before) for before, after in changes)
        total -= sum(self._hash(msgpack.encode(row)) for row in left_out)
        total += sum(self._hash(msgpack.encode(row)) for row in added)
        return (total % (1 << 8 * SUM_BYTES)).to_bytes(SUM_BYTES, "big")

    def _hash(self, row: bytes | None) -> int:
        """Return the hash of an encoded row, or 0 for none."""
        if row is None:
            return 0
        if self._covered:
            row = msgpack.encode(self._covered(self._decode(row)))
        return int.from_bytes(blake2b(row, digest_size=SUM_BYTES).digest(), "big")
