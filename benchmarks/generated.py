"""The campus: a square lattice of sites with five objects each, and a stand-in for the embedder.

As a program it is `waylog` with that stand-in.
"""

import hashlib
import json
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from unittest import mock

from benchmarks.baseline import Node, PlainGraph
from waylog.schemas.fields import DEFAULT_DIMENSIONS

OBJECTS, ROUNDS = 100_000, 10
OBJECTS_A_SITE, METRES_BETWEEN_SITES = 5, 6.0
START, SECONDS_A_FRAME = 1_700_000_000.0, 2.0
WORDS = ["".join(letters) for letters in product("bdfgklmprtvz", "aiou", "bdgkmpt", "ao", "bkm")]


def embed(texts: Sequence[str]) -> list[bytes]:
    return [hashlib.shake_128(text.encode()).digest(DEFAULT_DIMENSIONS) for text in texts]


def standing_in():
    return mock.patch("waylog.api.wiring.MiniLM", return_value=embed)


class Campus:
    """Each label of two words names two objects, at different sites."""

    def __init__(self, objects: int = OBJECTS) -> None:
        self._chance = random.Random(0)
        pairs = self._chance.sample(range(len(WORDS) ** 2), objects // 2)
        self.labels = [" ".join(WORDS[each] for each in divmod(pair, len(WORDS))) for pair in pairs]
        placed = self.labels + self._chance.sample(self.labels, len(self.labels))
        self.sites = [placed[n : n + OBJECTS_A_SITE] for n in range(0, objects, OBJECTS_A_SITE)]
        self._side, self.time = math.ceil(math.sqrt(len(self.sites))), START

    def position(self, site: int) -> tuple[float, float]:
        return site % self._side * METRES_BETWEEN_SITES, site // self._side * METRES_BETWEEN_SITES

    def frames(self, sites: Iterable[int]) -> Iterator[tuple[float, float, float, list[str]]]:
        for site in sites:
            self.time += SECONDS_A_FRAME
            yield self.time, *self.position(site), self.sites[site]

    def plain(self, rounds: int = ROUNDS) -> PlainGraph:
        """The baseline's graph after so many rounds. Folding them, it would take an hour to get there."""
        graph = PlainGraph(embed)
        vectors = {label: graph.unit(label) for label in self.labels}
        for site, labels in enumerate(self.sites):
            visits = range(site + 1, rounds * len(self.sites) + 1, len(self.sites))
            times = [START + SECONDS_A_FRAME * visit for visit in visits]
            graph.nodes += [Node(each, vectors[each], *self.position(site), 0.0, [*times]) for each in labels]
        return graph

    def write(self, path: Path, rounds: int = ROUNDS) -> Path:
        """A pose, labels and a caption of its own for each visit to a site."""
        with path.open("w") as file:
            for time, x, y, labels in self.frames(list(range(len(self.sites))) * rounds):
                thing, other = self._chance.sample(labels, 2)
                caption = f"A {thing} beside a {other}, in a {' '.join(self._chance.sample(WORDS, 2))}."
                for event in (
                    {"type": "pose", "x": x, "y": y},
                    {"type": "labels", "labels": labels},
                    {"type": "caption", "text": caption},
                ):
                    print(json.dumps({**event, "time": time}), file=file)
        return path


if __name__ == "__main__":
    from waylog.cli import main

    with standing_in():
        main()
