"""No two connections write or checkpoint a SQLite log at once, which the WAL-reset bug needs."""

from itertools import pairwise

import pytest

from tests.rough.conftest import PLACED
from tests.support import finish, values
from tests.topics.writer import APPENDS, ROUNDS, THREADS
from waylog import WaylogError
from waylog.topics import sqlite_file
from waylog.topics.catalogue import Topic

PROCESSES = 3
HOLD = """import sys, pathlib, waylog.topics.sqlite
with waylog.topics.sqlite.SqliteLog(pathlib.Path(sys.argv[1])).transaction():
    print("writing", flush=True)
    sys.stdin.read()
"""


@pytest.mark.slow
def test_no_write_checkpoint_or_close_overlaps_another(local):
    log = local.log()
    processes = [local.start(log.path, program=("-m", "tests.topics.writer")) for _ in range(PROCESSES)]
    for process in processes:
        assert process.stdout.readline() == "ready\n"
    for process in processes:
        print(file=process.stdin, flush=True)
    spans = sorted(span for process in processes for span in finish(process))

    assert {"__exit__", "REPLACE", "DELETE", "PRAGMA", "close"} <= {span[2] for span in spans}
    assert [(first, second) for first, second in pairwise(spans) if second[0] < first[1]] == []
    assert log.end(Topic.POSES, 0) == PROCESSES * THREADS * ROUNDS * APPENDS
    log.check()


@pytest.mark.slow
def test_a_writer_that_hangs_holds_up_only_writers_and_only_until_it_is_killed(local, tmp_path):
    with local.memory() as memory:
        memory.append(*PLACED)
        healthy = memory.status()
    path = local.home / "log.sqlite"
    holder = local.start(path, program=("-c", HOLD))
    assert holder.stdout.readline() == "writing\n"
    with local.memory() as reader:
        assert reader.status() == healthy
        reader.backup(tmp_path / "backup")
    with (
        pytest.raises(WaylogError, match="Another process has been writing"),
        sqlite_file.WriteLock(path).held(0),
    ):
        pass
    holder.kill()
    (memory := local.memory(scope="later")).append(*PLACED)
    assert len(values(memory, "poses")) == len(PLACED)
