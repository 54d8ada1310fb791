"""From a question's parse tree to its plan: which part belongs to which thing, and what is asked of it."""

from collections import defaultdict
from typing import Any, get_args

from lark import Tree
from msgspec.structs import replace

from waylog.queries.questions.lexicon import Token, tokens_of
from waylog.queries.questions.periods import Period, to_number
from waylog.queries.questions.plan import (
    MAX_CONDITIONS,
    Change,
    Condition,
    NotUnderstood,
    Plan,
    Relation,
    Selection,
)
from waylog.queries.questions.vocabulary import Vocabulary

ROBOT = Selection(source="robot")
CONVERSE: dict[str, Relation] = {"on": "holding", "in": "holding", "under": "above"}
"""What a thing is on holds it, and what it is under is above it. The other relations are their own converse."""


class PlanBuilder:
    """The reading of one parse tree. Each method raises `NotUnderstood` for words that it cannot place."""

    def __init__(self, tree: Tree[Any], vocabulary: Vocabulary, period: Period) -> None:
        self._vocabulary, self._period = vocabulary, period
        self._words: defaultdict[str, list[Token]] = defaultdict(list)
        """The tokens that are parts by themselves, by terminal."""
        self._subject: Selection | None = None
        self._determiners: list[Token] = []
        """Of the subject."""
        self._conditions: list[Condition] = []
        self._measures: list[tuple[Token, list[Selection]]] = []
        self._stranded: tuple[Token, Selection | None] | None = None
        self._is_negated = False
        self._parts = [part if isinstance(part, Tree) else part.value for part in tree.children]
        for previous, part in zip([None, *self._parts], self._parts, strict=False):
            self._read(part, previous)

    def plan(self) -> Plan:
        """Return the question's plan."""
        head, words = self._head(), self._words
        is_of_robot = self._is_about_the_robot(head)
        selection = self._path() if is_of_robot else self._things(head)
        selection = self._with_measures(selection, head)
        if self._is_negated:
            selection = self._not_seen(selection, head)
        if len(selection.where) > MAX_CONDITIONS or len(selection.also) > MAX_CONDITIONS:
            raise NotUnderstood("", f"Give at most {MAX_CONDITIONS} conditions.")
        is_past = any(token.meaning == "was" or token.text == "been" for token in words["BE"])
        is_timed = head in ("time", "age", "visits") or selection.pick in ("first", "last")
        is_ordered = any(condition.test.endswith(("before", "after")) for condition in selection.where)
        tense: Any = "is"
        if not self._is_negated and (words["SEE"] or words["VISIT"] or is_ordered):
            tense = "seen"
        elif not self._is_negated and (is_past or is_timed or words["TIME"]):
            tense = "was"
        moment: Any = (
            "age"
            if head == "age"
            else next((token.meaning for token in words["VISIT"] if token.meaning), None)
        )
        output: Any = {"age": "time", "place": "position"}.get(head, head)
        plan = Plan(output, selection, tense, *self._period, moment if output == "time" else None)
        return self._with_amounts(plan)

    def _read(self, part: Tree[Any] | Token, previous: Tree[Any] | Token | None) -> None:
        """Take in one part of the question."""
        after = previous.terminal if isinstance(previous, Token) else None
        if isinstance(part, Token):
            self._words[part.terminal].append(part)
            if part.terminal == "NOT":
                opens = (
                    previous is self._parts[0] and after == "BE"
                )  # "Didn't you see it?" asks whether you did.
                self._is_negated ^= not opens
            elif part.terminal == "CHANGE":
                if after == "SPEAKER" and part.text == "move" and self._head() == "distance":
                    self._words["TRAVEL"].append(part)
                elif after == "SPEAKER":
                    raise NotUnderstood(
                        f"you {part.text}", "I know what has changed, but not who changed it."
                    )
                else:
                    self._add(part.meaning, None, nests=False)
            elif part.terminal == "STRANDED":
                self._stranded = part, None
        elif part.data == "subject":
            [first, *_] = _tokens(part)
            if first.terminal == "WORD" and (
                after == "SPEAKER" or (after == "PICK" and self._words["SPEAKER"] and not self._words["SEE"])
            ):
                raise NotUnderstood(first.text)  # It is a verb: "When did you stop?"
            self._subject = self._selection(part.children[0])
            self._determiners = [
                token for token in _tokens(part) if token.terminal in ("DETERMINER", "AMOUNT")
            ]
        elif part.data == "stranded":
            self._stranded = part.children[1].value, self._selection(part.children[0])
        elif part.data == "measure":
            things = part.children[1]
            self._measures.append((part.children[0].value, self._selections(things)))
        else:
            word, *deeds, things = part.children
            if len(others := self._selections(things)) > 1 and part.data == "order":
                raise NotUnderstood(" ".join(token.text for token in _tokens(part)))
            other = self._either(others, things)
            if picks := [deed.value.meaning for deed in deeds if deed.type == "PICK"]:
                other = replace(other, pick=picks[0])
            follows_a_relation = isinstance(previous, Tree) and previous.data == "relation"
            self._add(
                word.value.meaning,
                other,
                word.value.text,
                nests=follows_a_relation and part.data == "relation",
            )

    def _add(self, meaning: str, other: Selection | None, text: str = "", *, nests: bool) -> None:
        """Add a condition, under any "not" before it. One that `nests` is of the thing that the last one named."""
        test: Any = meaning.removeprefix("not ")
        has_length = test == "near" and any(word in text for word in ("within", "than"))
        metres = to_number(text) / (100 if " cm" in text or "centi" in text else 1) if has_length else None
        if other and other.source == "places" and test in ("near", "on") and text in ("at", "over at", "on"):
            test = "in"
        condition = Condition(test, other, self._is_negated != meaning.startswith("not "), metres or None)
        self._is_negated = False
        landmark = self._conditions[-1].other if nests else None
        if landmark and landmark.source == "objects":
            self._conditions[-1] = replace(self._conditions[-1], other=_nested(landmark, condition))
        else:
            self._conditions.append(condition)

    def _head(self) -> str:
        """Return what is asked. A question with no word for that asks whether, if it starts with a verb."""
        heads = list(
            dict.fromkeys(
                part.meaning for part in self._parts if isinstance(part, Token) and part.terminal == "HEAD"
            )
        )
        if heads[:1] == ["show"] and len(heads) > 1:
            heads = heads[1:]
        if len(heads) > 1:
            raise NotUnderstood(
                self._words["HEAD"][-1].text if self._words["HEAD"] else "", "Ask one thing at a time."
            )
        is_anything = self._subject is None or not self._subject.text
        if heads:
            return ("objects" if is_anything else "position") if heads == ["show"] else heads[0]
        terminals = {part.terminal for part in self._parts if isinstance(part, Token)}
        is_any = any(token.text == "any" for token in self._determiners)
        if self._words["PICK"] and "SEE" in terminals and "BE" not in terminals and self._subject:
            return "time"  # "Last sighting of the cup"
        if (
            terminals & {"BE", "SEE", "VISIT", "STILL"}
            or is_any
            or (self._conditions and not is_anything and "CHANGE" in terminals)
        ):
            return "verdict"
        return "objects" if is_anything else "position"

    def _is_about_the_robot(self, head: str) -> bool:
        """Return whether the question is about where the robot has been."""
        words, subject = self._words, self._subject
        if subject:
            is_visit = words["VISIT"] or words["SEE"] or head in ("time", "age", "visits", "duration")
            return subject.source == "places" and bool(is_visit) and head != "position"
        if words["SEE"] or head in ("objects", "count"):
            return False
        return bool(words["SPEAKER"] or words["VISIT"] or words["TRAVEL"] or head in ("duration", "visits"))

    def _path(self) -> Selection:
        """Return the selection of the robot's visits that the question is about."""
        if changes := self._words["CHANGE"][len(self._words["TRAVEL"]) :]:
            raise NotUnderstood(changes[0].text)
        conditions = [Condition("in", replace(self._subject, pick=None))] if self._subject else []
        return replace(ROBOT, where=(*conditions, *self._conditions), pick=self._pick(self._subject))

    def _things(self, head: str) -> Selection:
        """Return the selection of the things that the question is about."""
        words, subject = self._words, self._subject or Selection()
        if visits := [token for token in words["VISIT"] + words["TRAVEL"] if not subject.text]:
            raise NotUnderstood(visits[0].text)
        if words["COLOUR"]:
            subject = replace(subject, text=f"{words['COLOUR'][0].text} {subject.text}")
        if words["EMPTY"] and head != "verdict":
            raise NotUnderstood(words["EMPTY"][0].text)
        conditions = [*subject.where, *self._conditions]
        if words["STILL"]:
            conditions.append(Condition("still"))
        if words["EMPTY"] or (subject.source == "places" and head == "objects"):
            return Selection(
                where=(Condition("in" if subject.source == "places" else "on", subject), *self._conditions)
            )
        selection = replace(subject, where=tuple(conditions), pick=self._pick(subject))
        if self._stranded and (head == "objects" or self._stranded[1]):
            word, other = self._stranded
            [relation, *_] = (token.meaning for token in tokens_of(f"{word.text} x", ()))
            if relation not in get_args(Relation) or not (other or selection.text):
                raise NotUnderstood(word.text)
            condition = Condition(CONVERSE.get(relation, relation), other or selection)  # type: ignore[arg-type]
            return (
                replace(selection, where=(*selection.where, condition))
                if other
                else Selection(where=(condition,))
            )
        says_something = (
            conditions
            or words["THERE"]
            or words["SEE"]
            or words["SPEAKER"]
            or words["COLOUR"]
            or self._measures
        )
        if head in ("verdict", "objects") and subject.definite and not (says_something or selection.pick):
            raise NotUnderstood(subject.text.split()[-1] if subject.text else "")  # "Is the door locked?"
        if not (subject.text or says_something or selection.pick or self._subject):
            raise NotUnderstood(
                "", 'The question names nothing to look for. Ask as in "Where is the red toolbox?".'
            )
        return selection

    def _pick(self, subject: Selection | None) -> Any:
        """Return the one of first, last, nearest and farthest that the question has, if any."""
        picks = {token.meaning for token in self._words["PICK"]} | {"first" for _ in self._words["EARLIER"]}
        if len(picks := picks | {subject.pick} if subject and subject.pick else picks) > 1:
            raise NotUnderstood(" and ".join(sorted(picks)))
        return picks.pop() if picks else None

    def _with_measures(self, selection: Selection, head: str) -> Selection:
        """Return the selection with what its distances are measured from, and what it is missing from."""
        measures, has_change = (
            list(self._measures),
            any(part.test in get_args(Change) for part in selection.where),
        )
        if head == "distance" and not self._words["TRAVEL"] and not has_change:
            ends = [selection] if selection.text else []
            ends = [*(replace(end, text=text, also=()) for end in ends for text in (end.text, *end.also))]
            ends += [other for _, others in measures for other in others]
            if not 0 < len(ends := [self._resolved(end) for end in ends if end != ROBOT]) <= 2:
                raise NotUnderstood("", "Ask for the distance to one thing, or between two.")
            return replace(ends[0], origin=ends[1] if len(ends) == 2 else None)
        for word, others in measures:
            if word.terminal == "PICK_FROM" or (
                selection.pick in ("nearest", "farthest") and word.meaning != "between"
            ):
                pick: Any = word.meaning if word.terminal == "PICK_FROM" else selection.pick
                if len(others) > 1 or selection.origin:
                    raise NotUnderstood(word.text)
                selection = replace(selection, pick=pick, origin=None if others == [ROBOT] else others[0])
            elif len(others) == 1 and others[0].source == "places" and word.meaning in ("from", "to"):
                test: Any = "from" if word.meaning == "from" and has_change else "in"
                selection = replace(selection, where=(*selection.where, Condition(test, others[0])))
            elif len(others) == 1 and word.meaning == "from" and has_change:
                selection = replace(selection, where=(*selection.where, Condition("near", others[0])))
            else:
                raise NotUnderstood(word.text)
        return selection

    def _not_seen(self, selection: Selection, head: str) -> Selection:
        """Return the selection under a "not" that is about seeing or visiting."""
        if selection == ROBOT and head in ("places", "position", "place"):
            return Selection(source="places", where=(Condition("seen", negated=True),))
        if self._words["SEE"] and selection.source == "objects" and head in ("objects", "count"):
            return replace(selection, where=(*selection.where, Condition("seen", negated=True)))
        raise NotUnderstood(self._words["NOT"][-1].text)

    def _with_amounts(self, plan: Plan) -> Plan:
        """Return a plan with the number of things that its question asks there to be."""
        if self._words["EMPTY"]:
            return replace(plan, at_least=0, at_most=0)
        for token in self._determiners:
            is_verdict, where = plan.output == "verdict", plan.select.where
            if token.meaning == "all" and is_verdict:  # They all are, if none is not.
                if len(tests := [part for part in where if part.test != "still"]) != 1:
                    raise NotUnderstood(token.text)
                select = replace(plan.select, where=(replace(tests[0], negated=not tests[0].negated),))
                plan = replace(plan, select=select, at_least=0, at_most=0)
            elif token.meaning == "no" or (token.terminal == "AMOUNT" and not plan.select.definite):
                if not is_verdict:
                    raise NotUnderstood(token.text)
                count, word = (
                    0 if token.meaning == "no" else int(to_number(token.text)),
                    token.text.split()[0],
                )
                bounds = {
                    "more": (count + 1, None),
                    "over": (count + 1, None),
                    "fewer": (0, count - 1),
                    "less": (0, count - 1),
                }
                bounds["at"] = (count, None) if "least" in token.text else (0, count)
                at_least, at_most = bounds.get(word, (count, count))
                plan = replace(plan, at_least=at_least, at_most=at_most and max(at_most, 0))
        return plan

    def _selection(self, things: Any) -> Selection:
        return self._either(self._selections(things), things)

    def _either(self, selections: list[Selection], things: Any) -> Selection:
        """Return one selection of several kinds. "And" joins them only where "or" would mean the same."""
        first, *others = selections
        joiners = (
            [token.text for token in _tokens(things) if token.terminal == "CONJUNCTION"] if others else []
        )
        is_mixed = any(other.source != first.source or other.where or other.pick for other in others)
        if (is_mixed or "and" in joiners) and self._head_word() not in (
            ("distance",) if is_mixed else ("distance", "count")
        ):
            raise NotUnderstood(joiners[0], "Ask one thing at a time.")
        return replace(first, also=tuple(other.text for other in others))

    def _head_word(self) -> str | None:
        return next(
            (part.meaning for part in self._parts if isinstance(part, Token) and part.terminal == "HEAD"),
            None,
        )

    def _selections(self, things: Any) -> list[Selection]:
        """Return a selection for each noun phrase of a list, or the robot for "you"."""
        if not isinstance(things, Tree):
            return [ROBOT]
        return [self._noun_phrase(_tokens(phrase)) for phrase in things.children if isinstance(phrase, Tree)]

    def _noun_phrase(self, tokens: list[Token]) -> Selection:
        """Return the selection that one noun phrase makes."""
        start = next(index for index, token in enumerate(tokens) if token.terminal in ("WORD", "THING"))
        text = " ".join(token.text for token in tokens[start:] if token.terminal != "THING")
        meanings: Any = defaultdict(list)
        for token in tokens[:start]:
            meanings[token.terminal].append(token.meaning)
        changes = tuple(map(Condition, meanings["CHANGE"]))
        pick, definite = next(iter(meanings["PICK"]), None), "the" in meanings["DETERMINER"]
        return self._resolved(Selection(text, where=changes, pick=pick, definite=definite))

    def _resolved(self, selection: Selection) -> Selection:
        """Return a selection as one of a place if it names one, or as one in a place for "the lobby chair"."""
        if place := self._vocabulary.place(selection.text):
            return replace(selection, text=place.name, source="places")
        words = selection.text.split()
        for cut in range(1, len(words)) if not self._vocabulary.has_label(selection.text) else ():
            if (place := self._vocabulary.place(" ".join(words[:cut]))) and self._vocabulary.has_label(
                rest := " ".join(words[cut:])
            ):
                inside = Condition("in", Selection(place.name, "places"))
                return replace(selection, text=rest, source="objects", where=(*selection.where, inside))
        return replace(selection, source="objects")


def _tokens(tree: Tree[Any]) -> list[Token]:
    """Return the tokens under a tree, in order."""
    return [
        token
        for child in tree.children
        for token in (_tokens(child) if isinstance(child, Tree) else [child.value])
    ]


def _nested(landmark: Selection, condition: Condition) -> Selection:
    """Return a landmark with a condition on the last thing that it names: the table by the door in the hall."""
    if landmark.where and (inner := landmark.where[-1].other) and inner.source == "objects":
        return replace(
            landmark,
            where=(*landmark.where[:-1], replace(landmark.where[-1], other=_nested(inner, condition))),
        )
    return replace(landmark, where=(*landmark.where, condition))
