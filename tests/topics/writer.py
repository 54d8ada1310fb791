"""Uses the log that it is given in every way, and prints when each connection was writing."""

import json
import os
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from waylog.connectors.uplink.spool import Spool
from waylog.topics import sqlite_file
from waylog.topics.catalogue import Topic
from waylog.topics.log import OutgoingRecord
from waylog.topics.sqlite import SqliteLog

ROUNDS, APPENDS, THREADS = 2, 10, 2
SETTINGS = "journal_mode journal_size_limit synchronous secure_delete auto_vacuum freelist_count page_size"
READS = ("SELECT", *(f"PRAGMA {name}" for name in (*SETTINGS.split(), "integrity_check")))
spans = []


def timed(method):
    def call(db, *arguments):
        action = arguments[0] if method.__name__.startswith("execute") else method.__name__
        if action.startswith("BEGIN"):
            db.is_reading = action == "BEGIN"
        is_read = action.startswith(READS) or (action in ("BEGIN", "__exit__") and db.is_reading)
        start = time.monotonic_ns()
        try:
            return method(db, *arguments)
        finally:
            if (db.is_log or action == "close") and not is_read:
                spans.append((start, time.monotonic_ns(), action.split()[0]))

    return call


class Timed(sqlite3.Connection):
    """An automatic checkpoint runs within the call that commits, so that call's span includes it."""

    def __init__(self, database, *arguments, **options):
        super().__init__(database, *arguments, **options)
        self.is_log = Path(database) == path
        super().execute("PRAGMA wal_autocheckpoint = 1")

    execute = timed(sqlite3.Connection.execute)
    executescript = timed(sqlite3.Connection.executescript)
    executemany = timed(sqlite3.Connection.executemany)
    __exit__ = timed(sqlite3.Connection.__exit__)

    def close(self):
        if not getattr(self, "is_closed", False):
            self.is_closed = True
            timed(sqlite3.Connection.close)(self)


def use(thread):
    for turn in range(ROUNDS):
        with closing(SqliteLog(path)) as log:
            spool = Spool(log, 1000, is_folded=False)
            for number in range(APPENDS):
                log.append([OutgoingRecord(Topic.POSES, "kept", bytes(5000), "kept")])
                spool.note("number", number)
            [record] = log.write([OutgoingRecord(Topic.FRAMES, "dropped", b"x", "dropped")], "group", {})
            log.drop(Topic.FRAMES, [record.offset])
            log.scrub()
            log.copy_to(path.parent / f"backup-{os.getpid()}-{thread}-{turn}" / path.name)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    sqlite3.connect = partial(sqlite3.connect, factory=Timed)
    sqlite_file.CLOSE_WAIT_SECONDS = sqlite_file.WAIT_SECONDS
    print("ready", flush=True)
    sys.stdin.readline()
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(use, range(THREADS)))
    print(json.dumps(spans))
