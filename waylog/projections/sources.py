"""What has become of each source's events, which is what an `ingest` waits on and reports."""

from msgspec.structs import replace

from waylog.projections.outputs import Cause
from waylog.projections.store.tables import TableStore
from waylog.schemas.events import Event, RepeatDropped
from waylog.schemas.fields import Value
from waylog.schemas.records import Reject


class SourceProgress(Value, frozen=True):
    """How far the events of one source, such as a file, have been folded, and how many were dropped."""

    next_number: int = 0
    repeats: int = 0
    rejected: int = 0
    last_reason: str | None = None
    next_part: int = 0
    unknown_name: bool = False
    """Whether the last reason is that the event named something which the scope does not have."""

    @property
    def expected(self) -> tuple[int, int]:
        """The number and the part of the next event that the source should send."""
        return self.next_number, self.next_part


class SourceTable:
    """The progress of each source of a scope's events, and the scope's counts of rejects and faults."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._progress = store.table(scope, "sources", SourceProgress)
        self._resendable = store.table(scope, "refused", tuple[str, str, str])
        self._reject_count = store.table(scope, "reject count", int)
        self._fault_count = store.table(scope, "fault count", int)

    def progress(self, source: str) -> SourceProgress:
        """Return how far a source's events have been folded."""
        return self._progress.get(source) or SourceProgress()

    @property
    def rejects(self) -> int:
        """How many events of the scope have been rejected."""
        return self._reject_count.get() or 0

    @property
    def faults(self) -> int:
        """How many of the rejects are records that were set aside because a fold raised."""
        return self._fault_count.get() or 0

    def count_fault(self) -> None:
        self._fault_count.put((), self.faults + 1)

    def allow_resend(self, event: Event) -> None:
        """Note that the scope's present state refused an event, so a later recording may bring it anew."""
        self._resendable.put(event.key, event.key)

    def resendable_events(self) -> set[tuple[str, str, str]]:
        """Return the keys of the refused events that a later recording may bring anew."""
        return set(self._resendable.scan())

    def advance(self, event: Event) -> None:
        """Move the progress of the event's source past this event, and count it if it is a repeat."""
        if (origin := event.origin) and origin.number is not None:
            old = self.progress(origin.source)
            repeats = old.repeats + (isinstance(event, RepeatDropped) and not origin.part)
            has_more = origin.part + 1 < origin.parts
            following = (origin.number, origin.part + 1) if has_more else (origin.number + 1, 0)
            number, part = max(old.expected, following)
            new = replace(old, next_number=number, next_part=part, repeats=repeats)
            self._progress.put((origin.source,), new)

    def reject(
        self, event: Event, reason: str, excerpt: str, cause: Cause, *, unknown_name: bool = False
    ) -> Reject:
        """Count a reject against the event's source, and return its record."""
        self._reject_count.put((), self.rejects + 1)
        if origin := event.origin:
            old = self.progress(origin.source)
            new = replace(old, rejected=old.rejected + 1, last_reason=reason, unknown_name=unknown_name)
            self._progress.put((origin.source,), new)
        file, line = (origin.file, origin.line) if origin else (None, None)
        return Reject(reason, file, line, excerpt, **cause.output())
