"""The one loop that drives any processor over any log, and the order in which it commits."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from waylog.processors.counters import Counters
from waylog.processors.follower import LedgerFollower
from waylog.projections.store.rocksdb import RocksStore, StoreDamaged
from waylog.topics.log import CommitBatch, Interrupted, Log, Offsets, Record

STORE_WAIT_SECONDS = 60

logger = logging.getLogger(__name__)


class OwnedPartition(NamedTuple):
    processor: LedgerFollower
    resume: Offsets


class ProcessorRunner:
    """One member of a processor's group. After an error it is closed, and a new one recovers."""

    def __init__(
        self,
        log: Log,
        home: Path,
        kind: type[LedgerFollower],
        make: Callable[[Log, int, RocksStore], LedgerFollower],
        *,
        batch_size: int,
        standby: bool = False,
        tally: Counters | None = None,
    ) -> None:
        self._log, self._home, self._kind, self._make = log, home, kind, make
        self._batch_size, self._tally = batch_size, tally or Counters()
        self._owned: dict[int, OwnedPartition] = {}
        self._disks: dict[int, RocksStore] = {}
        self._subscription = log.subscribe(kind.role, kind.inputs, self._discard, standby=standby)

    def step(self) -> int:
        """Process what has arrived. Returns how many records that was."""
        batches = self._subscription.poll(self._batch_size)
        # 1. Fold in memory. A crash here leaves no trace.
        read: dict[int, list[Record]] = {}
        work: dict[int, CommitBatch] = {}
        for partition, batch in batches.items():
            if batch or partition in self._owned:
                with self._mending(partition):
                    processor, resume = self._owned.get(partition) or self._own(partition)
                    records = [each for each in batch if each.offset >= resume.get(each.topic, 0)]
                    if (done := processor.process(records)).offsets:
                        read[partition], work[partition] = records, done
        if work:
            # 2. Commit the outputs and the input offsets together. If this fails, the fold is discarded.
            with self._tally.commit(self._kind.role, read.values(), work.values()):
                written = self._subscription.commit(work)
            # 3. Write the state with its offset. After a crash before this, recovery folds without emitting.
            for partition, records in read.items():
                with self._mending(partition):
                    self._owned[partition].processor.save(
                        records, [r for r in written if r.partition == partition]
                    )
        return sum(map(len, batches.values()))

    def close(self) -> None:
        self._discard()  # First, so that the next member finds the stores free.
        self._subscription.close()

    def _own(self, partition: int) -> OwnedPartition:
        disk = self._disks[partition] = self._open(partition, erase=False)
        processor = self._make(self._log, partition, disk)
        details = {"role": self._kind.role, "partition": partition, "stored": processor.next_offset}
        owned = self._owned[partition] = OwnedPartition(processor, processor.recover())
        logger.debug("The %(role)s has partition %(partition)d; its store was at offset %(stored)d.", details)
        return owned

    @contextmanager
    def _mending(self, partition: int) -> Iterator[None]:
        try:
            yield
        except StoreDamaged as damage:
            self._release(partition)
            if damage.is_unwritable:
                raise Interrupted(str(damage)) from damage
            with suppress(
                StoreDamaged
            ):  # Whatever did the damage may still be at it. Then this happens again.
                self._open(partition, erase=True).close()
            raise Interrupted(f"A store was erased, to be folded again: {damage.cause}") from damage

    def _open(self, partition: int, *, erase: bool) -> RocksStore:
        folder = self._kind.folder(self._home, self._log, partition)
        try:
            return RocksStore.writer(folder, wait=STORE_WAIT_SECONDS, erase=erase)
        except TimeoutError:
            raise Interrupted(
                f"Another process keeps {folder} open. Give each worker its own home."
            ) from None

    def _release(self, partition: int) -> None:
        self._owned.pop(partition, None)
        if disk := self._disks.pop(partition, None):
            with suppress(StoreDamaged):  # Whoever opens it next finds that out, and mends it.
                disk.close()

    def _discard(self) -> None:
        for partition in list(self._disks):
            self._release(partition)
