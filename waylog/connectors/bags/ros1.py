"""A ROS 1 bag, read from front to back.

rosbags' own reader needs the index that a power cut leaves out, and keeps an entry for every message.
"""

import bz2
import io
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from lz4.frame import LZ4FrameDecompressor
from rosbags.rosbag1.reader import Header, ReaderError, RecordType, deserialize_time, read_bytes, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from waylog.connectors.bags.storage import Channel, Raw

MAGIC = b"#ROSBAG V2.0\n"
DECOMPRESSORS = {"bz2": bz2.BZ2Decompressor, "lz4": LZ4FrameDecompressor}


class Chunk(NamedTuple):
    start: int
    length: int
    compression: str
    firsts: dict[int, int]
    """The time of each connection's first message in it."""


class Ros1Storage:
    def __init__(self, path: Path) -> None:
        self._file, self._size = path.open("rb"), path.stat().st_size
        self._chunks: list[Chunk] = []
        self._connections: dict[int, tuple[str, str]] = {}
        self._counts = Counter[int]()
        self.end, self.is_whole = 0, False
        with suppress(ReaderError):
            self._walk()
        if not self.is_whole:
            self._recover()
        self.channels: dict[str, Channel] = {}
        for number, (topic, kind) in self._connections.items():
            earlier = self.channels[topic].messages if topic in self.channels else 0
            self.channels[topic] = Channel(kind, earlier + self._counts[number])

    def messages(self, topics: Collection[str], since: int | None = None) -> Iterator[Raw]:
        wanted = {number: topic for number, (topic, _) in self._connections.items() if topic in topics}
        chunks = [chunk for chunk in self._chunks if not wanted.keys().isdisjoint(chunk.firsts)]
        later = sum(since is None or min(chunk.firsts.values()) >= since for chunk in chunks)
        for chunk in chunks[max(0, len(chunks) - later - 1) :]:
            for header, data in self._inside(chunk):
                if header.get_uint8("op") == RecordType.MSGDATA and (
                    topic := wanted.get(header.get_uint32("conn"))
                ):
                    yield Raw(topic, header.get_time("time"), data)

    def close(self) -> None:
        self._file.close()

    def _walk(self) -> None:
        """Over the chunks and the index records between them, without reading a message."""
        file = self._file
        file.seek(len(MAGIC))
        is_closed = False
        while file.tell() < self._size:
            header, length = Header.read(file), read_uint32(file)
            start, kind = file.tell(), header.get_uint8("op")
            if kind == RecordType.BAGHEADER:
                if header.get("encryptor"):
                    raise ValueError("it is encrypted")
                is_closed = 0 < header.get_uint64("index_pos") <= self._size
            elif kind == RecordType.CHUNK:
                length = length or self._size - start  # A chunk's length is written when it is finished.
                self._chunks.append(Chunk(start, length, header.get_string("compression"), {}))
            elif kind == RecordType.IDXDATA and self._chunks and length:
                time = deserialize_time(read_bytes(file, 8))
                self._note(self._chunks[-1], header.get_uint32("conn"), time, header.get_uint32("count"))
            elif kind == RecordType.CONNECTION:
                file.seek(-4, io.SEEK_CUR)
                self._connect(header, file)
            file.seek(start + length)
        self.is_whole = (
            is_closed and file.tell() == self._size and self._counts.keys() <= self._connections.keys()
        )

    def _recover(self) -> None:
        """A connection is also described in the first chunk that uses it. The last may lack its index."""
        for chunk in self._chunks:
            if chunk is self._chunks[-1] or not chunk.firsts.keys() <= self._connections.keys():
                indexed = set(chunk.firsts)
                for header, data in self._inside(chunk):
                    if header.get_uint8("op") == RecordType.CONNECTION:
                        self._connect(header, io.BytesIO(len(data).to_bytes(4, "little") + data))
                    elif header.get_uint32("conn") not in indexed:
                        self._note(chunk, header.get_uint32("conn"), header.get_time("time"), 1)

    def _note(self, chunk: Chunk, connection: int, time: int, count: int) -> None:
        chunk.firsts.setdefault(connection, time)
        self._counts[connection] += count
        self.end = max(self.end, time)

    def _connect(self, header: Header, details: BinaryIO) -> None:
        kind = normalize_msgtype(Header.read(details).get_string("type"))
        self._connections[header.get_uint32("conn")] = header.get_string("topic"), kind

    def _inside(self, chunk: Chunk) -> Iterator[tuple[Header, bytes]]:
        """Its whole records."""
        self._file.seek(chunk.start)
        content = self._file.read(chunk.length)
        if chunk.compression != "none":
            content = DECOMPRESSORS[chunk.compression]().decompress(content)
        records = io.BytesIO(content)
        with suppress(ReaderError):
            while records.tell() < len(content):
                yield Header.read(records), read_bytes(records, read_uint32(records))
