"""The answers for a selection that gave nothing. "No" needs evidence, and a word may name nothing at all."""

from dataclasses import replace
from itertools import islice
from typing import Any, Literal

from waylog.queries.questions import relations
from waylog.queries.questions.answer import Answer
from waylog.queries.questions.kinds import check_is_a_kind, is_ignored
from waylog.queries.questions.plan import CHANGES, ORDERS, RELATIONS, Condition, Selection, Unseen, unfiltered
from waylog.queries.questions.replies import Replies
from waylog.queries.questions.selector import Selector
from waylog.queries.questions.sentences import Sentences
from waylog.queries.questions.sources import FEW
from waylog.queries.questions.things import Setting, Tense, Thing


class Absence:
    """What the memory has to show that nothing passes a selection."""

    def __init__(self, select: Selection, tense: Tense, setting: Setting, selector: Selector) -> None:
        self._select, self._tense, self._setting, self._selector = select, tense, setting, selector
        self._say, self._reply = Sentences(setting), Replies(select, setting, selector.objects)

    def not_seen(self, **fields: Any) -> Answer:
        """Return the answer that nothing was found. `fields`, such as a count of 0, need a look."""
        if self._is_ignored:
            return self._reply.nothing(self._say.IGNORED, **fields)
        self._check_names()
        select, sources, look = self._select, self._selector.sources, self._last_look()
        is_shown = look or not (select.where or self._tense.is_bounded)
        near_miss = (
            sources.scenes(select.text, select, self._tense).near_miss if self._is_unlabelled else None
        )
        return self._reply.nothing(
            self._say.not_seen(near_miss, look, None), look, **(fields if is_shown else {})
        )

    def verdict(self, verdict: Literal["yes", "no"]) -> Answer:
        """Return a verdict that rests on nothing having been found, or "unknown" if nothing shows that."""
        if self._is_ignored:
            return self._reply.nothing(self._say.IGNORED, verdict="unknown")
        self._check_names()
        select, tense, selector = self._select, self._tense, self._selector
        tests = {condition.test for condition in select.where}
        is_named = select.source == "objects" and bool(select.text)
        if is_named and select.definite and tests:  # The thing itself, somewhere else, is the evidence.
            ever = (
                Tense("seen", self._setting.bounds.span[0], tense.until)
                if tense.kind == "is" or tests & CHANGES
                else tense
            )
            others = islice(selector.select(unfiltered(select), ever), FEW)
            if sure := [thing for thing in others if not thing.doubts]:
                best = max(sure, key=lambda thing: (not thing.is_missing, thing.last))
                return self._reply.nothing(self._say.verdict(verdict, best), best, verdict=verdict)
        needs_the_thing = is_named and tests & (ORDERS | CHANGES) - {"still"}
        is_unknown = needs_the_thing and not any(selector.select(unfiltered(select), Tense("seen")))
        if is_unknown or not (look := self._last_look()):
            return self._reply.nothing(self._say.CANNOT_TELL, verdict="unknown")
        return self._reply.nothing(self._say.not_seen(None, look, verdict), look, verdict=verdict)

    @property
    def _is_ignored(self) -> bool:
        return self._select.source == "objects" and is_ignored(self._select.text, self._setting)

    @property
    def _is_unlabelled(self) -> bool:
        select = self._select
        return select.source == "objects" and bool(select.text) and not self._selector.sources.labels(select)

    def _check_names(self) -> None:
        """Raise `NotUnderstood` if nothing was found because of a word that names nothing."""
        if self._select.source == "scenes":
            raise Unseen(self._select.text, "Nothing that I saw fits those words.")
        if self._is_unlabelled:
            check_is_a_kind(self._select.text, self._setting)

    def _last_look(self) -> Thing | None:
        """Return the last evidence that a robot looked where and when the plan asks, or None if none did."""
        select, selector, span = self._select, self._selector, replace(self._tense, kind="seen")
        if select.source == "robot":
            return selector.path.at(replace(span, moment=None))
        anchors = (part.other for part in select.where if part.test in RELATIONS and not part.negated)
        if not (anchor := next(anchors, None)):
            return selector.path.last_look(span, lambda pose: True)
        if anchor.source == "robot":
            return selector.path.at(span)
        inside = Condition("in", anchor)
        seen = selector.select(Selection(where=(inside,)) if anchor.source == "places" else anchor, span)
        if sure := [thing for thing in islice(seen, FEW) if not thing.doubts]:
            return max(sure, key=lambda thing: thing.last)
        places = selector.landmarks(anchor, self._tense) if anchor.source == "places" else []

        def is_inside(pose: Thing) -> bool:
            return any(relations.holds(inside, pose, place, ("", ""), self._setting) for place in places)

        return selector.path.last_look(span, is_inside) if places else None
