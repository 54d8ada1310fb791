"""A block of the SQLite log: consecutive records of one or more topics, compressed together."""

import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from operator import sub
from typing import Final

import msgspec

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_BYTES = 128 << 10
"""The records of a topic that fill a block. Twice as many save 5%, and double the cost of reading one."""
LEVEL, FAST_LEVEL = 3, -5

Row = tuple[int, int, str, bytes]
"""A record's offset, arrival number, scope and value."""
OFFSET: Final = 0
ARRIVAL: Final = 1
Block = Mapping[str, Sequence[Row]]
"""The rows of each topic in a block, in the order of their offsets."""

_decoder = msgspec.msgpack.Decoder(dict[str, tuple[list[int], list[int], list[str], list[bytes]]])
checksum = zlib.crc32


def encode(block: Block, level: int) -> bytes:
    """Return a block as one Zstandard frame of MessagePack, which has four columns for each topic."""
    columns = {}
    for topic, rows in block.items():
        offsets, arrivals, scopes, values = zip(*rows, strict=True)
        columns[topic] = (_steps(offsets), _steps(arrivals), scopes, values)
    return zstd.compress(msgspec.msgpack.encode(columns), level)


def decode(data: bytes) -> Block:
    """Return the block that `encode` made these bytes of."""
    return {
        topic: list(zip(accumulate(offsets), accumulate(arrivals), scopes, values, strict=True))
        for topic, (offsets, arrivals, scopes, values) in _decoder.decode(zstd.decompress(data)).items()
    }


def size_of(rows: Iterable[Row]) -> int:
    """Return the bytes of the rows' values."""
    return sum([len(row[3]) for row in rows])


def split(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """Cut rows into pieces of about equal size, as many as they fill blocks, and at least one."""
    total = size_of(rows)
    pieces, start, cut = max(1, total // BLOCK_BYTES), 0, 0
    for stop, size in enumerate(accumulate([len(row[3]) for row in rows]), 1):
        if stop == len(rows) or (size < total and size * pieces >= total * (cut + 1)):
            yield rows[start:stop]
            start, cut = stop, size * pieces // max(1, total)


def _steps(numbers: Sequence[int]) -> list[int]:
    """Return the first number, and then each one's difference from the one before."""
    return list(map(sub, numbers, (0, *numbers)))
