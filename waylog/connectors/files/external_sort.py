"""An external sort of events in a temporary SQLite file, so that a recording need not fit in memory."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache

from msgspec import msgpack

from waylog.errors import UnavailableError
from waylog.schemas.ledger import SourceEvent

SortKey = tuple[float, float, bool]


def spill_to_disk(
    events: Iterable[SourceEvent], order: Callable[[SourceEvent], SortKey] | None = None
) -> Iterator[SourceEvent]:
    """Write all the events to a temporary file now, and return an iterator that reads them back once.

    With `order`, they are sorted stably by that key.
    """

    def fill_and_read() -> Iterator[SourceEvent | None]:
        # SQLite unlinks a database without a name at once, so not even a kill leaves it behind.
        with _translate_errors(), closing(sqlite3.connect("", check_same_thread=False)) as db:
            db.execute("PRAGMA journal_mode = OFF")
            db.execute("CREATE TABLE shelf (a, b, c, event)")
            rows = ((*(order(event) if order else (0, 0, 0)), msgpack.encode(event)) for event in events)
            db.executemany("INSERT INTO shelf VALUES (?, ?, ?, ?)", rows)
            db.execute("CREATE INDEX in_order ON shelf (a, b, c)")
            yield None  # From here on, dropping the iterator closes the file.
            for (packed,) in db.execute("SELECT event FROM shelf ORDER BY a, b, c, rowid"):
                yield _decoder().decode(packed)

    next(steps := fill_and_read())
    return filter(None, steps)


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
