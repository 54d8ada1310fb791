"""Parts of the floor plan that people have named."""

from collections.abc import Iterator

from waylog.projections.map.floors import floor_point
from waylog.projections.map.nodes import ObjectNode
from waylog.projections.outputs import UnknownName
from waylog.projections.store.tables import TableStore
from waylog.schemas.edits import NamePlace
from waylog.schemas.records import Place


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
