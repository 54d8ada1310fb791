"""What has been purged. It is the one thing about a scope that outlives a purge of the scope."""

from typing import NamedTuple

from waylog.projections.store.tables import TableStore
from waylog.schemas.edits import Purge
from waylog.schemas.fields import Ref


class PurgeRecord(NamedTuple):
    purge: Purge
    offset: int

    def covers(self, ref: Ref) -> bool:
        return ref.offset < self.purge.ends.get(f"{ref.topic}/{ref.partition}", 0)


class PurgeTable:
    def __init__(self, store: TableStore, scope: str) -> None:
        self._store, self._scope, self._table = store, scope, store.table("", "purges", list[PurgeRecord])

    @property
    def all(self) -> list[PurgeRecord]:
        return self._table.get(self._scope) or []

    @property
    def of_scope(self) -> PurgeRecord | None:
        """The last purge of everything."""
        return next((each for each in reversed(self.all) if each.purge.frames is None), None)

    def add(self, purge: Purge, offset: int) -> None:
        self._table.put((self._scope,), [*(self.all if purge.frames else ()), PurgeRecord(purge, offset)])
        if purge.frames is None:
            self._store.forget(self._scope)
