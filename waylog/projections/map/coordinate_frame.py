"""The coordinate frame that a scope's positions are in, so that two origins are never mixed."""

from waylog.projections.outputs import EventRefused
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import MapNamed
from waylog.schemas.fields import Value

ORIGIN_HINT = "Use a new --scope, or give --origin X,Y,YAW: where its frame's origin lies in this scope's."


class CoordinateFrame(Value, frozen=True):
    name: str
    odometry: str | None


class ScopeFrame:
    def __init__(self, store: TableStore, scope: str) -> None:
        self._frame = store.table(scope, "frame", CoordinateFrame)

    @property
    def frame(self) -> CoordinateFrame | None:
        return self._frame.get()

    def check(self, event: MapNamed) -> None:
        if (known := self.frame) is None or known.odometry == event.odometry:
            return
        if event.odometry:
            theirs = "the odometry of another run" if known.odometry else f"the frame {known.name!r}"
            raise EventRefused(
                "it has odometry alone, which starts from wherever that run began, "
                f"while the scope's positions are in {theirs}. {ORIGIN_HINT}"
            )
        raise EventRefused(
            f"it is in the frame {event.frame!r}, while the scope has one run's odometry. {ORIGIN_HINT}"
        )

    def name(self, event: MapNamed) -> None:
        self.check(event)
        self.default(event.frame, event.odometry)

    def default(self, name: str = "map", odometry: str | None = None) -> None:
        """Positions that come with no word of their frame are in the map."""
        if self.frame is None:
            self._frame.put((), CoordinateFrame(name, odometry))
