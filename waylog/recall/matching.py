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
from waylog.recall.words import CONTRASTING, Phrase, asked_phrases, said_phrases, said_stems, words
from waylog.schemas.settings import Settings

MAX_QUERY_LENGTH = 1000
SYNONYM_TEXTS = 30
NEAR_MISS_TEXTS = 100
MOST_WORDS = 300
MOST_PHRASES = 2 / 3


class Match(NamedTuple):
    hit: bool
    cosine: float


def checked(query: str) -> str:
    query = str(query or "").encode(errors="replace").decode().strip()
    if not 0 < len(query) <= MAX_QUERY_LENGTH:
        raise WaylogError(f"Give a text to search for, of at most {MAX_QUERY_LENGTH:,} characters.")
    return query


class Judge:
    """Of texts, for one query. `nearest` are those in which to look for other words for it."""

    def __init__(self, query: str, nearest: Sequence[str], embed: Embedder, settings: Settings) -> None:
        synonyms = _synonyms(query, nearest[:SYNONYM_TEXTS], embed, settings.search_synonym)
        self.wanted = [[{stem, *synonyms.get(stem, ())} for stem in each] for each in asked_phrases(query)]
        """For each word of each phrase, the stems that may stand for it."""
        self._any_way = set().union(*chain.from_iterable(self.wanted))
        self._qualities, self._settings = set(filter(_is_exact, self._any_way)), settings

    def __call__(self, text: str, cosine: float) -> Match | None:
        wanted, said, stems = self.wanted, said_phrases(text), said_stems(text)
        share = sum(_says(said, phrase) for phrase in wanted) / len(wanted) if self._is_sought(said) else 0
        is_near = cosine >= self._settings.search_similar
        if share == 1 or (share >= MOST_PHRASES and is_near) or self._is_paraphrase(stems, cosine):
            return Match(True, cosine)
        if is_near or (wanted and all(_says([stems], each) for each in wanted)):
            return Match(False, cosine)
        return None

    def _is_sought(self, said: list[Phrase]) -> bool:
        return bool(self.wanted) and _says(said, self.wanted[0])

    def _is_paraphrase(self, stems: Phrase, cosine: float) -> bool:
        # Several phrases can carry a high cosine between them, whatever the first one names.
        if cosine < self._settings.search_synonym or len(self.wanted) > 1:
            return False
        # A text with only fewer words, "bus" for "school bus", is not other words for the same thing.
        return self._qualities <= stems and (stems == self._any_way or bool(stems - self._any_way))


def match(
    query: str, texts: Sequence[str], vectors: Sequence[bytes], embed: Embedder, settings: Settings
) -> dict[str, Match]:
    """The hits among the texts, and the near misses among the nearest of them."""
    query = checked(query)
    if not texts:
        return {}
    ranked = sorted(zip((-cosines(embed([query]), vectors)[0]).tolist(), texts, strict=True))
    judge = Judge(query, [text for _, text in ranked], embed, settings)
    judged = ((rank, text, judge(text, -negated)) for rank, (negated, text) in enumerate(ranked))
    return {text: found for rank, text, found in judged if found and (found.hit or rank < NEAR_MISS_TEXTS)}


def _says(said: list[Phrase], wanted: list[set[str]]) -> bool:
    """One phrase must have all of the words, so "a red wall behind a car" is no red car."""
    return any(all(not phrase.isdisjoint(ways) for ways in wanted) for phrase in said)


def _is_exact(stem: str) -> bool:
    return stem in CONTRASTING or any(map(str.isdigit, stem))


def _synonyms(query: str, texts: Sequence[str], embed: Embedder, floor: float) -> dict[str, set[str]]:
    """For each stem of the query, the stems of the words in these texts that mean the same."""
    if not texts:
        return {}
    asked = [(word, stem) for word, stem in words(query).items() if not _is_exact(stem)]
    known = [(word, stem) for word, stem in words(". ".join(texts)).items() if not _is_exact(stem)][
        :MOST_WORDS
    ]
    vectors = embed([word for word, _ in asked + known])
    synonyms: dict[str, set[str]] = {}
    for row, column in np.argwhere(cosines(vectors[: len(asked)], vectors[len(asked) :]) >= floor):
        synonyms.setdefault(asked[row][1], set()).add(known[column][1])
    return synonyms
