"""The vectors of a scope's crops, numbered as they arrive and kept in blocks for a quick scan."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from waylog.projections.store.tables import TableStore
from waylog.projections.store.vectors import squared_norms, to_matrix
from waylog.schemas.fields import Value

BLOCK_SIZE = 1024


class ImageModel(Value, frozen=True):
    """The model that has embedded a scope's crops."""

    name: str
    dimensions: int


class CropVectors:
    """The embedding of each crop, and the sighting that it is of. All are by one model."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._model = store.table(scope, "image model", ImageModel)
        self._count = store.table(scope, "crop count", int)
        self._sightings = store.archive(scope, "crop sightings", tuple[str, int])
        self._blocks = store.archive(scope, "crop blocks", tuple[bytes, bytes])
        """Each whole block's vectors, with their lengths."""
        self._tail = store.table(scope, "crop tail", bytes)
        """The vectors after the last whole block."""

    def __len__(self) -> int:
        return self._count.get() or 0

    @property
    def model(self) -> ImageModel | None:
        """The model of the first crop, or None if there is none yet."""
        return self._model.get()

    def conflict(self, model: str, sizes: Iterable[int] = ()) -> str | None:
        """Return why a model's vectors, of these sizes, cannot be stored beside the others, or None."""
        own = self.model
        if own and own.name != model:
            return (
                f"the scope's crops are embedded by {own.name}, "
                f"whose vectors cannot be compared with those of {model}"
            )
        if len(sizes := {*sizes, *([own.dimensions] if own else ())}) > 1:
            return f"the vectors of {model} must have one size, not both {min(sizes)} and {max(sizes)}"
        return None

    def add(self, model: str, vector: bytes, sighting: str, offset: int) -> int:
        """Store the vector of a sighting's crop with its ledger offset, and return the crop's number."""
        if not (number := len(self)):
            self._model.put((), ImageModel(model, len(vector)))
        self._tail.put((number,), vector)
        self._sightings.put((number,), (sighting, offset))
        self._count.put((), number + 1)
        if (number + 1) % BLOCK_SIZE == 0:
            numbers = range(number + 1 - BLOCK_SIZE, number + 1)
            self._blocks.put((number // BLOCK_SIZE,), self._pack(numbers))
            for packed in numbers:
                self._tail.put((packed,), None)
        return number

    def vector(self, number: int) -> bytes:
        """Return the vector of the crop with this number."""
        block, row = divmod(number, BLOCK_SIZE)
        if block == len(self) // BLOCK_SIZE:
            return self._tail[number,]
        vectors, _ = self._blocks[block,]
        size = len(vectors) // BLOCK_SIZE
        return vectors[row * size : (row + 1) * size]

    def sighting(self, number: int) -> str:
        """Return the id of the sighting that a crop is of."""
        return self._sightings[number,][0]

    def offset(self, number: int) -> int:
        """Return the offset of the ledger record that holds a crop."""
        return self._sightings[number,][1]

    def blocks(self) -> Iterator[tuple[NDArray[np.int8], NDArray[np.float32]]]:
        """Yield all the vectors in order, as the rows of matrices, each with the lengths of its rows."""
        whole, rest = divmod(len(self), BLOCK_SIZE)
        for block in range(whole + bool(rest)):
            packed = self._blocks[block,] if block < whole else self._pack(range(len(self))[-rest:])
            lengths = np.frombuffer(packed[1], "<f4")
            yield np.frombuffer(packed[0], np.int8).reshape(len(lengths), -1), lengths

    def _pack(self, numbers: range) -> tuple[bytes, bytes]:
        """Return some vectors of the tail as a block."""
        rows = to_matrix([self._tail[number,] for number in numbers])
        return rows.tobytes(), np.sqrt(squared_norms(rows)).astype("<f4").tobytes()
