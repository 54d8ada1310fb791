"""The executor: it runs a plan against a view, and gives the answer with its evidence."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

from msgspec import structs

from waylog.projections.views import on_one_floor
from waylog.queries.questions import relations
from waylog.queries.questions.answer import MAX_CANDIDATES, Answer, AnswerCandidate
from waylog.queries.questions.kinds import check_is_a_kind
from waylog.queries.questions.plan import Condition, NotUnderstood, Plan, Selection
from waylog.queries.questions.ranking import best_spell
from waylog.queries.questions.selector import CHANGES, FEW, ORDERS, RELATIONS, Selector, Unseen
from waylog.queries.questions.sentences import Sentences
from waylog.queries.questions.things import Setting, Tense, Thing, occasions

MAX_LISTED = 100
MOMENT_SECONDS = 30.0
"""What was seen within this of a moment was seen at it."""


def execute(plan: Plan, setting: Setting) -> Answer:
    """Run a plan. One that names something which it cannot know gets an answer that is not understood."""
    try:
        answer = PlanRun(plan, setting).answer()
    except NotUnderstood as trouble:
        text = f"Not seen. {trouble}" if isinstance(trouble, Unseen) else str(trouble)
        answer = Answer(
            False, text, understood=False, verdict="unknown" if plan.output == "verdict" else None
        )
    return structs.replace(answer, text=" ".join([answer.text, *dict.fromkeys(setting.notes)]))


class PlanRun:
    """One run of a plan. There is a method for each of its outputs."""

    def __init__(self, plan: Plan, setting: Setting) -> None:
        self._plan, self._setting, self._select = plan, setting, plan.select
        self._selector, self._say = Selector(setting), Sentences(setting)
        since, until = setting.bounds.span
        moment = plan.since if plan.since is not None and plan.since == plan.until else None
        margin = 0 if moment is None else MOMENT_SECONDS
        since = since if plan.since is None else max(since, plan.since - margin)
        until = until if plan.until is None else min(until, plan.until + margin)
        kind = "seen" if setting.bounds.since is not None and plan.tense == "was" else plan.tense
        self._tense = Tense(kind, since, until, moment)

    def answer(self) -> Answer:
        answer: Answer = getattr(self, f"_{self._plan.output}")()
        return answer

    def _position(self) -> Answer:
        select, tense = self._select, self._tense
        is_of_a_period = tense.moment is None and (self._plan.since, self._plan.until) != (None, None)
        if select == Selection(source="robot") and not is_of_a_period:
            robot = self._selector.path.at(tense)
            return self._found([robot], self._say.robot(robot)) if robot else self._nothing(self._say.NO_POSE)
        if select.source == "robot":
            return self._places()
        things = self._best()
        if not things and tense.kind == "is":  # Where it was is more use than nothing.
            gone = (thing for thing in self._best(replace(tense, kind="seen")) if thing.is_missing)
            things = [
                replace(thing, caveats=("",))
                for thing in gone
                if not self._selector.changes.is_superseded(thing)
            ]
        if not things and tense.kind == "was" and tense.is_bounded:
            later = self._best(Tense("seen", tense.until, self._setting.bounds.span[1]), "first")
            things = [thing.doubting("It had not been seen by then") for thing in later]
        if not things:
            return self._not_seen()
        metres = self._metres(things[0]) if select.pick in ("nearest", "farthest") else None
        return self._found(things, self._say.sighting(things[0], select.pick, metres), distance=metres)

    def _time(self) -> Answer:
        select, moment = self._select, self._plan.moment
        is_scene = select.source == "scenes" or self._plan.moment == "start"
        pick = select.pick or ("last" if moment == "age" and not is_scene else None)
        if select.source == "robot" and not select.where:
            raise NotUnderstood("", "Ask when the robot was in a place, or when it saw a thing.")
        if not (things := self._best(pick=pick)):
            return self._not_seen()
        things = [
            replace(thing, first=time, last=time) for thing in things for time in [self._time_of(thing)]
        ]
        age = self._setting.now - things[0].last if moment == "age" else None
        return self._found(things, self._say.time(things[0], pick), duration=age)

    def _objects(self) -> Answer:
        select = self._select
        if select == Selection() and self._plan.tense == "seen" and self._plan.since is None:
            select = structs.replace(select, pick="last")  # "What do you see?"
        things = self._selector.select(select, self._tense)
        if select.pick:
            first = list(islice(things, MAX_LISTED))
            is_tied = (
                (lambda thing: self._time_of(thing) == self._time_of(first[0]))
                if select.pick in ("first", "last")
                else None
            )
            things = iter(first[:1] if is_tied is None or select.text else list(takewhile(is_tied, first)))
        sure, unsure = self._distinct(things, MAX_LISTED + 1)
        if not (listed := sure or unsure):
            return self._not_seen()
        text = self._say.listing(
            listed[:MAX_LISTED], unsure if sure else [], has_more=len(listed) > MAX_LISTED
        )
        is_whole = len(listed) <= MAX_LISTED and not unsure
        return self._found(
            listed[:MAX_LISTED], text, objects=self._states(listed[:MAX_LISTED]), is_whole=is_whole
        )

    def _places(self) -> Answer:
        select, tense = self._select, self._tense
        if select.source == "robot":
            is_one = self._plan.output == "position"
            adjacent = tuple(
                structs.replace(one, test=f"just {one.test}")
                if is_one and one.test in ("before", "after")
                else one
                for one in select.where
            )  # type: ignore[arg-type]
            select = structs.replace(select, where=adjacent)
            tense = replace(tense, kind="was") if self._plan.tense == "is" and not is_one else tense
        things = list(islice(self._selector.select(select, tense), 1 if select.pick else None))
        names = [self._names_of(thing) for thing in things if not thing.doubts]
        places = list(
            dict.fromkeys(
                name for some in (names[::-1] if select.source == "robot" else names) for name in some
            )
        )
        if not things:
            return self._not_seen()
        text = self._say.places(places, things[0]) if places else self._say.sighting(things[0], None, None)
        return structs.replace(
            self._found(things, text, is_whole=not any(thing.doubts for thing in things)), places=places
        )

    def _count(self) -> Answer:
        select, tense, selector = self._select, self._tense, self._selector
        is_unfiltered = select.source == "objects" and not (
            select.where or tense.is_bounded or self._setting.graph.ignored_kinds()
        )
        if is_unfiltered and tense.kind == "is" and (total := selector.present_count(select)) > FEW:
            sure, unsure = self._distinct(selector.select(select, tense), MAX_CANDIDATES)
            return self._found(sure or unsure, self._say.count(total, (sure or unsure)[0], 0), count=total)
        sure, unsure = self._distinct(selector.select(select, tense), None)
        if not (sure or unsure):
            return self._not_seen(count=0 if self._last_look() else None)
        if uncountable := next(
            (one for one in sure or unsure if one.is_lookalike or not (one.node or one.place)), None
        ):
            thing = uncountable.doubting("No label names it, so I can't count")
            return self._found([thing], self._say.sighting(thing, None, None))
        counted = sure or unsure
        text = self._say.count(len(counted), counted[0], len(unsure) if sure else 0)
        return self._found(
            counted, text, count=len(counted), objects=self._states(counted[:MAX_LISTED]), is_whole=not unsure
        )

    def _visits(self) -> Answer:
        things = list(self._selector.select(self._select, self._tense))
        if not (things := [thing for thing in things if not thing.doubts] or things):
            return self._not_seen(count=0)
        count = (
            len(things)
            if self._select.source == "robot" or things[0].changed
            else len(self._occasions(things))
        )
        return self._found(things, self._say.occasions(count, things[0]), count=count)

    def _duration(self) -> Answer:
        select, tense, now = self._select, self._tense, self._setting.now
        if select.source == "robot":
            tense = replace(tense, kind="was")
            if not select.where:
                raise NotUnderstood("", "Ask how long the robot was in a place, or near a thing.")
        things = list(islice(self._selector.select(select, tense), 1 if select.pick else None))
        if not (things := [thing for thing in things if not thing.doubts] or things):
            return self._not_seen(duration=0.0 if select.source == "robot" else None)
        best = things[0]
        if best.changed is not None:
            seconds = now - best.changed
        elif select.source == "robot":
            seconds = sum(visit.last - visit.first for visit in things)
        elif best.scene:
            start, end = best_spell(self._selector.scenes(select.text, select, tense).ranked, best.scene)
            seconds, things = (
                end.time - start.time,
                [best.doubting("A thing goes unmentioned in many frames")],
            )
        elif tense.kind == "seen":
            seconds = sum(end - start for start, end in self._occasions(things))
        else:
            seconds = best.last - best.first
            things = [best.doubting("That is from its first sighting there to its last")]
        return self._found(things, self._say.duration(seconds, things[0]), duration=seconds)

    def _distance(self) -> Answer:
        select, tense, selector = self._select, self._tense, self._selector
        if select.source == "robot":
            if select.where or not (robot := selector.path.at(replace(tense, moment=None))):
                return self._nothing(self._say.NO_POSE, understood=not select.where)
            metres = selector.path.length(tense)
            return self._found([robot], self._say.driven(metres, robot), distance=metres)
        is_move = any(condition.test == "moved" for condition in select.where)
        if not (things := self._best(pick=select.pick or (None if is_move else "nearest"))):
            return self._not_seen()
        best = things[0]
        starts = selector.changes.origins(best)[:1] if is_move else selector.origins(select, tense)
        metres = min((math.dist(best.position[:2], start.position[:2]) for start in starts), default=None)
        if metres is None or not any(
            on_one_floor(best.floor, start.floor, self._setting.view.settings) for start in starts
        ):
            things, metres = [best.doubting("It is on another floor")], None
        elif any(start.doubts for start in starts):
            things = [best.doubting("I am not sure of what to measure from")]
        return self._found(things, self._say.sighting(things[0], None, metres), distance=metres)

    def _verdict(self) -> Answer:
        plan, select = self._plan, self._select
        needed = plan.at_least if plan.at_most is None else plan.at_most + 1
        things = self._selector.select(select, self._tense)
        if select.pick in ("nearest", "farthest") and select.where:  # "Is the nearest cup on the table?"
            picked = list(islice(self._selector.select(structs.replace(select, where=()), self._tense), 1))
            things = (thing for thing in things if picked and thing.position == picked[0].position)
        sure, unsure = self._distinct(things, max(needed, MAX_CANDIDATES))
        is_counted = plan.at_least > 1 or bool(plan.at_most)
        if is_counted and any(thing.is_lookalike or not thing.node for thing in sure):
            sure, unsure = [], [*sure, *unsure]
        least, most = len(sure), len(sure) + len(unsure)
        if plan.at_most is not None and least > plan.at_most:
            return self._found(sure, self._say.verdict("no", sure[0]), verdict="no")
        if least >= plan.at_least and (plan.at_most is None or (sure and most <= plan.at_most)):
            return (
                self._found(sure, self._say.verdict("yes", sure[0]), verdict="yes")
                if sure
                else self._nothing("Yes.", verdict="yes")
            )
        if unsure and (most >= plan.at_least):
            return self._found(unsure, self._say.verdict("unknown", unsure[0]), verdict="unknown")
        if sure:
            return self._found(sure, f"No. {self._say.count(least, sure[0], 0)}", verdict="no")
        return self._absent("no" if plan.at_least else "yes")

    def _absent(self, verdict: Any) -> Answer:
        """Return a verdict that rests on nothing having been found, or "unknown" if nothing shows that."""
        select, tense, selector = self._select, self._tense, self._selector
        self._check_names()
        tests = {condition.test for condition in select.where}
        is_about_one = select.source == "objects" and bool(select.text) and select.definite and bool(tests)
        ever = Tense("seen", until=tense.until) if tense.kind == "is" or tests & set(CHANGES) else tense
        plain = structs.replace(select, where=(), pick=None)
        others = self._distinct(selector.select(plain, ever), FEW)[0] if is_about_one else []
        if others:
            best = max(others, key=lambda thing: (not thing.is_missing, thing.last))
            return self._nothing(self._say.verdict(verdict, best), verdict=verdict, shown_by=best)
        needs_the_thing = (
            tests & {*ORDERS, *CHANGES} - {"still"} and select.text and select.source == "objects"
        )
        is_unknown = needs_the_thing and not any(selector.select(plain, Tense("seen")))
        if is_unknown or not (look := self._last_look()):
            return self._nothing(self._say.CANNOT_TELL, verdict="unknown")
        return self._nothing(self._say.not_seen(None, look, verdict), verdict=verdict, shown_by=look)

    def _not_seen(self, **fields: Any) -> Answer:
        """Return the answer for a selection that gave nothing."""
        self._check_names()
        select, look = self._select, self._last_look()
        has_searched = select.text and select.source == "objects" and not self._selector.labels(select)
        near_miss = (
            self._selector.scenes(select.text, select, self._tense).near_miss if has_searched else None
        )
        return self._nothing(self._say.not_seen(near_miss, look, None), shown_by=look, **fields)

    def _check_names(self) -> None:
        """Raise `NotUnderstood` if nothing was found because of a word that names nothing."""
        select = self._select
        if select.source == "scenes":
            raise Unseen(select.text, "Nothing that I saw fits those words.")
        if select.source == "objects" and select.text and not self._selector.labels(select):
            check_is_a_kind(select.text, self._setting)

    def _last_look(self) -> Thing | None:
        """Return the last evidence that a robot looked where and when the plan asks, or None if none did."""
        select, tense, selector, setting = self._select, self._tense, self._selector, self._setting
        span = Tense("seen", tense.since, tense.until, tense.moment)
        if select.source == "robot":
            return selector.path.at(replace(span, moment=None))
        spatial = (one for one in select.where if one.test in RELATIONS and one.other and not one.negated)
        if not ((anchor := next(spatial, None)) and anchor.other):
            return selector.path.last_look(span, lambda pose: True)
        if anchor.other.source != "places":
            seen = (
                selector.select(anchor.other, span)
                if anchor.other.source == "objects"
                else [selector.path.at(span)]
            )
            return next((thing for thing in seen if thing and not thing.doubts), None)
        inside = Condition("in", anchor.other)
        if things := list(islice(selector.select(Selection(where=(inside,)), span), FEW)):
            return max(things, key=lambda thing: thing.last)
        places = selector.landmarks(anchor.other, tense)
        return selector.path.last_look(
            span,
            lambda pose: any(relations.holds(inside, pose, place, ("", ""), setting) for place in places),
        )

    def _best(self, tense: Tense | None = None, pick: Any = None) -> list[Thing]:
        """Return the best few things of the selection: the sure first, and unless it picks, the last seen."""
        select = structs.replace(self._select, pick=pick or self._select.pick)
        things = list(
            islice(
                self._selector.select(select, tense or self._tense),
                4 * FEW if select.pick else None if self._is_by_scenes else FEW,
            )
        )
        if select.pick or any(thing.scene or thing.is_lookalike for thing in things):
            return sorted(
                things, key=lambda thing: (bool(thing.doubts), thing.is_missing and not select.pick)
            )
        return sorted(things, key=lambda thing: (bool(thing.doubts), -(thing.changed or thing.last)))

    @property
    def _is_by_scenes(self) -> bool:
        """Whether the selection is small enough to be read whole, as any that scenes answer is."""
        return (
            self._select.source == "objects"
            and bool(self._select.text)
            and self._selector.present_count(self._select) <= FEW
        )

    def _distinct(self, things: Iterable[Thing], limit: int | None) -> tuple[list[Thing], list[Thing]]:
        """Return the sure things and the unsure ones, one for each object, until `limit` are sure."""
        sure: dict[object, Thing] = {}
        unsure: dict[object, Thing] = {}
        for thing in things:
            move = (
                self._selector.objects.move_of(thing.node)
                if thing.node and self._tense.kind != "is"
                else None
            )
            key = move.object.id if move else thing.node.state.id if thing.node else (thing.text, thing.first)
            (unsure if thing.doubts else sure).setdefault(key, thing)
            if limit is not None and max(len(sure), len(unsure) // FEW) >= limit:
                break
        if any(thing.node for thing in sure.values()):  # A caption of a labelled object is not a second one.
            sure, unsure = (
                {key: thing for key, thing in some.items() if thing.node} for some in (sure, unsure)
            )
        return list(sure.values()), [thing for key, thing in unsure.items() if key not in sure]

    def _time_of(self, thing: Thing) -> float:
        """Return the time of a thing that the plan asks for."""
        if thing.changed is not None:
            return thing.changed
        moment = self._plan.moment
        return (
            thing.first
            if moment == "start" or (self._select.pick == "first" and moment != "end")
            else thing.last
        )

    def _occasions(self, things: Sequence[Thing]) -> list[tuple[float, float]]:
        stored = (
            one for thing in things if not thing.scene for one in self._selector.objects.sightings(thing)
        )
        return list(occasions([*(one.sighting.time for one in stored), *(thing.last for thing in things)]))

    def _metres(self, thing: Thing) -> float | None:
        """Return the metres on the floor plan to the selection's origin, if that is on the thing's floor."""
        origins = self._selector.origins(self._select, self._tense)
        on_floor = (
            one for one in origins if on_one_floor(thing.floor, one.floor, self._setting.view.settings)
        )
        return min((math.dist(thing.position[:2], origin.position[:2]) for origin in on_floor), default=None)

    def _names_of(self, thing: Thing) -> list[str]:
        """Return the names of the places that a thing is in, or is."""
        if thing.place:
            return [thing.place.name]
        if thing.node and thing.is_located:
            return self._setting.graph.place_names_of(thing.node)
        return [place.name for place in self._setting.places if place.contains(thing.position)]

    def _states(self, things: Sequence[Thing]) -> list[Any]:
        return [
            self._setting.visibility.state(self._setting.graph.node(thing.node.number))
            for thing in things
            if thing.node
        ]

    def _evidence(self, thing: Thing, time: float) -> list[Any]:
        offsets = thing.offsets or (
            [self._selector.objects.offset_at(thing.node, time)] if thing.node else []
        )
        return list(map(self._setting.bounds.ref, dict.fromkeys(offsets)))

    def _candidates(self, things: Sequence[Thing]) -> list[AnswerCandidate]:
        """Return the leading things as candidates. Scenes from about one spot make a single one."""
        settings, kept = self._setting.view.settings, list[Thing]()
        for thing in things:
            is_repeat = any(
                other.position == thing.position
                if thing.is_located or not thing.scene
                else math.dist(thing.position, other.position) <= settings.graph_radius
                and on_one_floor(thing.floor, other.floor, settings)
                for other in kept
            )
            if not is_repeat and len(kept := [*kept, thing]) == MAX_CANDIDATES:
                break
        return [self._candidate(thing) for thing in kept]

    def _candidate(self, thing: Thing) -> AnswerCandidate:
        time = (
            self._setting.now if thing.place else thing.first if self._select.pick == "first" else thing.last
        )
        id, evidence = thing.node.state.id if thing.node else None, self._evidence(thing, time)
        return AnswerCandidate(
            thing.position, time, thing.position_source, thing.text, id, evidence, thing.is_missing
        )

    def _found(self, things: Sequence[Thing], text: str, *, is_whole: bool = True, **fields: Any) -> Answer:
        """Return an answer that rests on some things, the best first."""
        best, candidates = things[0], self._candidates(things)
        is_list = "objects" in fields
        exact = is_whole and not any(
            thing.doubts or thing.caveats for thing in (things if is_list else [best])
        )
        evidence = [ref for one in (candidates if is_list else candidates[:1]) for ref in one.evidence]
        is_from_captions = self._select.source in ("objects", "scenes") and not (exact and best.node)
        return Answer(
            True,
            text,
            best.position,
            candidates[0].time,
            candidates,
            list(dict.fromkeys(evidence)),
            exact,
            fallback=self._setting.bounds.mode == "both" and is_from_captions,
            places=self._names_of(best),
            age=None if best.place else max(0.0, self._setting.now - candidates[0].time),
            **fields,
        )

    def _nothing(self, text: str, shown_by: Thing | None = None, **fields: Any) -> Answer:
        """Return an answer that found nothing. `shown_by` is its evidence, which only a verdict cites."""
        evidence = self._evidence(shown_by, shown_by.last) if shown_by and "verdict" in fields else []
        age = max(0.0, self._setting.now - shown_by.last) if shown_by else None
        return Answer(
            False, text, evidence=evidence, fallback=self._setting.bounds.mode == "both", age=age, **fields
        )
