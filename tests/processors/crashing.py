"""`waylog`, killed outright just before or after the Nth write to the log, a store or an executor."""

import os
import signal
import sys

from waylog.cli import main
from waylog.connectors.executors.http import HttpExecutor
from waylog.projections.store.rocksdb import RocksStore
from waylog.topics.kafka.transactions import TransactionalWriter
from waylog.topics.sqlite import SqliteLog

moments = iter(range(int(sys.argv.pop(1)), -(10**9), -1))


def moment():
    if next(moments) == 0:
        os.kill(os.getpid(), signal.SIGKILL)


def fatal(write):
    def wrapped(*arguments, **options):
        moment()
        result = write(*arguments, **options)
        moment()
        return result

    return wrapped


HttpExecutor._request = fatal(HttpExecutor._request)
for kind in (SqliteLog, TransactionalWriter, RocksStore):
    kind.write = fatal(kind.write)
main()
