"""Each distinct text's vector, and cosines that come out the same on every processor."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from waylog.projections.store import Store
from waylog.schemas.events import ChooseEmbedder

CHUNK = 1024
LONGEST_KEY = 100


def text_key(text: str) -> str:
    """A short text is its own key. A hash is longer than any of those, so the two kinds cannot collide."""
    return text if len(text) <= LONGEST_KEY else hashlib.sha512(text.encode()).hexdigest()


def cosines(rows: Sequence[bytes], columns: Sequence[bytes]) -> NDArray[np.float64]:
    """Sums of 1,024 products of bytes stay under 2**24, so float32 adds them exactly, in any order."""
    result = np.empty((len(rows), len(columns)))
    if not rows:
        return result
    left, left_squares = _matrix(rows)
    for start in range(0, len(columns), CHUNK):
        right, right_squares = _matrix(columns[start : start + CHUNK])
        result[:, start : start + CHUNK] = (left @ right.T) / np.sqrt(left_squares[:, None] * right_squares)
    return result


def _matrix(vectors: Sequence[bytes]) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    matrix = (
        np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), len(vectors[0])).astype(np.float32)
    )
    return matrix, np.einsum("ij,ij->i", matrix, matrix).astype(np.float64)


class Vectors:
    def __init__(self, store: Store, scope: str) -> None:
        self._by_text = store.table(scope, "vectors", bytes)
        self._embedder = store.table(scope, "embedder", ChooseEmbedder)

    def __bool__(self) -> bool:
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
