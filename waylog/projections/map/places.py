"""Parts of the floor plan that people have named."""

from collections.abc import Iterator, Sequence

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

    def names_at(self, point: Sequence[float]) -> list[str]:
        """Return the names of the places that contain a point."""
        return [place.name for place in self if place.contains(point)]

    def name(self, command: NamePlace) -> tuple[Place | None, Place | None]:
        """Name, redraw or forget a place, and return it as it was before and after."""
        before, has_shape = self.get(command.name), command.centre or command.polygon
        if not (before or has_shape):
            raise UnknownName(
                f"there is no place {command.name!r} to forget; a new one needs a centre or a polygon"
            )
        after = Place(command.name, command.centre, command.radius, command.polygon) if has_shape else None
        self._places.put((command.name.casefold(),), after)
        return before, after

    def contents(self) -> Iterator[object]:
        """Yield the rows that the digest covers."""
        return iter(self)
