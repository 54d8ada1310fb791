"""From a question's parse tree to its plan: which part belongs to which thing, and what is asked of it."""

from collections import defaultdict
from typing import Any

from lark import Tree
from msgspec.structs import replace

from waylog.queries.questions.lexicon import Token
from waylog.queries.questions.noun_phrases import nested, resolved, selections_of, tokens_under
from waylog.queries.questions.periods import Period, to_number
from waylog.queries.questions.plan import (
    CHANGES,
    MAX_CONDITIONS,
    MAX_NESTING,
    ORDERS,
    RELATIONS,
    ROBOT,
    Condition,
    NotUnderstood,
    Plan,
    Selection,
    nesting_of,
)
from waylog.queries.questions.vocabulary import Vocabulary

PLACES, UNSEEN = Selection(source="places"), Condition("seen", negated=True)
CONVERSE = {"on": "holding", "in": "holding", "under": "above", "above": "under"}
"""What a thing is on holds it. The other relations are their own converse."""
ONE_AT_A_TIME = "Ask one thing at a time."


class PlanBuilder:
    """The reading of one parse tree. Each method raises `NotUnderstood` for words that it cannot place."""

    def __init__(
        self, tree: Tree[Any], vocabulary: Vocabulary, period: Period, *, has_question_mark: bool
    ) -> None:
        self._vocabulary, self._period, self._has_question_mark = vocabulary, period, has_question_mark
        self._parts = [part if isinstance(part, Tree) else part.value for part in tree.children]
        self._words: defaultdict[str, list[Token]] = defaultdict(list)
        """The tokens that are parts by themselves, by terminal."""
        self._subject: Selection | None = None
        self._determiners: list[Token] = []
        """Those of the subject."""
        self._conditions: list[Condition] = []
        self._measures: list[tuple[Token, list[Selection]]] = []
        self._stranded: tuple[Token, Selection | None] | None = None
        self._is_negated = False
        heads = [part for part in self._parts if isinstance(part, Token) and part.terminal == "HEAD"]
        self._heads = list({head.meaning: head for head in heads}.values())
        for previous, part in zip([None, *self._parts], self._parts, strict=False):
            if isinstance(part, Token):
                self._read_word(part, previous)
            else:
                self._read_phrase(part, previous)

    def plan(self) -> Plan:
        """Return the question's plan."""
        head = self._head()
        selection = self._path() if self._is_about_the_robot(head) else self._things(head)
        selection = self._with_measures(selection, head)
        if self._is_negated:
            selection = self._not_seen(selection, head)
        if max(len(selection.where), len(selection.also)) > MAX_CONDITIONS:
            raise NotUnderstood("", f"Give at most {MAX_CONDITIONS} conditions.")
        if nesting_of(selection) > MAX_NESTING:
            raise NotUnderstood("", f"Name at most {MAX_NESTING} things, one by way of another.")
        output: Any = {"age": "time", "place": "position"}.get(head, head)
        is_of_places = selection.source == "places" and not selection.text
        if (is_of_places and head == "place") or (selection.source != "objects" and head == "objects"):
            output = "places"
        edges = (token.meaning for token in self._words["VISIT"] if token.meaning)
        moment: Any = "age" if head == "age" else next(edges, None)
        return self._with_amounts(
            Plan(output, selection, self._tense(selection, head), *self._period, moment)
        )

    def _read_word(self, word: Token, previous: Tree[Any] | Token | None) -> None:
        """Take in a part that is a single token."""
        after = previous.terminal if isinstance(previous, Token) else None
        is_of_all = any(token.meaning == "all" for token in self._determiners)
        if word.terminal == "CHANGE" and after == "SPEAKER":
            if not (word.text == "move" and self._asks("distance")):
                raise NotUnderstood(f"you {word.text}", "I know what has changed, but not who changed it.")
            word = word._replace(terminal="TRAVEL")
        elif word.terminal == "CHANGE":
            self._add(word.meaning, None)
        elif word.terminal == "COLOUR" and (self._is_negated or is_of_all):
            self._add("like", Selection(word.text))
            return
        elif word.terminal == "NOT":  # "Didn't you see it?" asks whether you did.
            self._is_negated ^= not (previous is self._parts[0] and after == "BE")
        elif word.terminal == "STRANDED":
            self._stranded = word, None
        self._words[word.terminal].append(word)

    def _read_phrase(self, phrase: Tree[Any], previous: Tree[Any] | Token | None) -> None:
        """Take in a part that one of the grammar's rules has made."""
        children: list[Any] = phrase.children
        first, last = children[0], children[-1]
        if phrase.data == "subject":
            self._check_is_a_name(tokens := tokens_under(first), previous)
            self._subject = self._selection(first)
            self._determiners = [token for token in tokens if token.terminal in ("DETERMINER", "AMOUNT")]
        elif phrase.data == "stranded":
            self._stranded = last.value, self._selection(first)
        elif phrase.data == "measure":
            self._measures.append((first.value, selections_of(last, self._vocabulary)))
        else:
            other, word = self._selection(last), first.value
            if other.also and phrase.data == "order":
                raise NotUnderstood(" ".join(token.text for token in tokens_under(phrase)))
            if picks := [deed.value.meaning for deed in children[1:-1] if deed.type == "PICK"]:
                other = replace(other, pick=picks[0])
            nests = isinstance(previous, Tree) and previous.data == phrase.data == "relation"
            self._add(word.meaning, other, word.text, nests=nests)

    def _check_is_a_name(self, subject: list[Token], previous: Tree[Any] | Token | None) -> None:
        """Refuse a word with no article where it may be a verb or an adjective: "What fell?", "Is it wet?".

        Taken for the name of something unseen, it would get a sure no.
        """
        if subject[0].terminal != "WORD" or previous is None:
            return
        words, after = self._words, previous.terminal if isinstance(previous, Token) else None
        is_deed = words["SPEAKER"] and after in ("SPEAKER", "PICK") and not words["SEE"]
        if after == "HEAD" and self._asks("objects"):
            is_noun = any(isinstance(part, Token) and part.terminal in ("BE", "SEE") for part in self._parts)
        elif after == "BE":
            is_noun = not self._heads or self._asks("position") or self._asks("distance")
        else:
            is_noun = after in ("HEAD", "THERE", "SEE")
        is_known = all(self._vocabulary.knows(token.text) for token in subject if token.terminal == "WORD")
        if is_deed or not (is_noun or is_known):
            raise NotUnderstood(" ".join(token.text for token in subject))

    def _add(self, meaning: str, other: Selection | None, text: str = "", *, nests: bool = False) -> None:
        """Add a condition, under any "not" before it. One that `nests` is of the last one's landmark."""
        test: Any = meaning.removeprefix("not ")
        has_length = test == "near" and any(word in text for word in ("within", "than"))
        metres = to_number(text) / (100 if "cm" in text or "centi" in text else 1) if has_length else None
        if other and other.source == "places" and text in ("at", "over at", "on"):
            test = "in"
        condition = Condition(test, other, self._is_negated != meaning.startswith("not "), metres or None)
        self._is_negated = False
        nests = nests and "like" not in (test, self._conditions[-1].test)
        if nests and (landmark := self._conditions[-1].other) and landmark.source == "objects":
            self._conditions[-1] = replace(self._conditions[-1], other=nested(landmark, condition))
        else:
            self._conditions.append(condition)

    def _selection(self, things: Any) -> Selection:
        """Return one selection of several kinds. "And" joins them only where "or" would mean the same."""
        first, *others = selections_of(things, self._vocabulary)
        joiners = [token.text for token in tokens_under(things) if token.terminal == "CONJUNCTION"]
        is_mixed = any(other.source != first.source or other.where or other.pick for other in others)
        if not self._asks("distance") and (is_mixed or ("and" in joiners and not self._asks("count"))):
            raise NotUnderstood(joiners[0], ONE_AT_A_TIME)
        return replace(first, also=tuple(other.text for other in others))

    def _asks(self, meaning: str) -> bool:
        return any(head.meaning == meaning for head in self._heads)

    def _head(self) -> str:
        """Return what is asked. A question with no word for that asks whether, if it has a verb."""
        words, is_anything = self._words, not (self._subject and self._subject.text)
        if heads := [head for head in self._heads if head.meaning != "show"]:
            if len(heads) > 1:
                raise NotUnderstood(heads[-1].text, ONE_AT_A_TIME)
            return heads[0].meaning
        if not self._heads:
            if words["PICK"] and words["SEE"] and not words["BE"] and self._subject:
                return "time"  # "Last sighting of the cup"
            is_list = is_anything and self._subject and not self._determiners  # "Rooms visited today"
            has_verb = words["BE"] or words["STILL"] or ((words["SEE"] or words["VISIT"]) and not is_list)
            is_any = any(token.text == "any" for token in self._determiners)
            # "Hammer on the bench?" asks whether, and "the hammer on the bench" asks where.
            is_put_to_test = self._has_question_mark and self._conditions and not self._pick(self._subject)
            if has_verb or is_any or ((words["CHANGE"] or is_put_to_test) and not is_anything):
                return "verdict"
        return "objects" if is_anything else "position"

    def _tense(self, selection: Selection, head: str) -> Any:
        words = self._words
        if self._is_negated:
            return "is"
        if words["SEE"] or words["VISIT"] or any(condition.test in ORDERS for condition in selection.where):
            return "seen"
        is_past = any(token.meaning == "was" or token.text == "been" for token in words["BE"])
        is_timed = words["TIME"] or head in ("time", "age", "visits") or selection.pick in ("first", "last")
        return "was" if is_past or is_timed else "is"

    def _is_about_the_robot(self, head: str) -> bool:
        """Return whether the question is about where the robot has been."""
        words, subject = self._words, self._subject
        if subject:
            is_visit = words["VISIT"] or words["SEE"] or head in ("time", "age", "visits", "duration")
            is_of_places = not subject.text and not subject.pick and head in ("count", "verdict")
            return subject.source == "places" and bool(is_visit) and head != "position" and not is_of_places
        if words["SEE"] or head in ("objects", "count"):
            return False
        return bool(words["SPEAKER"] or words["VISIT"] or words["TRAVEL"] or head in ("duration", "visits"))

    def _path(self) -> Selection:
        """Return the selection of the robot's visits that the question is about."""
        if changes := self._words["CHANGE"]:
            raise NotUnderstood(changes[0].text)
        for other in (condition.other for condition in self._conditions if condition.test == "in"):
            if other and other.source == "objects":  # Only captions can tell of a place that has no name.
                raise NotUnderstood(other.text, "No place has that name.")
        conditions = [Condition("in", replace(self._subject, pick=None))] if self._subject else []
        return replace(ROBOT, where=(*conditions, *self._conditions), pick=self._pick(self._subject))

    def _things(self, head: str) -> Selection:
        """Return the selection of the things that the question is about."""
        words = self._words
        is_of_places = head in ("place", "places") and not (words["CHANGE"] or words["SEE"])
        subject = self._subject or (PLACES if is_of_places else Selection())
        if subject.source == "places" and not subject.text:
            return self._places(subject)
        self._check_verbs(subject, head)
        if words["EMPTY"] and head != "verdict":
            raise NotUnderstood(words["EMPTY"][0].text)
        if words["EMPTY"] or (subject.source == "places" and head == "objects"):
            return Selection(
                where=(Condition("in" if subject.source == "places" else "on", subject), *self._conditions)
            )
        conditions = (*subject.where, *self._conditions, *(Condition("still") for _ in words["STILL"][:1]))
        text = " ".join([*(colour.text for colour in words["COLOUR"]), subject.text]).strip()
        selection = replace(subject, text=text, where=conditions, pick=self._pick(subject))
        if self._stranded and (head == "objects" or self._stranded[1]):
            if self._stranded[1] and text and not self._vocabulary.knows(text):  # "Which floor is it on?"
                raise NotUnderstood(text)
            return self._landmarks_of(selection, *self._stranded)
        says_something = conditions or selection.pick or self._measures
        if not (says_something or words["THERE"] or words["SEE"] or words["SPEAKER"] or words["COLOUR"]):
            is_command = any(word.text.startswith(("list", "name", "show")) for word in self._heads)
            if (
                head in ("verdict", "objects") and subject.definite and not is_command
            ):  # "Is the door locked?"
                raise NotUnderstood(subject.text.rpartition(" ")[2])
            if not self._subject:
                raise NotUnderstood(
                    "", 'The question names nothing to look for. Ask as in "Where is the cup?".'
                )
        return selection

    def _check_verbs(self, subject: Selection, head: str) -> None:
        """Refuse a deed that a sighting does not show. To see a door is not to go through it."""
        words = self._words
        for verb in words["VISIT"] + words["TRAVEL"]:
            is_search = head == "position" and verb.text in ("leave", "left", "go", "went") and subject.text
            if not is_search:  # "Where did you leave the cup?", "Where did it go?"
                raise NotUnderstood(verb.text)
        has_verb = any(words[terminal] for terminal in ("SEE", "VISIT", "CHANGE", "SPEAKER"))
        if not has_verb and words["BE"] and all(verb.text in ("do", "does", "did") for verb in words["BE"]):
            raise NotUnderstood(subject.text.rpartition(" ")[2])  # It is the verb: "When did the van stop?"

    def _places(self, subject: Selection) -> Selection:
        """Return a selection among all the named places."""
        words, conditions = self._words, [*subject.where, *self._conditions]
        if words["SPEAKER"] and (words["VISIT"] or words["SEE"] or self._stranded):
            conditions.append(Condition("seen", negated=self._is_negated))
            self._is_negated = False
        if words["EMPTY"]:
            conditions.append(Condition("holding", Selection(), negated=True))
        if (pick := self._pick(subject)) in ("first", "last"):
            raise NotUnderstood(pick)
        return replace(subject, where=tuple(conditions), pick=pick)

    @staticmethod
    def _landmarks_of(selection: Selection, word: Token, other: Selection | None) -> Selection:
        """Return the selection for "Which table is the cup on?" or, with no `other`, "What is it on?"."""
        if word.meaning not in RELATIONS or not (other or selection.text):
            raise NotUnderstood(word.text)
        test: Any = CONVERSE.get(word.meaning, word.meaning)
        if word.meaning == "holding":  # What a place holds is in it. What a thing holds may also be on it.
            if not (other and other.source == "places"):
                raise NotUnderstood("", "Ask what is in it, or what is on it.")
            test = "in"
        condition = Condition(test, other or selection)
        return (
            replace(selection, where=(*selection.where, condition))
            if other
            else Selection(where=(condition,))
        )

    def _pick(self, subject: Selection | None) -> Any:
        """Return the one of first, last, nearest and farthest that the question has, if any."""
        picks = {token.meaning for token in self._words["PICK"]} | {"first" for _ in self._words["EARLIER"]}
        if len(picks := picks | {subject.pick} if subject and subject.pick else picks) > 1:
            raise NotUnderstood(" and ".join(sorted(picks)))
        return picks.pop() if picks else None

    def _with_measures(self, selection: Selection, head: str) -> Selection:
        """Return the selection with what its distances are measured from, and what it is missing from."""
        has_change = any(condition.test in CHANGES for condition in selection.where)
        if head == "distance" and not self._words["TRAVEL"] and not has_change:
            return self._between(selection)
        for word, (other, *more) in self._measures:
            is_from = word.meaning == "from" and has_change
            if more or word.meaning == "between" or selection.origin:
                raise NotUnderstood(word.text)
            if word.terminal == "PICK_FROM" or selection.pick in ("nearest", "farthest"):
                pick: Any = word.meaning if word.terminal == "PICK_FROM" else selection.pick
                selection = replace(selection, pick=pick, origin=None if other == ROBOT else other)
            elif other.source == "places" or is_from:
                selection = replace(
                    selection, where=(*selection.where, Condition("from" if is_from else "in", other))
                )
            else:
                raise NotUnderstood(word.text)
        return selection

    def _between(self, selection: Selection) -> Selection:
        """Return the selection of one end of a distance, with the other as its origin."""
        texts = filter(None, (selection.text, *selection.also))
        ends = [resolved(replace(selection, text=text, also=()), self._vocabulary) for text in texts]
        ends += [other for _, others in self._measures for other in others if other != ROBOT]
        if not 0 < len(ends) <= 2:
            raise NotUnderstood("", "Ask for the distance to one thing, or between two.")
        return replace(ends[0], origin=ends[1] if len(ends) == 2 else None)

    def _not_seen(self, selection: Selection, head: str) -> Selection:
        """Return the selection under a "not" that is about seeing or visiting."""
        if selection == ROBOT and head in ("places", "position", "place"):
            return replace(PLACES, where=(UNSEEN,))
        if self._words["SEE"] and selection.source == "objects" and head in ("objects", "count"):
            return replace(selection, where=(*selection.where, UNSEEN))
        raise NotUnderstood(self._words["NOT"][-1].text)

    def _with_amounts(self, plan: Plan) -> Plan:
        """Return a plan with the number of things that its question asks there to be."""
        select, is_verdict = plan.select, plan.output == "verdict"
        if self._words["EMPTY"] and select.source != "places":
            return replace(plan, at_least=0, at_most=0)
        for token in self._determiners:
            if token.meaning == "no" and (self._asks("place") or self._asks("places")):
                lacking = Condition("holding", select, negated=True)
                plan = replace(plan, output="places", select=replace(PLACES, where=(lacking,)))
            elif token.meaning == "all" and is_verdict:  # They all are, if none is not.
                if len(tests := [condition for condition in select.where if condition.test != "still"]) != 1:
                    raise NotUnderstood(token.text)
                opposite = replace(tests[0], negated=not tests[0].negated)
                plan = replace(plan, select=replace(select, where=(opposite,)), at_least=0, at_most=0)
            elif token.meaning == "no" or (token.terminal == "AMOUNT" and not select.definite):
                if not is_verdict:
                    raise NotUnderstood(token.text)
                at_least, at_most = _bounds(token)
                plan = replace(plan, at_least=at_least, at_most=at_most)
        return plan


def _bounds(amount: Token) -> tuple[int, int | None]:
    """Return the fewest and the most that words such as "at least two" allow."""
    count = 0 if amount.meaning == "no" else int(to_number(amount.text))
    if amount.text.startswith(("more", "over")):
        return count + 1, None
    if amount.text.startswith(("fewer", "less")):
        return 0, max(count - 1, 0)
    if amount.text.startswith("at "):
        return (count, None) if "least" in amount.text else (0, count)
    return count, count
