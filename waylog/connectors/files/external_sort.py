"""An external sort of events in a temporary SQLite file, so that a recording need not fit in memory."""

import hashlib
import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache

import numpy as np
from msgspec import msgpack

from waylog.errors import UnavailableError
from waylog.schemas.events import InputRefused
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.ledger import SourceEvent

SortKey = tuple[float, float, bool]


def spill_to_disk(
    events: Iterable[SourceEvent], order: Callable[[SourceEvent], SortKey] | None = None
) -> Iterator[SourceEvent]:
    """Write all the events to a temporary file now, and return an iterator that reads them back once.

    With `order`, they are sorted stably by that key. What may hold an image is encrypted, with a key that
    is only in memory, so that the file leaves no picture on the disk.
    """
    key = secrets.token_bytes(32)

    def pack(number: int, event: SourceEvent) -> tuple[int | None, bytes]:
        packed = msgpack.encode(event)
        return (
            (number, _crypt(packed, key, number))
            if isinstance(event, FrameCaptured | InputRefused)
            else (None, packed)
        )

    def fill_and_read() -> Iterator[SourceEvent | None]:
        # SQLite unlinks a database without a name at once, so not even a kill leaves it behind.
        with _translate_errors(), closing(sqlite3.connect("", check_same_thread=False)) as db:
            db.execute("PRAGMA journal_mode = OFF")
            db.execute("CREATE TABLE shelf (a, b, c, nonce, event)")
            rows = (
                (*(order(event) if order else (0, 0, 0)), *pack(number, event))
                for number, event in enumerate(events)
            )
            db.executemany("INSERT INTO shelf VALUES (?, ?, ?, ?, ?)", rows)
            db.execute("CREATE INDEX in_order ON shelf (a, b, c)")
            yield None  # From here on, dropping the iterator closes the file.
            for nonce, packed in db.execute("SELECT nonce, event FROM shelf ORDER BY a, b, c, rowid"):
                yield _decoder().decode(packed if nonce is None else _crypt(packed, key, nonce))

    next(steps := fill_and_read())
    return filter(None, steps)


def _crypt(data: bytes, key: bytes, nonce: int) -> bytes:
    """Encrypt or decrypt data, with SHAKE-256 of the key and the nonce as the keystream."""
    stream = hashlib.shake_256(key + nonce.to_bytes(8, "big")).digest(len(data))
    return (np.frombuffer(data, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()


@cache
def _decoder() -> msgpack.Decoder[SourceEvent]:
    return msgpack.Decoder(SourceEvent)


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Turn an SQLite error into a message that says how to make room for the temporary file."""
    try:
        yield
    except sqlite3.Error as error:
        raise UnavailableError(
            f"Cannot keep the recording in a temporary file: {error}. "
            "Set TMPDIR to a folder with room for twice its size."
        ) from error
