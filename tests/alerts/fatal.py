"""`waylog`, killed outright inside the transaction of an alert (`before`), or just `after` its commit."""

import os
import signal
import sys

from waylog.cli import main
from waylog.topics.catalogue import Topic
from waylog.topics.kafka.transactions import TransactionalWriter
from waylog.topics.sqlite import SqliteLog

MOMENT = sys.argv.pop(1)
write_sqlite, write_kafka = SqliteLog.write, TransactionalWriter.write


def die_at(moment, records):
    if moment == MOMENT and any(record.topic is Topic.ALERTS for record in records):
        os.kill(os.getpid(), signal.SIGKILL)


def sqlite(log, records, *offsets):
    with log.transaction():
        written = write_sqlite(log, records, *offsets)
        die_at("before", records)
    die_at("after", records)
    return written


def kafka(writer, records, before_commit=lambda: None):
    def reach_the_broker():
        before_commit()
        writer.producer.flush()
        die_at("before", [record for _, record in records])

    written = write_kafka(writer, records := list(records), reach_the_broker)
    die_at("after", written)
    return written


SqliteLog.write, TransactionalWriter.write = sqlite, kafka
main()
