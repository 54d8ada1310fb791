"""The parser of English questions: from words to tokens, by grammar.lark to a tree, and from that to a plan."""

import re
from collections.abc import Iterator
from datetime import tzinfo
from functools import cache
from typing import Any, NamedTuple

import lark

from waylog.queries.questions.lexicon import Token, normalise, tokens_of
from waylog.queries.questions.periods import Period, read_period
from waylog.queries.questions.plan import NotUnderstood, Output, Plan, Selection
from waylog.queries.questions.planner import PlanBuilder
from waylog.queries.questions.vocabulary import Vocabulary

MAX_WORDS, MAX_TYPOS = 60, 3
SURE_TYPO_LENGTH = 8
"""A shorter word may be one key away from a label by chance, as "trowel" is from "towel"."""
UNKNOWABLE = re.compile(
    r"\b(?:owns?|owned|owners?|belongs?|belonging|whose|\w+'s|hot(?:ter|test)?|cold(?:er|est)?|warm(?:er|est)?|temperature"
    r"|weighs?|weight|heav(?:y|ier|iest)|costs?|price|worth|(?:cheap|expensive)\w*|smells?|tastes?|why|will|tomorrow)\b"
)
"""What a camera's memory cannot know. A label or a place may still have such a word, as "hot dog" does."""
LOOSE_OUTPUTS: dict[str, Output] = {
    "position": "position",
    "place": "position",
    "time": "time",
    "age": "time",
    "duration": "duration",
    "visits": "time",
    "objects": "position",
}
"""What a question that the grammar does not know can still ask of the scene that fits its words best."""
DESCRIBE = re.compile(r"^(?:what|which) colou?r\b|^describe\b|\blooks? like$")
PURPOSE = re.compile(
    r"\b(?:(?:can|could|should) (?:i|we)|(?:i|we) (?:can|could|need to|want to|would like to))\b(?! (?:find|get to))|\b(?:place|spot|(?:some|any)(?:where|thing)) to\b"
)


class Reading(NamedTuple):
    """What the parser made of a question."""

    plan: Plan
    corrections: dict[str, str]
    """Each typo, with the word that it was read as."""
    trouble: str | None = None
    """The words that the grammar could not place, if the plan only searches scenes for the question's words."""
    is_bare: bool = False
    """Whether the question was only a name, which may as well be nonsense or another language."""

    @property
    def is_guess(self) -> bool:
        """Whether a correction may have turned one thing's name into another's."""
        return any(len(word) < SURE_TYPO_LENGTH for word in self.corrections.values())


def parse_question(question: str, vocabulary: Vocabulary, now: float, zone: tzinfo | None) -> Reading:
    """Turn a question into a plan, with its times counted from `now`. Raises `NotUnderstood` if it cannot."""
    words = normalise(question).split()
    if not 0 < len(words) <= MAX_WORDS:
        raise NotUnderstood("", f"Ask in 1 to {MAX_WORDS} words.")
    corrections = _corrections(words, vocabulary)
    text = " ".join(corrections.get(word, word) for word in words)
    names = _names_in(text, vocabulary)
    tokens = list(tokens_of(text, names))
    for token in tokens:
        known = (
            token.text in names or any(vocabulary.labels_with(token.text))
            if UNKNOWABLE.search(token.text)
            else True
        )
        if not known and token.terminal != "TIME":
            raise NotUnderstood(token.text, "I know what was seen, where and when, and no more.")
    times = [token.text for token in tokens if token.terminal == "TIME"]
    terminals = {token.terminal for token in tokens}
    try:
        period = (
            read_period(times, now, zone, compares=bool(terminals & {"CHANGE", "SEE", "STILL"}))
            if times
            else Period()
        )
    except (ValueError, OverflowError, OSError):
        raise NotUnderstood(" ".join(times), "Name one day, time or period.") from None
    try:
        if DESCRIBE.search(text) or PURPOSE.search(text):
            raise NotUnderstood("")
        plan = PlanBuilder(_parse(tokens), vocabulary, period).plan()
    except NotUnderstood as trouble:
        return Reading(_loose_plan(text, tokens, period, trouble), corrections, trouble.words or text)
    return Reading(
        plan, corrections, is_bare=terminals.isdisjoint({"HEAD", "BE", "SEE", "CHANGE", "DETERMINER"})
    )


def _corrections(words: list[str], vocabulary: Vocabulary) -> dict[str, str]:
    """Return the typos among some words, each with its correction. With many, they are no typos."""
    corrections = {}
    for word in dict.fromkeys(words):
        if (corrected := vocabulary.corrected(word)) != word:
            corrections[word] = corrected
    return corrections if len(corrections) <= MAX_TYPOS else {}


def _names_in(text: str, vocabulary: Vocabulary) -> set[str]:
    """Return the names of places and the labels that a text has, and that contain a word of the grammar."""
    words = [token.text for token in tokens_of(text, ()) if token.terminal == "WORD"]
    labels = (
        label for word in dict.fromkeys(words[:8]) for label in vocabulary.labels_with(word) if " " in label
    )
    lowered = {*(place.name.lower() for place in vocabulary.places), *map(str.lower, labels)}
    return {
        name for name in lowered if f" {name} " in f" {text} " and not name.startswith(("a ", "the ", "an "))
    }


def _parse(tokens: list[Token]) -> lark.Tree[Any]:
    """Return the tree of some tokens, whose leaves have the tokens as their values."""
    parser = _grammar().parse_interactive("")
    for index, token in enumerate(tokens):
        try:
            parser.feed_token(lark.Token(token.terminal, token))
        except lark.UnexpectedInput:
            first = index
            while (
                first
                and tokens[first - 1].terminal == "WORD"
                and token.terminal != "WORD"
                and index - first < 2
            ):
                first -= 1
            raise NotUnderstood(" ".join(token.text for token in tokens[first : index + 1])) from None
    try:
        tree: lark.Tree[Any] = parser.feed_eof()
    except lark.UnexpectedInput:
        raise NotUnderstood(tokens[-1].text) from None
    return tree


def _loose_plan(text: str, tokens: list[Token], period: Period, trouble: NotUnderstood) -> Plan:
    """Return a search of the scenes for a question's words, or raise `trouble` if that would mislead.

    It would for a yes or no, a count or a list, and where a word turns the others round.
    """
    head = next((token.meaning for token in tokens if token.terminal == "HEAD"), None)
    is_purpose, terminals = bool(PURPOSE.search(text)), {token.terminal for token in tokens}
    output = LOOSE_OUTPUTS.get(head or "") or ("position" if is_purpose or DESCRIBE.search(text) else None)
    is_list = head == "objects" and not DESCRIBE.search(text) and not is_purpose
    described = " ".join(_description(tokens))
    if not (output and described) or is_list or not terminals.isdisjoint({"NOT", "CHANGE"}):
        raise trouble if trouble.words else NotUnderstood(text)
    picks = [token.meaning for token in tokens if token.terminal in ("PICK", "PICK_FROM")]
    pick: Any = picks[0] if picks else "last" if head == "age" else None
    selection = Selection(f"somewhere to {described}" if is_purpose else described, "scenes", pick=pick)
    return Plan(output, selection, "seen", *period, "age" if head == "age" else None)


def _description(tokens: list[Token]) -> Iterator[str]:
    """Yield a question's words from its first noun or verb on, without those that the plan has taken."""
    taken = ("HEAD", "TIME", "PICK", "SPEAKER", "SEE", "BE", "THERE")
    has_begun = False
    for token in tokens:
        is_opener = token.text in (
            "colour",
            "color",
            "describe",
            "can",
            "need",
            "want",
            "like",
            "place",
            "spot",
            "somewhere",
        )
        has_begun |= token.terminal in ("WORD", "VISIT", "TRAVEL") and not is_opener
        if has_begun and token.terminal not in taken:
            yield token.text


@cache
def _grammar() -> lark.Lark:
    return lark.Lark.open("grammar.lark", rel_to=__file__, parser="lalr")
