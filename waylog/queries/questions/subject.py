"""Whether a scene shows what a question is about: exactly, perhaps, or not at all.

Captioners seldom use the asker's words, so "perhaps" has to be generous. But a ranking always has a best
scene, giraffe or no giraffe, so it cannot rest on the score. It rests on the head noun of the question's
subject.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from waylog.models.embedding import Embedder
from waylog.projections.views import ScopeView, cosines
from waylog.queries import words
from waylog.queries.questions.scenes import Scene
from waylog.queries.text_match import MAX_SYNONYM_WORDS, SYNONYM_TEXTS, match_texts
from waylog.queries.words import EXACT_MATCH_STEMS

RELATED_COSINE = 0.7
"""The cosine of related words, like statue and sculpture or cup and mug. Penguin and bird are under 0.6."""

# A detector names things. A place goes unnamed, and is known by what is in it.
PLACE_WORDS = """
    area atrium corner courtyard crossing entrance exit hall intersection junction lobby location place plaza
    point position room spot way zone
"""
# These leave a thing what it is: a tall pole may be a flag pole, but a washing machine is no coffee machine.
NEUTRAL_ADJECTIVES = """
    big bright dark empty few high huge large little long low many metal modern narrow new old open other
    plastic rectangular round several short single small square tall thin tiny wide wooden
"""
_PLACE_STEMS = set(words.content_words(PLACE_WORDS).values())
_NEUTRAL_STEMS = {*words.content_words(NEUTRAL_ADJECTIVES).values(), *EXACT_MATCH_STEMS, None}


class SubjectMatcher:
    """A question's subject, compared with the labels and captions of some scenes."""

    def __init__(
        self, text: str, form: str, scenes: Sequence[Scene], view: ScopeView, embed: Embedder
    ) -> None:
        self._text, self._form, self._embed, self._settings = text, form, embed, view.settings
        self.thesaurus = thesaurus = words.thesaurus_of(view.map.synonyms())
        texts = sorted(set().union(*(scene.texts for scene in scenes)))
        place_names = sorted({place.name for place in view.map.places()}.intersection(texts))
        stored = [text for text in texts if text not in place_names]
        vectors = [*view.vectors(stored), *(embed(place_names) if place_names else ())]
        self._vectors = dict(sorted(zip(stored + place_names, vectors, strict=True)))
        asked = embed([self._text, words.first_phrase(self._text, thesaurus)])
        whole, first = cosines(asked, list(self._vectors.values())).tolist()
        self.cosines: dict[str, float] = dict(zip(texts, whole, strict=True))
        self.first_phrase_cosines: dict[str, float] = dict(zip(texts, first, strict=True))
        """Each text's cosine to the subject without where it is, which a label seldom says."""
        self._nearest = sorted(texts, key=lambda text: (-self.cosines[text], text))[:SYNONYM_TEXTS]
        self._stems = {text: words.text_stems(text, thesaurus) for text in texts}
        self.phrases = words.query_phrases(self._text, thesaurus)
        self.related = self._related_stems()
        """For each stem of the question, the stems that may stand for it, each with its cosine."""
        self._leading_words = words.leading_words(self._text, thesaurus)

    @cached_property
    def hits(self) -> set[str]:
        """The texts that name the subject, by the rule of `find`. Where it should be is not checked."""
        if self._form != "noun":
            return set()
        variants = set().union(*(self._variants(stem) for stem in self.phrases[0]))
        texts = [text for text, stems in self._stems.items() if stems & variants or text in self._nearest]
        vectors = [self._vectors[text] for text in texts]
        name = " ".join(self._leading_words)
        matches = match_texts(name, texts, vectors, self._embed, self._settings, self.thesaurus)
        return {text for text, match in matches.items() if match.hit}

    @property
    def near_miss(self) -> str | None:
        """The text that is closest to the subject in meaning, if it is close enough to mention."""
        nearest = self._nearest[0]
        return nearest if self.cosines[nearest] >= self._settings.search_similar else None

    def is_named_by(self, text: str) -> bool:
        """Return whether a text is a hit or, if there are no hits, has the subject's head noun."""
        if self.hits or self._noun is None:
            return text in self.hits
        return not self._variants(self._noun).isdisjoint(self._stems[text])

    def phrases_with(self, stem: str) -> set[tuple[str, int]]:
        """Return each phrase that has the stem or a variant, as its text and its number in that text."""
        variants = self._variants(stem)
        texts = (text for text, stems in self._stems.items() if not variants.isdisjoint(stems))
        numbered = (
            (text, *phrase)
            for text in texts
            for phrase in enumerate(words.text_phrases(text, self.thesaurus))
        )
        return {(text, number) for text, number, phrase in numbered if variants & phrase}

    def is_in(self, scene: Scene) -> bool:
        """Return whether a scene shows the subject exactly: it has a hit, and every word of the subject."""
        return not self.hits.isdisjoint(scene.texts) and self._mentions_all(scene, set().union(*self.phrases))

    def possible(self, scenes: Sequence[Scene]) -> list[bool]:
        """Return, for each scene, whether it may show the subject though no text says so exactly.

        If the subject may be in any scene, it may be in each that has a word of the question.
        """
        form, noun = self._form, self._noun
        floor = self._settings.search_similar if form == "purpose" else RELATED_COSINE
        stems = self.related.keys() - EXACT_MATCH_STEMS
        variants = set().union(*(self._variants(stem, floor) for stem in stems))
        if form != "purpose" and noun is not None and noun not in _PLACE_STEMS:
            needed = [noun, *(self.phrases[0] & EXACT_MATCH_STEMS if form == "noun" else ())]
            is_mentioned = any(self._mentions_all(scene, needed) for scene in scenes)
            if not (is_mentioned and (form == "action" or self._has_fitting_mention(noun))):
                variants = set()
        required = [variants]
        if False:  # A sofa, and a kitchen elsewhere, are no sofa in the kitchen.
            required += [set().union(*map(self._variants, phrase)) for phrase in self.phrases]
        return [all(self._mentions(scene, stems) for stems in required) for scene in scenes]

    @cached_property
    def _noun(self) -> str | None:
        """The stem of the subject's head noun, if any: "cart" of "golf cart stopped".

        It is the last of the leading words that is no participle.
        """
        name = self._leading_words
        if self._form == "action":
            name = words.leading_words(self._text.partition(" ")[2], self.thesaurus)
        stems = words.content_words(" ".join(name), self.thesaurus)
        nouns = [word for word, stem in stems.items() if stem not in EXACT_MATCH_STEMS] or list(stems)
        plain = [word for word in nouns if word == stems[word] or not word.endswith(("ed", "ing"))]
        return stems[(plain or nouns)[-1]] if nouns else None

    def _has_fitting_mention(self, noun: str) -> bool:
        """Return whether some text uses the noun for what could be the subject.

        It must not plainly be another of its kind, as a washing machine is to a coffee machine.
        """
        variants = self._variants(noun)
        fitting = _NEUTRAL_STEMS.union(*map(self._variants, self.related))
        return bool(self.hits) or any(
            self.cosines[text] >= RELATED_COSINE
            or not fitting.isdisjoint(words.modifiers(text, variants, self.thesaurus))
            for text, stems in self._stems.items()
            if stems & variants
        )

    def _variants(self, stem: str, floor: float = RELATED_COSINE) -> set[str]:
        """Return a stem of the question, with the stems whose cosine to it is at least `floor`."""
        return {stem, *(other for other, cosine in self.related.get(stem, {}).items() if cosine >= floor)}

    def _mentions(self, scene: Scene, variants: set[str]) -> bool:
        """Return whether any label or caption of the scene has one of the stems."""
        return any(not variants.isdisjoint(self._stems[text]) for text in scene.texts)

    def _mentions_all(self, scene: Scene, stems: Iterable[str]) -> bool:
        """Return whether the scene has a variant of every one of these stems of the question."""
        return all(self._mentions(scene, self._variants(stem)) for stem in stems)

    def _related_stems(self) -> dict[str, dict[str, float]]:
        """Return, for each stem of the question, the similar stems in the texts, each with its cosine.

        Only the words of the nearest texts are tried, as embedding them all would take seconds.
        """
        related = {stem: {stem: 1.0} for phrase in self.phrases for stem in sorted(phrase)}
        replaceable = {stem for stem in related if stem not in EXACT_MATCH_STEMS and stem.isalpha()}
        subject_words = words.content_words(self._text, self.thesaurus)
        asked = [(word, stem) for word, stem in subject_words.items() if stem in replaceable]
        known = list(words.content_words(". ".join(self._nearest), self.thesaurus).items())[
            :MAX_SYNONYM_WORDS
        ]
        if asked and known:
            vectors = self._embed([word for word, _ in asked + known])
            table = cosines(vectors[: len(asked)], vectors[len(asked) :])
            for row, column in np.argwhere(table >= self._settings.search_similar):
                alike, other = related[asked[row][1]], known[column][1]
                alike[other] = max(alike.get(other, 0.0), float(table[row, column]))
        return related
