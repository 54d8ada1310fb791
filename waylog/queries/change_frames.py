"""The frames that show a change: one from before it, and one from after."""

import math
from itertools import islice

from waylog.projections.views import DepthPicture, ObjectNode, ScopeView, StoredSighting
from waylog.queries.object_history import MapChange
from waylog.queries.sighting_ranges import sightings_since, sightings_until
from waylog.schemas.fields import Value
from waylog.schemas.records import Position

MAX_VIEWS = 1000
"""How many of the depth views near a spot are searched for one that shows it empty."""


class Shot(Value, frozen=True):
    """An observation that shows an object, or the spot where it is not."""

    time: float
    offset: int
    """The offset of its record in the ledger."""
    box: list[float] | None = None
    """The object's left, top, right and bottom, in pixels."""
    spot: list[float] | None = None
    """The same edges of the empty spot, as shares of the picture's width and height."""


def position_of(view: ScopeView, change: MapChange) -> Position:
    """Return where a change left its object, which may have moved on since."""
    later = (move.start for move in view.map.named(change.object.id).moves if move.time > change.time)
    return next(later, change.object.position)


def shots_of(view: ScopeView, change: MapChange) -> tuple[Shot | None, Shot | None]:
    """Return what was seen before a change and after it. An absence needs a view with depth."""
    node, time, position = view.map.named(change.object.id), change.time, position_of(view, change)
    if change.change == "missing":
        interval = next(each for each in node.missing_intervals if each.since_stamp == time)
        gone = None if interval.by_person else _empty_shot(view, node, position, time, time)
        return _last_shot(view, node, time), gone
    after = _shot(next(sightings_since(view.map, node, time), None))
    just_before = math.nextafter(time, -math.inf)
    if change.change == "moved":
        return _last_shot(view, view.map.named(change.was) if change.was else node, just_before), after
    starts = (absence.since_stamp for absence in node.missing_intervals if absence.until_stamp == time)
    return _empty_shot(view, node, position, max(starts, default=-math.inf), just_before), after


def _last_shot(view: ScopeView, node: ObjectNode, until: float) -> Shot | None:
    """Return an object's last sighting up to a time."""
    earlier = sightings_until(view.map, node, until)
    return _shot(next((stored for stored in earlier if not stored.sighting.duplicate_of), None))


def _shot(stored: StoredSighting | None) -> Shot | None:
    return Shot(stored.sighting.time, stored.offset, stored.sighting.box) if stored else None


def _empty_shot(
    view: ScopeView, node: ObjectNode, position: Position, since: float, until: float
) -> Shot | None:
    """Return the last view in a time range that shows an object's spot empty, or another object in it."""
    if node.state.position_source != "measured":
        return None
    size, sight = node.estimate.size, view.settings.graph_sight
    displaced = {each.declared_stamp for each in node.missing_intervals if each.displaced_by}
    for seen in islice(view.map.depth_views(position, sight, since, until, backwards=True), MAX_VIEWS):
        picture = DepthPicture(seen)
        relative = picture.camera.relative(position)
        is_taken = seen.time in displaced and picture.depth_towards(relative, size) != "hidden"
        if is_taken or picture.is_seen_empty(relative, size, sight):
            return Shot(seen.time, seen.offset, spot=picture.outline(relative, size))
    return None
