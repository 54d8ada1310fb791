"""Which texts answer a query, which only resemble it, and which have nothing to do with it.

No floor on the cosine can tell these apart: "fire hydrant" is nearer to "fire extinguisher" than a long
label is to a word inside it. So a text is a hit when it says what the query says, phrase by phrase.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from waylog.errors import WaylogError
from waylog.models.embedding import Embedder
from waylog.projections.views import cosines
from waylog.queries.words import (
    EXACT_MATCH_STEMS,
    Phrase,
    content_words,
    query_phrases,
    text_phrases,
    text_stems,
)
from waylog.schemas.settings import Settings

MAX_QUERY_LENGTH = 1000
SYNONYM_TEXTS = 30
NEAR_MISS_TEXTS = 100
MAX_SYNONYM_WORDS = 300
MIN_PHRASE_SHARE = 2 / 3


class TextMatch(NamedTuple):
    hit: bool
    cosine: float


def validate_query(query: str) -> str:
    query = str(query or "").encode(errors="replace").decode().strip()
    if not 0 < len(query) <= MAX_QUERY_LENGTH:
        raise WaylogError(f"Give a text to search for, of at most {MAX_QUERY_LENGTH:,} characters.")
    return query


class TextMatcher:
    """Of texts, for one query. `nearest` are those in which to look for other words for it."""

    def __init__(self, query: str, nearest: Sequence[str], embed: Embedder, settings: Settings) -> None:
        synonyms = _synonyms(query, nearest[:SYNONYM_TEXTS], embed, settings.search_synonym)
        self.wanted = [[{stem, *synonyms.get(stem, ())} for stem in each] for each in query_phrases(query)]
        """For each word of each phrase, the stems that may stand for it."""
        self._any_way = set().union(*chain.from_iterable(self.wanted))
        self._qualities, self._settings = set(filter(_needs_exact_match, self._any_way)), settings

    def __call__(self, text: str, cosine: float) -> TextMatch | None:
        wanted, said, stems = self.wanted, text_phrases(text), text_stems(text)
        share = (
            sum(_contains_phrase(said, phrase) for phrase in wanted) / len(wanted)
            if self._is_sought(said)
            else 0
        )
        is_near = cosine >= self._settings.search_similar
        if share == 1 or (share >= MIN_PHRASE_SHARE and is_near) or self._is_paraphrase(stems, cosine):
            return TextMatch(True, cosine)
        if is_near or (wanted and all(_contains_phrase([stems], each) for each in wanted)):
            return TextMatch(False, cosine)
        return None

    def _is_sought(self, said: list[Phrase]) -> bool:
        return bool(self.wanted) and _contains_phrase(said, self.wanted[0])

    def _is_paraphrase(self, stems: Phrase, cosine: float) -> bool:
        # Several phrases can carry a high cosine between them, whatever the first one names.
        if cosine < self._settings.search_synonym or len(self.wanted) > 1:
            return False
        # A text with only fewer words, "bus" for "school bus", is not other words for the same thing.
        return self._qualities <= stems and (stems == self._any_way or bool(stems - self._any_way))


def match_texts(
    query: str, texts: Sequence[str], vectors: Sequence[bytes], embed: Embedder, settings: Settings
) -> dict[str, TextMatch]:
    """The hits among the texts, and the near misses among the nearest of them."""
    query = validate_query(query)
    if not texts:
        return {}
    ranked = sorted(zip((-cosines(embed([query]), vectors)[0]).tolist(), texts, strict=True))
    judge = TextMatcher(query, [text for _, text in ranked], embed, settings)
    judged = ((rank, text, judge(text, -negated)) for rank, (negated, text) in enumerate(ranked))
    return {text: found for rank, text, found in judged if found and (found.hit or rank < NEAR_MISS_TEXTS)}


def _contains_phrase(said: list[Phrase], wanted: list[set[str]]) -> bool:
    """One phrase must have all of the words, so "a red wall behind a car" is no red car."""
    return any(all(not phrase.isdisjoint(ways) for ways in wanted) for phrase in said)


def _needs_exact_match(stem: str) -> bool:
    return stem in EXACT_MATCH_STEMS or any(map(str.isdigit, stem))


def _synonyms(query: str, texts: Sequence[str], embed: Embedder, floor: float) -> dict[str, set[str]]:
    """For each stem of the query, the stems of the words in these texts that mean the same."""
    if not texts:
        return {}
    asked = [(word, stem) for word, stem in content_words(query).items() if not _needs_exact_match(stem)]
    known = [
        (word, stem) for word, stem in content_words(". ".join(texts)).items() if not _needs_exact_match(stem)
    ][:MAX_SYNONYM_WORDS]
    vectors = embed([word for word, _ in asked + known])
    synonyms: dict[str, set[str]] = {}
    for row, column in np.argwhere(cosines(vectors[: len(asked)], vectors[len(asked) :]) >= floor):
        synonyms.setdefault(asked[row][1], set()).add(known[column][1])
    return synonyms
