"""`match` over an index of any size. It gives the same result, and reads only the texts that could count."""

import math
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waylog.models.embedding import Embedder
from waylog.projections.views import TextsView
from waylog.queries.text_match import NEAR_MISS_TEXTS, SYNONYM_TEXTS, TextMatcher, validate_query
from waylog.queries.words import with_synonyms
from waylog.schemas.settings import Settings

FIRST_SORT_SIZE = 128


class ScoredText(NamedTuple):
    text: str
    cosine: float
    numbers: list[int]


def by_descending_cosine(
    index: TextsView, cosines: NDArray[np.float64], admits: Callable[[int], bool] = lambda number: True
) -> Iterator[ScoredText]:
    """Each distinct text, the nearest first. Most searches want few, so it sorts a few at a time."""
    numbers, count = np.flatnonzero(cosines > -np.inf), FIRST_SORT_SIZE
    while numbers.size:
        values = cosines[numbers]
        is_next = values >= (np.partition(values, -count)[-count] if numbers.size > count else -np.inf)
        pairs = sorted(zip((-values[is_next]).tolist(), numbers[is_next].tolist(), strict=True))
        for negated, tied in groupby(pairs, lambda pair: pair[0]):
            by_text: dict[str, list[int]] = {}
            for _, number in tied:
                if admits(number):
                    by_text.setdefault(index.entry(number).text, []).append(number)
            yield from (ScoredText(text, -negated, by_text[text]) for text in sorted(by_text))
        numbers, count = numbers[~is_next], 8 * count


def containing_phrase(index: TextsView, phrase: list[set[str]]) -> NDArray[np.bool_]:
    """By number, whether the text has each word of the phrase, in one of its ways."""
    found: NDArray[np.bool_] = np.logical_and.reduce(
        [index.containing_stems(with_synonyms(ways)) for ways in phrase]
    )
    return found


class TextSearch:
    def __init__(
        self,
        index: TextsView,
        query: str,
        embed: Embedder,
        settings: Settings,
        span: tuple[float, float] = (-math.inf, math.inf),
        admits: Callable[[int], bool] = lambda number: True,
    ) -> None:
        query, self._index, self._admits = validate_query(query), index, admits
        self._cosines = cosines = index.cosines(embed([query])[0], *span) if len(index) else np.empty(0)
        nearest = islice(by_descending_cosine(index, cosines, admits), SYNONYM_TEXTS)
        self._judge = TextMatcher(query, [each.text for each in nearest], embed, settings)
        # A hit has every word of the first phrase, or is a paraphrase. So has a near miss, or it is near.
        worded = containing_phrase(index, self._judge.wanted[0]) if self._judge.wanted else np.False_
        self._could_hit = np.where(worded | (cosines >= settings.search_synonym), cosines, -np.inf)
        self._floor = cosines[worded & (cosines > -np.inf)].min(initial=settings.search_similar)

    def hits(self) -> Iterator[ScoredText]:
        """The nearest first."""
        could = by_descending_cosine(self._index, self._could_hit, self._admits)
        return (each for each in could if (found := self._judge(each.text, each.cosine)) and found.hit)

    def near_misses(self) -> Iterator[ScoredText]:
        above = np.where(self._cosines >= self._floor, self._cosines, -np.inf)
        could = islice(by_descending_cosine(self._index, above, self._admits), NEAR_MISS_TEXTS)
        return (each for each in could if (found := self._judge(each.text, each.cosine)) and not found.hit)
