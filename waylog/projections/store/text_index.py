"""Numbered texts in blocks, so that a search reads a few large rows and not one for each text."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waylog.projections.store.stems import stems_in
from waylog.projections.store.tables import TableStore
from waylog.projections.store.vectors import VectorTable, dot_products, squared_norms, to_matrix

BLOCK_SIZE = 1024


class TimedText(NamedTuple):
    """A label or a caption, with the time by which a search can filter it."""

    text: str
    time: float


class TextBlocks:
    """The tables that hold the times, vectors and word stems of texts, `BLOCK_SIZE` texts to a row."""

    def __init__(self, store: TableStore, scope: str, name: str) -> None:
        self.times = store.table(scope, f"{name} times", bytes)
        self.vectors = store.archive(scope, f"{name} vectors", tuple[bytes, bytes])
        """Each block's vectors, with their squared lengths."""
        self.by_stem = store.archive(scope, f"{name} by stem", list[int])

    def write(self, block: int, entries: list[TimedText], vectors: VectorTable) -> None:
        """Store the times, vectors and word stems of one block of texts."""
        rows = to_matrix(vectors.of(entry.text for entry in entries))
        self.times.put((block,), np.array([entry.time for entry in entries], "<f8").tobytes())
        self.vectors.put((block,), (rows.tobytes(), squared_norms(rows).astype("<f8").tobytes()))
        by_stem = defaultdict(list)
        for number, entry in enumerate(entries, block * BLOCK_SIZE):
            for stem in stems_in(entry.text):
                by_stem[stem].append(number)
        for stem, numbers in by_stem.items():
            self.by_stem.put((stem, block), numbers)


class TextIndex:
    """A search index over numbered texts, by embedding vector and by word stem.

    Its owner keeps the texts, and gives each by its number through `entry`. Only whole blocks are stored.
    """

    def __init__(self, store: TableStore, scope: str, name: str, entry: Callable[[int], TimedText]) -> None:
        self.entry, self._vectors = entry, VectorTable(store, scope)
        self._count, self._stored = store.table(scope, f"{name} count", int), TextBlocks(store, scope, name)
        self._tail = 0, TextBlocks(TableStore(), "", "")

    def __len__(self) -> int:
        return self._count.get() or 0

    def grow(self) -> None:
        """Count one more of the owner's texts, and store its block if that is now full."""
        self._count.put((), count := len(self) + 1)
        if count % BLOCK_SIZE == 0:
            self._write(self._stored, count // BLOCK_SIZE - 1)

    def cosines(
        self, vector: bytes, since: float = -math.inf, until: float = math.inf
    ) -> NDArray[np.float64]:
        """Return each text's cosine similarity to a vector, indexed by the text's number.

        A text from outside the time range gets minus infinity.
        """
        query, has_time_limit = to_matrix([vector]), since > -math.inf or until < math.inf
        dots, lengths = np.full(len(self), -np.inf), np.ones(len(self))
        for block, start in enumerate(range(0, len(self), BLOCK_SIZE)):
            part = slice(start, start + BLOCK_SIZE)
            blocks = self._stored if part.stop <= len(dots) else self._tail_block()
            if has_time_limit:
                times = np.frombuffer(blocks.times[block,], "<f8")
                if (outside := (times < since) | (until < times)).all():
                    continue
            vectors, block_lengths = blocks.vectors[block,]
            dots[part] = dot_products(query, np.frombuffer(vectors, np.int8).reshape(-1, len(vector)))[0]
            lengths[part] = np.frombuffer(block_lengths, "<f8")
            if has_time_limit:
                dots[part][outside] = -np.inf
        lengths *= squared_norms(query)
        dots /= np.sqrt(lengths, out=lengths)
        return dots

    def containing_stems(self, stems: Iterable[str]) -> NDArray[np.bool_]:
        """Return a mask, indexed by number, of the texts that have a word with one of the stems."""
        found = np.zeros(len(self), bool)
        for stem in stems:
            for blocks in (self._stored, self._tail_block()):
                found[list(chain.from_iterable(blocks.by_stem.scan((stem,))))] = True
        return found

    def _tail_block(self) -> TextBlocks:
        """Return an in-memory block of the texts after the last whole block."""
        if self._tail[0] != len(self):
            self._tail = len(self), TextBlocks(TableStore(), "", "")
            if len(self) % BLOCK_SIZE:
                self._write(self._tail[1], len(self) // BLOCK_SIZE)
        return self._tail[1]

    def _write(self, blocks: TextBlocks, block: int) -> None:
        """Fetch one block's texts from the owner, and write them to `blocks`."""
        numbers = range(len(self))[block * BLOCK_SIZE :][:BLOCK_SIZE]
        blocks.write(block, [self.entry(number) for number in numbers], self._vectors)
