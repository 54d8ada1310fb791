"""What has become of each source's events, which is what an `ingest` waits on and reports."""

from msgspec.structs import replace

from waylog.projections.store import Store
from waylog.schemas.events import Event, InputRefused, RepeatDropped
from waylog.schemas.fields import Value


class Progress(Value, frozen=True):
    next_number: int = 0
    repeats: int = 0
    rejected: int = 0
    last_reason: str | None = None


class Sources:
    def __init__(self, store: Store, scope: str) -> None:
        self._progress = store.table(scope, "sources", Progress)
        self._rejected = store.table(scope, "rejected", bool)
        self._reject_count = store.table(scope, "reject count", int)

    def __getitem__(self, source: str) -> Progress:
        return self._progress.get(source) or Progress()

    @property
    def rejects(self) -> int:
        return self._reject_count.get() or 0

    def was_rejected(self, event: Event) -> bool:
        """Whether the fold rejected this very event, which the state of that moment did not allow."""
        return bool(self._rejected.get(*event.key))

    def advance(self, event: Event) -> None:
        if (origin := event.origin) and origin.number is not None:
            old = self[origin.source]
            repeats = old.repeats + isinstance(event, RepeatDropped)
            new = replace(old, next_number=max(old.next_number, origin.number + 1), repeats=repeats)
            self._progress.put((origin.source,), new)

    def reject(self, event: Event, reason: str) -> None:
        self._reject_count.put((), self.rejects + 1)
        if not isinstance(event, InputRefused):
            self._rejected.put(event.key, True)
        if origin := event.origin:
            old = self[origin.source]
            self._progress.put((origin.source,), replace(old, rejected=old.rejected + 1, last_reason=reason))
