"""From a noun phrase's tokens to the selection that it makes."""

from collections import defaultdict
from typing import Any

from lark import Tree
from msgspec.structs import replace

from waylog.queries.questions.lexicon import Token
from waylog.queries.questions.plan import HERE, ROBOT, Condition, Selection
from waylog.queries.questions.vocabulary import Vocabulary


def tokens_under(tree: Any) -> list[Token]:
    """Return the tokens of a tree or a leaf, in order."""
    if not isinstance(tree, Tree):
        return [tree.value]
    return [token for child in tree.children for token in tokens_under(child)]


def selections_of(things: Any, vocabulary: Vocabulary) -> list[Selection]:
    """Return a selection for each noun phrase of a list, or the robot for "you"."""
    if not isinstance(things, Tree):
        return [ROBOT]
    phrases = (tokens_under(child) for child in things.children if isinstance(child, Tree))
    return [_selection(tokens, vocabulary) for tokens in phrases]


def resolved(selection: Selection, vocabulary: Vocabulary) -> Selection:
    """Return a selection as one of places if it names any, or as one in a place for "the lobby chair"."""
    if place := vocabulary.place(selection.text):
        return replace(selection, text=place.name, source="places")
    if selection.text == HERE:
        return replace(selection, source="places")
    if vocabulary.means_any_place(selection.text):
        return replace(selection, text="", source="places")
    words = selection.text.split()
    for cut in range(1, len(words)) if not vocabulary.has_label(selection.text) else ():
        place, rest = vocabulary.place(" ".join(words[:cut]), partly=False), " ".join(words[cut:])
        if place and vocabulary.has_label(rest):
            inside = Condition("in", Selection(place.name, "places"))
            return replace(selection, text=rest, source="objects", where=(*selection.where, inside))
    return replace(selection, text=vocabulary.joined(selection.text), source="objects")


def nested(landmark: Selection, condition: Condition) -> Selection:
    """Return a landmark with a condition on the last thing that it names: a table by the door in the hall."""
    if landmark.where and (inner := landmark.where[-1].other) and inner.source == "objects":
        condition = replace(landmark.where[-1], other=nested(inner, condition))
        return replace(landmark, where=(*landmark.where[:-1], condition))
    return replace(landmark, where=(*landmark.where, condition))


def _selection(tokens: list[Token], vocabulary: Vocabulary) -> Selection:
    start = next(index for index, token in enumerate(tokens) if token.terminal in ("WORD", "THING"))
    text = " ".join(token.text for token in tokens[start:] if token.terminal != "THING")
    meanings: defaultdict[str, list[Any]] = defaultdict(list)
    for token in tokens[:start]:
        meanings[token.terminal].append(token.meaning)
    changes, pick = tuple(map(Condition, meanings["CHANGE"])), next(iter(meanings["PICK"]), None)
    return resolved(
        Selection(text, where=changes, pick=pick, definite="the" in meanings["DETERMINER"]), vocabulary
    )
