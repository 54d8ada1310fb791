"""The splitting of a question into the grammar's terminals, by the words in lexicon.txt."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from waylog.queries.questions.normalise import COLOUR
from waylog.queries.questions.periods import NUMBER, TIME


class Token(NamedTuple):
    """Some words of a question, with their terminal in grammar.lark and what they mean."""

    terminal: str
    meaning: str
    text: str


PATTERNS = {
    "TIME": TIME,
    "NUMBER": NUMBER,
    "METRES": rf"{NUMBER} ?(c?m|(centi)?met(er|re)s?)|(half )?a met(er|re)",
    "COLOUR": COLOUR,
    "ROOM": "(room|area|place|zone|location)",
    "NEAREST": "nearest|closest|(nearer|closer)(?! than)",
    "FARTHEST": "(farthest|furthest|farther|further)(?! than)( away)?|most distant",
    "BE": "(is|are|am|was|were)",
}
"""What each name in braces stands for, in lexicon.txt."""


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
    following = next((later.terminal for later in rest if later.terminal not in ("TIME", "PICK")), None)
    return is_preposition and following in (None, "ORDER")


@cache
def _rows() -> list[Token]:
    """Return the rows of lexicon.txt, each with its pattern as its text."""
    table = re.sub(r"\n +", "|", Path(__file__).with_name("lexicon.txt").read_text())
    rows = re.findall(r"^([A-Z_]+) ?([a-z ]*): +(.+)", table, re.MULTILINE)
    return [Token(terminal, meaning, pattern.format_map(PATTERNS)) for terminal, meaning, pattern in rows]


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<t{number}>{row.text})(?= |$)" for number, row in enumerate(_rows())))
