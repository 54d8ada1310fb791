"""`waylog`, killed outright at one step: `python -m tests.rough.killing before|after STEP N ARGUMENTS`."""

import itertools
import os
import signal
import sys

from waylog.cli import main
from waylog.connectors.exports import events
from waylog.topics import sqlite_file
from waylog.topics.sqlite import SqliteLog
from waylog.topics.sqlite_database import Database
from waylog.topics.sqlite_pages import DatabasePages
from waylog.topics.sqlite_records import RecordTables

STEPS = {
    "write the log": (SqliteLog, "write"),
    "delete records": (SqliteLog, "drop"),
    "upgrade the tables": (sqlite_file, "_upgrade_tables"),
    "store a block": (RecordTables, "_store"),
    "rewrite": (Database, "_rewrite_if_there_is_room"),
    "scrub": (SqliteLog, "scrub"),
    "wipe": (DatabasePages, "wipe"),
    "rename": (os, "rename"),
    "remove a folder": (os, "rmdir"),
    "copy tables": (sqlite_file, "_copy_tables"),
    "export an event": (events, "event_fields"),
    "sync": (os, "fsync"),
    "link": (os, "link"),
}

when, step, number = (sys.argv.pop(1) for _ in range(3))
owner, name = STEPS[step]
original, calls = getattr(owner, name), itertools.count(1)


def fatal(*arguments, **options):
    is_step = step != "remove a folder" or "dir_fd" in options
    if not is_step or next(calls) != int(number):
        return original(*arguments, **options)
    if when == "after":
        original(*arguments, **options)
    return os.kill(os.getpid(), signal.SIGKILL)


setattr(owner, name, fatal)
if os.environ.get("NO_UNNAMED_FILES"):
    del os.O_TMPFILE  # As on macOS.
main()
