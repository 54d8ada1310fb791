"""the cost of folding a frame as the map grows at equal density"""

import math
import random
import tempfile
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

from benchmarks.timing import medians, seconds, verdict
from waylog.projections.disk import Disk
from waylog.projections.scope import Projection
from waylog.projections.store import Store
from waylog.schemas.events import Label, LabelsSeen, PoseMeasured
from waylog.schemas.fields import DIMENSIONS
from waylog.schemas.ledger import Entry

SIZES = (1_000, 100_000)
LABELS, OBJECTS_A_SITE, METRES_BETWEEN_SITES = 500, 5, 6.0
FRAMES, FRAMES_A_FLUSH = 2000, 250


class Campus:
    """A square lattice of sites, each with its own few labels. Vectors are random: embedding is not timed."""

    def __init__(self, objects: int, disk: Disk) -> None:
        self._chance, self._clock = random.Random(0), count()
        self._store = Store(disk)
        self.projection = Projection(self._store, "campus")
        self.projection.vectors.add({f"label {n}": self._chance.randbytes(DIMENSIONS) for n in range(LABELS)})
        sites = objects // OBJECTS_A_SITE
        self._side = math.ceil(math.sqrt(sites))
        self._labels = [self._chance.sample(range(LABELS), OBJECTS_A_SITE) for _ in range(sites)]
        self._fold(self._visits(range(sites)))

    def seconds_a_frame(self) -> float:
        """A robot drives through neighbouring sites, from a random one on."""
        first = self._chance.randrange(len(self._labels))
        entries = self._visits([(first + step) % len(self._labels) for step in range(FRAMES)])
        return seconds(lambda: self._fold(entries)) / FRAMES

    def _visits(self, sites) -> list[Entry]:
        events = []
        for site in sites:
            time, (y, x) = float(next(self._clock)), divmod(site, self._side)
            labels = tuple(Label(f"label {n}") for n in self._labels[site])
            events.append(PoseMeasured(x * METRES_BETWEEN_SITES, y * METRES_BETWEEN_SITES, time=time))
            events.append(LabelsSeen(labels, time=time, id=str(time)))
        return [Entry(event, None, 0.0) for event in events]

    def _fold(self, entries: list[Entry]) -> None:
        for offset, entry in enumerate(entries, 1):
            self.projection.fold(entry, offset)
            if offset % (2 * FRAMES_A_FLUSH) == 0:
                self._store.flush()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        disks = [stack.enter_context(closing(Disk.writer(Path(folder, str(size)), wait=0))) for size in SIZES]
        maps = [Campus(size, disk) for size, disk in zip(SIZES, disks, strict=True)]
        costs = medians(*(campus.seconds_a_frame for campus in maps), rounds=9)
        for campus, cost in zip(maps, costs, strict=True):
            print(f"  {len(campus.projection.graph):,} objects: {cost * 1e6:.0f} µs a frame, stored")
    verdict("cost at the larger size over the smaller", costs[1] / costs[0], at_most=1.5)
