"""Where the SQLite log keeps its records: new ones in rows of their own, older ones in compressed blocks.

A topic's records are in this order: full blocks, then its *tail*, which is small blocks and then loose rows.

- A commit adds loose rows, or one small block if it has many records for the topic.
- A tail that would fill a block is packed, in the commit that makes it so.
- An input stays loose until its ledger record is packed. It then joins that block, where the repeated bytes
  take almost no room. No block depends on another, so any record can be dropped.
- Frames stay loose, as JPEG does not compress.
"""

import heapq
import sqlite3
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from waylog.schemas.codec import UndecodableRecord, codec
from waylog.topics import sqlite_blocks
from waylog.topics.catalogue import INPUTS, OUTPUTS, Topic
from waylog.topics.log import OutgoingRecord, Record
from waylog.topics.sqlite_blocks import ARRIVAL, BLOCK_BYTES, OFFSET, Block, Row, size_of

PACKED_TOPICS = (Topic.LEDGER, *OUTPUTS)
"""The topics that have blocks of their own."""
PAGE_ROWS = 500
SMALL_BLOCK_ROWS = 8
"""From this many records of a topic in one commit, a block is cheaper than their rows."""
CACHED_BLOCKS = 16
LOOSE_ROWS = "SELECT position, arrival, scope, value FROM loose WHERE topic = ?"


class Head(NamedTuple):
    """Where a topic ends, and how much of it is not yet in full blocks."""

    end: int = 0
    next_arrival: int = 0
    tail: int = 0
    """The offset from which records are not in full blocks."""
    tail_bytes: int | None = 0
    """None while a migration has yet to finish the topic. Commits then pack nothing."""


class RecordTables:
    """The tables that hold a log's records. Each method must be called within a transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._block = lru_cache(CACHED_BLOCKS)(self._read_block)  # By number and checksum: numbers recur.

    def heads(self) -> dict[str, Head]:
        """Return the head of each topic that has ever had a record."""
        return {topic: Head(*rest) for topic, *rest in self._db.execute("SELECT * FROM heads")}

    def set_head(self, topic: str, head: Head) -> None:
        """Store a topic's head."""
        self._db.execute("REPLACE INTO heads VALUES (?, ?, ?, ?, ?)", (topic, *head))

    def append(self, records: Sequence[OutgoingRecord]) -> list[Record]:
        """Give the records their offsets and arrival numbers, store them, and return them."""
        heads, written = self.heads(), []
        first_arrival = max((head.next_arrival for head in heads.values()), default=0)
        new: dict[Topic, list[Row]] = defaultdict(list)
        ends = {topic: head.end for topic, head in heads.items()}
        for arrival, (topic, scope, value, _) in enumerate(records, first_arrival):
            offset = ends.get(topic, 0)
            ends[topic] = offset + 1
            new[topic].append((offset, arrival, scope, value))
            written.append(Record(topic, 0, offset, scope, value))
        for topic, rows in new.items():
            self._add(topic.value, heads.get(topic, Head()), rows)
        return written

    def rows(self, topic: str, start: int, stop: int, limit: int = PAGE_ROWS) -> Sequence[Row]:
        """Return the first rows from offset `start` to before `stop`: one block's, or `limit` loose ones."""
        if block := self._block_from(topic, "last", start):
            rows = block[topic]
            by_offset = itemgetter(OFFSET)
            return rows[bisect_left(rows, start, key=by_offset) : bisect_left(rows, stop, key=by_offset)]
        sql = f"{LOOSE_ROWS} AND position >= ? AND position < ? ORDER BY position LIMIT ?"
        return self._db.execute(sql, (topic, start, stop, limit)).fetchall()

    def arrivals(self, topics: Sequence[Topic], start: int, limit: int) -> list[tuple[Topic, Row]]:
        """Return up to `limit` rows of the topics from arrival `start`, in the order of writing."""
        ends = dict(self._db.execute("SELECT topic, next_arrival FROM heads WHERE next_arrival > ?", [start]))
        if not (named := {topic.value: topic for topic in topics if topic in ends}):
            return []
        runs = (self._packed_arrivals(topic, start) for topic in named.values())
        found = list(islice(heapq.merge(*runs, key=_arrival), limit))
        stop = _arrival(found[-1]) if found and len(found) == limit else max(map(ends.__getitem__, named))
        # The plus keeps SQLite off the topic index, by which it would sort the whole table on every call.
        loose = self._db.execute(
            "SELECT topic, position, arrival, scope, value FROM loose WHERE arrival >= ? AND arrival < ?"
            f" AND +topic IN ({', '.join('?' * len(named))}) ORDER BY arrival LIMIT ?",
            (start, stop, *named, limit),
        )
        found += [(named[row[0]], row[1:]) for row in loose]
        return sorted(found, key=_arrival)[:limit]

    def drop(self, topic: str, offsets: Sequence[int], index: int, budget: int) -> int:
        """Delete the records at the sorted `offsets` from `index` on, until about `budget` bytes are changed.

        Return the index to go on from.
        """
        while index < len(offsets) and budget > 0:
            run = self._db.execute(
                "SELECT first, last, block, checksum, length(data) FROM runs JOIN blocks ON id = block"
                " WHERE topic = ? AND last >= ? ORDER BY last LIMIT 1",
                (topic, offsets[index]),
            ).fetchone()
            if run:
                first, last, number, checksum, size = run
                start, index = bisect_left(offsets, first, index), bisect_left(offsets, last + 1, index)
                if start == index:
                    continue
                is_whole = index - start == last + 1 - first and topic in OUTPUTS  # They share no block.
                kept = {} if is_whole else self._without(number, checksum, topic, set(offsets[start:index]))
                if kept is not None:
                    self._delete_block(number)
                    self._store(kept)
                    budget -= 2 * size
                continue
            sql = "SELECT position, arrival, length(value) FROM loose WHERE topic = ? AND position >= ?"
            row = self._db.execute(f"{sql} ORDER BY position LIMIT 1", (topic, offsets[index])).fetchone()
            if row is None:
                return len(offsets)
            offset, arrival, size = row
            index = bisect_left(offsets, offset, index)
            if index < len(offsets) and offsets[index] == offset:
                self._db.execute("DELETE FROM loose WHERE arrival = ?", [arrival])
                index, budget = index + 1, budget - size - 100
        return index

    def pack_backlog(self, topic: str, budget: int) -> None:
        """Pack about `budget` bytes of a topic that is being migrated, or else mark it as finished."""
        head = self.heads()[topic]
        rows = self._oldest_loose(topic, head.next_arrival, max(budget, BLOCK_BYTES))
        if (size := size_of(rows)) < BLOCK_BYTES:
            self.set_head(topic, head._replace(tail_bytes=size))
        else:
            self._pack(topic, rows)
            self.set_head(topic, head._replace(tail=rows[-1][OFFSET] + 1))

    def first_loose_arrival(self, topic: str) -> int:
        """Return the arrival number of the topic's oldest loose row, or 0 if it has none."""
        sql = "SELECT arrival FROM loose WHERE topic = ? ORDER BY position LIMIT 1"
        return int((self._db.execute(sql, [topic]).fetchone() or [0])[0])

    def check(self) -> None:
        """Raise if any block differs from its checksum."""
        for number, checksum in self._db.execute("SELECT block, checksum FROM runs"):
            self._checked_data(number, checksum)

    def _add(self, topic: str, head: Head, rows: list[Row]) -> None:
        """Store a commit's rows of one topic in the cheapest way, and move its head."""
        end, tail, tail_bytes = rows[-1][OFFSET] + 1, head.tail, head.tail_bytes
        packs = topic in PACKED_TOPICS
        if tail_bytes is not None and packs:
            tail_bytes += size_of(rows)
        if tail_bytes is not None and tail_bytes >= BLOCK_BYTES:
            self._pack(topic, self._take_small_blocks(topic, tail) + self._all_loose(topic) + rows)
            tail, tail_bytes = end, 0
        elif tail_bytes is not None and packs and len(rows) >= SMALL_BLOCK_ROWS:
            self._store({topic: self._all_loose(topic) + rows}, sqlite_blocks.FAST_LEVEL)
        else:
            self._db.executemany(
                "INSERT INTO loose (topic, position, arrival, scope, value) VALUES (?, ?, ?, ?, ?)",
                [(topic, *row) for row in rows],
            )
        self.set_head(topic, Head(end, rows[-1][ARRIVAL] + 1, tail, tail_bytes))

    def _pack(self, topic: str, rows: Sequence[Row]) -> None:
        """Store rows in full blocks. Those of the ledger take their inputs along."""
        for piece in sqlite_blocks.split(rows):
            inputs = self._inputs_of(piece) if topic == Topic.LEDGER else {}
            self._store({**inputs, topic: piece})

    def _inputs_of(self, entries: Sequence[Row]) -> Block:
        """Return the loose inputs up to the one that the last of these ledger records points to.

        A wrong guess costs only room. A flood of inputs that made no ledger record gets blocks of its own.
        """
        stop, limit, inputs = self._after_last_input(entries), 2 * max(size_of(entries), BLOCK_BYTES), {}
        for topic in INPUTS:
            while size_of(rows := self._oldest_loose(topic.value, stop, limit)) >= limit:
                self._store({topic.value: rows})
            if rows:
                inputs[topic.value] = rows
        return inputs

    def _after_last_input(self, entries: Sequence[Row]) -> int:
        """Return the arrival number after the last loose input of these ledger records, or 0."""
        for *_, value in islice(reversed(entries), SMALL_BLOCK_ROWS):
            with suppress(UndecodableRecord):
                if ref := codec.fields(value).get("input"):
                    sql = "SELECT arrival FROM loose WHERE topic = ? AND position = ?"
                    if row := self._db.execute(sql, (ref["topic"], ref["offset"])).fetchone():
                        return int(row[0]) + 1
        return 0

    def _all_loose(self, topic: str) -> list[Row]:
        return self._db.execute(f"{LOOSE_ROWS} ORDER BY position", [topic]).fetchall()

    def _oldest_loose(self, topic: str, stop_arrival: int, size: int) -> list[Row]:
        """Return a topic's first loose rows before `stop_arrival`, until they have `size` bytes."""
        rows = []
        with closing(self._db.execute(f"{LOOSE_ROWS} ORDER BY position", [topic])) as cursor:
            for row in cursor:
                if size <= 0 or row[ARRIVAL] >= stop_arrival:
                    break
                rows.append(row)
                size -= len(row[3])
        return rows

    def _take_small_blocks(self, topic: str, tail: int) -> list[Row]:
        """Delete the blocks of a topic's tail, and return their rows."""
        rows: list[Row] = []
        sql = "SELECT block, checksum FROM runs WHERE topic = ? AND last >= ? ORDER BY last"
        for number, checksum in self._db.execute(sql, (topic, tail)).fetchall():
            rows += self._read_block(number, checksum)[topic]
            self._delete_block(number)
        return rows

    def _without(self, number: int, checksum: int, topic: str, offsets: set[int]) -> Block | None:
        """Return a block without a topic's records at these offsets, or None if it has none of them."""
        block = self._read_block(number, checksum)
        kept = [row for row in block[topic] if row[OFFSET] not in offsets]
        if len(kept) == len(block[topic]):
            return None
        return {name: rows for name, rows in {**block, topic: kept}.items() if rows}

    def _store(self, block: Block, level: int = sqlite_blocks.LEVEL) -> None:
        """Write a block, unless it is empty, in place of any loose rows of its records."""
        if not block:
            return
        self._db.executemany(  # First, so that the block takes their pages.
            "DELETE FROM loose WHERE topic = ? AND position <= ?",
            [(topic, rows[-1][OFFSET]) for topic, rows in block.items()],
        )
        data = sqlite_blocks.encode(block, level)
        number = self._db.execute("INSERT INTO blocks (data) VALUES (?)", [data]).lastrowid
        checksum = sqlite_blocks.checksum(data)
        self._db.executemany(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)",
            [
                (topic, rows[0][OFFSET], rows[-1][OFFSET], rows[-1][ARRIVAL], number, checksum)
                for topic, rows in block.items()
            ],
        )

    def _delete_block(self, number: int) -> None:
        self._db.execute("DELETE FROM runs WHERE block = ?", [number])
        self._db.execute("DELETE FROM blocks WHERE id = ?", [number])

    def _packed_arrivals(self, topic: Topic, start: int) -> Iterator[tuple[Topic, Row]]:
        """Yield a topic's rows in blocks from arrival `start`, reading a block only when it is reached."""
        while block := self._block_from(topic.value, "last_arrival", start):
            rows = block[topic]
            yield from ((topic, row) for row in rows[bisect_left(rows, start, key=itemgetter(ARRIVAL)) :])
            start = rows[-1][ARRIVAL] + 1

    def _block_from(self, topic: str, column: str, start: int) -> Block | None:
        """Return the topic's first block whose `last` offset or `last_arrival` is at least `start`."""
        sql = f"SELECT block, checksum FROM runs WHERE topic = ? AND {column} >= ? ORDER BY {column} LIMIT 1"
        run = self._db.execute(sql, (topic, start)).fetchone()
        return self._block(*run) if run else None

    def _read_block(self, number: int, checksum: int) -> Block:
        return sqlite_blocks.decode(self._checked_data(number, checksum))

    def _checked_data(self, number: int, checksum: int) -> bytes:
        """Return a block's compressed bytes. If they are damaged, raise what SQLite raises for damage."""
        row = self._db.execute("SELECT data FROM blocks WHERE id = ?", [number]).fetchone()
        if not row or not isinstance(data := row[0], bytes) or sqlite_blocks.checksum(data) != checksum:
            raise sqlite3.DatabaseError(f"block {number} does not match its checksum")
        return data


def _arrival(found: tuple[Topic, Row]) -> int:
    return found[1][1]
