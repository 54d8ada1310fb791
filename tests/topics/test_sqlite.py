import sqlite3
from contextlib import closing

import pytest

from waylog import Memory, WaylogError


def test_a_log_in_a_newer_format_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as newer:
        newer.execute("PRAGMA user_version = 99")
    before = (tmp_path / "log.sqlite").read_bytes()
    with pytest.raises(WaylogError, match="newer Waylog"):
        Memory(tmp_path)
    assert (tmp_path / "log.sqlite").read_bytes() == before


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "log.sqlite").write_text("not a database, and long enough to tell" * 9)
    with pytest.raises(WaylogError, match=r"log\.sqlite.*backup"):
        Memory(tmp_path)
