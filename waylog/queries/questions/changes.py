"""Whether an object has moved, gone, come back or newly appeared in a period, and when."""

from dataclasses import replace

from waylog.projections.views import ObjectNode
from waylog.queries.questions.object_things import ObjectThings, missing_since
from waylog.queries.questions.path import RobotPath
from waylog.queries.questions.things import Setting, Span, Tense, Thing

NEW_AFTER_SECONDS = 600.0
"""An object is new if a robot had been where it was seen from at least so long before it was first seen."""
RECENT_SECONDS = 3600.0
"""A sighting that is older does not show that a thing is still there."""
KINDS = {"changed": ("moved", "missing", "new", "returned"), "still there": ("moved", "missing")}


class ChangeTests:
    """The tests of change for one question. What left one spot and appeared at another has moved."""

    def __init__(self, setting: Setting, objects: ObjectThings, path: RobotPath) -> None:
        self._setting, self._objects, self._path = setting, objects, path

    def apply(self, test: str, thing: Thing, tense: Tense) -> tuple[bool | None, Thing]:
        """Return whether a thing has undergone a change in the span, and the thing with the time of that."""
        if test == "still":
            return True, self._if_recent(thing)
        if test == "seen":
            return self._was_seen(thing, tense), thing
        if thing.node is None or not (thing.is_located or thing.is_missing):
            return None, thing
        node = self._setting.graph.node(thing.node.number)
        spans = [span for kind in KINDS.get(test, (test,)) for span in self._spans(kind, node)]
        times = [noticed for _, noticed in spans if tense.holds(noticed)]
        if test == "still there":
            return not times, self._if_recent(thing)
        if times:
            return True, replace(thing, changed=max(times))
        if any(last_seen < tense.until < noticed for last_seen, noticed in spans):
            return None, thing  # It may have happened in the period, and been noticed later.
        has_looked_again = thing.last > max(tense.since, node.state.first_seen + NEW_AFTER_SECONDS)
        is_known = has_looked_again or thing.is_missing or test in ("new", "returned")
        return False if is_known or self._is_recent(thing) else None, thing

    def is_superseded(self, thing: Thing) -> bool:
        """Return whether a thing is where an object stood that has since been found elsewhere."""
        move = self._objects.move_of(thing.node) if thing.node and thing.is_missing else None
        return bool(move and thing.node and move.was == thing.node.state.id)

    def origins(self, thing: Thing) -> list[Thing]:
        """Return where a changed object was: where it is missing from, or the positions that it has left."""
        if thing.node is None or thing.is_missing:
            return [thing]
        move, ever = self._objects.move_of(thing.node), Tense("was")
        earlier = (
            list(self._objects.of(self._setting.graph.named(move.was), ever)) if move and move.was else []
        )
        return [*list(self._objects.of(self._setting.graph.node(thing.node.number), ever))[1:], *earlier]

    def _was_seen(self, thing: Thing, tense: Tense) -> bool:
        """Return whether an object was sighted in the span, or the robot stood in a place."""
        if thing.place:
            return self._path.has_been_in(thing, tense)
        return bool(thing.node and any(self._objects.of(thing.node, replace(tense, kind="seen"))))

    def _spans(self, kind: str, node: ObjectNode) -> list[Span]:
        """Return an object's changes of one kind, each from the sighting before it to its discovery."""
        state, move, graph = node.state, self._objects.move_of(node), self._setting.graph
        if kind == "moved":
            inferred = [(graph.named(move.was).state.last_seen, move.time)] if move and move.was else []
            return [*((own.left, own.time) for own in node.moves), *inferred]
        if kind == "missing":
            noticed = missing_since(node, self._setting.bounds.span[1])
            return [] if noticed is None else [(state.last_seen, noticed)]
        if kind == "returned":
            ends = {interval.until_stamp for interval in node.missing_intervals} - {
                own.time for own in node.moves
            }
            return [(end, end) for end in ends if end is not None]
        first = next(graph.sightings(node.number)).sighting
        x, y, *_ = first.viewpoint or first.position
        was_visited = self._path.first_time_near((x, y, 0.0)) < state.first_seen - NEW_AFTER_SECONDS
        return [(state.first_seen, state.first_seen)] if was_visited and not move else []

    def _is_recent(self, thing: Thing) -> bool:
        return self._setting.now - thing.last <= RECENT_SECONDS

    def _if_recent(self, thing: Thing) -> Thing:
        return thing if self._is_recent(thing) else replace(thing, caveats=("It has not been seen lately",))
