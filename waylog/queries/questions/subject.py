"""Whether a scene shows what a question is about: exactly, perhaps, or not at all.

Captioners seldom use the asker's words, so "perhaps" has to be generous. But a ranking always has a best
scene, giraffe or no giraffe, so it cannot rest on the score. It rests on the noun that the question turns on.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from waylog.models.embedding import Embedder
from waylog.projections.views import ScopeView, cosines
from waylog.queries.questions.parser import Question
from waylog.queries.questions.scenes import Scene
from waylog.queries.text_match import MAX_SYNONYM_WORDS, SYNONYM_TEXTS, match_texts
from waylog.queries.words import (
    EXACT_MATCH_STEMS,
    content_words,
    first_phrase,
    leading_words,
    modifiers,
    query_phrases,
    text_phrases,
    text_stems,
)

RELATED_COSINE = 0.7
"""The cosine of statue and sculpture, or cup and mug. Strangers like penguin and bird are under 0.6."""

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
_PLACE_STEMS, _NEUTRAL_STEMS = (
    set(content_words(PLACE_WORDS).values()),
    {*content_words(NEUTRAL_ADJECTIVES).values(), *EXACT_MATCH_STEMS, None},
)


class SubjectMatcher:
    def __init__(self, question: Question, scenes: Sequence[Scene], view: ScopeView, embed: Embedder) -> None:
        self._question, self._embed, self._settings = question, embed, view.settings
        texts = sorted(set().union(*(scene.texts for scene in scenes)))
        names = sorted({place.name for place in view.map.places()}.intersection(texts))
        stored = [text for text in texts if text not in names]
        vectors = [*view.vectors(stored), *(embed(names) if names else ())]
        self._vectors = dict(sorted(zip(stored + names, vectors, strict=True)))
        asked = embed([question.subject, first_phrase(question.subject)])
        whole, first = cosines(asked, list(self._vectors.values())).tolist()
        self.cosines: dict[str, float] = dict(zip(texts, whole, strict=True))
        self.thing_cosines: dict[str, float] = dict(zip(texts, first, strict=True))
        """To the thing alone. A label seldom says where the thing is, as a caption does."""
        self._nearest = sorted(texts, key=lambda text: (-self.cosines[text], text))[:SYNONYM_TEXTS]
        self._stems = {text: text_stems(text) for text in texts}
        self.phrases = query_phrases(question.subject)
        self.likeness = self._likeness()
        """For each stem of the question, the stems that may stand for it, each with its cosine."""
        self._name = leading_words(question.subject)

    @cached_property
    def hits(self) -> set[str]:
        """The texts that name the thing, as `find` has it. Where it should be is not checked."""
        if self._question.form != "thing":
            return set()
        ways = set().union(*(self._ways(stem) for stem in self.phrases[0]))
        texts = [text for text, stems in self._stems.items() if stems & ways or text in self._nearest]
        vectors = [self._vectors[text] for text in texts]
        matches = match_texts(" ".join(self._name), texts, vectors, self._embed, self._settings)
        return {text for text, found in matches.items() if found.hit}

    @property
    def near_miss(self) -> str | None:
        nearest = self._nearest[0]
        return nearest if self.cosines[nearest] >= self._settings.search_similar else None

    def names(self, text: str) -> bool:
        """As the thing, or if nothing does, by the question's noun."""
        if self.hits or self._noun is None:
            return text in self.hits
        return not self._ways(self._noun).isdisjoint(self._stems[text])

    def phrases_with(self, stem: str) -> set[tuple[str, int]]:
        """Each phrase that has the word or its like, as a text and a number within it."""
        ways = self._ways(stem)
        texts = (text for text, stems in self._stems.items() if not ways.isdisjoint(stems))
        return {(text, n) for text in texts for n, phrase in enumerate(text_phrases(text)) if ways & phrase}

    def is_in(self, scene: Scene) -> bool:
        return not self.hits.isdisjoint(scene.texts) and all(
            self._says(scene, self._ways(stem)) for stem in set().union(*self.phrases)
        )

    def possible(self, scenes: Sequence[Scene]) -> list[bool]:
        """If the thing may be in any scene, it may be in each that has a word of the question."""
        form, noun = self._question.form, self._noun
        floor = self._settings.search_similar if form == "purpose" else RELATED_COSINE
        ways = set().union(
            *(self._ways(stem, floor) for stem in self.likeness if stem not in EXACT_MATCH_STEMS)
        )
        if form != "purpose" and noun is not None and noun not in _PLACE_STEMS:
            needed = [noun, *(self.phrases[0] & EXACT_MATCH_STEMS if form == "thing" else ())]
            is_said = any(all(self._says(scene, self._ways(stem)) for stem in needed) for scene in scenes)
            if not (is_said and (form == "deed" or self._is_named(noun))):
                ways = set()
        each = [ways]
        if self._question.kind == "whether":  # A sofa, and a kitchen elsewhere, are no sofa in the kitchen.
            each += [set().union(*map(self._ways, phrase)) for phrase in self.phrases]
        return [all(self._says(scene, some) for some in each) for scene in scenes]

    @cached_property
    def _noun(self) -> str | None:
        """The last word of the name that is no participle: "cart" of "golf cart stopped", if there is one."""
        name = self._name
        if self._question.form == "deed":
            name = leading_words(self._question.subject.partition(" ")[2])
        stems = content_words(" ".join(name))
        nouns = [word for word, stem in stems.items() if stem not in EXACT_MATCH_STEMS] or list(stems)
        plain = [word for word in nouns if word == stems[word] or not word.endswith(("ed", "ing"))]
        return stems[(plain or nouns)[-1]] if nouns else None

    def _is_named(self, noun: str) -> bool:
        """Something goes by the noun that could be the thing, and is not plainly another of its kind."""
        ways = self._ways(noun)
        fitting = _NEUTRAL_STEMS.union(*map(self._ways, self.likeness))
        return bool(self.hits) or any(
            self.cosines[text] >= RELATED_COSINE or not fitting.isdisjoint(modifiers(text, ways))
            for text, stems in self._stems.items()
            if stems & ways
        )

    def _ways(self, stem: str, floor: float = RELATED_COSINE) -> set[str]:
        return {stem, *(other for other, cosine in self.likeness.get(stem, {}).items() if cosine >= floor)}

    def _says(self, scene: Scene, ways: set[str]) -> bool:
        return any(not ways.isdisjoint(self._stems[text]) for text in scene.texts)

    def _likeness(self) -> dict[str, dict[str, float]]:
        """Only the words of the nearest texts are tried, as embedding them all would take seconds."""
        likeness = {stem: {stem: 1.0} for phrase in self.phrases for stem in sorted(phrase)}
        asked = [
            (word, stem) for word, stem in content_words(self._question.subject).items() if stem in likeness
        ]
        asked = [(word, stem) for word, stem in asked if stem not in EXACT_MATCH_STEMS and stem.isalpha()]
        known = list(content_words(". ".join(self._nearest)).items())[:MAX_SYNONYM_WORDS]
        if asked and known:
            vectors = self._embed([word for word, _ in asked + known])
            table = cosines(vectors[: len(asked)], vectors[len(asked) :])
            for row, column in np.argwhere(table >= self._settings.search_similar):
                alike, other = likeness[asked[row][1]], known[column][1]
                alike[other] = max(alike.get(other, 0.0), float(table[row, column]))
        return likeness
