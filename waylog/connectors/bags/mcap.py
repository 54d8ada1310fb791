"""The messages of an indexed MCAP file.

rosbags' own loop copies each image twice, puts no limit on a chunk, and gives up at a damaged one.
"""

import heapq
import struct
import zlib
from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import BinaryIO

from rosbags.rosbag2.storage_mcap import ChunkInfo, McapReader

from waylog.connectors.bags.compression import decompress_chunk
from waylog.connectors.bags.storage import RawMessage

HEADER, FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK = range(1, 7)
RECORD = struct.Struct("<BQ")
CHUNK_START = struct.Struct("<24xII")
"""The checksum, and the length of the compression's name. That name and a length of 8 bytes follow."""
MESSAGE_START = struct.Struct("<H4xQ8x")


def indexed_messages(reader: McapReader, topics: Mapping[int, str], since: int) -> Iterator[RawMessage]:
    """Yield an indexed MCAP file's messages in order of receipt, from the time `since`, in nanoseconds.

    `topics` are those wanted, by channel id.
    """
    assert reader.bio
    heap: list[tuple[int, int, RawMessage]] = []
    count = 0
    for chunk in sorted(reader.chunks, key=attrgetter("message_start_time")):
        counts = chunk.channel_count
        chunk_topics = [topic for channel, topic in topics.items() if counts.get(channel) or not counts]
        if not chunk_topics or chunk.message_end_time < since:
            continue
        while heap and heap[0][0] <= chunk.message_start_time:  # Chunks may overlap.
            yield heapq.heappop(heap)[-1]
        try:
            for raw in _chunk_messages(_read_chunk(reader.bio, chunk), topics):
                if raw.received >= since:
                    heapq.heappush(heap, (raw.received, count := count + 1, raw))
        except (ValueError, struct.error) as error:
            yield RawMessage.lost(chunk_topics[0], chunk.message_start_time, error)
    yield from (raw for *_, raw in sorted(heap))


def _read_chunk(file: BinaryIO, chunk: ChunkInfo) -> memoryview:
    """Return a chunk's decompressed records. Raises `ValueError` if its size or checksum is wrong."""
    size = file.seek(0, 2)
    file.seek(min(chunk.chunk_start_offset + RECORD.size, size))
    checksum, name_length = CHUNK_START.unpack(file.read(CHUNK_START.size))
    file.seek(name_length + 8, 1)
    content = decompress_chunk(file.read(min(chunk.compressed_size, size)), chunk.compression)
    if len(content) != chunk.uncompressed_size or (checksum and checksum != zlib.crc32(content)):
        raise ValueError("its size or checksum is wrong")
    return memoryview(content)


def _chunk_messages(content: memoryview, topics: Mapping[int, str]) -> Iterator[RawMessage]:
    """Yield the messages of the wanted channels from a chunk's decompressed records."""
    end = 0
    while end < len(content):
        kind, length = RECORD.unpack_from(content, end)
        start, end = end + RECORD.size, end + RECORD.size + length
        if not kind or end > len(content):
            raise ValueError("a record in it is not whole")
        if kind == MESSAGE:
            channel, received = MESSAGE_START.unpack_from(content, start)
            if channel in topics:
                yield RawMessage(topics[channel], received, content[start + MESSAGE_START.size : end])
