"""The making of an `Answer` from the things that it rests on: its candidates, evidence, places and age."""

import math
from collections.abc import Sequence
from typing import Any

from waylog.projections.views import on_one_floor
from waylog.queries.questions.answer import MAX_CANDIDATES, Answer, AnswerCandidate
from waylog.queries.questions.object_things import ObjectThings
from waylog.queries.questions.plan import Selection
from waylog.queries.questions.things import Setting, Thing
from waylog.schemas.fields import Ref
from waylog.schemas.records import ObjectState


class Replies:
    """The maker of the answers about one selection."""

    def __init__(self, selection: Selection, setting: Setting, objects: ObjectThings) -> None:
        self._selection, self._setting, self._objects = selection, setting, objects

    def found(self, things: Sequence[Thing], text: str, *, is_whole: bool = True, **fields: Any) -> Answer:
        """Return an answer that rests on some things, the best first. With `objects`, all must be sure."""
        best, candidates, is_list = things[0], self._candidates(things), "objects" in fields
        exact = is_whole and not any(
            thing.doubts or thing.caveats for thing in (things if is_list else [best])
        )
        evidence = [ref for one in (candidates if is_list else candidates[:1]) for ref in one.evidence]
        is_from_captions = self._selection.source in ("objects", "scenes") and not (exact and best.node)
        return Answer(
            True,
            text,
            best.position,
            candidates[0].time,
            candidates,
            list(dict.fromkeys(evidence)),
            exact,
            fallback=self._setting.bounds.mode == "both" and is_from_captions,
            age=None if best.place else self._age(candidates[0].time),
            places=fields.pop("places", self._setting.place_names_of(best)),
            **fields,
        )

    def nothing(self, text: str, shown_by: Thing | None = None, **fields: Any) -> Answer:
        """Return an answer that found nothing. `shown_by` is its evidence, which only a verdict cites."""
        return Answer(
            False,
            text,
            evidence=self._evidence(shown_by, shown_by.last) if shown_by and "verdict" in fields else [],
            fallback=self._setting.bounds.mode == "both",
            age=self._age(shown_by.last) if shown_by and not shown_by.place else None,
            **fields,
        )

    def states(self, things: Sequence[Thing]) -> list[ObjectState]:
        """Return the objects among some things, as they are now."""
        setting = self._setting
        return [setting.visibility.state(setting.graph.node(one.node.number)) for one in things if one.node]

    def _age(self, time: float) -> float:
        return max(0.0, self._setting.now - time)

    def _evidence(self, thing: Thing, time: float) -> list[Ref]:
        offsets = thing.offsets or ([self._objects.offset_at(thing.node, time)] if thing.node else [])
        return list(map(self._setting.bounds.ref, dict.fromkeys(offsets)))

    def _candidates(self, things: Sequence[Thing]) -> list[AnswerCandidate]:
        """Return the leading things as candidates, without repeats."""
        kept: list[Thing] = []
        for thing in things:
            if not any(self._repeats(thing, other) for other in kept):
                kept.append(thing)
            if len(kept) == MAX_CANDIDATES:
                break
        return list(map(self._candidate, kept))

    def _repeats(self, thing: Thing, other: Thing) -> bool:
        """Return whether a thing is where another is. Scenes from about one spot make one candidate."""
        if thing.is_located or not thing.scene:
            return other.position == thing.position
        settings = self._setting.view.settings
        is_near = math.dist(thing.position, other.position) <= settings.graph_radius
        return is_near and on_one_floor(thing.floor, other.floor, settings)

    def _candidate(self, thing: Thing) -> AnswerCandidate:
        time = thing.first if self._selection.pick == "first" else thing.last
        time = self._setting.now if thing.place else time
        id, evidence = thing.node.state.id if thing.node else None, self._evidence(thing, time)
        return AnswerCandidate(
            thing.position, time, thing.position_source, thing.text, id, evidence, thing.is_missing
        )
