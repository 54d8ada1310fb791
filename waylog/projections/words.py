"""English as far as a search needs it: stems, phrases, and what a sentence model gets wrong.

The fold matches labels by `is_kind_of`, so a change here is a change of the rules.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile, pairwise, takewhile

from waylog.projections.store.stems import WORD, normalise_text, stem_of
from waylog.schemas.records import SynonymGroup

Phrase = frozenset[str]
"""The stems of a run of words that belong together, such as "red car"."""
Name = tuple[str, ...]
"""The stems of a word or a phrase that has synonyms, in order."""

STOP_WORDS = "a an any my our some the their his her its your is are was were be"
PHRASE_BREAKS = """
    about above across against along and around as at behind below beneath beside between by did do does
    for from has have i in inside into it near next of off on onto or outside over that there this through
    to under what when where which while with you
"""
PREPOSITION = re.compile(r"\b(?:(?:in front|on top|in the middle|(?:left |right )?side) of)\b")
# A captioner's name for its own input, which is no picture on a wall.
IMAGE_REFERENCE = re.compile(r"\b(?:the|this) image\b(?: shows\b)?")
# "No cars or people" saw neither. A denial runs on through a list, but "no parking sign" names a thing.
NEGATION = re.compile(
    r"\b(?:no|without|not any|devoid of|free of) (?!\w+ sign\b)(?:\w+(?: \w+)?, (?=[\w ,]{0,80}\bor ))*"
    r"(?:(?!\b(?:and|but|with|in|on)\b)[^.,;:!?])*"
)
# Any word that turns a description round, wherever it stands.
NEGATING_WORD = re.compile(
    r"\b(?:no(?! \w+ signs?\b)|not|non|none|never|neither|nor|without|except|excluding|lacking|cannot"
    r"|(?:is|are|was|were|does|do|has|have|ca)n\W?t|(?:other|rather) than|(?:devoid|free|instead) of"
    r"|(?:any|every)thing but|apart from)\b"
)
# What a label has besides the name of its thing: "stack of pallets", "pallet (wooden)".
ASIDE = re.compile(r"\b(?:bunch|couple|crowd|group|heap|pair|pile|row|set|stack)(?:e?s)? of\b|\([^()]*\)")
VAGUE_WORDS = "thing object item stuff something anything everything nothing all one unnamed unknown"

# The model puts red as near to blue (0.73) as cup to mug (0.71). These match only themselves.
EXACT_MATCH_WORDS = """
    beige black blue brown gold golden gray green orange pink purple red silver white yellow
    one two three four five six seven eight nine ten left right upper lower
"""

# Irregular plurals and everyday synonyms, many of which the model puts no nearer than strangers.
# Every name on a line reads as the line's first.
SYNONYMS = """
    person, people, human, pedestrian
    man, men
    woman, women
    child, children, kid
    foot, feet
    mouse, mice
    shelf, shelves
    knife, knives
    leaf, leaves
    bus, buses
    gray, grey
    cup, mug
    sofa, couch, settee
    closet, wardrobe
    faucet, tap
    stove, cooker, hob
    rug, carpet
    outlet, socket
    flashlight, torch
    wrench, spanner
    backpack, rucksack, knapsack
    shoe, footwear
    sweater, jumper, pullover
    elevator, lift
    hallway, corridor
    restroom, washroom, lavatory
    sidewalk, pavement, footpath
    crosswalk, zebra crossing, pedestrian crossing
    parking lot, car park
    truck, lorry
    cart, trolley
    stroller, pram, pushchair
    streetlight, street light, street lamp, streetlamp, lamppost, lamp post
    traffic light, traffic signal, stoplight
    license plate, licence plate, number plate, registration plate
    trash can, trash bin, trashcan, garbage can, garbage bin, rubbish bin, waste bin, waste container, dustbin
"""


def _stems(text: str) -> tuple[str, ...]:
    """Return the stem of each word of a text."""
    return tuple(map(stem_of, text.split()))


_STOP_WORDS, _PHRASE_BREAKS = set(STOP_WORDS.split()), set(PHRASE_BREAKS.split())
_VAGUE_STEMS = set(_stems(VAGUE_WORDS))
EXACT_MATCH_STEMS = set(_stems(EXACT_MATCH_WORDS))
_CANONICAL_STEMS = {
    _stems(name): _stems(line.split(",")[0])
    for line in SYNONYMS.strip().splitlines()
    for name in line.split(",")
}


_TOKEN = re.compile(f"{WORD.pattern}|[.,;:!?]")


def _tokens(text: str) -> list[str]:
    """Split a text into words and punctuation, with a comma for each negation or other part to be skipped."""
    text = IMAGE_REFERENCE.sub(",", normalise_text(text))
    return _TOKEN.findall(NEGATION.sub(",", PREPOSITION.sub(",", text)))


class Thesaurus:
    """The built-in synonyms together with those that a scope declares. Each name reads as a canonical one.

    A declared group takes in every built-in line that it shares a name with, and reads as its shortest name.
    """

    def __init__(self, groups: Sequence[SynonymGroup] = ()) -> None:
        self.canonical, self._declared = dict(_CANONICAL_STEMS), set[Name]()
        members: dict[Name, list[Name]] = {}
        for name, canonical in self.canonical.items():
            members.setdefault(canonical, []).append(name)
        for group in groups:
            if names := list(filter(None, map(self._name, group.words))):
                known = [self.canonical[name] for name in names if name in self.canonical]
                shortest = min([*known, *names], key=len)
                names += [name for canonical in known for name in members.pop(canonical, ())]
                members[shortest] = names
                self.canonical |= dict.fromkeys(names, shortest)
                self._declared.update(names)
        self._lengths = sorted(set(map(len, self.canonical)), reverse=True)
        self._spellings: dict[Name, list[str]] = {}
        for word in (word for group in groups for word in group.words):
            if name := self._name(word):
                self._spellings.setdefault(self.canonical[name], []).append(word)

    def wordings(self, text: str) -> list[str]:
        """Return a text, and then each text that has a declared synonym in place of one of its names."""
        tokens, wordings = _TOKEN.findall(normalise_text(text)), [text]
        kept = [n for n, token in enumerate(tokens) if token not in _STOP_WORDS]
        stems = [stem_of(tokens[n]) for n in kept]
        for span, canonical in self.declared_in(stems):
            before, after = tokens[: kept[span[0]]], tokens[kept[span[-1]] + 1 :]
            own = tuple(stems[n] for n in span)
            others = (word for word in self._spellings.get(canonical, ()) if self._name(word) != own)
            wordings += (" ".join([*before, word, *after]) for word in others)
        return list(dict.fromkeys(wordings))

    def canonical_stems(self, stems: list[str]) -> list[str]:
        """Replace each name among the stems with its canonical one, the longest name first."""
        canonical: list[str] = []
        while stems:
            starts = (tuple(stems[:length]) for length in self._lengths)
            name = next(filter(self.canonical.__contains__, starts), (stems[0],))
            canonical += self.canonical.get(name, name)
            stems = stems[len(name) :]
        return canonical

    def declared_in(self, stems: Sequence[str]) -> Iterator[tuple[range, Name]]:
        """Yield the position and the canonical form of each declared name, even one inside another."""
        for length in self._lengths if self._declared else ():
            for start in range(len(stems) - length + 1):
                if (name := tuple(stems[start : start + length])) in self._declared:
                    yield range(start, start + length), self.canonical[name]

    def phrase_ends(self, tokens: Sequence[str]) -> set[int]:
        """Return the positions of the tokens that separate phrases: punctuation, and words such as "behind".

        One inside a declared name, as in "chest of drawers", separates nothing.
        """
        ends = {n for n, token in enumerate(tokens) if token in _PHRASE_BREAKS or not token.isalnum()}
        if ends and self._declared:
            kept = [n for n, token in enumerate(tokens) if token not in _STOP_WORDS]
            for span, _ in self.declared_in([stem_of(tokens[n]) for n in kept]):
                ends.difference_update(kept[n] for n in span)
        return ends

    @staticmethod
    def _name(word: str) -> Name:
        """Return a declared word or phrase as it reads in a text."""
        tokens = (token for token in _tokens(word) if token not in _STOP_WORDS)
        return _stems(" ".join(tokens).strip(" .,;:!?"))


thesaurus_of = lru_cache(maxsize=16)(Thesaurus)
"""Returns the thesaurus for a scope's groups of synonyms. Being the same object, it can be a cache's key."""
BUILT_IN = thesaurus_of(())


def content_words(text: str, thesaurus: Thesaurus = BUILT_IN) -> dict[str, str]:
    """Return the words of a text that carry meaning, each mapped to its canonical stem.

    The last word of a declared phrase stands for the phrase.
    """
    tokens = [token for token in _tokens(text) if token not in _STOP_WORDS]
    stems = list(map(stem_of, tokens))
    heads = {span[-1]: canonical for span, canonical in reversed([*thesaurus.declared_in(stems)])}
    return {
        word: (heads.get(n) or thesaurus.canonical.get((stems[n],), (stems[n],)))[-1]
        for n, word in enumerate(tokens)
        if word.isalnum() and word not in _PHRASE_BREAKS
    }


def describes_a_look(text: str) -> bool:
    """Return whether an image model can judge a text. It cannot read "not", and every crop is a "thing"."""
    is_vague = _VAGUE_STEMS.issuperset(content_words(text).values())
    return not (is_vague or NEGATING_WORD.search(normalise_text(text)))


def with_synonyms(stems: set[str], thesaurus: Thesaurus) -> set[str]:
    """Return the stems together with those of their listed synonyms.

    A text whose phrases have one of the given stems has a word with one of those returned.
    """
    return {
        *stems,
        *(name[-1] for name, canonical in thesaurus.canonical.items() if not stems.isdisjoint(canonical)),
    }


def query_phrases(query: str, thesaurus: Thesaurus = BUILT_IN) -> list[Phrase]:
    """Split a query into phrases of canonical stems: "a red car by a wall" has two."""
    return [frozenset(thesaurus.canonical_stems(run)) for run in _split_phrases(query, thesaurus)]


def first_phrase(text: str, thesaurus: Thesaurus) -> str:
    """Return what is sought, without where it is: "place to sit" of "place to sit by the stairs"."""
    words = text.split()
    ends = (n for n in thesaurus.phrase_ends(words) if n and words[n] in _PHRASE_BREAKS and words[n] != "to")
    return " ".join(words[: min(ends, default=None)])


def leading_words(text: str, thesaurus: Thesaurus) -> list[str]:
    """Return the unstemmed words of the first phrase, up to an article.

    For "the door the man opened" that is only "door".
    """
    ends = thesaurus.phrase_ends(tokens := _tokens(text))
    words = ("" if n in ends or token in _STOP_WORDS else token for n, token in enumerate(tokens))
    return list(takewhile(bool, dropwhile(lambda word: not word, words)))


def mentions(text: str, stems: Collection[str], thesaurus: Thesaurus) -> Iterator[str]:
    """Yield each word of a text that has one of the stems, after the word that narrows it: "fire door".

    A colour or a number does not narrow it, so "a red door" gives "door".
    """
    ends = thesaurus.phrase_ends(tokens := _tokens(text))
    for position, (before, word) in enumerate(pairwise(["a", *tokens])):
        if any(stem in stems for stem in (stem_of(word), *thesaurus.canonical_stems([stem_of(word)]))):
            is_bare = position - 1 in ends or before in _STOP_WORDS or stem_of(before) in EXACT_MATCH_STEMS
            yield word if is_bare else f"{before} {word}"


@lru_cache(maxsize=20_000)
def text_phrases(text: str, thesaurus: Thesaurus) -> list[Phrase]:
    """Split a label or a caption into phrases, with each word's own stem as well as its canonical one.

    So a street lamp is both a streetlight and a lamp.
    """
    return [
        frozenset(run).union(
            thesaurus.canonical_stems(run), *(name for _, name in thesaurus.declared_in(run))
        )
        for run in _split_phrases(text, thesaurus)
    ]


@lru_cache(maxsize=20_000)
def has_words_of(text: str, query: str, thesaurus: Thesaurus) -> bool:
    """Return whether a text has every phrase of a query. It is a search's match by words, with no model."""
    wanted, phrases = query_phrases(query, thesaurus), text_phrases(text, thesaurus)
    return bool(wanted) and all(any(words <= phrase for phrase in phrases) for words in wanted)


@lru_cache(maxsize=20_000)
def is_kind_of(label: str, kind: str, thesaurus: Thesaurus) -> bool:
    """Return whether a label has the words of a kind, and the same head noun: a pallet jack is no pallet."""
    return has_words_of(label, kind, thesaurus) and bool(_head(label, thesaurus) & _head(kind, thesaurus))


def _head(text: str, thesaurus: Thesaurus) -> set[str]:
    """Return the stems of the noun that ends a text's first phrase, both its own and its canonical one.

    Any colours, numbers and letters that follow it come too, as in "crate 3".
    """
    phrases = _split_phrases(ASIDE.sub(" ", text.casefold()), thesaurus) or _split_phrases(text, thesaurus)
    stems, head = phrases[0] if phrases else [], set[str]()
    while stems:
        *before, last = stems
        head |= {last, thesaurus.canonical_stems(stems)[-1]}
        is_tag = last in EXACT_MATCH_STEMS or not last.isalpha() or (len(last) == 1 and last.isascii())
        stems = before if is_tag else []
    return head


@lru_cache(maxsize=20_000)
def text_stems(text: str, thesaurus: Thesaurus) -> Phrase:
    """Return the stems of all the phrases of a label or a caption."""
    return frozenset().union(*text_phrases(text, thesaurus))


def _split_phrases(text: str, thesaurus: Thesaurus) -> list[list[str]]:
    """Return the stems of each phrase of a text in order, without stop words."""
    runs: list[list[str]] = [[]]
    ends = thesaurus.phrase_ends(tokens := _tokens(text))
    for position, token in enumerate(tokens):
        if position in ends:
            runs.append([])
        elif token not in _STOP_WORDS:
            runs[-1].append(stem_of(token))
    return [run for run in runs if run]
