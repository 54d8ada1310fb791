"""The parser of English questions: from words to tokens, by grammar.lark to a tree, and then to a plan."""

import re
from collections.abc import Iterator
from datetime import tzinfo
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import lark

from waylog.queries.questions.lexicon import Token, tokens_of
from waylog.queries.questions.normalise import normalise
from waylog.queries.questions.periods import BOUND, Period, read_period
from waylog.queries.questions.plan import Condition, NotUnderstood, Output, Plan, Selection
from waylog.queries.questions.planner import PlanBuilder
from waylog.queries.questions.vocabulary import Vocabulary

MAX_WORDS, MAX_NAME_WORDS, MAX_TYPOS = 60, 8, 3
SURE_TYPO_LENGTH = 8
"""A shorter word may be one key away from a label by chance, as "trowel" is from "towel"."""
UNKNOWABLE = re.compile(
    r"\b(?:owns?|owned|owners?|belongs?|belonging|whose|\w+(?<!day)(?<!night)'s|hot(?:ter|test)?|cold(?:er|est)?"
    r"|warm(?:er|est)?|temperature|weighs?|weight|heav(?:y|ier|iest)|costs?|price|worth|(?:cheap|expensive)\w*"
    r"|smells?|tastes?|why|will|tomorrow)\b"
)
"""What a camera's memory cannot know. A label or a place may still have such a word, as "hot dog" does."""
LOOSE_OUTPUTS: dict[str, Output] = {
    "position": "position",
    "place": "position",
    "time": "time",
    "age": "time",
    "duration": "duration",
    "visits": "time",
}
"""What a question that the grammar does not know can still ask of the scene that fits its words best."""
TURNING = "turning", "not like", "not in", "not near"
ROBOTS = {"robot", "robots"}
IN_SIGHT_NOW = re.compile(r"^(?:do|can) you (?:currently see|see .* (?:now|at the moment)$)")
"""A question about what the robot sees at this moment, and not about what it has ever seen."""
DESCRIBE = re.compile(r"^(?:what|which) colou?r\b|^describe\b|\blooks? like$")
PURPOSE = re.compile(
    r"\b(?:(?:can|could|should) (?:i|we)|(?:i|we) (?:can|could|need to|want to|would like to))\b"
    r"(?! (?:find|get to|not))|\b(?:place|spot|(?:some|any)(?:where|thing)) to\b"
)
OPENERS = {"colour", "color", "describe", "can", "need", "want", "like", "place", "spot", "somewhere"}
"""The words of `DESCRIBE` and `PURPOSE` that are not yet part of what is sought."""


class Reading(NamedTuple):
    """What the parser made of a question."""

    plan: Plan
    corrections: dict[str, str]
    """Each typo, with the word that it was read as."""
    times: list[str]
    """Its phrases of time."""
    is_bare: bool = False
    """Whether the question was only an unknown name, which may as well be nonsense or another language."""

    @property
    def is_ago(self) -> bool:
        """Whether its time was given as so long ago."""
        return any(phrase.endswith(" ago") for phrase in self.times)

    @property
    def is_bounded(self) -> bool:
        """Whether it gives a start or an end, as "after 3 on Monday" does. Those can be read in two ways."""
        return any(map(BOUND.match, self.times))

    @property
    def is_guess(self) -> bool:
        """Whether a correction may have turned one thing's name into another's."""
        return any(len(word) < SURE_TYPO_LENGTH for word in self.corrections.values())


def parse_question(question: str, vocabulary: Vocabulary, now: float, zone: tzinfo | None) -> Reading:
    """Turn a question into a plan, with its times counted from `now`, or raise `NotUnderstood`."""
    words = normalise(question).split()
    if not 0 < len(words) <= MAX_WORDS:
        raise NotUnderstood("", f"Ask in 1 to {MAX_WORDS} words.")
    corrections = _corrections(words, vocabulary)
    text = " ".join(corrections.get(word, word) for word in words)
    tokens = tokens_of(text, _names_in(text, vocabulary))
    _check_is_knowable(tokens, question, vocabulary)
    times = [token.text for token in tokens if token.terminal == "TIME"]
    period = _period(times, tokens, now, zone) if times else Period()
    if period == Period() and IN_SIGHT_NOW.search(text):
        period = Period(now, now)
    if DESCRIBE.search(text) or PURPOSE.search(text):
        return Reading(_loose_plan(text, tokens, period, vocabulary, NotUnderstood(text)), corrections, times)
    try:
        plan = PlanBuilder(_parse(tokens), vocabulary, period, has_question_mark="?" in question).plan()
    except NotUnderstood as trouble:
        return Reading(_loose_plan(text, tokens, period, vocabulary, trouble), corrections, times)
    is_bare = all(token.terminal not in ("HEAD", "BE", "SEE", "CHANGE", "DETERMINER") for token in tokens)
    is_known = all(vocabulary.knows(token.text) for token in tokens if token.terminal == "WORD")
    if is_bare and not is_known and len(words) > MAX_NAME_WORDS:
        raise NotUnderstood(text, "Ask in English.")
    return Reading(plan, corrections, times, is_bare and not is_known)


def _corrections(words: list[str], vocabulary: Vocabulary) -> dict[str, str]:
    """Return the typos among some words, each with its correction. With many, they are no typos."""
    typos = {
        word: corrected for word in dict.fromkeys(words) if (corrected := vocabulary.corrected(word)) != word
    }
    return typos if len(typos) <= MAX_TYPOS else {}


def _names_in(text: str, vocabulary: Vocabulary) -> set[str]:
    """Return the names of places and the labels that a text has. They may contain a word of the grammar."""
    words = dict.fromkeys(token.text for token in tokens_of(text, ()) if token.terminal == "WORD")
    labels = (label for word in islice(words, 8) for label in vocabulary.labels_with(word) if " " in label)
    names = map(str.lower, {*(place.name for place in vocabulary.places), *labels})
    return {
        name for name in names if f" {name} " in f" {text} " and name.split()[0] not in ("a", "an", "the")
    }


def _check_is_knowable(tokens: list[Token], question: str, vocabulary: Vocabulary) -> None:
    """Raise `NotUnderstood` for what a camera does not show, such as an owner or a person's name."""
    if re.fullmatch(r"how long (?:is|are) the \w+(?: \w+)?", " ".join(token.text for token in tokens)):
        raise NotUnderstood("how long", "I know spans of time, and not lengths.")
    terminals = {token.terminal for token in tokens}
    is_of_fleet = len(vocabulary.robots) > 1 and "VISIT" in terminals and "SPEAKER" not in terminals
    if is_of_fleet and any(vocabulary.place(token.text) or token.meaning == "places" for token in tokens):
        raise NotUnderstood("", 'Visits are told for one robot. Say "you", and name it with --robot.')
    proper_names = {name.lower() for name in re.findall(r"(?<=[a-z] )[A-Z][a-z]+", question)}
    for previous, token in zip([None, *tokens], tokens, strict=False):
        word = token.text
        if token.terminal == "TIME" or vocabulary.place(word):
            continue
        if UNKNOWABLE.search(word) and not vocabulary.has_label(word):
            raise NotUnderstood(word, "I know what was seen, where and when, and no more.")
        is_a_robot = (
            token.terminal == "WORD" and len(vocabulary.robots) > 1 and word in vocabulary.robots | ROBOTS
        )
        if is_a_robot and not vocabulary.knows(word):
            raise NotUnderstood(word, 'Say "you", and name the robot with --robot.')
        is_alone = token.terminal == "WORD" and previous and previous.terminal in ("BE", "SEE", "HEAD")
        if is_alone and word in proper_names and not vocabulary.knows(word):
            raise NotUnderstood(word, "I know nobody and nothing by that name.")


def _period(times: list[str], tokens: list[Token], now: float, zone: tzinfo | None) -> Period:
    compares = any(token.terminal in ("CHANGE", "SEE", "STILL") for token in tokens)
    try:
        return read_period(times, now, zone, compares=compares)
    except (ValueError, OverflowError, OSError):
        raise NotUnderstood(" ".join(times), "Name one day, time or period.") from None


def _parse(tokens: list[Token]) -> lark.Tree[Any]:
    """Return the tree of some tokens, whose leaves have the tokens as their values."""
    parser = _grammar().parse_interactive("")
    for index, token in enumerate(tokens):
        try:
            parser.feed_token(lark.Token(token.terminal, token))
        except lark.UnexpectedInput:
            name = [one for one in tokens[index - 1 : index] if one.terminal == "WORD"]
            raise NotUnderstood(" ".join(one.text for one in (*name, token))) from None
    try:
        tree: lark.Tree[Any] = parser.feed_token(lark.Token("$END", ""))
    except lark.UnexpectedInput:
        raise NotUnderstood(tokens[-1].text) from None
    return tree


def _loose_plan(
    text: str, tokens: list[Token], period: Period, vocabulary: Vocabulary, trouble: NotUnderstood
) -> Plan:
    """Return a search of the scenes for a question's words, or raise `trouble` if that would mislead.

    It would for a yes or no, a count or a list, and where a word turns the others round.
    """
    head = next((token.meaning for token in tokens if token.terminal == "HEAD"), "")
    ending = [token.terminal for token in tokens[-4:]]
    if ending[:3] == ["CLAUSE", "BE", "NOT"] and ending[3:] != ["CHANGE"]:
        tokens = tokens[:-4]  # A door "that is not locked" is still a door, and the answer will be unsure.
    is_purpose = bool(PURPOSE.search(text))
    output = LOOSE_OUTPUTS.get(head) or ("position" if is_purpose or DESCRIBE.search(text) else None)
    is_turned = any(token.terminal in ("NOT", "CHANGE") or token.meaning in TURNING for token in tokens)
    if not (output and (described := " ".join(_description(tokens)))) or is_turned:
        raise trouble
    name, *place_name = re.split(" (?:in|at) (?:the )?(?!.* (?:in|at) )", described)
    place = vocabulary.place(place_name[0]) if place_name else None
    where = (Condition("in", Selection(place.name, "places")),) if place else ()
    is_deed = re.search(rf"\b(?:you|we|robot) (?:first |last |ever )?{re.escape(name.split()[0])}\b", text)
    described = ("somewhere to " if is_purpose else "to " if is_deed else "") + (name if place else described)
    picks: list[Any] = [token.meaning for token in tokens if token.terminal == "PICK"]
    selection = Selection(
        described, "scenes", where, picks[0] if picks else "last" if head == "age" else None
    )
    return Plan(output, selection, "seen", *period, "age" if head == "age" else None)


def _description(tokens: list[Token]) -> Iterator[str]:
    """Yield a question's words from its first noun or verb on, without those that the plan has taken."""
    has_begun = False
    for token in tokens:
        has_begun |= token.terminal in ("WORD", "VISIT", "TRAVEL") and token.text not in OPENERS
        if has_begun and token.terminal not in ("HEAD", "TIME", "PICK", "SPEAKER", "SEE", "BE", "THERE"):
            yield token.text


@cache
def _grammar() -> lark.Lark:
    return lark.Lark.open("grammar.lark", rel_to=__file__, parser="lalr")
