"""Counts of changes, by which a reader that keeps a copy of a table tells what to read again."""

import math

from waylog.projections.store.tables import TableStore


class ChangeCounts:
    """How often each part of a table has changed. A part is a run of `size` keys, named by its first.

    The counts follow from the ledger alone, so they hold across batches, restarts and rebuilds.
    """

    def __init__(self, store: TableStore, scope: str, name: str, size: int) -> None:
        self._counts, self._size = store.table(scope, f"changes of {name}", tuple[int, int]), size

    def note(self, key: float, group: str = "") -> None:
        """Count a change to the row with this key."""
        start = int(key // self._size) * self._size
        row = self._counts.get(group, start)
        self._counts.put((group, start), (start, row[1] + 1 if row else 1))

    def between(self, first: float = 0, last: float = math.inf, group: str = "") -> dict[int, int]:
        """Return the count of each part that has changed and holds keys from `first` to `last`."""
        return dict(self._counts.scan((group, first // self._size * self._size), (group, last)))
