"""The one loop that drives any processor over any log, and the order in which it commits."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from waylog.processors.follower import Follower
from waylog.projections.disk import Disk
from waylog.topics.log import Batch, Claim, Interrupted, Log, Offsets

ATTEMPTS = 5

logger = logging.getLogger(__name__)


class Owned(NamedTuple):
    claim: Claim
    processor: Follower
    resume: Offsets


class Loop:
    """One member of a processor's group."""

    def __init__(
        self,
        log: Log,
        home: Path,
        kind: type[Follower],
        make: Callable[[Log, int, Disk], Follower],
        *,
        batch_size: int,
        standby: bool = False,
    ) -> None:
        self._log, self._home, self._kind, self._make = log, home, kind, make
        self._batch_size, self._standby = batch_size, standby
        self._owned: dict[int, Owned] = {}
        self._disks = ExitStack()
        self._failures = 0
        self._subscription = log.subscribe(kind.role, kind.inputs, self._discard, standby=standby)

    def step(self) -> int:
        """Process what has arrived. Returns how many records that was. After an error, close the loop."""
        try:
            batches = self._subscription.poll(self._batch_size)
            for partition, batch in batches.items():
                if batch.records or partition in self._owned:
                    self._process(self._own(partition), batch)
        except Interrupted as error:
            self._failures += 1
            if self._failures >= ATTEMPTS:
                raise
            logger.warning("The %s starts again from its last commit. %s", self._kind.role, error)
            self.close()
            self._subscription = self._log.subscribe(
                self._kind.role, self._kind.inputs, self._discard, standby=self._standby
            )
            return 0
        return sum(len(batch.records) for batch in batches.values())

    def close(self) -> None:
        try:
            self._discard()  # First, so that the next member finds the stores free.
        finally:
            self._subscription.close()

    def _process(self, owned: Owned, batch: Batch) -> None:
        claim, processor, resume = owned
        records = [record for record in batch.records if record.offset >= resume.get(record.topic, 0)]
        # 1. Fold in memory. A crash here leaves no trace.
        outputs, offsets = processor.process(Batch(records, batch.drained))
        if not offsets:
            return
        # 2. Commit the outputs and the input offsets together. If this fails, the fold is discarded.
        written = claim.commit(outputs, offsets)
        # 3. Write the state with its offset. After a crash before this, recovery folds without emitting.
        processor.save(records, written)
        self._failures = 0

    def _own(self, partition: int) -> Owned:
        if partition not in self._owned:
            # The claim comes first: until the last owner is fenced, what is committed can still change.
            claim = self._subscription.claim(partition)
            disk = Disk.writer(self._kind.folder(self._home, self._log, partition), wait=-1)
            self._disks.callback(disk.close)
            processor = self._make(self._log, partition, disk)
            self._owned[partition] = Owned(claim, processor, processor.recover())
        return self._owned[partition]

    def _discard(self) -> None:
        self._owned.clear()
        self._disks.close()
