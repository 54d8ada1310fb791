"""Whether an object has moved, gone, come back or newly appeared in a period, and when."""

from dataclasses import replace

from waylog.projections.views import ObjectNode
from waylog.queries.questions.object_things import ObjectThings
from waylog.queries.questions.path import RobotPath
from waylog.queries.questions.things import Setting, Tense, Thing

NEW_AFTER_SECONDS = 600.0
"""An object is new if a robot had been where it was seen from at least so long before it was first seen."""
RECENT_SECONDS = 3600.0
"""A sighting that is older does not show that a thing is still there."""
KINDS = {"changed": ("moved", "missing", "new", "returned"), "still there": ("moved", "missing")}


class ChangeTests:
    """The tests of change for one question. A thing that went from one spot and appeared at another has moved."""

    def __init__(self, setting: Setting, objects: ObjectThings, path: RobotPath) -> None:
        self._setting, self._objects, self._path = setting, objects, path

    def apply(self, test: str, thing: Thing, tense: Tense) -> tuple[bool | None, Thing]:
        """Return whether a thing has undergone a change in the span, and the thing with the time of that."""
        if test == "still":
            return True, self._if_recent(thing)
        if test == "seen":
            return bool(thing.node and any(self._objects.of(thing.node, replace(tense, kind="seen")))), thing
        if thing.node is None or not (thing.is_located or thing.is_missing):
            return None, thing
        node = self._setting.graph.node(thing.node.number)
        times = [
            time for kind in KINDS.get(test, (test,)) for time in self._times(kind, node) if tense.holds(time)
        ]
        if test == "still there":
            return not times, self._if_recent(thing)
        if times:
            return True, replace(thing, changed=max(times))
        has_looked_again = thing.last > max(tense.since, node.state.first_seen + NEW_AFTER_SECONDS)
        is_recent = self._setting.now - thing.last <= RECENT_SECONDS
        return False if has_looked_again or is_recent or thing.is_missing or test in (
            "new",
            "returned",
        ) else None, thing

    def is_superseded(self, thing: Thing) -> bool:
        """Return whether a thing is where an object stood that has since been found elsewhere."""
        move = self._objects.move_of(thing.node) if thing.node and thing.is_missing else None
        return bool(move and thing.node and move.was == thing.node.state.id)

    def origins(self, thing: Thing) -> list[Thing]:
        """Return where a changed object was: the position that it is missing from, or those that it has left."""
        if thing.node is None or thing.is_missing:
            return [thing]
        move, ever = self._objects.move_of(thing.node), Tense("was")
        earlier = (
            list(self._objects.of(self._setting.graph.named(move.was), ever)) if move and move.was else []
        )
        return [*list(self._objects.of(self._setting.graph.node(thing.node.number), ever))[1:], *earlier]

    def _times(self, kind: str, node: ObjectNode) -> list[float]:
        """Return the times at which an object underwent one kind of change."""
        state, move = node.state, self._objects.move_of(node)
        if kind == "moved":
            return [*(own.time for own in node.moves), *([move.time] if move else ())]
        if kind == "missing":
            end = self._setting.bounds.span[1]
            begun = [interval for interval in node.missing_intervals if interval.since_stamp <= end]
            return [one.since_stamp for one in begun if one.until_stamp is None or one.until_stamp > end]
        if kind == "returned":
            ends = (interval.until_stamp for interval in node.missing_intervals)
            return [end for end in ends if end is not None and all(own.time != end for own in node.moves)]
        first = next(self._setting.graph.sightings(node.number)).sighting
        x, y, *_ = first.viewpoint or first.position
        was_visited = self._path.first_time_near((x, y, 0.0)) < state.first_seen - NEW_AFTER_SECONDS
        return [state.first_seen] if was_visited and not move else []

    def _if_recent(self, thing: Thing) -> Thing:
        is_stale = self._setting.now - thing.last > RECENT_SECONDS
        return replace(thing, caveats=(*thing.caveats, "It has not been seen lately")) if is_stale else thing
