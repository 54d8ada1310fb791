"""How far each numbered source has been folded, which is what an `ingest` waits on."""

from msgspec.structs import replace

from waylog.projections.store import Store
from waylog.schemas.events import Event, RepeatDropped
from waylog.schemas.fields import Value


class Progress(Value, frozen=True):
    next_number: int = 0
    repeats: int = 0
    rejected: int = 0


class Sources:
    def __init__(self, store: Store, scope: str) -> None:
        self._progress = store.table(scope, "sources", Progress)

    def __getitem__(self, source: str) -> Progress:
        return self._progress.get(source) or Progress()

    def advance(self, event: Event) -> None:
        if (origin := event.origin) and origin.number is not None:
            old = self[origin.source]
            repeats = old.repeats + isinstance(event, RepeatDropped)
            new = Progress(max(old.next_number, origin.number + 1), repeats, old.rejected)
            self._progress.put((origin.source,), new)

    def count_reject(self, event: Event) -> None:
        if origin := event.origin:
            old = self[origin.source]
            self._progress.put((origin.source,), replace(old, rejected=old.rejected + 1))
