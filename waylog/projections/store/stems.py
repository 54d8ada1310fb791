"""English word stems, by which a search matches "chairs" with "chair"."""

import re
import unicodedata
from functools import lru_cache

from snowballstemmer.english_stemmer import EnglishStemmer

WORD = re.compile(r"[^\W_]+")
_MARKS = re.compile(r"[\u0300-\u036f]|['\u2019]s\b")


def normalise_text(text: str) -> str:
    """Return the text in lower case, without accents or possessives."""
    return _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold()))


@lru_cache(maxsize=100_000)
def stem_of(word: str) -> str:
    """Return a lower-case word's stem, by the Snowball English stemmer."""
    if word.removesuffix("s").endswith("ator"):  # An elevator is not elevated, nor a generator general.
        return word.removesuffix("s")
    return str(EnglishStemmer().stemWord(word))  # A stemmer has state, so threads cannot share one.


def stems_in(text: str) -> set[str]:
    """Return the stems of all the words in a text."""
    return set(map(stem_of, WORD.findall(normalise_text(text))))
