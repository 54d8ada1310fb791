"""What has been purged. It is the one thing about a scope that outlives a purge of the scope."""

from typing import NamedTuple

from waylog.projections.store.tables import TableStore
from waylog.schemas.edits import Purge
from waylog.schemas.fields import Ref


class PurgeRecord(NamedTuple):
    """A purge, with its offset in the ledger."""

    purge: Purge
    offset: int

    def covers(self, ref: Ref) -> bool:
        """Return whether the log record at `ref` was written before the purge."""
        return ref.offset < self.purge.ends.get(f"{ref.topic}/{ref.partition}", 0)


class PurgeTable:
    """The purges of one scope. They are stored outside the scope, so that they outlive it."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._store, self._scope, self._table = store, scope, store.table("", "purges", list[PurgeRecord])

    @property
    def all(self) -> list[PurgeRecord]:
        """The scope's purges, oldest first, from the last purge of everything."""
        return self._table.get(self._scope) or []

    @property
    def last_full_purge(self) -> PurgeRecord | None:
        """The last purge of the whole scope, or None."""
        return next((record for record in reversed(self.all) if record.purge.frames is None), None)

    def add(self, purge: Purge, offset: int) -> None:
        """Record a purge. Unless it is of camera frames only, empty the scope's tables too."""
        self._table.put((self._scope,), [*(self.all if purge.frames else ()), PurgeRecord(purge, offset)])
        if purge.frames is None:
            self._store.forget(self._scope)
