"""Each object's sightings, in order of arrival. Those of one batch share a row."""

import math
from collections.abc import Collection, Iterator
from itertools import chain, dropwhile, islice

from waylog.projections.map.sightings import StoredSighting
from waylog.projections.store.tables import TableStore

MAX_RUN = 32
"""The most sightings in a row of the table. Whoever wants one of them must decode them all."""


class SightingTable:
    """The sightings of a scope's nodes, in runs that are keyed by the node and their first number.

    Where a run ends depends on the batches, and nothing that is read from the table does.
    """

    def __init__(self, store: TableStore, scope: str) -> None:
        self._runs = store.archive(scope, "sightings", list[StoredSighting])
        self._newest: dict[int, tuple[int, int]] = {}
        """The key of each node's newest run, which grows at no cost until it is written."""

    def add(self, node: int, stored: StoredSighting) -> None:
        """Give a node a sighting that is newer than all of its others."""
        run = self._runs.unwritten(self._newest.get(node, ()))
        if run and len(run) < MAX_RUN:
            run.append(stored)
        else:
            self._newest[node] = key = node, stored.number
            self._runs.put(key, [stored])

    def oldest_first(self, node: int, start: int = 0) -> Iterator[StoredSighting]:
        """Yield a node's sightings from the number `start` on."""
        return dropwhile(
            lambda stored: stored.number < start, chain.from_iterable(self._between(node, start))
        )

    def newest_first(self, node: int) -> Iterator[StoredSighting]:
        """Yield a node's sightings backwards. The store is not read until the unwritten run is used up."""
        run = self._runs.unwritten(self._newest.get(node, ())) or []
        yield from run[::-1]
        for older in self._runs.scan((node,), (node, run[0].number - 1) if run else None, reverse=True):
            yield from older[::-1]

    def before(self, node: int, stop: int) -> Iterator[StoredSighting]:
        """Yield a node's sightings with numbers below `stop`, backwards."""
        runs = self._runs.scan((node,), (node, stop - 1), reverse=True)
        return (stored for run in runs for stored in run[::-1] if stored.number < stop)

    def change(self, node: int, put: Collection[StoredSighting], removed: Collection[int] = ()) -> None:
        """Store sightings of a node, in place of any with their numbers, and remove the numbered ones."""
        if not (numbers := [*(stored.number for stored in put), *removed]):
            return
        self._newest.pop(node, None)
        kept: dict[int, StoredSighting] = {}
        for run in list(self._between(node, min(numbers), max(numbers))):
            self._runs.put((node, run[0].number), None)
            kept.update((stored.number, stored) for stored in run)
        kept.update((stored.number, stored) for stored in put)
        in_order = (kept[number] for number in sorted(kept.keys() - removed))
        while run := list(islice(in_order, MAX_RUN)):
            self._runs.put((node, run[0].number), run)

    def _between(self, node: int, first: int, last: float = math.inf) -> Iterator[list[StoredSighting]]:
        """Yield the runs that may hold a node's sightings with numbers from `first` to `last`."""
        if first:
            yield from islice(self._runs.scan((node,), (node, first - 1), reverse=True), 1)
        yield from self._runs.scan((node, first), (node, last))
