"""Decompression of a bag's chunks, with a limit on the size that one may unpack to."""

import bz2
import sys
from typing import Any

from lz4.frame import LZ4FrameDecompressor

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_CHUNK_BYTES = 256 << 20
DECOMPRESSORS: dict[str, Any] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
STEP_BYTES = 4 << 20


def decompress_chunk(data: bytes, compression: str) -> bytes:
    """Return the decompressed data, or as much as there is if it was cut short.

    Raises `ValueError` if it is damaged or too large.
    """
    if compression in ("", "none"):
        return data
    if compression not in DECOMPRESSORS:
        raise ValueError(f"the compression {compression!r:.20} is unknown")
    pieces: list[bytes] = []
    try:
        while data:  # There may be several compressed streams in a row.
            decompressor = DECOMPRESSORS[compression]()
            while not decompressor.eof and (piece := decompressor.decompress(data, STEP_BYTES)):
                pieces.append(piece)
                data = b""
                if sum(map(len, pieces)) > MAX_CHUNK_BYTES:
                    raise ValueError(f"it unpacks to over the limit of {MAX_CHUNK_BYTES:,} bytes")
            data = decompressor.unused_data
    except (zstd.ZstdError, RuntimeError, OSError) as error:
        raise ValueError(f"it cannot be unpacked: {error}") from None
    return b"".join(pieces)
