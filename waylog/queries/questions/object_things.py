"""The map's objects as things: where each stands or stood in a period, and when it was seen there."""

from collections.abc import Iterator, Sequence
from functools import cache

from waylog.projections.views import ObjectNode, StoredSighting, floor_point
from waylog.queries.object_history import MapChange, changes_among
from waylog.queries.questions.things import Setting, Span, Tense, Thing, occasions


class ObjectThings:
    """The reader of objects' pasts for one question."""

    def __init__(self, setting: Setting) -> None:
        self._graph, self._setting = setting.graph, setting
        self._moves_of_label = cache(self._inferred_moves)

    def of(self, node: ObjectNode, tense: Tense) -> Iterator[Thing]:
        """Yield a thing for each position that an object had in the tense, the newest first."""
        state = node.state
        if state.first_seen > tense.until:
            return
        ends = [move for move in node.moves if move.time <= tense.until]
        later = node.moves[len(ends) :]
        starts = [state.first_seen, *(move.time for move in ends)]
        lasts = [*(move.left for move in ends), later[0].left if later else state.last_seen]
        for index in reversed(range(len(starts))):
            is_newest = index == len(ends)
            left = None if is_newest else starts[index + 1]
            stay = node if is_newest and not later else self._as_of(node, lasts[index])
            if thing := self._stay(stay, node, starts[index], lasts[index], left, tense):
                yield thing
            if tense.kind == "is":
                return

    def sightings(self, thing: Thing) -> list[StoredSighting]:
        """Return the sightings of an object where, and while, a thing has it."""
        stored = self._graph.sightings(thing.node.number) if thing.node else ()
        return [one for one in stored if thing.first <= one.sighting.time <= thing.last]

    def occasions(self, things: Sequence[Thing], tense: Tense) -> list[Span]:
        """Return the occasions within the tense's span on which any of some things was seen."""
        times = [
            stored.sighting.time for thing in things if not thing.scene for stored in self.sightings(thing)
        ]
        return occasions(filter(tense.holds, [*times, *(thing.last for thing in things)]))

    def offset_at(self, node: ObjectNode, time: float) -> int:
        """Return the ledger offset of an object's sighting at a time, or else of its newest."""
        is_late = time - node.state.first_seen >= node.state.last_seen - time
        sightings = self._graph.sightings(node.number, newest_first=is_late)
        found = next((stored for stored in sightings if stored.sighting.time == time), None)
        return (found or next(self._graph.sightings(node.number, newest_first=True))).offset

    def move_of(self, node: ObjectNode) -> MapChange | None:
        """Return the inferred move that an object is the start or the end of, if any."""
        moves = self._moves_of_label(node.state.label)
        return next((move for move in moves if node.state.id in (move.was, move.object.id)), None)

    def changed_nodes(self) -> Iterator[ObjectNode]:
        """Yield the shown objects that have moved or gone missing, and those that a gone one has become."""
        changed = self._changed()
        yield from changed
        for label in dict.fromkeys(node.state.label for node in changed):
            yield from (self._graph.named(move.object.id) for move in self._moves_of_label(label))

    def _changed(self) -> list[ObjectNode]:
        return list(filter(self._setting.visibility.shows, self._graph.changed_nodes()))

    def _inferred_moves(self, label: str) -> list[MapChange]:
        """Return the moves of which one object of a label is the start, and another the end."""
        gone = [
            node for node in self._changed() if node.state.label == label and node.state.status == "missing"
        ]
        if not gone:
            return []
        since = min(node.state.last_seen for node in gone)
        newer = (node for node in self._setting.visibility.labelled(label) if node.state.first_seen > since)
        nodes = {node.number: node for node in (*gone, *newer) if node.state.label == label}
        until = self._setting.bounds.span[1]
        return [change for change in changes_among(self._graph, nodes.values(), since, until) if change.was]

    def _as_of(self, node: ObjectNode, time: float) -> ObjectNode:
        return self._graph.node_at(node, time) or node

    def _stay(
        self, stay: ObjectNode, node: ObjectNode, first: float, last: float, left: float | None, tense: Tense
    ) -> Thing | None:
        """Return one stay of an object as a thing, or None if the tense rules it out.

        `first` and `last` are its sightings there, and `left` is when it was first seen somewhere else.
        """
        doubts: tuple[str, ...] = ()
        gone = missing_since(node, tense.until) is not None
        if not (tense.holds(first) and tense.holds(last)):
            stored = self._graph.sightings(node.number)
            times = [one.sighting.time for one in stored] if last >= tense.since else [last]
            times = [time for time in times if first <= time <= min(last, tense.until)]
            if within := list(filter(tense.holds, times)):
                first, last = min(within), max(within)
                if tense.moment is not None:
                    first = last = min(within, key=lambda time: abs(time - (tense.moment or 0)))
            elif tense.kind != "was" or gone or left is not None or not times:
                return None
            else:
                doubts = () if last > tense.until else ("It was not seen at that time",)
                last = max(times)
        state = stay.state
        where = state.position, state.position_source, floor_point(stay)
        return Thing(state.label, *where, first, last, stay, is_missing=gone and left is None, doubts=doubts)


def missing_since(node: ObjectNode, time: float) -> float | None:
    """Return when an object was found to be missing, if it still was at a time."""
    begun = (interval for interval in node.missing_intervals if interval.since_stamp <= time)
    return next((one.since_stamp for one in begun if one.until_stamp is None or time < one.until_stamp), None)
