"""A ROS 1 bag, read from front to back.

rosbags' own reader needs the index that a power cut leaves out, and keeps an entry for every message.
"""

import io
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rosbags.rosbag1.reader import Header, ReaderError, RecordType, deserialize_time, read_bytes, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from waylog.connectors.bags.compression import decompress_chunk
from waylog.connectors.bags.storage import RawMessage, merge_channels

MAGIC = b"#ROSBAG V2.0\n"
LENGTH = struct.Struct("<I")
CORRUPTION_ERRORS = (ReaderError, ValueError, struct.error)


class HeaderField:
    """A reader of one fixed-size integer field in a ROS 1 record header.

    Finding one field costs a fraction of parsing them all.
    """

    def __init__(self, name: str, layout: str) -> None:
        self._value = struct.Struct(f"<{layout}")
        self._start = LENGTH.pack(len(name) + 1 + self._value.size) + f"{name}=".encode()

    def __call__(self, header: bytes) -> int:
        value: int = self._value.unpack_from(header, header.index(self._start) + len(self._start))[0]
        return value


OP, CONNECTION, COUNT = HeaderField("op", "B"), HeaderField("conn", "I"), HeaderField("count", "I")
TIME, INDEX_POSITION = HeaderField("time", "Q"), HeaderField("index_pos", "Q")


class BagChunk(NamedTuple):
    """Where a chunk's data lies in a ROS 1 bag, and how it is compressed."""

    start: int
    length: int
    compression: str
    first_times: dict[int, int]
    """The time of each connection's first message in it."""


class Ros1Storage:
    """A reader of a ROS 1 bag file that needs no index, and so also reads one that was cut short."""

    def __init__(self, path: Path) -> None:
        self._file, self._size = path.open("rb"), path.stat().st_size
        self._chunks: list[BagChunk] = []
        self._connections: dict[int, tuple[str, str]] = {}
        self._counts = Counter[int]()
        self.end, self.is_whole = 0, False
        self._is_encrypted = False
        with suppress(*CORRUPTION_ERRORS):
            self._scan()
        if self._is_encrypted:
            self.close()
            raise ValueError("it is encrypted")
        if not self.is_whole:
            self._recover()
        self.channels = merge_channels(
            (topic, kind, self._counts[number]) for number, (topic, kind) in self._connections.items()
        )

    def messages(self, topics: Collection[str], since: int | None = None) -> Iterator[RawMessage]:
        """Yield the messages of these topics, from the last chunk that begins before `since`."""
        wanted = {number: topic for number, (topic, _) in self._connections.items() if topic in topics}
        chunks = [chunk for chunk in self._chunks if not wanted.keys().isdisjoint(chunk.first_times)]
        later = sum(since is None or min(chunk.first_times.values()) >= since for chunk in chunks)
        for chunk in chunks[max(0, len(chunks) - later - 1) :]:
            try:
                for header, data in self._chunk_records(chunk):
                    if OP(header) == RecordType.MSGDATA and (topic := wanted.get(CONNECTION(header))):
                        yield RawMessage(topic, _nanoseconds(TIME(header)), data)
            except CORRUPTION_ERRORS as error:
                if self.is_whole or chunk is not self._chunks[-1]:
                    number = min(wanted.keys() & chunk.first_times.keys())
                    yield RawMessage.lost(wanted[number], chunk.first_times[number], error)

    def is_ros1(self, topic: str) -> bool:
        return True

    def close(self) -> None:
        self._file.close()

    def _scan(self) -> None:
        """Find the chunks, connections and message counts from the top-level records, reading no message."""
        file = self._file
        file.seek(len(MAGIC))
        is_closed = False
        while file.tell() < self._size:
            header, length = read_bytes(file, min(read_uint32(file), self._size)), read_uint32(file)
            start, kind = file.tell(), OP(header)
            if kind == RecordType.IDXDATA and self._chunks and length:
                time = deserialize_time(read_bytes(file, 8))
                self._count_messages(self._chunks[-1], CONNECTION(header), time, COUNT(header))
            elif kind == RecordType.CHUNK:
                length = length or self._size - start  # A chunk's length is written when it is finished.
                compression = _parse_header(header).get_string("compression")
                self._chunks.append(BagChunk(start, length, compression, {}))
            elif kind == RecordType.CONNECTION:
                self._add_connection(header, read_bytes(file, min(length, self._size)))
            elif kind == RecordType.BAGHEADER:
                self._is_encrypted = bool(_parse_header(header).get("encryptor"))
                is_closed = 0 < INDEX_POSITION(header) <= self._size
            file.seek(start + length)
        has_all_connections = self._counts.keys() <= self._connections.keys()
        self.is_whole = is_closed and file.tell() == self._size and has_all_connections

    def _recover(self) -> None:
        """Fill in the connections and counts that a truncated file lacks, by reading inside its chunks.

        A connection is also described in the first chunk that uses it. The last chunk may lack its index.
        """
        for chunk in self._chunks:
            if chunk is self._chunks[-1] or not chunk.first_times.keys() <= self._connections.keys():
                with suppress(*CORRUPTION_ERRORS):
                    self._index_chunk(chunk)

    def _index_chunk(self, chunk: BagChunk) -> None:
        """Read a chunk to register its connections, and to count the messages that no index covered."""
        indexed = set(chunk.first_times)
        for header, data in self._chunk_records(chunk):
            if OP(header) == RecordType.CONNECTION:
                self._add_connection(header, bytes(data))
            elif CONNECTION(header) not in indexed:
                self._count_messages(chunk, CONNECTION(header), _nanoseconds(TIME(header)), 1)

    def _count_messages(self, chunk: BagChunk, connection: int, time: int, count: int) -> None:
        """Record that a chunk holds `count` messages of a connection, the first of them at `time`."""
        chunk.first_times.setdefault(connection, time)
        self._counts[connection] += count
        self.end = max(self.end, time)

    def _add_connection(self, header: bytes, details: bytes) -> None:
        """Register the topic and message type of a connection record."""
        kind = normalize_msgtype(_parse_header(details).get_string("type"))
        self._connections[CONNECTION(header)] = _parse_header(header).get_string("topic"), kind

    def _chunk_records(self, chunk: BagChunk) -> Iterator[tuple[bytes, memoryview]]:
        """Yield the header and data of each record in a chunk. Raises at the first that is not whole."""
        self._file.seek(chunk.start)
        content = decompress_chunk(self._file.read(min(chunk.length, self._size)), chunk.compression)
        view, end = memoryview(content), 0
        while end < len(content):
            header_end = end + LENGTH.size + LENGTH.unpack_from(content, end)[0]
            header, start = content[end + LENGTH.size : header_end], header_end + LENGTH.size
            if (end := start + LENGTH.unpack_from(content, header_end)[0]) > len(content):
                raise ValueError("a record in it is not whole")
            yield header, view[start:end]


def _parse_header(header: bytes) -> Header:
    return Header.read(io.BytesIO(LENGTH.pack(len(header)) + header))


def _nanoseconds(time: int) -> int:
    """Convert a ROS 1 time, with seconds in its low 32 bits and nanoseconds in its high, to nanoseconds."""
    return (time & 0xFFFFFFFF) * 10**9 + (time >> 32)
