"""The long part of a migration from format 1: packing the old records, and giving back their room."""

import logging
import time
from contextlib import suppress

from filelock import FileLock, Timeout

from waylog.errors import UnavailableError
from waylog.topics import sqlite_file
from waylog.topics.catalogue import Topic
from waylog.topics.sqlite_database import Database
from waylog.topics.sqlite_records import PACKED_TOPICS, RecordTables
from waylog.topics.sqlite_reserve import Reserve

PROGRESS_SECONDS = 2.0

logger = logging.getLogger(__name__)


def migrate(database: Database, lock: FileLock) -> None:
    """Finish a migration, unless there is none or another process holds its `lock`.

    The log is whole and usable after every step. So a full disk only puts the rest off.
    """
    if not database.query("SELECT 1 FROM heads WHERE tail_bytes IS NULL"):
        return
    path = database.path
    try:
        with suppress(Timeout), lock:
            before = sqlite_file.disk_bytes(path)
            logger.info("Migrating the log %s to format %d.", path, sqlite_file.FORMAT)
            _pack_backlog(database)
            database.scrub()
            database.query("UPDATE heads SET tail_bytes = 0 WHERE tail_bytes IS NULL")
            after = sqlite_file.disk_bytes(path)
            logger.info("Migrated the log, from %.1f MB to %.1f MB.", before / 1e6, after / 1e6)
            if database.query("SELECT 1 FROM loose WHERE topic = ? LIMIT 1", Topic.FRAMES):
                Reserve(path).keep(after)
    except UnavailableError as error:
        cause = error.__cause__ or "another process is using it"
        logger.warning("The log's migration stopped: %s. It goes on when the log is next opened.", cause)
        if error.__cause__:
            with suppress(UnavailableError):
                database.empty_journal()  # The step that failed may have filled the disk with it.


def _pack_backlog(database: Database) -> None:
    """Pack each topic that is not finished yet, and report the progress."""
    tables, report_at = RecordTables(database.connection), time.monotonic() + PROGRESS_SECONDS
    while True:
        with database.step() as budget:
            heads = {topic: head for topic, head in tables.heads().items() if topic in PACKED_TOPICS}
            if waiting := [topic for topic, head in heads.items() if head.tail_bytes is None]:
                # The oldest first, so that pages which hold several topics come free as the work goes on.
                tables.pack_backlog(min(waiting, key=tables.first_loose_arrival), budget)
        if not waiting or time.monotonic() >= report_at:
            report_at = time.monotonic() + PROGRESS_SECONDS
            done, total = sum(head.tail for head in heads.values()), sum(head.end for head in heads.values())
            percent = 100 * done // max(1, total) if waiting else 100
            logger.info("Migrating the log: %(percent)d%% done.", {"percent": percent})
        if not waiting:
            return
