"""The one loop that drives any processor over any log, and the order in which it commits."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from waylog.processors.follower import Follower
from waylog.processors.tally import Tally
from waylog.projections.disk import Damaged, Disk
from waylog.topics.log import Batch, Claim, Interrupted, Log, Offsets

PARTITIONS_AT_ONCE = 8

logger = logging.getLogger(__name__)


class Owned(NamedTuple):
    claim: Claim
    processor: Follower
    resume: Offsets


class Loop:
    """One member of a processor's group. After an error it is closed, and a new one recovers."""

    def __init__(
        self,
        log: Log,
        home: Path,
        kind: type[Follower],
        make: Callable[[Log, int, Disk], Follower],
        *,
        batch_size: int,
        standby: bool = False,
        tally: Tally | None = None,
    ) -> None:
        self._log, self._home, self._kind, self._make = log, home, kind, make
        self._batch_size, self._tally = batch_size, tally or Tally()
        self._owned: dict[int, Owned] = {}
        self._disks: dict[int, Disk] = {}
        self._pool = ThreadPoolExecutor(PARTITIONS_AT_ONCE)  # A commit is mostly waiting for the log.
        self._subscription = log.subscribe(kind.role, kind.inputs, self._discard, standby=standby)

    def step(self) -> int:
        """Process what has arrived. Returns how many records that was."""
        batches = self._subscription.poll(self._batch_size)
        busy = [partition for partition, batch in batches.items() if batch.records]
        others = [self._pool.submit(self._handle, partition, batches[partition]) for partition in busy[1:]]
        try:
            for partition, batch in batches.items():
                if partition in busy[:1] or (partition in self._owned and not batch.records):
                    self._handle(partition, batch)
        finally:
            wait(others)
        for other in others:
            other.result()
        return sum(len(batch.records) for batch in batches.values())

    def close(self) -> None:
        self._pool.shutdown()
        self._discard()  # First, so that the next member finds the stores free.
        self._subscription.close()

    def _handle(self, partition: int, batch: Batch) -> None:
        try:
            self._process(self._owned.get(partition) or self._own(partition), batch)
        except Damaged as damage:
            self._release(partition)
            Disk.writer(self._kind.folder(self._home, self._log, partition), wait=-1, erase=True).close()
            raise Interrupted(f"A store was erased, to be folded again: {damage.cause}") from damage

    def _process(self, owned: Owned, batch: Batch) -> None:
        claim, processor, resume = owned
        records = [record for record in batch.records if record.offset >= resume.get(record.topic, 0)]
        # 1. Fold in memory. A crash here leaves no trace.
        outputs, offsets = processor.process(Batch(records, batch.drained))
        if not offsets:
            return
        # 2. Commit the outputs and the input offsets together. If this fails, the fold is discarded.
        with self._tally.commit(self._kind.role, records, outputs):
            written = claim.commit(outputs, offsets)
        # 3. Write the state with its offset. After a crash before this, recovery folds without emitting.
        processor.save(records, written)

    def _own(self, partition: int) -> Owned:
        # The claim comes first: until the last owner is fenced, what is committed can still change.
        claim = self._subscription.claim(partition)
        disk = self._disks[partition] = Disk.writer(
            self._kind.folder(self._home, self._log, partition), wait=-1
        )
        processor = self._make(self._log, partition, disk)
        details = {"role": self._kind.role, "partition": partition, "stored": processor.next_offset}
        owned = self._owned[partition] = Owned(claim, processor, processor.recover())
        logger.debug(
            "The %(role)s has partition %(partition)d, and its store was at offset %(stored)d.", details
        )
        return owned

    def _release(self, partition: int) -> None:
        self._owned.pop(partition, None)
        if disk := self._disks.pop(partition, None):
            with suppress(Damaged):  # Whoever opens it next finds that out, and mends it.
                disk.close()

    def _discard(self) -> None:
        for partition in list(self._disks):
            self._release(partition)
