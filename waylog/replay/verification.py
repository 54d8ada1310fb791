"""Checking a stored projection against a fresh fold of the ledger."""

import tempfile
from collections import deque
from contextlib import closing
from pathlib import Path

from waylog.errors import WaylogError
from waylog.processors.projector import Projector
from waylog.projections.store.rocksdb import RocksStore, StoreDamaged
from waylog.projections.views import ScopeView
from waylog.schemas.fields import Value
from waylog.topics.log import Log


class VerifyResult(Value, frozen=True):
    offset: int | None
    """Of the last ledger record that the projection holds. None if it holds none."""
    digest: str


def verify(log: Log, home: Path, scope: str) -> VerifyResult:
    """Raises unless the two agree. A writer may go on meanwhile, as the store is read as it was at first."""
    partition = log.partition_of(scope)
    folder = Projector.folder(home, log, partition)
    if (disk := RocksStore.reader(folder)) is None:
        return VerifyResult(None, Projector(log, partition, None).view(scope).digest())
    with closing(disk), tempfile.TemporaryDirectory(prefix="waylog-") as scratch:
        deque(disk.scan(b"", b"\xff", reverse=False), maxlen=0)  # Reading a block checks its checksum.
        stored = Projector(log, partition, disk)
        try:
            with closing(RocksStore.writer(Path(scratch, "fresh"), wait=0)) as fresh_disk:
                fresh = Projector(log, partition, fresh_disk)
                fresh.catch_up(stored.next_offset)
                expected = _summary(fresh.view(scope))
        except StoreDamaged as damage:
            raise WaylogError(
                f"Cannot fold the ledger in {scratch}: {damage.cause}. Set TMPDIR to a folder with room."
            ) from damage
        found = _summary(stored.view(scope))
        if differing := [name for name in expected if found[name] != expected[name]]:
            raise StoreDamaged(folder, f"it differs from the ledger in its {', '.join(differing)}")
        return VerifyResult(stored.next_offset - 1 if stored.next_offset else None, str(found["digest"]))


def _summary(view: ScopeView) -> dict[str, object]:
    return {"digest": view.digest(), **view.counts()}
