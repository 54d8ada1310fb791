"""Each distinct text's vector, and cosines that come out the same on every processor."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numkong
import numpy as np
from numpy.typing import NDArray

from waylog.projections.store.synonyms import SynonymTable
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import ChooseEmbedder

MAX_KEY_LENGTH = 100


def text_key(text: str) -> str:
    """Return a text's key in a table: the text if it is short, or else its hash.

    A hash is longer than any short text, so the two kinds cannot collide.
    """
    return text if len(text) <= MAX_KEY_LENGTH else hashlib.sha512(text.encode()).hexdigest()


def cosines(rows: Sequence[bytes], columns: Sequence[bytes]) -> NDArray[np.float64]:
    """Return the matrix of cosine similarities between two lists of int8 vectors."""
    if not (rows and columns):
        return np.empty((len(rows), len(columns)))
    left, right = to_matrix(rows), to_matrix(columns)
    return dot_products(left, right) / np.sqrt(squared_norms(left)[:, None] * squared_norms(right))


@lru_cache(maxsize=20_000)
def _cosine(a: bytes, b: bytes) -> float:
    return float(cosines([a], [b])[0, 0])


def to_matrix(vectors: Sequence[bytes]) -> NDArray[np.int8]:
    """Stack int8 vectors as the rows of a matrix."""
    return np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)


def dot_products(rows: NDArray[np.int8], columns: NDArray[np.int8]) -> NDArray[np.float64]:
    """Return the dot product of each pair of vectors. They are sums of integers, so they are exact."""
    return np.asarray(numkong.cdist(rows, columns, "dot"))


def squared_norms(vectors: NDArray[np.int8]) -> NDArray[np.float64]:
    """Return the squared length of each row."""
    return np.asarray(numkong.dot(vectors, vectors), np.float64).reshape(-1)


class VectorTable:
    """The embedding vector of each distinct text in a scope, and the embedder that made them."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._by_text = store.table(scope, "vectors", bytes)
        self._embedder = store.table(scope, "embedder", ChooseEmbedder)
        self.synonyms = SynonymTable(store, scope)

    def any(self) -> bool:
        """Return whether any text has a vector yet."""
        return next(self._by_text.scan(), None) is not None

    @property
    def embedder(self) -> ChooseEmbedder | None:
        """The scope's choice of embedder, or None for the default."""
        return self._embedder.get()

    def choose(self, event: ChooseEmbedder) -> None:
        """Record which embedder the scope uses."""
        self._embedder.put((), event)

    def add(self, vectors: Mapping[str, bytes]) -> None:
        """Store vectors, which are given by their texts."""
        for text, vector in vectors.items():
            self._by_text.put((text_key(text),), vector)

    def of(self, texts: Iterable[str]) -> list[bytes]:
        """Return the vectors of these texts, which must all have been added."""
        return [self._by_text[text_key(text),] for text in texts]

    def similarity(self, a: str, b: str) -> float:
        """Return what `similarities` gives for one pair of labels."""
        synonyms = self.synonyms
        if synonyms.groups() and (group := synonyms.group_of(a)) and group is synonyms.group_of(b):
            return 1.0
        return _cosine(self._by_text[text_key(a),], self._by_text[text_key(b),])

    def similarities(self, rows: Sequence[str], columns: Sequence[str]) -> NDArray[np.float64]:
        """Return how alike each pair of labels is: their cosine, or 1 if they are declared synonyms."""
        table = cosines(self.of(rows), self.of(columns))
        for row, group in enumerate(map(self.synonyms.group_of, rows) if self.synonyms.groups() else ()):
            if group:
                table[row, [self.synonyms.group_of(label) is group for label in columns]] = 1.0
        return table
