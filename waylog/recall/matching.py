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
from waylog.projections.vectors import cosines
from waylog.recall.words import CONTRASTING, Phrase, asked_phrases, said_phrases, words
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


def match(
    query: str, texts: Sequence[str], vectors: Sequence[bytes], embed: Embedder, settings: Settings
) -> dict[str, Match]:
    """The hits among the texts, and the near misses among the nearest of them."""
    query = checked(query)
    if not texts:
        return {}
    ranked = sorted(zip((-cosines(embed([query]), vectors)[0]).tolist(), texts, strict=True))
    nearest = [text for _, text in ranked[:SYNONYM_TEXTS]]
    synonyms = _synonyms(query, nearest, embed, settings.search_synonym)
    wanted = [[{stem, *synonyms.get(stem, ())} for stem in phrase] for phrase in asked_phrases(query)]
    any_way = set().union(*chain.from_iterable(wanted))
    qualities = set(filter(_is_exact, any_way))

    matches = {}
    for rank, (negated, text) in enumerate(ranked):
        cosine = -negated
        said = said_phrases(text)
        stems = frozenset().union(*said)
        found = [_says(said, phrase) for phrase in wanted]
        share = sum(found) / len(found) if found and found[0] else 0  # The first phrase is what is sought.
        is_near = cosine >= settings.search_similar
        # Other words for the same thing. A text with only fewer words, "bus" for "school bus", is not that.
        other_words = stems == any_way or bool(stems - any_way)
        # Several phrases can carry a high cosine between them, whatever the first one names.
        paraphrase = (
            cosine >= settings.search_synonym and qualities <= stems and other_words and len(wanted) < 2
        )
        if share == 1 or (share >= MOST_PHRASES and is_near) or paraphrase:
            matches[text] = Match(True, cosine)
        elif rank < NEAR_MISS_TEXTS and (
            is_near or (wanted and all(_says([stems], each) for each in wanted))
        ):
            matches[text] = Match(False, cosine)
    return matches


def _says(said: list[Phrase], wanted: list[set[str]]) -> bool:
    """One phrase must have all of the words, so "a red wall behind a car" is no red car."""
    return any(all(not phrase.isdisjoint(ways) for ways in wanted) for phrase in said)


def _is_exact(stem: str) -> bool:
    return stem in CONTRASTING or any(map(str.isdigit, stem))


def _synonyms(query: str, texts: Sequence[str], embed: Embedder, floor: float) -> dict[str, set[str]]:
    """For each stem of the query, the stems of the words in these texts that mean the same."""
    asked = [(word, stem) for word, stem in words(query).items() if not _is_exact(stem)]
    known = [(word, stem) for word, stem in words(". ".join(texts)).items() if not _is_exact(stem)][
        :MOST_WORDS
    ]
    vectors = embed([word for word, _ in asked + known])
    synonyms: dict[str, set[str]] = {}
    for row, column in np.argwhere(cosines(vectors[: len(asked)], vectors[len(asked) :]) >= floor):
        synonyms.setdefault(asked[row][1], set()).add(known[column][1])
    return synonyms
