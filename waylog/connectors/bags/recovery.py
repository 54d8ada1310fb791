"""Recovery of ROS 2 bag files that are compressed or were cut short, as copies that rosbags can open."""

import io
import shutil
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from waylog.connectors.bags.compression import decompress_chunk, zstd
from waylog.connectors.bags.mcap import CHANNEL, CHUNK, CHUNK_START, FOOTER, HEADER, MESSAGE, RECORD, SCHEMA

TABLES = """
CREATE TABLE topics (id INTEGER PRIMARY KEY, name, type, serialization_format);
CREATE TABLE messages (id INTEGER PRIMARY KEY, topic_id, timestamp, data);
CREATE INDEX by_time ON messages (timestamp);
"""
COLUMNS = {"topics": "name, type, serialization_format", "messages": "topic_id, timestamp, data"}


def decompress(path: Path, copy: Path) -> bool:
    """Decompress a zstd file into `copy`, and return whether the file was whole."""
    with zstd.open(path) as compressed, copy.open("wb") as plain, suppress(EOFError, zstd.ZstdError):
        while piece := compressed.read1(1 << 20):
            plain.write(piece)
        return True
    return False


def recover_mcap(path: Path, copy: Path) -> None:
    """Copy the whole records of a truncated MCAP file, and add a footer that says there is no index."""
    with path.open("rb") as damaged, copy.open("wb") as recovered:
        recovered.write(magic := damaged.read(8))
        for kind, content in _whole_records(damaged, path.stat().st_size):
            if kind in (HEADER, SCHEMA, CHANNEL, MESSAGE, CHUNK):
                recovered.write(RECORD.pack(kind, len(content)) + content)
        recovered.write(RECORD.pack(FOOTER, 20) + bytes(20) + magic)


def _whole_records(file: BinaryIO, size: int) -> Iterator[tuple[int, bytes]]:
    """Yield the kind and content of each whole MCAP record, including those inside a truncated chunk."""
    # A file system may leave zeros where data was still to be written, and no record's kind is 0.
    while len(head := file.read(RECORD.size)) == RECORD.size and head[0]:
        kind, length = RECORD.unpack(head)
        content = file.read(min(length, size))
        if len(content) == length:
            yield kind, content
        elif kind == CHUNK:
            with suppress(struct.error, ValueError):
                name_end = CHUNK_START.size + CHUNK_START.unpack_from(content)[1]
                compression = content[CHUNK_START.size : name_end].decode()
                inner = decompress_chunk(content[name_end + 8 :], compression)
                yield from _whole_records(io.BytesIO(inner), len(inner))


def recover_sqlite(path: Path, journal: Path, copy: Path) -> None:
    """Copy the rows of a truncated SQLite bag into a new database, up to the first missing page.

    SQLite writes to a file that it recovers, so the rows are read from a copy too.
    """
    draft = copy.with_suffix(".draft")
    shutil.copyfile(path, draft)
    with draft.open("r+b") as file:  # SQLite would fill a last page that is not whole with zeros.
        page = int.from_bytes(file.read(18)[16:], "big")
        file.truncate((size := file.seek(0, io.SEEK_END)) - size % (page if page > 1 else 1 << 16))
    if journal.exists():
        shutil.copyfile(journal, f"{draft}-wal")
    with closing(sqlite3.connect(draft)) as damaged, closing(sqlite3.connect(copy)) as recovered:
        # Otherwise a file shorter than its header says is refused.
        damaged.execute("PRAGMA writable_schema = ON")
        recovered.executescript(TABLES)
        for table, columns in COLUMNS.items():
            rows = _whole_rows(damaged, f"SELECT id, {columns} FROM {table} ORDER BY id")
            recovered.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?, ?)", rows)
        recovered.commit()
    draft.unlink()


def _whole_rows(damaged: sqlite3.Connection, query: str) -> Iterator[sqlite3.Row]:
    """Yield the query's rows that have no NULL, until the database turns out to be damaged."""
    with suppress(sqlite3.DatabaseError):
        yield from (row for row in damaged.execute(query) if None not in row)
