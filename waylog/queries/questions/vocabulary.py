"""What a scope has words for, by which the parser tells names from grammar, and typos from other things."""

import re
import string
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from waylog.projections.views import WORD, ScopeView, normalise_text, stem_of
from waylog.projections.words import Phrase, query_phrases
from waylog.queries.questions.lexicon import PATTERNS, keywords
from waylog.schemas.records import Place

MIN_TYPO_LENGTH, MAX_TYPO_LENGTH = 4, 24
TEXTS_READ = 200


class Vocabulary:
    """The names of a scope's places, and the words of its labels. `is_word` tells English from a typo."""

    def __init__(self, view: ScopeView, is_word: Callable[[str], bool]) -> None:
        self._view, self._is_word, self.places = view, is_word, list(view.map.places())
        self.robots = {name.lower() for name in view.poses.robots()}

    def place(self, text: str, *, partly: bool = True) -> Place | None:
        """Return the place that a text names: in full, or `partly` by words that only its name has."""
        if not (words := _stems(text)):
            return None
        if named := [place for place, name in self._place_names if name == words]:
            return named[0]
        if not partly or self.has_label(text):
            return None
        words -= {"room", "area"}
        named = [place for place, name in self._place_names if words and words <= name]
        return named[0] if len(named) == 1 else None

    def means_any_place(self, text: str) -> bool:
        """Return whether a text is a word such as "rooms", which stands for all the named places."""
        return bool(self.places and re.fullmatch(f"(named )?{PATTERNS['ROOM']}s?", text))

    def has_label(self, text: str) -> bool:
        """Return whether some label has every word of a text."""
        return bool(self._labels_with(text).any())

    def labels_with(self, text: str) -> Iterator[str]:
        """Yield some of the labels that have every word of a text."""
        labels = self._view.map.labels
        return (
            labels.entry(int(entry)).text for entry in np.flatnonzero(self._labels_with(text))[:TEXTS_READ]
        )

    def knows(self, word: str) -> bool:
        """Return whether a place's name, a label or a caption has a word."""
        in_captions = self._view.captions.texts.containing_stems([stem_of(word)])
        is_of_a_place = word in self._place_words or self.place(word) or self.means_any_place(word)
        return bool(is_of_a_place or self.has_label(word) or in_captions.any())

    def joined(self, name: str) -> str:
        """Return a name with two words as one, if only that is known: "toolbox" for "tool box"."""
        for first, second in pairwise(re.split("[ -]", name)) if not self.has_label(name) else ():
            if min(len(first), len(second)) > 2 and self.knows(first + second):
                return name.replace(f"{first} {second}", first + second).replace(f"{first}-", first)
        return name

    def corrected(self, word: str) -> str:
        """Return the one known word that is a slip of one key from an unknown word, or else that word."""
        is_plain = word.isascii() and word.isalpha() and MIN_TYPO_LENGTH <= len(word) <= MAX_TYPO_LENGTH
        if not is_plain or word in keywords() or self._is_word(word) or self._is_word(word.removesuffix("s")):
            return word
        if self.knows(word):
            return word
        slips, labels = set(_slips(word)), self._view.map.labels
        entries = np.flatnonzero(labels.containing_stems(set(map(stem_of, slips))))[:TEXTS_READ]
        in_labels = {
            word for entry in entries for word in WORD.findall(normalise_text(labels.entry(int(entry)).text))
        }
        names = self._place_words | in_labels
        options = (
            slips & names
            or slips & {f"{name}s" for name in names}
            or set(filter(self._is_word, slips & keywords()))
        )
        # A letter that is left out, doubled or swapped is likelier than another letter in its place.
        options = {one for one in options if len(one) != len(word) or set(one) == set(word)} or options
        return options.pop() if len(options) == 1 else word

    def _labels_with(self, text: str) -> NDArray[np.bool_]:
        labels = self._view.map.labels
        masks = [labels.containing_stems([stem_of(word)]) for word in WORD.findall(normalise_text(text))]
        return np.asarray(np.logical_and.reduce(masks) if masks else [], bool)

    @cached_property
    def _place_words(self) -> set[str]:
        return {word for place in self.places for word in WORD.findall(normalise_text(place.name))}

    @cached_property
    def _place_names(self) -> list[tuple[Place, Phrase]]:
        return [(place, _stems(place.name)) for place in self.places]


def _stems(text: str) -> Phrase:
    """Return a name's stems. One that is a single letter, as in "ward a", counts."""
    return frozenset().union(*query_phrases(text), text.lower().split()[-1:] if text[-2:-1] == " " else ())


def _slips(word: str) -> Iterator[str]:
    """Yield the words that differ from one by a letter left out, added, changed or swapped."""
    for start, end in ((word[:cut], word[cut:]) for cut in range(len(word) + 1)):
        yield from (start + end[1:], start + end[1:2] + end[:1] + end[2:])
        for letter in string.ascii_lowercase:
            yield from (start + letter + end, start + letter + end[1:])
