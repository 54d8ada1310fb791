"""`match` over an index of any size. It gives the same result, and reads only the texts that could count."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, groupby, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waylog.models.embedding import Embedder
from waylog.projections.texts import TextIndex
from waylog.recall.matching import NEAR_MISS_TEXTS, Judge, checked
from waylog.recall.words import spellings
from waylog.schemas.settings import Settings

FIRST_SORTED = 128


class Near(NamedTuple):
    text: str
    cosine: float
    numbers: list[int]


def descending(
    index: TextIndex, cosines: NDArray[np.float64], admits: Callable[[int], bool] = lambda number: True
) -> Iterator[Near]:
    """Each distinct text, the nearest first. Most searches want few, so it sorts a few at a time."""
    numbers, count = np.flatnonzero(cosines > -np.inf), FIRST_SORTED
    while numbers.size:
        values = cosines[numbers]
        is_next = values >= (np.partition(values, -count)[-count] if numbers.size > count else -np.inf)
        pairs = sorted(zip((-values[is_next]).tolist(), numbers[is_next].tolist(), strict=True))
        for negated, tied in groupby(pairs, lambda pair: pair[0]):
            by_text: dict[str, list[int]] = {}
            for _, number in tied:
                if admits(number):
                    by_text.setdefault(index.entry(number).text, []).append(number)
            yield from (Near(text, -negated, by_text[text]) for text in sorted(by_text))
        numbers, count = numbers[~is_next], 8 * count


def saying(index: TextIndex, phrase: list[set[str]]) -> NDArray[np.bool_]:
    """By number, whether the text has each word of the phrase, in one of its ways."""
    found: NDArray[np.bool_] = np.logical_and.reduce([index.saying(spellings(ways)) for ways in phrase])
    return found


class Lookup:
    def __init__(
        self,
        index: TextIndex,
        query: str,
        embed: Embedder,
        settings: Settings,
        span: tuple[float, float] = (-math.inf, math.inf),
        admits: Callable[[int], bool] = lambda number: True,
    ) -> None:
        self._index, self._query, self._admits, self._settings = index, checked(query), admits, settings
        self._cosines = index.cosines(embed([self._query])[0], *span) if len(index) else np.empty(0)
        self.nearest = list(islice(descending(index, self._cosines, admits), NEAR_MISS_TEXTS))
        self._judge = Judge(self._query, [each.text for each in self.nearest], embed, settings)
        self._judged = [self._judge(each.text, each.cosine, rank) for rank, each in enumerate(self.nearest)]

    def hits(self) -> Iterator[Near]:
        """The nearest first."""
        return chain(self._among_nearest(hit=True), self._further_hits())

    def near_misses(self) -> Iterator[Near]:
        return self._among_nearest(hit=False)

    def _among_nearest(self, *, hit: bool) -> Iterator[Near]:
        return (
            each for each, found in zip(self.nearest, self._judged, strict=True) if found and found.hit == hit
        )

    def _further_hits(self) -> Iterator[Near]:
        """Each has every word of the query's first phrase, or else is a paraphrase."""
        if len(self.nearest) < NEAR_MISS_TEXTS:
            return
        could = self._cosines >= self._settings.search_synonym
        for phrase in self._judge.wanted[:1]:
            could |= saying(self._index, phrase)
        could[[number for each in self.nearest for number in each.numbers]] = False
        for each in descending(self._index, np.where(could, self._cosines, -np.inf), self._admits):
            if self._judge(each.text, each.cosine, NEAR_MISS_TEXTS):
                yield each
