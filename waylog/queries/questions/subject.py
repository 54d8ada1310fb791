"""Which labels and captions name what a question is about: surely, perhaps, or not at all.

Captioners seldom use the asker's words, so "perhaps" has to be generous. But a ranking always has a best
scene, giraffe or no giraffe, so it cannot rest on the score. It rests on the subject's head noun.
"""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from waylog.models.embedding import Embedder
from waylog.projections import words
from waylog.projections.views import ScopeView, cosines
from waylog.projections.words import EXACT_MATCH_STEMS
from waylog.queries.questions.scenes import Scene
from waylog.queries.text_match import MAX_SYNONYM_WORDS, SYNONYM_TEXTS, match_texts

RELATED_COSINE = 0.7
"""The cosine of related words, like statue and sculpture or cup and mug. Penguin and bird are under 0.6."""
SAME_KIND_COSINE = 0.65
"""A word before a noun that takes it further than this makes another kind, as in "washing machine"."""
SETTING_COSINE = 0.3
"""The cosine of a place's name to a caption of such a place. An absent thing's is seldom as high."""
PURPOSE, DEED = "somewhere to ", "to "
"""How a description begins that is not of a thing: "somewhere to sit", "to open the door"."""


class SubjectMatcher:
    """The description of what a question is about, compared with the labels and captions of some scenes."""

    def __init__(self, description: str, scenes: Sequence[Scene], view: ScopeView, embed: Embedder) -> None:
        self._is_purpose, self._is_deed = description.startswith(PURPOSE), description.startswith(DEED)
        self._text = text = description.removeprefix(PURPOSE).removeprefix(DEED)
        self._scenes, self._embed, self._settings = scenes, embed, view.settings
        self.thesaurus = thesaurus = words.thesaurus_of(view.map.synonyms())
        texts = sorted(set().union(*(scene.texts for scene in scenes)))
        self._vectors = dict(zip(texts, view.vectors(texts), strict=True))
        self._stems = {text: words.text_stems(text, thesaurus) for text in texts}
        asked = embed([text, words.first_phrase(text, thesaurus)])
        whole, first = cosines(asked, list(self._vectors.values())).tolist()
        self.cosines: dict[str, float] = dict(zip(texts, whole, strict=True))
        self.first_phrase_cosines: dict[str, float] = dict(zip(texts, first, strict=True))
        """Each text's cosine to the subject without where it is, which a label seldom says."""
        self._nearest = sorted(texts, key=lambda text: (-self.cosines[text], text))[:SYNONYM_TEXTS]
        self.phrases = words.query_phrases(text, thesaurus)
        self.variants = self._variants()
        """For each stem of the description, the stems that may stand for it."""

    def hits(self, name: str) -> set[str]:
        """Return the texts that surely have a name, by the rule of `find`."""
        stems = set().union(*self.variants.values())
        texts = [text for text, own in self._stems.items() if own & stems or text in self._nearest]
        vectors = [self._vectors[text] for text in texts]
        matches = match_texts(name, texts, vectors, self._embed, self._settings, self.thesaurus)
        return {text for text, match in matches.items() if match.hit}

    @property
    def near_miss(self) -> str | None:
        """The text that is closest to the subject in meaning, if it is close enough to mention."""
        nearest = self._nearest[0]
        return nearest if self.cosines[nearest] >= self._settings.search_similar else None

    @cached_property
    def naming(self) -> set[str]:
        """The texts that have the subject's head noun, or a variant of it."""
        return self._texts_with(self._name[self._noun]) if self._noun else set()

    @cached_property
    def possible(self) -> set[str]:
        """The texts that have a word of the description. There are none if its thing was never seen."""
        if self._noun and not (self._is_seen(self._noun) if self.naming else self._is_described(self._noun)):
            return set()
        return set().union(*map(self._texts_with, self.variants.keys() - EXACT_MATCH_STEMS))

    def phrases_with(self, stem: str) -> set[tuple[str, int]]:
        """Return each phrase that has the stem or a variant, as its text and its number in that text."""
        return {
            (text, number)
            for text in self._texts_with(stem)
            for number, phrase in enumerate(words.text_phrases(text, self.thesaurus))
            if phrase & self.variants[stem]
        }

    def _texts_with(self, stem: str) -> set[str]:
        """Return the texts that have a stem of the description, or a variant of it."""
        variants = self.variants.get(stem, {stem})
        return {text for text, stems in self._stems.items() if not variants.isdisjoint(stems)}

    @cached_property
    def _name(self) -> dict[str, str]:
        """The words of the thing's name, with their stems. A purpose has none.

        A deed's follow its first article: "red door" of "walk past the red door".
        """
        text = "" if self._is_purpose else self._text
        if self._is_deed:
            text = "".join(re.split(r"\b(?:an?|the) ", text, maxsplit=1)[1:])
        return words.content_words(" ".join(words.leading_words(text, self.thesaurus)), self.thesaurus)

    @cached_property
    def _noun(self) -> str | None:
        """The last word of the name that is no colour, number or participle: "van" of "red van parked"."""
        nouns = [word for word, stem in self._name.items() if stem not in EXACT_MATCH_STEMS]
        plain = [word for word in nouns if word == self._name[word] or not word.endswith(("ed", "ing"))]
        return next(reversed(plain or nouns or [*self._name]), None)

    def _is_seen(self, noun: str) -> bool:
        """Return whether a scene has the noun with the name's colours, and not just as another kind."""
        needed = [self.naming, *map(self._texts_with, EXACT_MATCH_STEMS.intersection(self._name.values()))]
        if not any(all(scene.texts & texts for texts in needed) for scene in self._scenes):
            return False
        stems = self.variants.get(self._name[noun], {self._name[noun]})
        mentions = sorted(
            {one for text in self.naming for one in words.mentions(text, stems, self.thesaurus)}
        )
        if not mentions or any(" " not in mention for mention in mentions):
            return True
        asked = self._embed([noun, " ".join(self._name)])
        return bool(cosines(asked, self._embed(mentions[:MAX_SYNONYM_WORDS])).max() >= SAME_KIND_COSINE)

    def _is_described(self, noun: str) -> bool:
        """Return whether captions fit a noun that none of them has, and one fits the whole description.

        A captioner seldom names a place, but says what is in it: "the foyer with the armchairs".
        """
        captions = list({caption.text for scene in self._scenes for caption in scene.captions})
        if max((self.cosines[text] for text in captions), default=0) < self._settings.search_similar:
            return False
        vectors = [self._vectors[text] for text in captions]
        return bool(cosines(self._embed([noun]), vectors).max() >= SETTING_COSINE)

    def _variants(self) -> dict[str, set[str]]:
        """Return each stem of the description with the related stems of the texts.

        Only the words of the nearest texts are tried, as embedding them all would take seconds. A purpose is
        related more loosely to what serves it, as "sit" is to "sofa".
        """
        variants = {stem: {stem} for phrase in self.phrases for stem in sorted(phrase)}
        replaceable = {stem for stem in variants if stem not in EXACT_MATCH_STEMS and stem.isalpha()}
        asked = [
            one for one in words.content_words(self._text, self.thesaurus).items() if one[1] in replaceable
        ]
        known = [*words.content_words(". ".join(self._nearest), self.thesaurus).items()][:MAX_SYNONYM_WORDS]
        vectors = self._embed([word for word, _ in asked + known]) if asked else []
        floor = self._settings.search_similar if self._is_purpose else RELATED_COSINE
        for row, column in np.argwhere(cosines(vectors[: len(asked)], vectors[len(asked) :]) >= floor):
            variants[asked[row][1]].add(known[column][1])
        return variants
