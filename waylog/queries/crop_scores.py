"""How well a crop fits a query, as a standard score: against other words, and against the other crops.

A cosine alone cannot say no. Some words are near to every crop, and some crops to every word.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from waylog.models.image_embedding import COLOURS, ImageEmbedder
from waylog.projections.views import CropsView, cosines, dot_products, to_matrix

Scores = NDArray[np.float64]

SURE_SCORE = 2.75
"""The standard score of a sure match. In a large map it is more, as chance has more crops to choose from."""
ROOM_CROPS = 700
FEW_CROPS = 30
"""With this many crops, their spread counts half as much as it does with very many."""
MAX_ALIKE_SHARE = 0.01
"""The share of the crops that may be of a pictured thing, or of others just like it."""


def crop_cosines(crops: CropsView, vector: bytes) -> Scores:
    """Return the cosine of a vector to each of a scope's crops, by the crop's number."""
    query = to_matrix([vector])
    parts = [dot_products(query, rows)[0] / lengths for rows, lengths in crops.blocks()]
    return np.asarray(np.concatenate(parts) / np.linalg.norm(query))


class CropScores(ABC):
    """How well each of a scope's crops fits one query."""

    def __init__(self, crops: CropsView, vector: bytes) -> None:
        self._crops, self.cosines = crops, crop_cosines(crops, vector)
        self._mean, self._deviation = self.cosines.mean(), max(self.cosines.std(), 1e-6)

    def against_crops(self, numbers: Sequence[int]) -> Scores:
        """Return by how many standard deviations each numbered crop fits better than the scope's others."""
        return np.asarray((self.cosines[numbers] - self._mean) / self._deviation)

    @abstractmethod
    def of(self, numbers: Sequence[int]) -> Scores:
        """Return the score of each numbered crop."""

    @abstractmethod
    def is_sure(self, score: float, number: int) -> bool:
        """Return whether a thing with this score, whose best crop has this number, is what was asked for."""


class TextScores(CropScores):
    """The scores of crops for a text. `colours` are those that the text asks the thing to have."""

    def __init__(self, crops: CropsView, text: str, colours: Sequence[str], model: ImageEmbedder) -> None:
        super().__init__(crops, model.embed_text(text))
        self._references, self._colours = model.references, [COLOURS.index(colour) for colour in colours]

    def of(self, numbers: Sequence[int]) -> Scores:
        """Return each crop's mean of the two standard scores, less what another colour fits it better by."""
        vectors = list(map(self._crops.vector, numbers))
        words, colours = (cosines(vectors, references) for references in self._references)
        deviations = np.maximum(words.std(axis=1), 1e-6)
        against_words = (self.cosines[numbers] - words.mean(axis=1)) / deviations
        if self._colours:
            against_words -= 2 * (colours.max(axis=1) - colours[:, self._colours].max(axis=1)) / deviations
        weight = 0.5 * len(self.cosines) / (len(self.cosines) + FEW_CROPS)
        return np.asarray((1 - weight) * against_words + weight * self.against_crops(numbers))

    def is_sure(self, score: float, number: int) -> bool:
        """The greatest of N chance scores grows as the root of log N, and the threshold with it."""
        return score >= SURE_SCORE * math.sqrt(math.log(max(len(self.cosines), ROOM_CROPS), ROOM_CROPS))


class PictureScores(CropScores):
    """The scores of crops for a picture."""

    def of(self, numbers: Sequence[int]) -> Scores:
        return self.against_crops(numbers)

    def is_sure(self, score: float, number: int) -> bool:
        """The crop must be nearer to the picture than it is to all but a few of the other crops."""
        others = np.delete(crop_cosines(self._crops, self._crops.vector(number)), number)
        if not len(others):
            return False
        return bool(self.cosines[number] > np.quantile(others, 1 - MAX_ALIKE_SHARE, method="lower"))
