"""The splitting of a question into the grammar's terminals, by the words in lexicon.txt."""

import re
import unicodedata
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from waylog.models.image_embedding import COLOURS
from waylog.queries.questions.periods import NUMBER, TIME


class Token(NamedTuple):
    """Some words of a question, with their terminal in grammar.lark and what they mean."""

    terminal: str
    meaning: str
    text: str


_COLOUR = "|".join([*COLOURS, "grey"])
CONTRACTIONS = {
    r"\bcan(?:'?t|not)\b": "can not",
    r"\b(is|are|was|were|has|have|had|do|does|did|could)n'?t\b": r"\1 not",
    r"\b(where|what|when|who|how|there|that|it)'s\b|\b(where|what|there)s\b": r"\1\2 is",
    r"\b(where|what|when|how)'d\b": r"\1 did",
    r"\bi'?m\b": "i am",
    r"'re\b": " are",
    r"'ve\b": " have",
    r"'d\b": " would",
    r"\bu\b(?![ -](?:turn|bolt|lock|shape))": "you",
    r"(?<=\S) r\b(?= (?:the|you|there)\b)": " are",
    r"\b([ap])\.m\b": r"\1m",
    r"\b(?:any|some)(?:one|body)\b": "a person",
    r"\bwhere (i|we) (can|could)\b": r"where \2 \1",
    r"^who (?=is|was|did you)": "which person ",
    rf"\b({_COLOUR}) (?:things?|objects?|items?|stuff|ones?)\b": r"\1",
}

COURTESY = re.compile(
    r"^(?:(?:hey|hi|hello|ok|okay|so|and|well|um|sorry|excuse me|thanks|thank you|please|pls)(?: there)? "
    r"|(?:robot|waylog) (?=where|when|what|which|how|did|do |is |are |was|were|have|has|can|could|please"
    r"|take|find|go )|quick question |(?:can|could|would|will) you (?!see\b)"
    r"|i (?:wonder|(?:was|am) wondering|forg[eo]t|(?:need|want|would like) to know) "
    r"|(?:do you (?:happen to )?(?:know|remember|recall)|(?:do you have )?any idea|tell me|remind me"
    r"|let me know|check|confirm) (?=where|when|what|which|how|if|whether|the\b|everything|all\b))+"
    r"|(?: (?:thanks|thank you|thx|cheers|for me|please|pls))+$"
)
PATTERNS = {
    "TIME": TIME,
    "NUMBER": NUMBER,
    "METRES": rf"{NUMBER} ?(c?m|(centi)?met(er|re)s?)|(half )?a met(er|re)",
    "COLOUR": _COLOUR,
    "ROOM": "(room|area|place|zone|location)",
    "NEAREST": "nearest|closest",
    "FARTHEST": "(farthest|furthest)( away)?|most distant",
    "BE": "(is|are|am|was|were)",
}
"""What each name in braces stands for, in lexicon.txt."""


def normalise(question: str) -> str:
    """Return a question in lower case, without punctuation, contractions or courtesies."""
    text = unicodedata.normalize("NFKC", question).lower().replace("\u2019", "'")
    text = " ".join(re.sub(r"[^\w .:'-]|(?<![ap])[.:](?!\d)|(?<!\w)['-]+|['-]+(?!\w)", " ", text).split())
    for short, long in CONTRACTIONS.items():
        text = re.sub(short, long, text)
    return COURTESY.sub("", re.sub(r"[.:](?!\d)", "", text))


def tokens_of(text: str, names: Collection[str]) -> list[Token]:
    """Split a normalised question into tokens. `names` stay whole, such as "first aid room"."""
    tokens, position = [], 0
    while position < len(text):
        rest = f"{text[position:]} "
        if name := max((name for name in names if rest.startswith(f"{name} ")), key=len, default=None):
            tokens.append(Token("WORD", "", name))
        elif match := _pattern().match(text, position):
            tokens.append(_rows()[int(str(match.lastgroup)[1:])]._replace(text=match[0]))
        else:
            tokens.append(Token("WORD", "", rest.partition(" ")[0]))
        position += len(tokens[-1].text) + 1
    tokens = [token for token in tokens if token.terminal != "FILLER"]
    return [
        token._replace(terminal="STRANDED") if _is_stranded(token, tokens[index + 1 :]) else token
        for index, token in enumerate(tokens)
    ]


@cache
def keywords() -> frozenset[str]:
    """Return the longer words that the lexicon spells out, to which a typo may be corrected."""
    patterns = re.sub(r"\\\w", " ", " ".join(row.text for row in _rows()))
    return frozenset(re.findall("[a-z]{4,}", patterns)) | {"metres", "minutes", "changed"}


def _is_stranded(token: Token, rest: list[Token]) -> bool:
    """Return whether a preposition has no object after it: "Which room were you in at noon?"."""
    is_preposition = token.terminal == "RELATION" or token.meaning == "to"
    return is_preposition and all(later.terminal in ("TIME", "PICK") for later in rest)


@cache
def _rows() -> list[Token]:
    """Return the rows of lexicon.txt, each with its pattern as its text."""
    table = re.sub(r"\n +", "|", Path(__file__).with_name("lexicon.txt").read_text())
    rows = re.findall(r"^([A-Z_]+) ?([a-z ]*): +(.+)", table, re.MULTILINE)
    return [Token(terminal, meaning, pattern.format_map(PATTERNS)) for terminal, meaning, pattern in rows]


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<t{number}>{row.text})(?= |$)" for number, row in enumerate(_rows())))
