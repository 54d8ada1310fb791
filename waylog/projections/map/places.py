"""Parts of the floor plan that people have named."""

import math
from collections.abc import Iterator, Sequence

from waylog.projections.map.floors import floor_point
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.outputs import UnknownName
from waylog.projections.store.tables import TableStore
from waylog.schemas.edits import NamePlace
from waylog.schemas.records import Place, Position


class PlaceTable:
    """The named places of one scope. A name's letter case does not matter."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._places = store.table(scope, "places", Place)

    def __iter__(self) -> Iterator[Place]:
        return self._places.scan()

    def get(self, name: str) -> Place | None:
        return self._places.get(name.casefold())

    def holds(self, place: Place, node: ObjectNode) -> bool:
        """Return whether an object is in a place.

        A storey may be taller than a place's band. So what is above the band belongs to the floor that it was
        seen from, unless a place on another floor contains it.
        """
        position = node.state.position
        return place.contains(position) or (
            position[2] > node.level
            and place.contains(floor_point(node))
            and not any(other.floor is not None and other.contains(position) for other in self)
        )

    def names_of(self, node: ObjectNode) -> list[str]:
        """Return the names of the places that an object is in."""
        return [place.name for place in self if self.holds(place, node)]

    def name(self, command: NamePlace) -> tuple[Place | None, Place | None]:
        """Name, redraw or forget a place, and return it as it was before and after."""
        before, has_shape = self.get(command.name), command.centre or command.polygon
        if not (before or has_shape):
            raise UnknownName(
                f"there is no place {command.name!r} to forget; a new one needs a centre or a polygon"
            )
        centre, floor = command.centre, command.floor
        if centre and len(centre) == 3:
            centre, floor = centre[:2], centre[2]
        after = Place(command.name, centre, command.radius, command.polygon, floor) if has_shape else None
        self._places.put((command.name.casefold(),), after)
        return before, after

    def contents(self) -> Iterator[object]:
        """Yield the rows that the digest covers."""
        return iter(self)


def metres_outside(place: Place, point: Sequence[float]) -> float:
    """Return how far a point is from a place on the floor plan, which is 0 within it."""
    x, y = point[:2]
    if place.contains((x, y)):
        return 0.0
    if place.centre and place.radius:
        return math.dist((x, y), place.centre) - place.radius
    distances = []
    for (ax, ay), (bx, by) in _edges(place):
        dx, dy = bx - ax, by - ay
        share = min(1.0, max(0.0, ((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy or 1.0)))
        distances.append(math.dist((x, y), (ax + share * dx, ay + share * dy)))
    return min(distances)


def inner_point(place: Place) -> Position:
    """Return a point well inside a place, on its floor.

    For a polygon that is the middle of its widest span halfway up, as an L's centroid may lie outside it.
    """
    z = place.floor or 0.0
    if place.centre:
        return place.centre[0], place.centre[1], z
    corners = place.polygon or []
    ys = sorted({y for _, y in corners})
    halfway = (ys[0] + ys[-1]) / 2
    # A line through a corner may run along an edge, so it goes between the corners on either side.
    y = (max(y for y in ys if y <= halfway) + min((y for y in ys if y > halfway), default=halfway)) / 2
    crossings = sorted(
        ax + (y - ay) * (bx - ax) / (by - ay) for (ax, ay), (bx, by) in _edges(place) if (ay > y) != (by > y)
    )
    spans = zip(crossings[::2], crossings[1::2], strict=True)
    left, right = max(spans, key=lambda span: span[1] - span[0], default=(corners[0][0],) * 2)
    return (left + right) / 2, y, z


def _edges(place: Place) -> Iterator[tuple[list[float], list[float]]]:
    """Yield the two corners of each side of a polygon."""
    corners = place.polygon or []
    return zip(corners, [*corners[1:], *corners[:1]], strict=True)
