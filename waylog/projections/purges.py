"""What has been purged. It is the one thing about a scope that outlives a purge of the scope."""

from typing import NamedTuple

from waylog.projections.store import Store
from waylog.schemas.edits import Purge
from waylog.schemas.fields import Ref


class Purged(NamedTuple):
    purge: Purge
    offset: int

    def covers(self, ref: Ref) -> bool:
        return ref.offset < self.purge.ends.get(f"{ref.topic}/{ref.partition}", 0)


class Purges:
    def __init__(self, store: Store, scope: str) -> None:
        self._store, self._scope, self._table = store, scope, store.table("", "purges", list[Purged])

    @property
    def all(self) -> list[Purged]:
        return self._table.get(self._scope) or []

    @property
    def of_scope(self) -> Purged | None:
        """The last purge of everything."""
        return next((each for each in reversed(self.all) if each.purge.frames is None), None)

    def add(self, purge: Purge, offset: int) -> None:
        self._table.put((self._scope,), [*(self.all if purge.frames else ()), Purged(purge, offset)])
        if purge.frames is None:
            self._store.forget(self._scope)
