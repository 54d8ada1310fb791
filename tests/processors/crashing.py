"""`waylog`, killed outright just before or after the Nth write to the log or to a store."""

import os
import signal
import sys

from waylog.cli import main
from waylog.projections.disk import Disk
from waylog.topics.kafka.transactions import Writer
from waylog.topics.sqlite import SqliteLog

moments = iter(range(int(sys.argv.pop(1)), -(10**9), -1))


def moment():
    if next(moments) == 0:
        os.kill(os.getpid(), signal.SIGKILL)


def fatal(write):
    def wrapped(*arguments):
        moment()
        result = write(*arguments)
        moment()
        return result

    return wrapped


for kind in (SqliteLog, Writer, Disk):
    kind.write = fatal(kind.write)
main()
