"""RVL, the lossless depth compression of compressedDepth: runs of zeros, and differences between the rest."""

import struct

import numpy as np
from numpy.typing import NDArray

from waylog.perception import pictures

SIZE = struct.Struct("<II")
MAX_DIGITS = 11
"""A number of 32 bits has this many digits of three bits."""
MAX_BYTES, MAX_RUNS = 16 << 20, 1 << 20
"""Far more than a depth camera gives. They bound the memory and the time that an image takes."""
BLOCK_BYTES = 1 << 18


def decode_rvl(data: bytes) -> NDArray[np.uint16]:
    """Decode a width, a height and RVL's words into an image. Raise `ValueError` if they are corrupt."""
    if len(data) < SIZE.size:
        raise ValueError("the depth image is corrupt: its RVL has no size")
    width, height = SIZE.unpack_from(data)
    pictures.check_size(width, height, pictures.DEPTH_IMAGE)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the depth image is over the limit of {MAX_BYTES:,} bytes of RVL")
    total = width * height
    numbers = _numbers(data[SIZE.size : SIZE.size + 4 * total + 16])  # No pixel takes over seven digits.
    counts, is_step, is_measured = numbers.data, np.zeros(len(numbers), bool), np.zeros(total, bool)
    at = pixel = 0
    for _ in range(MAX_RUNS):
        if pixel >= total or at + 2 > len(numbers):
            break
        zeros, run = counts[at], counts[at + 1]
        at, pixel = at + 2 + run, pixel + zeros + run
        is_step[at - run : at] = is_measured[pixel - run : pixel] = True
    if pixel != total or at > len(numbers):
        raise ValueError(f"the depth image is corrupt: its RVL does not hold {width} by {height} pixels")
    zigzag, values = numbers[is_step], np.zeros(total, np.uint16)
    values[is_measured] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1), dtype=np.uint16)
    return values.reshape(height, width)


def _numbers(data: bytes) -> NDArray[np.uint32]:
    """Return the numbers in words of eight nibbles. A nibble is three bits, and a flag that more follow."""
    blocks, rest = [np.zeros(0, np.uint32)], np.zeros(0, np.uint8)
    for start in range(0, len(data) - 3, BLOCK_BYTES):
        words = np.frombuffer(data, "<u4", min(BLOCK_BYTES, len(data) - start) // 4, start)
        pairs = words.astype(">u4").view(np.uint8)
        nibbles = np.concatenate((rest, np.column_stack((pairs >> 4, pairs & 15)).ravel()))
        ends = np.flatnonzero(nibbles < 8)
        lengths = np.diff(ends, prepend=-1)
        if not len(ends) or lengths.max() > MAX_DIGITS:
            raise ValueError("the depth image is corrupt: a number of its RVL is too long")
        numbers, rest = nibbles[ends].astype(np.uint32), nibbles[ends[-1] + 1 :]
        for back in range(1, lengths.max()):
            longer = np.flatnonzero(lengths > back)
            numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - back] & 7
        blocks.append(numbers)
    return np.concatenate(blocks)
