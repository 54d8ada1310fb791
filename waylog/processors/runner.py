"""The one loop that drives the sequencer or the projector over any log.

Each step commits in this order, so that a crash at any point loses no output and repeats none:

1. Process the polled records in memory. A crash here leaves no trace, and they are read again.
2. Commit the outputs and the input offsets to the log, in one transaction. If that fails, the runner is
   closed and the state in memory is discarded.
3. Write the state to the partition's store, with its checkpoint. After a crash between 2 and 3 the store is
   behind the log, and recovery folds the ledger up to the commit without emitting anything.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from waylog.processors.counters import Counters
from waylog.processors.follower import LedgerFollower, SnapshotFolder
from waylog.projections.store.rocksdb import RocksStore, StoreDamaged
from waylog.topics.log import CommitBatch, Interrupted, Log, Offsets, Record

STORE_WAIT_SECONDS = 60

logger = logging.getLogger(__name__)


class OwnedPartition(NamedTuple):
    """The processor of a partition that this runner owns, and the input offsets at which it resumed."""

    processor: LedgerFollower
    resume: Offsets


class ProcessorRunner:
    """The worker that polls a processor's inputs, runs it on each assigned partition, and commits.

    It is one member of the processor's consumer group. After an error it is closed, and a new one recovers.
    It opens a partition when its first record comes, or if it is `eager`, as soon as it is assigned.
    """

    def __init__(
        self,
        log: Log,
        home: Path,
        processor_type: type[LedgerFollower],
        make_processor: Callable[[Log, int, RocksStore], LedgerFollower],
        *,
        batch_size: int,
        standby: bool = False,
        eager: bool = False,
        counters: Counters | None = None,
        snapshots: SnapshotFolder | None = None,
    ) -> None:
        self._log, self._home, self._type, self._make_processor = log, home, processor_type, make_processor
        self._is_eager, self._snapshots = eager, snapshots or SnapshotFolder(None)
        self._batch_size, self._counters = batch_size, counters or Counters()
        self._owned: dict[int, OwnedPartition] = {}
        self._stores: dict[int, RocksStore] = {}
        self._subscription = log.subscribe(
            processor_type.role, processor_type.inputs, self._release_all, standby=standby
        )

    def step(self) -> int:
        """Poll once, then process, commit and save what came. Return how many records were polled.

        The steps are numbered as in the commit order at the top of this module.
        """
        polled = self._subscription.poll(self._batch_size)
        inputs: dict[int, list[Record]] = {}
        batches: dict[int, CommitBatch] = {}
        for partition, records in polled.items():
            if records or partition in self._owned or self._is_eager:
                with self._erase_if_damaged(partition):
                    processor, resume = self._owned.get(partition) or self._take_over(partition)
                    unread = [record for record in records if record.offset >= resume.get(record.topic, 0)]
                    if (batch := processor.process(unread)).offsets:  # Step 1.
                        inputs[partition], batches[partition] = unread, batch
        if batches:
            with self._counters.count_commit(self._type.role, inputs.values(), batches.values()):
                written = self._subscription.commit(batches)  # Step 2.
            for partition, records in inputs.items():
                outputs = [record for record in written if record.partition == partition]
                with self._erase_if_damaged(partition):
                    self._owned[partition].processor.save(records, outputs)  # Step 3.
                    self._owned[partition].processor.share()
        return sum(map(len, polled.values()))

    def close(self) -> None:
        """Close the stores, and leave the consumer group."""
        self._release_all()  # First, so that the next member finds the stores free.
        self._subscription.close()

    def _take_over(self, partition: int) -> OwnedPartition:
        """Open a newly assigned partition's store, and make and recover its processor."""
        store = self._stores[partition] = self._open_store(partition, erase=False)
        processor = self._make_processor(self._log, partition, store)
        self._snapshots.lend(processor)
        details = {"role": self._type.role, "partition": partition, "stored": processor.next_offset}
        owned = self._owned[partition] = OwnedPartition(processor, processor.recover())
        logger.debug("The %(role)s has partition %(partition)d; its store was at offset %(stored)d.", details)
        return owned

    @contextmanager
    def _erase_if_damaged(self, partition: int) -> Iterator[None]:
        """Turn damage to a partition's store into `Interrupted`, and erase the store to be folded again.

        A store that merely cannot be written, as on a full disk, is kept.
        """
        try:
            yield
        except StoreDamaged as damage:
            self._release(partition)
            if damage.is_unwritable:
                raise Interrupted(str(damage)) from damage
            # Whatever did the damage may still be at it. Then this happens again.
            with suppress(StoreDamaged):
                self._open_store(partition, erase=True).close()
            raise Interrupted(f"A store was erased, to be folded again: {damage.cause}") from damage

    def _open_store(self, partition: int, *, erase: bool) -> RocksStore:
        """Open a partition's store for writing. Wait up to `STORE_WAIT_SECONDS` for another process."""
        folder = self._type.folder(self._home, self._log, partition)
        try:
            return RocksStore.writer(folder, wait=STORE_WAIT_SECONDS, erase=erase)
        except TimeoutError:
            raise Interrupted(
                f"Another process keeps {folder} open. Give each worker its own home."
            ) from None

    def _release(self, partition: int) -> None:
        """Drop a partition's processor with its unsaved state, and close its store."""
        if (owned := self._owned.pop(partition, None)) and owned.processor.shared:
            owned.processor.shared.wait()
        if store := self._stores.pop(partition, None):
            with suppress(StoreDamaged):  # Whoever opens it next finds that out, and mends it.
                store.close()

    def _release_all(self) -> None:
        """Release every partition, as when the group has taken them away."""
        for partition in list(self._stores):
            self._release(partition)
