"""How well a crop fits a query, as a standard score: against other words, and against the other crops.

A cosine alone cannot say no. Some words are near to every crop, and some crops to every word.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from waylog.models.image_embedding import COLOURS, ImageEmbedder
from waylog.projections.views import CropsView, StoredCrop, dot_products, squared_norms, to_matrix

Scores = NDArray[np.float64]

SURE_SCORE, ROOM_CROPS, MIN_CROPS = 2.75, 700, 300
"""The score of a sure match for a text among a room's crops, and the fewest crops that are reckoned with."""
SIMILAR_SCORE = 1.5
"""The least score of a near miss."""
OTHER_COLOUR_COST = 2.0
FEW_CROPS = 30
"""With this many crops, their spread counts half as much as it does with very many."""
SURE_PICTURE_SCORE, COLOUR_COST = 2.5, 0.5
MAX_ALIKE_SHARE = 0.01
"""The share of the crops that may be of a pictured thing, or of others just like it."""


def crop_cosines(crops: CropsView, vector: bytes) -> Scores:
    """Return the cosine of a vector to each of a scope's crops, by the crop's number."""
    query = to_matrix([vector])
    parts = [dot_products(query, rows)[0] / lengths for rows, lengths in crops.blocks()]
    return np.asarray(np.concatenate(parts) / np.linalg.norm(query))


class CropScores(ABC):
    """How well each of a scope's crops fits one query."""

    threshold: float
    """The least score of a sure match."""
    floor = SIMILAR_SCORE
    """The least score of an unsure one."""

    def __init__(self, crops: CropsView, vector: bytes) -> None:
        self._crops, self.cosines = crops, crop_cosines(crops, vector)
        self._mean, self._deviation = self.cosines.mean(), max(self.cosines.std(), 1e-6)

    def against_crops(self, crops: Sequence[StoredCrop]) -> Scores:
        """Return by how many standard deviations each crop fits better than the scope's others."""
        return np.asarray((self.cosines[[crop.number for crop in crops]] - self._mean) / self._deviation)

    @abstractmethod
    def of(self, crops: Sequence[StoredCrop]) -> Scores:
        """Return the score of each crop."""

    def is_sure(self, score: float, number: int) -> bool:
        """Return whether a thing with this score, whose best crop has this number, is what was asked for."""
        return score >= self.threshold


class TextScores(CropScores):
    """The scores of crops for a text. `colours` are those that the text asks the thing to have."""

    def __init__(self, crops: CropsView, text: str, colours: Sequence[str], model: ImageEmbedder) -> None:
        super().__init__(crops, model.embed_text(text))
        self._references = to_matrix([*model.references.words, *model.references.colours])
        self._reference_norms = squared_norms(self._references)
        self._colours = [COLOURS.index(colour) for colour in colours]
        # The greatest of N chance scores grows as the root of log N.
        self.threshold = SURE_SCORE * math.sqrt(math.log(max(len(self.cosines), MIN_CROPS), ROOM_CROPS))

    def of(self, crops: Sequence[StoredCrop]) -> Scores:
        """Return each crop's mean of the two standard scores, less what another colour fits it better by."""
        numbers = [crop.number for crop in crops]
        vectors = to_matrix(list(map(self._crops.vector, numbers)))
        lengths = np.sqrt(squared_norms(vectors)[:, None] * self._reference_norms)
        words, colours = np.hsplit(dot_products(vectors, self._references) / lengths, [-len(COLOURS)])
        deviations = np.maximum(words.std(axis=1), 1e-6)
        against_words = (self.cosines[numbers] - words.mean(axis=1)) / deviations
        if self._colours:
            against_words -= (
                OTHER_COLOUR_COST * (colours.max(axis=1) - colours[:, self._colours].max(axis=1)) / deviations
            )
        weight = 0.5 * len(self.cosines) / (len(self.cosines) + FEW_CROPS)
        return np.asarray((1 - weight) * against_words + weight * self.against_crops(crops))


class BestScores(CropScores):
    """The scores of crops for several wordings of one query. Each crop has the best that any gives it."""

    def __init__(self, wordings: Sequence[CropScores]) -> None:
        self._wordings, self.threshold = wordings, wordings[0].threshold
        # Some words are near to every crop, so only standardised cosines can be ranked together.
        standardised = [(scores.cosines - scores._mean) / scores._deviation for scores in wordings]
        self.cosines, self._mean, self._deviation = np.max(standardised, axis=0), np.float64(0), 1.0

    def of(self, crops: Sequence[StoredCrop]) -> Scores:
        """Return each crop's best score."""
        return np.asarray(np.max([scores.of(crops) for scores in self._wordings], axis=0))


class PictureScores(CropScores):
    """The scores of crops for a picture, given as its vector and its colours."""

    floor = 0.0
    """A thing cannot stand out far if it has a large share of the crops, as in a small scope."""

    def __init__(self, crops: CropsView, vector: bytes, colours: bytes) -> None:
        super().__init__(crops, vector)
        self._colours, self.threshold = colours, SURE_PICTURE_SCORE

    def of(self, crops: Sequence[StoredCrop]) -> Scores:
        """Return each crop's standard score, less a part for its colours, which the model slights."""
        differences = np.array([crop.footprint.colour_difference(self._colours) for crop in crops])
        return np.asarray(self.against_crops(crops) - COLOUR_COST * (differences - 1).clip(-1, 2))

    def is_sure(self, score: float, number: int) -> bool:
        """The crop must also be nearer to the picture than it is to all but a few of the other crops."""
        if score < self.threshold:
            return False
        others = np.delete(crop_cosines(self._crops, self._crops.vector(number)), number)
        return bool(self.cosines[number] > np.quantile(others, 1 - MAX_ALIKE_SHARE, method="lower"))
