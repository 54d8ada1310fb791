"""The coordinate frame that a scope's positions are in, so that two origins are never mixed."""

from waylog.projections.outputs import EventRefused
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import MapNamed
from waylog.schemas.fields import Value

ORIGIN_HINT = "Use a new --scope, or give --origin X,Y,YAW: where its frame's origin lies in this scope's."


class CoordinateFrame(Value, frozen=True):
    """The name of a coordinate frame, and the id of the run if it is only that run's odometry."""

    name: str
    odometry: str | None


class ScopeFrame:
    """The stored coordinate frame of one scope. The first one that is named stays."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._frame = store.table(scope, "frame", CoordinateFrame)

    def get(self) -> CoordinateFrame | None:
        """Return the scope's coordinate frame, or None if it has no position yet."""
        return self._frame.get()

    def check(self, event: MapNamed) -> None:
        """Refuse an event whose coordinate frame cannot share an origin with the scope's."""
        if (known := self.get()) is None or known.odometry == event.odometry:
            return
        if event.odometry:
            existing = "the odometry of another run" if known.odometry else f"the frame {known.name!r}"
            raise EventRefused(
                "it has odometry alone, which starts from wherever that run began, "
                f"while the scope's positions are in {existing}. {ORIGIN_HINT}"
            )
        raise EventRefused(
            f"it is in the frame {event.frame!r}, while the scope has one run's odometry. {ORIGIN_HINT}"
        )

    def name(self, event: MapNamed) -> None:
        """Check the event's coordinate frame, and make it the scope's if the scope has none."""
        self.check(event)
        self.default(event.frame, event.odometry)

    def default(self, name: str = "map", odometry: str | None = None) -> None:
        """Set the scope's coordinate frame, unless it has one. Positions that name none are in `map`."""
        if self._frame.get() is None:
            self._frame.put((), CoordinateFrame(name, odometry))
