"""English as far as a search needs it: stems, phrases, and what a sentence model gets wrong."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import dropwhile, pairwise, takewhile

from waylog.projections.views import WORD, normalise_text, stem_of

Phrase = frozenset[str]
"""The stems of a run of words that belong together, such as "red car"."""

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
EXACT_MATCH_STEMS = set(_stems(EXACT_MATCH_WORDS))
_CANONICAL_STEMS = {
    _stems(name): _stems(line.split(",")[0])
    for line in SYNONYMS.strip().splitlines()
    for name in line.split(",")
}


_TOKEN = re.compile(f"{WORD.pattern}|[.,;:!?]")
_FUNCTION_WORDS = _STOP_WORDS | _PHRASE_BREAKS


def _tokens(text: str) -> list[str]:
    """Split a text into words and punctuation, with a comma for each negation or other part to be skipped."""
    text = IMAGE_REFERENCE.sub(",", normalise_text(text))
    return _TOKEN.findall(NEGATION.sub(",", PREPOSITION.sub(",", text)))


def content_words(text: str) -> dict[str, str]:
    """Return the words of a text that carry meaning, each mapped to its canonical stem."""
    meaningful = (word for word in _tokens(text) if word.isalnum() and word not in _FUNCTION_WORDS)
    return {word: _CANONICAL_STEMS.get((stem_of(word),), (stem_of(word),))[-1] for word in meaningful}


def with_synonyms(stems: set[str]) -> set[str]:
    """Return the stems together with those of their listed synonyms.

    A text whose phrases have one of the given stems has a word with one of those returned.
    """
    return {
        *stems,
        *(name[-1] for name, canonical in _CANONICAL_STEMS.items() if not stems.isdisjoint(canonical)),
    }


def query_phrases(query: str) -> list[Phrase]:
    """Split a query into phrases of canonical stems: "a red car by a wall" has two."""
    return [frozenset(_canonical_stems(run)) for run in _split_phrases(query)]


def first_phrase(text: str) -> str:
    """Return what is sought, without where it is: "place to sit" of "place to sit by the stairs"."""
    first, *rest = text.split()
    return " ".join([first, *takewhile(lambda word: word == "to" or word not in _PHRASE_BREAKS, rest)])


def leading_words(text: str) -> list[str]:
    """Return the unstemmed words of the first phrase, up to an article.

    For "the door the man opened" that is only "door".
    """
    tokens = dropwhile(lambda token: token in _STOP_WORDS or _ends_phrase(token), _tokens(text))
    return list(takewhile(lambda token: token not in _STOP_WORDS and not _ends_phrase(token), tokens))


def modifiers(text: str, stems: Collection[str]) -> list[str | None]:
    """Return the stem before each mention of one of the stems: "fire" for "door" in "a fire door".

    A mention that begins its phrase gives None.
    """
    runs = (variant for run in _split_phrases(text) for variant in (run, _canonical_stems(run)))
    return [before for run in runs for before, stem in pairwise([None, *run]) if stem in stems]


@lru_cache(maxsize=20_000)
def text_phrases(text: str) -> list[Phrase]:
    """Split a label or a caption into phrases, with each word's own stem as well as its canonical one.

    So a street lamp is both a streetlight and a lamp.
    """
    return [frozenset(run + _canonical_stems(run)) for run in _split_phrases(text)]


@lru_cache(maxsize=20_000)
def has_words_of(text: str, query: str) -> bool:
    """Return whether a text has every phrase of a query. It is a search's match by words, with no model."""
    wanted, phrases = query_phrases(query), text_phrases(text)
    return bool(wanted) and all(any(words <= phrase for phrase in phrases) for words in wanted)


@lru_cache(maxsize=20_000)
def text_stems(text: str) -> Phrase:
    """Return the stems of all the phrases of a label or a caption."""
    return frozenset().union(*text_phrases(text))


def _split_phrases(text: str) -> list[list[str]]:
    """Return the stems of each phrase of a text in order, without stop words."""
    runs: list[list[str]] = [[]]
    for token in _tokens(text):
        if _ends_phrase(token):
            runs.append([])
        elif token not in _STOP_WORDS:
            runs[-1].append(stem_of(token))
    return [run for run in runs if run]


def _ends_phrase(token: str) -> bool:
    """Return whether a token is punctuation, or a word such as "behind" that separates two phrases."""
    return token in _PHRASE_BREAKS or not token.isalnum()


def _canonical_stems(stems: list[str]) -> list[str]:
    """Replace each name of one or two stems that is in `SYNONYMS` with the first name on its line."""
    canonical: list[str] = []
    while stems:
        name = tuple(stems[:2]) if tuple(stems[:2]) in _CANONICAL_STEMS else (stems[0],)
        canonical += _CANONICAL_STEMS.get(name, name)
        stems = stems[len(name) :]
    return canonical
