"""The base of the processors whose state is a fold of one ledger partition, and its checkpoint."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import msgspec

from waylog.errors import UnavailableError
from waylog.processors.counters import Processor
from waylog.processors.rebuild_progress import ProgressLog, RebuildProgress
from waylog.projections.outputs import LAYOUT_VERSION, RULES_VERSION
from waylog.projections.store.rocksdb import RocksStore
from waylog.projections.store.shared_snapshots import SharedSnapshots
from waylog.projections.store.tables import BatchWriter, TableStore
from waylog.schemas.codec import UndecodableRecord, codec
from waylog.schemas.fields import Value
from waylog.schemas.handover import handover
from waylog.schemas.ledger import Entry
from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Log, Offsets, Record

FLUSH_EVERY = 1000
DECODE_AHEAD = 50


class Checkpoint(Value, frozen=True):
    """How far a store has folded the ledger, and under which versions of the rules and the layout."""

    rules_version: int
    next_offset: int
    last_record: bytes
    """The hash of the last record folded. It identifies the log: no other has that record at that offset."""
    layout_version: int = 0


def read_entry(record: Record) -> Entry:
    """Decode a ledger record, or raise `UnavailableError` with its offset."""
    try:
        return codec.decode(record.value, Entry)
    except (UndecodableRecord, msgspec.ValidationError) as error:
        raise UnavailableError(
            f"Cannot read offset {record.offset} of ledger partition {record.partition}: {error}"
        ) from error


def with_entries(records: Iterable[Record]) -> Iterator[tuple[Record, Entry]]:
    """Yield ledger records with their entries. To decode one between two folds is slower."""
    records = iter(records)
    while chunk := list(islice(records, DECODE_AHEAD)):
        yield from [(record, handover.take(record.value, Entry) or read_entry(record)) for record in chunk]


class LedgerFollower(Processor, ABC):
    """A processor of one partition, whose stored state is a fold of that partition's ledger.

    After any failure it is thrown away, and a new one recovers. Without `rocks_store`, the state is only in
    memory. `runner.py` gives the order in which its methods are called.
    """

    shared: SharedSnapshots | None = None
    """The copies of its store that workers share, if they do."""

    def __init__(self, log: Log, partition: int, rocks_store: RocksStore | None) -> None:
        self.log, self.partition, self._rocks_store = log, partition, rocks_store
        self._load()

    @classmethod
    def folder(cls, home: Path, log: Log, partition: int) -> Path:
        """Return the folder of this processor's RocksDB store for one partition."""
        return home / "projections" / log.name / f"{cls.role}-{partition}"

    @abstractmethod
    def recover(self) -> Offsets:
        """Bring the store level with what was committed, and return the input offsets to read next."""

    @abstractmethod
    def process(self, records: Sequence[Record]) -> CommitBatch:
        """Process input records in memory, and return the outputs and the input offsets to commit."""

    @abstractmethod
    def save(self, read: Sequence[Record], written: Sequence[Record]) -> None:
        """Write the state to the store, once the batch's inputs and outputs are committed."""

    @abstractmethod
    def fold(self, scope: str, entry: Entry, offset: int) -> object:
        """Apply one ledger entry to the state, in memory."""

    @property
    def next_offset(self) -> int:
        """The ledger offset that follows the checkpoint, or 0 for an empty store."""
        checkpoint = self._checkpoint.get()
        return checkpoint.next_offset if checkpoint else 0

    def matches_log(self) -> bool:
        """Return whether the store is a fold of this log, under the current rules and layout."""
        if (checkpoint := self._checkpoint.get()) is None:
            return True
        last = self.log.at(Topic.LEDGER, self.partition, checkpoint.next_offset - 1)
        return last is not None and checkpoint == _checkpoint_after(last)

    def catch_up(self, stop: int) -> None:
        """Fold the ledger up to the offset `stop`, and emit nothing.

        A store that is past `stop`, or does not match the log, is erased first. One that is far behind starts
        from a shared snapshot, if there is one. What has been folded is kept, so a killed fold goes on.
        """
        if rocks := self._rocks_store:
            if self.next_offset > stop or not self.matches_log():
                rocks.erase()
                self._load()
            if self.shared and self.shared.restore(rocks, self.next_offset, stop, self._seal):
                self._load()
        record, progress = None, ProgressLog(f"Folding the ledger into the {self.role}'s store")
        records = self.log.read(Topic.LEDGER, self.partition, self.next_offset, stop)
        for count, (record, entry) in enumerate(with_entries(records), 1):
            self.fold(record.scope, entry, record.offset)
            if count % FLUSH_EVERY == 0:
                self._flush(record, ahead=stop - record.offset)
                progress.update(RebuildProgress(record.offset + 1, stop))
        if record and record.offset >= self.next_offset:
            self._flush(record)
            progress.update(RebuildProgress(stop, stop))

    def share(self) -> None:
        """Copy the store to the shared snapshots, if workers share any and one is due."""
        if self.shared and self._rocks_store:
            self.shared.share_if_due(self._rocks_store, self.next_offset, self._seal)

    def move_checkpoint(self, last: Record) -> None:
        """Move the checkpoint, in memory, to just after this ledger record."""
        self._checkpoint.put((), _checkpoint_after(last))

    def _flush(self, last: Record, ahead: int = 0) -> None:
        """Write the state with a checkpoint after this ledger record. `ahead` more are yet to be folded."""
        write, is_purge = self._batch_writer(ahead), self.store.has_erased
        if self.shared and is_purge:  # First, so that after a crash it is done again.
            self.shared.remove_before(last.offset + 1)
        self.move_checkpoint(last)
        self.store.flush(write)
        if self.shared and self._rocks_store and is_purge:
            self._rocks_store.compact()

    def _batch_writer(self, ahead: int) -> BatchWriter | None:
        """Return what is to write the next batch, unless it goes to the store as it is."""
        return None

    def _seal(self, next_offset: int) -> str | None:
        """Return the hash of the checkpoint that a fold of this log has at an offset, if the log has it."""
        last = self.log.at(Topic.LEDGER, self.partition, next_offset - 1)
        return (
            hashlib.sha256(msgspec.msgpack.encode(_checkpoint_after(last))).hexdigest()[:24] if last else None
        )

    def _load(self) -> None:
        """Start from the stored state, and drop whatever was folded only in memory."""
        self.store = TableStore(self._rocks_store)
        self._open_tables()

    def _open_tables(self) -> None:
        """Open the tables afresh, as is needed after a load or a rollback."""
        self._checkpoint = self.store.table("", "checkpoint", Checkpoint)


class SnapshotFolder:
    """The folder in which workers share snapshots of their stores, or with None, no such folder."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._by_store = path, dict[tuple[str, str, int], SharedSnapshots]()

    def lend(self, follower: LedgerFollower) -> None:
        """Give a processor the shared snapshots of its store."""
        if self._path:
            name, role, partition = key = follower.log.name, follower.role, follower.partition
            follower.shared = self._by_store.setdefault(
                key, SharedSnapshots(self._path / name / f"{role}-{partition}")
            )


def _checkpoint_after(record: Record) -> Checkpoint:
    """Return the checkpoint of a store whose last folded record is this one."""
    return Checkpoint(RULES_VERSION, record.offset + 1, hashlib.sha256(record.value).digest(), LAYOUT_VERSION)
