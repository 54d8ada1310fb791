"""Text search over an index of any size.

It gives the same result as `match_texts`, and reads only the texts that could count.
"""

import math
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waylog.models.embedding import Embedder
from waylog.projections.views import TextsView
from waylog.projections.words import BUILT_IN, Thesaurus, with_synonyms
from waylog.queries.text_match import NEAR_MISS_TEXTS, SYNONYM_TEXTS, TextMatcher, validate_query
from waylog.schemas.settings import Settings

FIRST_SORT_SIZE = 128


class ScoredText(NamedTuple):
    """A distinct text of an index, its cosine to the query, and the numbers of the entries that have it."""

    text: str
    cosine: float
    numbers: list[int]


def by_descending_cosine(
    index: TextsView, cosines: NDArray[np.float64], admits: Callable[[int], bool] = lambda number: True
) -> Iterator[ScoredText]:
    """Yield each distinct text of an index, the highest cosine first. Minus infinity leaves an entry out.

    Most searches want few, so it sorts a few at a time.
    """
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


def containing_all_words(index: TextsView, phrase: list[set[str]], thesaurus: Thesaurus) -> NDArray[np.bool_]:
    """Return a mask of the index's entries that have a variant of every word of the phrase."""
    masks = [index.containing_stems(with_synonyms(variants, thesaurus)) for variants in phrase]
    return np.asarray(np.logical_and.reduce(masks))


class TextSearch:
    """One query's hits and near misses in an index of labels or captions.

    Only the entries within the time `span` whose numbers `admits` accepts are searched.
    """

    def __init__(
        self,
        index: TextsView,
        query: str,
        embed: Embedder,
        settings: Settings,
        span: tuple[float, float] = (-math.inf, math.inf),
        admits: Callable[[int], bool] = lambda number: True,
        thesaurus: Thesaurus = BUILT_IN,
    ) -> None:
        query, self._index, self._admits = validate_query(query), index, admits
        self._cosines = cosines = index.cosines(embed([query])[0], *span) if len(index) else np.empty(0)
        nearest = islice(by_descending_cosine(index, cosines, admits), SYNONYM_TEXTS)
        self._matcher = TextMatcher(query, [scored.text for scored in nearest], embed, settings, thesaurus)
        # A hit has every word of the first phrase, or is a paraphrase. So has a near miss, or it is near.
        has_words = (
            containing_all_words(index, self._matcher.wanted[0], thesaurus)
            if self._matcher.wanted
            else np.False_
        )
        self._hit_cosines = np.where(has_words | (cosines >= settings.search_synonym), cosines, -np.inf)
        self._min_cosine = cosines[has_words & (cosines > -np.inf)].min(initial=settings.search_similar)

    def hits(self) -> Iterator[ScoredText]:
        """Yield the texts that match the query, by descending cosine."""
        return self._matching(by_descending_cosine(self._index, self._hit_cosines, self._admits), hit=True)

    def near_misses(self) -> Iterator[ScoredText]:
        """Yield the texts that only resemble the query, by descending cosine."""
        above = np.where(self._cosines >= self._min_cosine, self._cosines, -np.inf)
        nearest = islice(by_descending_cosine(self._index, above, self._admits), NEAR_MISS_TEXTS)
        return self._matching(nearest, hit=False)

    def _matching(self, texts: Iterator[ScoredText], *, hit: bool) -> Iterator[ScoredText]:
        """Yield those of the texts that are hits, or else those that are near misses."""
        for scored in texts:
            if (match := self._matcher(scored.text, scored.cosine)) and match.hit == hit:
                yield scored
