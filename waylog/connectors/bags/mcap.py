"""The channels of an MCAP file of any profile, and the messages of an indexed one.

rosbags' own loop copies each image twice, puts no limit on a chunk, and gives up at a damaged one.
"""

import heapq
import struct
import zlib
from collections.abc import Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag2.errors import ReaderError
from rosbags.rosbag2.storage_mcap import ChunkInfo, McapReader, Schema

from waylog.connectors.bags.compression import decompress_chunk
from waylog.connectors.bags.storage import RawMessage

HEADER, FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK = range(1, 7)
RECORD = struct.Struct("<BQ")
CHUNK_START = struct.Struct("<24xII")
"""The checksum, and the length of the compression's name. That name and a length of 8 bytes follow."""
MESSAGE_START = struct.Struct("<H4xQ8x")
MCAP_MAGIC = b"\x89MCAP0\r\n"
FILE_END = struct.Struct("<BQQ12x8s")
"""The footer's kind and length, where the summary starts, and the magic."""


class _SchemaNames(dict[int, Schema]):
    """Schemas by id, kept without their definitions, of which rosbags knows only ROS 2's."""

    def __setitem__(self, key: int, schema: Schema) -> None:
        super().__setitem__(key, schema._replace(encoding="", data=""))


class AnyMcapReader(McapReader):
    """rosbags' reader of MCAP files, for a file of any profile and not only `ros2`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.schemas = _SchemaNames()

    def _open(self) -> None:
        """Find the channels and their counts: in the summary, or else by a pass over the records."""
        assert self.bio
        size = self.bio.seek(0, 2)
        if size < len(MCAP_MAGIC) + RECORD.size + FILE_END.size:
            raise ReaderError("it ends before its first record")
        self.bio.seek(len(MCAP_MAGIC))
        first_kind, length = RECORD.unpack(self.bio.read(RECORD.size))
        self.data_start, footer = self.bio.tell() + length, self.bio.seek(-FILE_END.size, 2)
        last_kind, _, summary, magic = FILE_END.unpack(self.bio.read())
        self.data_end = summary or footer
        is_framed = (first_kind, last_kind, magic) == (HEADER, FOOTER, MCAP_MAGIC)
        if not (is_framed and self.data_start <= self.data_end <= footer):
            raise ReaderError("its header or footer is damaged")
        if summary:
            self.read_index()
        if not (self.statistics and self.statistics.channel_message_counts and self.schemas):
            self.meta_scan()
        assert self.statistics
        counts = self.statistics.channel_message_counts
        self.connections = [conn._replace(msgcount=counts.get(conn.id, 0)) for conn in self.connections]
        self.metadata = self.metadata._replace(end_time=self.statistics.end_time + 1 if counts else 0)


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
