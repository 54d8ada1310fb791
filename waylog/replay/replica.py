"""Replicas, through which every reader sees a scope.

A replica folds the ledger up to the offset that the projector has committed, and emits nothing.
"""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from waylog.errors import UnavailableError
from waylog.processors.follower import SnapshotFolder, read_entry
from waylog.processors.projector import Projector
from waylog.processors.rebuild_progress import ProgressLog, Rebuilding, RebuildProgress
from waylog.processors.sequencer import Sequencer
from waylog.projections.store.rocksdb import RocksStore, StoreDamaged
from waylog.projections.views import RULES_VERSION, EventRefused, ScopeView
from waylog.schemas.edits import CorrectTrajectory
from waylog.schemas.ledger import Entry, InputEvent
from waylog.schemas.records import Reject
from waylog.topics.catalogue import Topic
from waylog.topics.log import Interrupted, Log

REBUILD_WAIT_SECONDS = 10
SMALL_STORE_BYTES = 64 << 20
MAX_IDLE_READERS = 2
MAX_CATCH_UP_RECORDS = 200
"""The most records that a cached reader folds. So many are quicker to fold than the store is to reopen."""
MAX_UNSTORED_RECORDS = 2000
"""The most records that a reader folds beside a writer. A store that lacks more is being rebuilt."""
POLL_SECONDS = 0.5


class CachedReader(NamedTuple):
    """An open store kept between queries, with the ledger offset it was opened at and what closes it."""

    projector: Projector
    opened_at: int
    cleanup: ExitStack


class Replica:
    """A reader of the projections in a home folder, which gives views of scopes that are up to date.

    With `erases_damaged` it erases a damaged store, as a service must. Without, it tells its user to rebuild.
    """

    def __init__(
        self, log: Log, home: Path, *, erases_damaged: bool = False, snapshots: SnapshotFolder | None = None
    ) -> None:
        self._log, self._home, self._erases_damaged = log, home, erases_damaged
        self._snapshots = snapshots or SnapshotFolder(None)
        self.patience = math.inf
        """The seconds for which a view waits for another's rebuild, before it raises `Rebuilding`."""
        self._idle: dict[int, list[CachedReader]] = {}

    def close(self) -> None:
        """Close the cached readers. The replica can still be used."""
        for readers in list(self._idle.values()):
            while readers:
                readers.pop().cleanup.close()

    @contextmanager
    def view(
        self, scope: str, *, at: float | None = None, patience: float | None = None
    ) -> Iterator[ScopeView]:
        """Open a view of the scope as the projector has committed it, or newer.

        The view does not change while it is open. With `at`, the map is as it was at that time.
        `patience` overrules the replica's. With 0, the view does not begin a rebuild either.
        """
        partition = self._log.partition_of(scope)
        try:
            stop = self._committed_offset(partition, patience)
            with self._cached_reader(partition, stop, patience) as folded:
                yield folded.view(scope, at)
        except StoreDamaged as damage:
            if not self._erases_damaged:
                raise
            if damage.is_unwritable:
                raise Interrupted(str(damage)) from damage
            with suppress(TimeoutError, StoreDamaged):  # Its writer will find the damage too.
                RocksStore.writer(self._folder(partition), wait=0, erase=True).close()
            raise Interrupted(f"A store is damaged, and will be folded again: {damage.cause}") from damage

    @contextmanager
    def view_as_of(self, scope: str, offset: int, *, at: float | None = None) -> Iterator[ScopeView]:
        """Open a view of the scope as it was once the ledger record at `offset` had been folded."""
        partition = self._log.partition_of(scope)
        with ExitStack() as stack:
            folded = stack.enter_context(self._fresh_reader(partition, self._committed_offset(partition)))
            if folded.next_offset > offset + 1:
                folded = folded.before(offset + 1)
            for record in self._log.read(Topic.LEDGER, partition, folded.next_offset, offset + 1):
                if record.scope == scope:
                    folded.fold(scope, read_entry(record), record.offset)
            yield folded.view(scope, at)

    @contextmanager
    def view_after(self, scope: str, event: InputEvent) -> Iterator[ScopeView]:
        """Open a view of the scope as it would be if an event came next, or raise its `EventRefused`."""
        partition = self._log.partition_of(scope)
        with self._fresh_reader(partition, self._committed_offset(partition)) as folded:
            entry = Entry(event, None, time.time(), RULES_VERSION)
            for output in folded.projection(scope).fold(entry, folded.next_offset):
                if isinstance(output, Reject):
                    raise EventRefused(output.reason)
            yield folded.view(scope)

    def scopes(self) -> set[str]:
        """Return the names of the scopes in every partition's projection."""
        names: set[str] = set()
        for partition in range(self._log.partitions):
            if stop := self._committed_offset(partition):
                with self._cached_reader(partition, stop) as folded:
                    names |= folded.store.scopes()
        return names

    @contextmanager
    def view_so_far(self, scope: str) -> Iterator[ScopeView]:
        """Open a view of what the store holds of a scope, however far behind a rebuild has left it."""
        with self._open_store(self._log.partition_of(scope)) as stored:
            yield stored.view(scope)

    def catch_up(self, scope: str) -> None:
        """Bring a store that is missing or behind up to date, unless a writer has it."""
        partition = self._log.partition_of(scope)
        with self._fresh_reader(partition, self._committed_offset(partition, math.inf), math.inf):
            pass

    def _committed_offset(self, partition: int, patience: float | None = None) -> int:
        """Return the ledger offset that the projector will fold next."""
        committed = self._log.committed(Projector.role, Projector.inputs, partition).get(Topic.LEDGER)
        return self._next_to_emit(partition, patience) if committed is None else committed

    @contextmanager
    def _cached_reader(
        self, partition: int, committed: int, patience: float | None = None
    ) -> Iterator[Projector]:
        """Lend a projector that has folded up to `committed`, reusing an idle one if it is recent.

        A store takes longer to open than most queries take. One thread has a reader at a time.
        """
        idle, reader = self._idle.setdefault(partition, []), None
        with suppress(IndexError):
            reader = idle.pop()
        with reader.cleanup if reader else ExitStack() as cleanup:
            is_recent = reader and committed <= reader.opened_at + MAX_CATCH_UP_RECORDS
            is_usable = reader and is_recent and reader.projector.matches_log()
            if reader and is_usable and self._fold_in_memory(reader.projector, committed, only_quick=True):
                projector, opened_at = reader.projector, reader.opened_at
            else:
                cleanup.close()
                projector = cleanup.enter_context(self._fresh_reader(partition, committed, patience))
                opened_at = projector.next_offset
            yield projector
            if len(idle) < MAX_IDLE_READERS and projector.next_offset:
                projector.store.trim()
                idle.append(CachedReader(projector, opened_at, cleanup.pop_all()))

    def _fold_in_memory(self, projector: Projector, stop: int, *, only_quick: bool = False) -> bool:
        """Fold the ledger up to the offset `stop`, without writing to the store. Return whether it got there.

        With `only_quick` it gives up at a correction, whose result is quicker to read than to work out.
        """
        if projector.next_offset < stop:
            for record in self._log.read(Topic.LEDGER, projector.partition, projector.next_offset, stop):
                entry = read_entry(record)
                if only_quick and isinstance(entry.event, CorrectTrajectory):
                    return False
                projector.fold(record.scope, entry, record.offset)
                projector.move_checkpoint(record)
        return True

    @contextmanager
    def _fresh_reader(
        self, partition: int, committed: int, patience: float | None = None
    ) -> Iterator[Projector]:
        """Open the store, and lend a projector over it that has folded at least up to `committed`.

        A store that is behind is levelled, for the next reader too. If a writer has it, a little is folded in
        memory, and for more this waits.
        """
        patience = self.patience if patience is None else patience
        deadline, waiting = (
            time.monotonic() + patience,
            ProgressLog("Waiting for a rebuild of the projection"),
        )
        has_tried = False
        while True:
            with self._open_store(partition) as stored:
                lacking = committed - stored.next_offset
                if lacking <= (MAX_UNSTORED_RECORDS if has_tried else 0):
                    self._fold_in_memory(stored, committed)
                    yield stored
                    return
                progress = RebuildProgress(stored.next_offset, committed)
            if lacking > MAX_UNSTORED_RECORDS and (has_tried or not patience):
                if time.monotonic() >= deadline:
                    raise Rebuilding(progress)
                waiting.update(progress)
                time.sleep(POLL_SECONDS)
            with suppress(TimeoutError), closing(RocksStore.writer(self._folder(partition), wait=0)) as store:
                self._snapshots.lend(projector := Projector(self._log, partition, store))
                projector.recover()
            has_tried = True

    def _next_to_emit(self, partition: int, patience: float | None) -> int:
        """Infer the projector's offset from its outputs, for when its group's offsets are lost.

        The records that follow the last output and emit nothing count as folded too.
        """
        with self._fresh_reader(
            partition, Projector.offset_after_last_output(self._log, partition), patience
        ) as folded:
            stop = folded.next_offset
            for record in self._log.read(Topic.LEDGER, partition, stop):
                if folded.fold(record.scope, read_entry(record), record.offset):
                    break
                stop = record.offset + 1
        return stop

    def compact(self, scope: str, *, in_full: bool) -> None:
        """Give back the room of a scope's thinned sightings, unless a writer has the store.

        RocksDB does that by itself in time, but lets a small store be mostly waste. So only a small one is
        rewritten, unless it is `in_full`.
        """
        folder = self._folder(self._log.partition_of(scope))
        self.close()
        with suppress(TimeoutError), closing(RocksStore.writer(folder, wait=0)) as store:
            if in_full or sum(file.stat().st_size for file in folder.glob("*.sst")) < SMALL_STORE_BYTES:
                store.compact()

    def rebuild(self, scope: str) -> None:
        """Erase the stores that hold the scope, and fold the ledger again. Nothing is emitted."""
        partition = self._log.partition_of(scope)
        self.close()
        try:
            # The sequencer's store is folded again when it is next needed.
            folder = Sequencer.folder(self._home, self._log, partition)
            RocksStore.writer(folder, wait=REBUILD_WAIT_SECONDS, erase=True).close()
            store = RocksStore.writer(self._folder(partition), wait=REBUILD_WAIT_SECONDS, erase=True)
        except TimeoutError:
            raise UnavailableError(
                f"Another process is writing the projections in {self._home}. "
                "Let it finish or stop it, then rebuild."
            ) from None
        with closing(store):
            Projector(self._log, partition, store).recover()

    @contextmanager
    def _open_store(self, partition: int) -> Iterator[Projector]:
        """Lend a projector over the store as it is, or an empty one if that is missing or of another log."""
        store = RocksStore.reader(self._folder(partition))
        try:
            stored = Projector(self._log, partition, store)
            yield stored if stored.matches_log() else Projector(self._log, partition, None)
        finally:
            if store:
                store.close()

    def _folder(self, partition: int) -> Path:
        """Return the folder of the projector's store for a partition."""
        return Projector.folder(self._home, self._log, partition)
