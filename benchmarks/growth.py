"""the cost of a frame, of a search in the past, of review and of disk, as a map and its history grow"""

import json
import random
import tempfile
from collections.abc import Iterable
from functools import partial
from itertools import count, repeat
from pathlib import Path

from benchmarks.generated import OBJECTS, OBJECTS_A_SITE, Campus, embed, standing_in
from benchmarks.patrol import kilobytes, opened
from benchmarks.timing import medians, processor_seconds, verdict
from waylog.projections.fold import Projection
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import Label, LabelsSeen, PoseMeasured
from waylog.schemas.ledger import Entry

SMALL, FRAMES, PLAIN_FRAMES, SIGHTINGS = 1_000, 1000, 10, 1_000_000
NEW_GROUND_FRAMES, SHELF_THINGS = (4_000, 40_000), (100, 400)


class Folded:
    def __init__(self, objects: int, store: TableStore | None = None) -> None:
        self.campus, self._chance, self._offsets = Campus(objects), random.Random(0), count()
        self.projection = Projection(store or TableStore(), "campus")
        self.projection.vectors.add(dict(zip(self.campus.labels, embed(self.campus.labels), strict=True)))
        self.seconds_a_frame(range(len(self.campus.sites)))

    def route(self, frames: int) -> list[int]:
        """Through neighbouring sites, from a random one on."""
        first = self._chance.randrange(sites := len(self.campus.sites))
        return [(first + step) % sites for step in range(frames)]

    def seconds_a_frame(self, sites: Iterable[int]) -> float:
        """A frame is two records: its pose, and its labels."""
        entries = [
            Entry(event, None, 0.0)
            for time, x, y, labels in self.campus.frames(sites)
            for event in (
                PoseMeasured(x, y, time=time),
                LabelsSeen(tuple(map(Label, labels)), time=time, id=str(time)),
            )
        ]

        def fold() -> None:
            for entry, offset in zip(entries, self._offsets, strict=False):
                self.projection.fold(entry, offset)

        return 2 * processor_seconds(fold) / len(entries)


def by_map() -> None:
    small, large = Folded(SMALL), Folded(OBJECTS)
    plain = large.campus.plain(rounds=1)

    def baseline() -> float:
        frames = [
            (time, x, y, 0.0, labels) for time, x, y, labels in large.campus.frames(large.route(PLAIN_FRAMES))
        ]
        return processor_seconds(lambda: [plain.add_frame(*frame) for frame in frames]) / PLAIN_FRAMES

    ours = (lambda each=each: each.seconds_a_frame(each.route(FRAMES)) for each in (small, large))
    at_small, at_large, theirs = medians(*ours, baseline, rounds=9)
    for each, cost in ((small, at_small), (large, at_large)):
        print(f"  {len(each.projection.map.graph):,} objects: {cost * 1e6:.0f} µs a frame")
    print(f"  baseline, {len(plain.nodes):,} objects: {theirs * 1e6:,.0f} µs a frame")
    verdict("times faster than the baseline", theirs / at_large, at_least=300)
    verdict("cost at the larger size over the smaller", at_large / at_small, at_most=1.5)


def by_history() -> None:
    """One site, with one object."""
    new, old = Folded(2 * OBJECTS_A_SITE), Folded(2 * OBJECTS_A_SITE)
    for each in (new, old):
        del each.campus.sites[0][1:]
    for _ in range(SIGHTINGS // FRAMES):
        old.seconds_a_frame(repeat(0, FRAMES))
    costs = medians(
        *(lambda each=each: each.seconds_a_frame(repeat(0, 100)) for each in (new, old)), rounds=9
    )
    sightings = old.projection.map.graph.node(0).state.sightings
    print(f"  a new object: {costs[0] * 1e6:.0f} µs a sighting; at {sightings:,}: {costs[1] * 1e6:.0f} µs")
    verdict("cost of a sighting of the old over the new", costs[1] / costs[0], at_most=1.1)


def on_new_ground(frames: tuple[int, int] = NEW_GROUND_FRAMES) -> None:
    """Frames of five bare labels, each at a site of its own."""
    sizes, searches = [], []
    with tempfile.TemporaryDirectory() as folder, standing_in():
        for number in frames:
            campus, home = Campus(number * OBJECTS_A_SITE), Path(folder, str(number))
            with (path := Path(folder, "ground.jsonl")).open("w") as file:
                for time, x, y, labels in campus.frames(range(number)):
                    print(json.dumps({"type": "pose", "time": time, "x": x, "y": y}), file=file)
                    print(json.dumps({"type": "labels", "time": time, "labels": labels}), file=file)
            with opened(home) as memory:
                memory.ingest(path)
                search = partial(memory.at(campus.time - 60).near, 0, 0)
                searches += medians(partial(processor_seconds, search), rounds=5)
            sizes.append(kilobytes(home))
            print(f"  {number:,} frames on new ground: {sizes[-1] / 1000:.1f} MB", end="; ")
            print(f"a search a minute in the past: {1000 * searches[-1]:.1f} ms")
    verdict("disk of the longer over the shorter", sizes[1] / sizes[0], at_most=12)
    verdict("a search in the past, in the larger over the smaller", searches[1] / searches[0], at_most=5)


def on_a_shelf() -> None:
    """Books 4 cm apart, in rows of 20, of which each of ten frames shows nine in ten."""
    chance = random.Random(0)
    for things in SHELF_THINGS:
        books = [
            {"text": "book", "position": [2, 0.04 * (n % 20), 0.04 * (n // 20)], "size": 0.03}
            for n in range(things)
        ]
        with tempfile.TemporaryDirectory() as folder, standing_in(), opened(Path(folder)) as memory:
            for time in range(10):
                seen = [book for book in books if not time or chance.random() < 0.9]
                memory.append(
                    {"type": "pose", "time": time, "x": 0, "y": 0},
                    {"type": "labels", "time": time, "labels": seen},
                )
            print(f"  review of a shelf of {things} books: {1000 * processor_seconds(memory.review):.0f} ms")


def main() -> None:
    by_map()
    by_history()
    on_new_ground()
    on_a_shelf()
