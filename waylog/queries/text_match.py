"""Which texts answer a query, which only resemble it, and which have nothing to do with it.

No floor on the cosine can tell these apart: "fire hydrant" is nearer to "fire extinguisher" than a long
label is to a word inside it. So a text is a hit when it says what the query says, phrase by phrase.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from waylog.errors import InvalidInputError
from waylog.models.embedding import Embedder
from waylog.projections import words
from waylog.projections.views import cosines
from waylog.projections.words import BUILT_IN, Thesaurus
from waylog.schemas.settings import Settings

MAX_QUERY_LENGTH = 1000
SYNONYM_TEXTS = 30
"""How many of the texts nearest to a query are searched for synonyms of its words."""
NEAR_MISS_TEXTS = 100
"""How many of the texts nearest to a query may be near misses."""
MAX_SYNONYM_WORDS = 300
MIN_PHRASE_SHARE = 2 / 3
"""The share of a query's phrases that make a text a hit, if it is also close in meaning."""


class TextMatch(NamedTuple):
    """How a text matches a query: as a hit, or else as a near miss, and with what cosine."""

    hit: bool
    cosine: float


def validate_query(query: str) -> str:
    """Return a search text stripped and made valid Unicode. Raise if it is empty or too long."""
    query = str(query or "").encode(errors="replace").decode().strip()
    if not 0 < len(query) <= MAX_QUERY_LENGTH:
        raise InvalidInputError(f"Give a text to search for, of at most {MAX_QUERY_LENGTH:,} characters.")
    return query


class TextMatcher:
    """A classifier of texts as hits or near misses for one query.

    `nearest` are the texts closest to the query in meaning, in which synonyms of its words are sought.
    """

    def __init__(
        self, query: str, nearest: Sequence[str], embed: Embedder, settings: Settings, thesaurus: Thesaurus
    ) -> None:
        synonyms = _synonyms(query, nearest[:SYNONYM_TEXTS], embed, settings.search_synonym, thesaurus)
        phrases, self._thesaurus = words.query_phrases(query, thesaurus), thesaurus
        self.wanted = [[{stem, *synonyms.get(stem, ())} for stem in phrase] for phrase in phrases]
        """For each word of each phrase of the query, the stems that may stand for it."""
        self._all_stems = set().union(*chain.from_iterable(self.wanted))
        self._exact_stems, self._settings = set(filter(_needs_exact_match, self._all_stems)), settings

    def __call__(self, text: str, cosine: float) -> TextMatch | None:
        """Classify a text, given its cosine to the query. Return None if it is unrelated."""
        phrases, stems = words.text_phrases(text, self._thesaurus), words.text_stems(text, self._thesaurus)
        wanted, share = self.wanted, 0.0
        if wanted and _contains_phrase(phrases, wanted[0]):  # The first phrase names what is sought.
            share = sum(_contains_phrase(phrases, phrase) for phrase in wanted) / len(wanted)
        is_near = cosine >= self._settings.search_similar
        if share == 1 or (share >= MIN_PHRASE_SHARE and is_near) or self._is_paraphrase(stems, cosine):
            return TextMatch(True, cosine)
        if is_near or (wanted and all(_contains_phrase([stems], phrase) for phrase in wanted)):
            return TextMatch(False, cosine)
        return None

    def _is_paraphrase(self, stems: words.Phrase, cosine: float) -> bool:
        """Return whether a text says a one-phrase query in other words, with its colours and numbers."""
        # Several phrases can carry a high cosine between them, whatever the first one names.
        if cosine < self._settings.search_synonym or len(self.wanted) > 1:
            return False
        # A text with only fewer words, "bus" for "school bus", is not other words for the same thing.
        return self._exact_stems <= stems and (stems == self._all_stems or bool(stems - self._all_stems))


def match_texts(
    query: str,
    texts: Sequence[str],
    vectors: Sequence[bytes],
    embed: Embedder,
    settings: Settings,
    thesaurus: Thesaurus = BUILT_IN,
) -> dict[str, TextMatch]:
    """Return the texts that are hits for a query, and the near misses among the nearest of them."""
    query = validate_query(query)
    if not texts:
        return {}
    ranked = sorted(zip((-cosines(embed([query]), vectors)[0]).tolist(), texts, strict=True))
    matcher = TextMatcher(query, [text for _, text in ranked], embed, settings, thesaurus)
    matches = ((rank, text, matcher(text, -negated)) for rank, (negated, text) in enumerate(ranked))
    return {text: match for rank, text, match in matches if match and (match.hit or rank < NEAR_MISS_TEXTS)}


def _contains_phrase(phrases: list[words.Phrase], wanted: list[set[str]]) -> bool:
    """Return whether one of the phrases has a variant of every wanted word.

    One phrase must have them all, so "a red wall behind a car" is no red car.
    """
    return any(all(not phrase.isdisjoint(variants) for variants in wanted) for phrase in phrases)


def _needs_exact_match(stem: str) -> bool:
    """Return whether a stem, such as a colour or a number, matches only itself and has no synonyms."""
    return stem in words.EXACT_MATCH_STEMS or any(map(str.isdigit, stem))


def _replaceable_words(text: str, thesaurus: Thesaurus) -> list[tuple[str, str]]:
    """Return the content words of a text that may have synonyms, each with its stem."""
    stems = words.content_words(text, thesaurus)
    return [(word, stem) for word, stem in stems.items() if not _needs_exact_match(stem)]


def _synonyms(
    query: str, texts: Sequence[str], embed: Embedder, min_cosine: float, thesaurus: Thesaurus
) -> dict[str, set[str]]:
    """Return, for each stem of the query, the stems of the words in these texts that mean the same."""
    if not texts:
        return {}
    asked = _replaceable_words(query, thesaurus)
    known = _replaceable_words(". ".join(texts), thesaurus)[:MAX_SYNONYM_WORDS]
    vectors = embed([word for word, _ in asked + known])
    synonyms: dict[str, set[str]] = {}
    for row, column in np.argwhere(cosines(vectors[: len(asked)], vectors[len(asked) :]) >= min_cosine):
        synonyms.setdefault(asked[row][1], set()).add(known[column][1])
    return synonyms
