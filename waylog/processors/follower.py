"""State that is a fold of one ledger partition, and that knows how far it has folded."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import msgspec

from waylog.errors import WaylogError
from waylog.processors.counters import Processor
from waylog.projections.outputs import LAYOUT_VERSION, RULES_VERSION
from waylog.projections.store.rocksdb import RocksStore
from waylog.projections.store.tables import TableStore
from waylog.schemas.codec import UndecodableRecord, codec
from waylog.schemas.fields import Value
from waylog.schemas.ledger import Entry
from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Log, Offsets, Record

FLUSH_EVERY = 1000


class Checkpoint(Value, frozen=True):
    rules_version: int
    next_offset: int
    last_record: bytes
    """The hash of the last record folded. It identifies the log: no other has that record at that offset."""
    layout_version: int = 0


def read_entry(record: Record) -> Entry:
    try:
        return codec.decode(record.value, Entry)
    except (UndecodableRecord, msgspec.ValidationError) as error:
        raise WaylogError(
            f"Cannot read offset {record.offset} of ledger partition {record.partition}: {error}"
        ) from error


class LedgerFollower(Processor, ABC):
    """A processor of one partition. After any failure it is thrown away, and a new one recovers."""

    def __init__(self, log: Log, partition: int, disk: RocksStore | None) -> None:
        self.log, self.partition, self._disk = log, partition, disk
        self._load()

    @classmethod
    def folder(cls, home: Path, log: Log, partition: int) -> Path:
        return home / "projections" / log.name / f"{cls.role}-{partition}"

    @abstractmethod
    def recover(self) -> Offsets:
        """Bring the store level with what was committed. Returns where to go on reading."""

    @abstractmethod
    def process(self, records: Sequence[Record]) -> CommitBatch:
        """Fold in memory. Returns the outputs, and the input offsets to commit with them."""

    @abstractmethod
    def save(self, read: Sequence[Record], written: Sequence[Record]) -> None:
        """The batch is committed: write the state."""

    @abstractmethod
    def fold(self, scope: str, entry: Entry, offset: int) -> object: ...

    @property
    def next_offset(self) -> int:
        checkpoint = self._checkpoint.get()
        return checkpoint.next_offset if checkpoint else 0

    def matches_log(self) -> bool:
        """Whether the store is a fold of this log under these rules."""
        if (checkpoint := self._checkpoint.get()) is None:
            return True
        last = self.log.at(Topic.LEDGER, self.partition, checkpoint.next_offset - 1)
        return last is not None and checkpoint == _checkpoint_after(last)

    def catch_up(self, stop: int) -> None:
        """Fold silently, up to the offset `stop`, from nothing if the store is past it or not this log's."""
        if self._disk and (self.next_offset > stop or not self.matches_log()):
            self._disk.erase()
            self._load()
        record = None
        for count, record in enumerate(
            self.log.read(Topic.LEDGER, self.partition, self.next_offset, stop), 1
        ):
            self.fold(record.scope, read_entry(record), record.offset)
            if count % FLUSH_EVERY == 0:
                self._flush(record)
        if record:
            self._flush(record)

    def reached(self, last: Record) -> None:
        self._checkpoint.put((), _checkpoint_after(last))

    def _flush(self, last: Record) -> None:
        self.reached(last)
        self.store.flush()

    def _load(self) -> None:
        self.store = TableStore(self._disk)
        self._open_tables()

    def _open_tables(self) -> None:
        self._checkpoint = self.store.table("", "checkpoint", Checkpoint)


def _checkpoint_after(record: Record) -> Checkpoint:
    return Checkpoint(RULES_VERSION, record.offset + 1, hashlib.sha256(record.value).digest(), LAYOUT_VERSION)
