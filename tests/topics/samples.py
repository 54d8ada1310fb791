"""Records in the shape of a robot's, and a log of format 1 that holds them."""

import random
import sqlite3
from contextlib import closing

from waylog.schemas.events import SceneCaptioned
from waylog.schemas.fields import Ref
from waylog.schemas.ledger import Entry
from waylog.topics import sqlite_file
from waylog.topics.catalogue import Topic
from waylog.topics.log import OutgoingRecord


def commits(count):
    """For each of `count` events: the input, its ledger record, and mutations that repeat earlier ones."""
    rng = random.Random(0)
    states = [rng.randbytes(200) for _ in range(10)]
    for number in range(count):
        event = SceneCaptioned(time=number, text=rng.randbytes(2000).hex())
        yield [OutgoingRecord.of("default", event)]
        yield [OutgoingRecord.of("default", Entry(event, Ref("captions", 0, number), number))]
        before, states = states, [rng.randbytes(200) for _ in states]
        yield [OutgoingRecord(Topic.MUTATIONS, "default", a + b) for a, b in zip(before, states, strict=True)]


def everything(log):
    """Each record as a row of format 1."""
    found = log.arrivals(list(Topic), 0, 10**9)
    return [(arrival, record.topic, record.offset, record.scope, record.value) for arrival, record in found]


def write_format_1(path, records):
    """Write a log as the first release did, and return its rows."""
    rows, ends = [], dict.fromkeys(Topic, 0)
    for arrival, (topic, scope, value, _) in enumerate(records, 1):
        rows.append((arrival, topic.value, ends[topic], scope, value))
        ends[topic] += 1
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"{sqlite_file.FORMAT_1_TABLES} PRAGMA journal_mode = WAL")
        with db:
            db.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?)", rows)
    return rows
