"""Each distinct text's vector, and cosines that come out the same on every processor."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence

import numkong
import numpy as np
from numpy.typing import NDArray

from waylog.projections.store.tables import TableStore
from waylog.schemas.events import ChooseEmbedder

MAX_KEY_LENGTH = 100


def text_key(text: str) -> str:
    """A short text is its own key. A hash is longer than any of those, so the two kinds cannot collide."""
    return text if len(text) <= MAX_KEY_LENGTH else hashlib.sha512(text.encode()).hexdigest()


def cosines(rows: Sequence[bytes], columns: Sequence[bytes]) -> NDArray[np.float64]:
    if not (rows and columns):
        return np.empty((len(rows), len(columns)))
    left, right = to_matrix(rows), to_matrix(columns)
    return dot_products(left, right) / np.sqrt(squared_norms(left)[:, None] * squared_norms(right))


def to_matrix(vectors: Sequence[bytes]) -> NDArray[np.int8]:
    return np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)


def dot_products(rows: NDArray[np.int8], columns: NDArray[np.int8]) -> NDArray[np.float64]:
    """They are sums of integers, so they are exact."""
    return np.asarray(numkong.cdist(rows, columns, "dot"))


def squared_norms(vectors: NDArray[np.int8]) -> NDArray[np.float64]:
    return np.asarray(numkong.dot(vectors, vectors), np.float64).reshape(-1)


class VectorTable:
    def __init__(self, store: TableStore, scope: str) -> None:
        self._by_text = store.table(scope, "vectors", bytes)
        self._embedder = store.table(scope, "embedder", ChooseEmbedder)

    def any(self) -> bool:
        """Whether any text has a vector yet."""
        return next(self._by_text.scan(), None) is not None

    @property
    def embedder(self) -> ChooseEmbedder | None:
        """None for the default."""
        return self._embedder.get()

    def choose(self, event: ChooseEmbedder) -> None:
        self._embedder.put((), event)

    def add(self, vectors: Mapping[str, bytes]) -> None:
        for text, vector in vectors.items():
            self._by_text.put((text_key(text),), vector)

    def of(self, texts: Iterable[str]) -> list[bytes]:
        return [self._by_text[text_key(text),] for text in texts]
