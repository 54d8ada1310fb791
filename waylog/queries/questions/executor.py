"""The executor: it runs a plan against a view, and gives the answer with its evidence."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, takewhile

from msgspec import structs

from waylog.projections.views import on_one_floor
from waylog.queries.questions.absence import Absence
from waylog.queries.questions.answer import MAX_CANDIDATES, Answer
from waylog.queries.questions.plan import (
    CHANGES,
    ROBOT,
    Condition,
    NotUnderstood,
    Pick,
    Plan,
    Selection,
    Unseen,
)
from waylog.queries.questions.replies import Replies
from waylog.queries.questions.selector import Selector
from waylog.queries.questions.sentences import Sentences
from waylog.queries.questions.sources import FEW
from waylog.queries.questions.things import Setting, Tense, Thing

MAX_LISTED = 100
MOMENT_SECONDS = 30.0
"""What was seen within this of a moment was seen at it."""


def execute(plan: Plan, setting: Setting, margin: float = MOMENT_SECONDS) -> Answer:
    """Run a plan. One that names something which it cannot know gets an answer that is not understood.

    A moment takes in `margin` seconds on each side.
    """
    try:
        answer = PlanRun(plan, setting, margin).answer()
    except NotUnderstood as trouble:
        text = f"Not seen. {trouble}" if isinstance(trouble, Unseen) else str(trouble)
        answer = Answer(
            False, text, understood=False, verdict="unknown" if plan.output == "verdict" else None
        )
    return structs.replace(answer, text=" ".join([answer.text, *dict.fromkeys(setting.notes)]))


class PlanRun:
    """One run of a plan. There is a method for each of its outputs."""

    def __init__(self, plan: Plan, setting: Setting, margin: float) -> None:
        self._plan, self._setting, self._select = plan, setting, plan.select
        self._tense, self._selector = _tense_of(plan, setting, margin), Selector(setting)
        self._say, self._reply = Sentences(setting), Replies(plan.select, setting, self._selector.objects)
        self._absence = Absence(plan.select, self._tense, setting, self._selector)

    def answer(self) -> Answer:
        answer: Answer = getattr(self, f"_{self._plan.output}")()
        return answer

    def _position(self) -> Answer:
        select, tense = self._select, self._tense
        is_of_a_period = tense.moment is None and (self._plan.since, self._plan.until) != (None, None)
        if select == ROBOT and not is_of_a_period:
            if robot := self._selector.path.at(tense):
                return self._reply.found([robot], self._say.robot(robot))
            return self._reply.nothing(self._say.NO_POSE)
        if select.source == "robot":
            return self._places()
        if not (things := self._best() or self._at_another_time()):
            return self._absence.not_seen()
        if not (select.text or select.pick) and len(_surest(things)) > 1:
            things = [thing.doubting("Several things fit") for thing in things]
        is_by_distance = select.pick in ("nearest", "farthest")
        metres = self._metres(things[0], self._selector.origins(select, tense)) if is_by_distance else None
        return self._reply.found(things, self._say.sighting(things[0], select.pick, metres), distance=metres)

    def _time(self) -> Answer:
        select, moment = self._select, self._plan.moment
        if select.source == "robot" and not select.where:
            raise NotUnderstood("", "Ask when the robot was in a place, or when it saw a thing.")
        pick = select.pick or ("last" if moment == "age" and select.source != "scenes" else None)
        if not (things := self._best(pick=pick)):
            return self._absence.not_seen()
        things = [replace(thing, first=self._time_of(thing), last=self._time_of(thing)) for thing in things]
        age = self._setting.now - things[0].last if moment == "age" else None
        return self._reply.found(things, self._say.time(things[0], pick), duration=age)

    def _objects(self) -> Answer:
        select, tense = self._select, self._tense
        things: Iterable[Thing] = self._selector.select(select, tense)
        if select.pick:
            leading = list(islice(things, MAX_LISTED))
            is_of_a_frame = select.pick in ("first", "last") and not select.text
            tied = takewhile(lambda thing: self._time_of(thing) == self._time_of(leading[0]), leading)
            things = tied if is_of_a_frame else leading[:1]
        sure, unsure = self._distinct(things, MAX_LISTED + 1)
        if not (every := sure or unsure):
            return self._absence.not_seen()
        if (moment := tense.moment) is not None:
            every.sort(key=lambda thing: abs(thing.last - moment))
        listed, has_more = every[:MAX_LISTED], len(every) > MAX_LISTED
        text = self._say.listing(listed, unsure if sure else [], has_more=has_more)
        return self._reply.found(
            listed, text, objects=self._reply.states(listed), is_whole=not (has_more or unsure)
        )

    def _places(self) -> Answer:
        select, tense, is_one = self._select, self._tense, self._plan.output == "position"
        if select.source == "robot" and is_one:  # The place before the lobby is the one just before it.
            select = structs.replace(select, where=tuple(map(_adjacent, select.where)))
        elif select.source == "robot" and tense.kind == "is":
            tense = replace(tense, kind="was")
        things = list(islice(self._selector.select(select, tense), 1 if select.pick else None))
        if not things:
            return self._absence.not_seen()
        sure = [thing for thing in things if not thing.doubts]
        in_order = reversed(sure) if select.source == "robot" else sure
        places = list(
            dict.fromkeys(name for thing in in_order for name in self._setting.place_names_of(thing))
        )
        unsure = [thing for thing in things if thing.doubts and thing.place]
        text = (
            self._say.places(places, sure[0], unsure)
            if places
            else self._say.sighting(things[0], select.pick, None)
        )
        return self._reply.found(sure or things, text, is_whole=len(sure) == len(things), places=places)

    def _count(self) -> Answer:
        select, tense, selector = self._select, self._tense, self._selector
        is_filtered = select.where or tense != Tense("is") or self._setting.graph.ignored_kinds()
        total = 0 if is_filtered or select.source != "objects" else selector.sources.exact_count(select) or 0
        sure, unsure = self._distinct(selector.select(select, tense), MAX_CANDIDATES if total > FEW else None)
        if not (counted := sure or unsure):
            return self._absence.not_seen(count=0)
        if total > FEW:
            return self._reply.found(counted, self._say.count(total, counted[0], 0), count=total)
        if uncountable := next((thing for thing in counted if not thing.is_countable), None):
            thing = uncountable.doubting("No label names it, so I can't count")
            return self._reply.found([thing], self._say.sighting(thing, None, None))
        if len(counted) > 1 and not all(thing.is_located for thing in counted):
            counted[0] = replace(counted[0], caveats=("Without their own positions, some may count twice",))
        text = self._say.count(len(counted), counted[0], len(unsure) if sure else 0)
        states = self._reply.states(counted[:MAX_LISTED])
        return self._reply.found(counted, text, count=len(counted), objects=states, is_whole=not unsure)

    def _visits(self) -> Answer:
        if not (things := _surest(self._things(self._select, self._tense))):
            return self._absence.not_seen(count=0)
        is_each_one = self._select.source == "robot" or things[0].changed
        count = len(things if is_each_one else self._selector.objects.occasions(things, self._tense))
        return self._reply.found(things, self._say.occasions(count, things[0]), count=count)

    def _duration(self) -> Answer:
        select, tense, selector = self._select, self._tense, self._selector
        if is_of_robot := select.source == "robot":
            tense = replace(tense, kind="was")
            if not select.where:
                raise NotUnderstood("", "Ask how long the robot was in a place, or near a thing.")
        if not (things := _surest(islice(selector.select(select, tense), 1 if select.pick else None))):
            return self._absence.not_seen(duration=0.0) if is_of_robot else self._absence.not_seen()
        best = things[0]
        if best.place:
            raise NotUnderstood("", "Ask how long the robot was in the place.")
        if best.changed is not None:
            seconds = self._setting.now - best.changed
        elif is_of_robot:
            seconds = sum(visit.last - visit.first for visit in things)
        elif best.scene:
            start, end = selector.sources.scenes(select.text, select, tense).spell(best.scene)
            seconds, things = (
                end - start,
                [best.doubting("A thing goes unmentioned in many frames")],
            )
        elif tense.kind == "seen":
            seconds = sum(end - start for start, end in selector.objects.occasions(things, tense))
        else:
            seconds = best.last - best.first
            things = [best.doubting("That is from its first sighting there to its last")]
        return self._reply.found(things, self._say.duration(seconds, things[0]), duration=seconds)

    def _distance(self) -> Answer:
        select, tense, selector = self._select, self._tense, self._selector
        if select.source == "robot":
            if select.where:
                raise NotUnderstood("", "Ask how far the robot drove in a period.")
            if not (robot := selector.path.at(replace(tense, moment=None))):
                return self._reply.nothing(self._say.NO_POSE)
            driven = selector.path.length(tense)
            return self._reply.found([robot], self._say.driven(driven, robot), distance=driven)
        is_move = any(condition.test == "moved" for condition in select.where)
        if not (things := self._best(pick=select.pick or (None if is_move else "nearest"))):
            return self._absence.not_seen()
        starts = selector.changes.origins(things[0])[:1] if is_move else selector.origins(select, tense)
        if (metres := self._metres(things[0], starts)) is None:
            things = [things[0].doubting("It is on another floor")]
        elif any(start.doubts for start in starts):
            things = [things[0].doubting("I am not sure of what to measure from")]
        return self._reply.found(things, self._say.sighting(things[0], None, metres), distance=metres)

    def _verdict(self) -> Answer:
        select, at_least, at_most = self._select, self._plan.at_least, self._plan.at_most
        things = self._things(select, self._tense)
        if select.pick in ("nearest", "farthest") and select.where:  # "Is the nearest cup on the table?"
            picked = next(self._selector.select(structs.replace(select, where=()), self._tense), None)
            things = (thing for thing in things if picked and thing.position == picked.position)
        sure, unsure = self._distinct(
            things, max(at_least if at_most is None else at_most + 1, MAX_CANDIDATES)
        )
        if (at_least > 1 or at_most) and not all(thing.is_countable for thing in sure):
            sure, unsure = [], [*sure, *unsure]
        least, most = len(sure), len(sure) + len(unsure)
        if at_most is not None and least > at_most:
            text = self._say.verdict("no", sure[0]) + f" There are more than {at_most}." * bool(at_most)
            return self._reply.found(sure, text, verdict="no")
        if sure and least >= at_least and (at_most is None or most <= at_most):
            return self._reply.found(sure, self._say.verdict("yes", sure[0]), verdict="yes")
        if unsure and most >= at_least:
            return self._reply.found(unsure, self._say.verdict("unknown", unsure[0]), verdict="unknown")
        if sure:
            return self._reply.found(sure, f"No. {self._say.count(least, sure[0], 0)}", verdict="no")
        return self._absence.verdict("no" if at_least else "yes")

    def _things(self, select: Selection, tense: Tense) -> Iterator[Thing]:
        """Yield a selection's things. If the plan is about leaving, a visit that goes on is left out."""
        things = self._selector.select(select, tense)
        if select.source == "robot" and self._plan.moment == "end" and (pose := self._setting.pose):
            return (visit for visit in things if visit.last < pose.time)
        return things

    def _best(self, tense: Tense | None = None, pick: Pick | None = None) -> list[Thing]:
        """Return the best few things of the selection: the sure first, and unless it picks, the last seen."""
        select = structs.replace(self._select, pick=pick or self._select.pick)
        is_many = self._selector.sources.is_many(select) and not CHANGES & {
            part.test for part in select.where
        }
        in_order = structs.replace(select, pick=select.pick or "last") if is_many else select
        things = list(islice(self._things(in_order, tense or self._tense), FEW if is_many else None))
        if select.pick or any(thing.scene or thing.is_lookalike for thing in things):
            return sorted(
                things, key=lambda thing: (bool(thing.doubts), thing.is_missing and not select.pick)
            )
        return sorted(things, key=lambda thing: (bool(thing.doubts), -(thing.changed or thing.last)))

    def _at_another_time(self) -> list[Thing]:
        """Return where a thing was before it went missing, or was first seen later."""
        tense = self._tense
        if tense.kind == "is":
            gone = (thing for thing in self._best(replace(tense, kind="seen")) if thing.is_missing)
            lost = (thing for thing in gone if not self._selector.changes.is_superseded(thing))
            return [replace(thing, caveats=("It is not there now",)) for thing in lost]
        if tense.kind == "was" and tense.is_bounded:
            later = self._best(Tense("seen", tense.until, self._setting.bounds.span[1]), "first")
            return [thing.doubting("It had not been seen by then") for thing in later]
        return []

    def _distinct(self, things: Iterable[Thing], limit: int | None) -> tuple[list[Thing], list[Thing]]:
        """Return the sure things and the unsure ones, one for each object, until `limit` are sure."""
        sure: dict[object, Thing] = {}
        unsure: dict[object, Thing] = {}
        for thing in things:
            (unsure if thing.doubts else sure).setdefault(self._identity(thing), thing)
            if limit is not None and max(len(sure), len(unsure) // FEW) >= limit:
                break
        others = [thing for identity, thing in unsure.items() if identity not in sure]
        if any(thing.node for thing in sure.values()):  # A caption of a labelled object is not a second one.
            return [thing for thing in sure.values() if thing.node], [thing for thing in others if thing.node]
        return list(sure.values()), others

    def _identity(self, thing: Thing) -> object:
        """Return what two things share if they are one. In the past, so are both ends of a move."""
        if not thing.node:
            return thing.text, thing.first
        move = None if self._tense.kind == "is" else self._selector.objects.move_of(thing.node)
        return move.object.id if move else thing.node.state.id

    def _time_of(self, thing: Thing) -> float:
        """Return the time of a thing that the plan asks for."""
        if thing.place:
            raise NotUnderstood("", "Ask when the robot was in the place.")
        if thing.changed is not None:
            return thing.changed
        moment = self._plan.moment
        return (
            thing.first
            if moment == "start" or (self._select.pick == "first" and moment != "end")
            else thing.last
        )

    def _metres(self, thing: Thing, origins: list[Thing]) -> float | None:
        """Return the metres on the floor plan to the nearest origin on the thing's floor, if there is one."""
        on_floor = (
            one for one in origins if on_one_floor(thing.floor, one.floor, self._setting.view.settings)
        )
        return min((math.dist(thing.position[:2], origin.position[:2]) for origin in on_floor), default=None)


def _tense_of(plan: Plan, setting: Setting, margin: float) -> Tense:
    """Return a plan's tense, with its period cut to the question's bounds."""
    since, until = setting.bounds.span
    moment = plan.since if plan.since == plan.until else None
    margin = 0 if moment is None else margin
    since = since if plan.since is None else max(since, plan.since - margin)
    until = until if plan.until is None else min(until, plan.until + margin)
    kind = "seen" if setting.bounds.since is not None and plan.tense == "was" else plan.tense
    return Tense(kind, since, until, moment)


def _surest(things: Iterable[Thing]) -> list[Thing]:
    """Return the sure things or, if there are none, the others."""
    every = list(things)
    return [thing for thing in every if not thing.doubts] or every


def _adjacent(condition: Condition) -> Condition:
    """Return "before" as "just before", "after" as "just after", and any other condition as it is."""
    is_order = condition.test in ("before", "after")
    return structs.replace(condition, test=f"just {condition.test}") if is_order else condition
