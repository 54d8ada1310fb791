"""Checking a stored projection against a fresh fold of the ledger."""

import tempfile
from collections import deque
from contextlib import closing
from pathlib import Path

from waylog.errors import UnavailableError
from waylog.processors.projector import Projector
from waylog.projections.store.rocksdb import RocksStore, StoreDamaged
from waylog.projections.views import ScopeView
from waylog.schemas.fields import Value
from waylog.topics.log import Log


class VerifyResult(Value, frozen=True):
    """The result of a check that passed: the stored projection equals a fresh fold of the ledger."""

    offset: int | None
    """The offset of the last ledger record that the projection holds, or None if it holds none."""
    digest: str
    """The hash of the scope's state, on which the two agree."""


def verify(log: Log, home: Path, scope: str) -> VerifyResult:
    """Fold the ledger afresh, and raise `StoreDamaged` unless the scope's stored projection agrees.

    A writer may go on meanwhile, as the store is read as it was at first.
    """
    partition = log.partition_of(scope)
    folder = Projector.folder(home, log, partition)
    if (store := RocksStore.reader(folder)) is None:
        return VerifyResult(None, Projector(log, partition, None).view(scope).digest())
    with closing(store), tempfile.TemporaryDirectory(prefix="waylog-") as scratch:
        deque(store.scan(b"", b"\xff", reverse=False), maxlen=0)  # Reading a block checks its checksum.
        stored = Projector(log, partition, store)
        try:
            with closing(RocksStore.writer(Path(scratch, "fresh"), wait=0)) as fresh_store:
                fresh = Projector(log, partition, fresh_store)
                fresh.catch_up(stored.next_offset)
                expected = _summary(fresh.view(scope))
        except StoreDamaged as damage:
            raise UnavailableError(
                f"Cannot fold the ledger in {scratch}: {damage.cause}. Set TMPDIR to a folder with room."
            ) from damage
        actual = _summary(stored.view(scope))
        if differing := [name for name in expected if actual[name] != expected[name]]:
            raise StoreDamaged(folder, f"it differs from the ledger in its {', '.join(differing)}")
        return VerifyResult(stored.next_offset - 1 if stored.next_offset else None, str(actual["digest"]))


def _summary(view: ScopeView) -> dict[str, object]:
    """Return what is compared of a scope: its digest, all of its history, and its counts."""
    return {"digest": view.digest(), "history": view.full_hash(), **view.counts()}
