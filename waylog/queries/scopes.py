"""The scopes of a log, each with what it holds."""

from waylog.processors.validation import NO_SCOPE
from waylog.queries.visibility import shown_counts
from waylog.replay.replica import Replica
from waylog.schemas.fields import Value


class ScopeCounts(Value, frozen=True):
    """A scope's name, with the counts that `Status` has."""

    scope: str
    objects: int
    captions: int
    rejects: int
    waiting: int
    faults: int


class ScopeSummary(ScopeCounts, frozen=True):
    """A scope's name, with the counts that `Status` has and the time of its newest event."""

    newest: float | None
    """By the robots' clocks. None if it has none."""


def scope_summaries(replica: Replica) -> list[ScopeSummary]:
    """Return every scope of which something has been folded, by name. One that was purged is left out."""
    summaries = []
    for scope in sorted(replica.scopes() - {NO_SCOPE}):
        with replica.view(scope) as view:
            counts = shown_counts(view)
            if view.now or any(counts.values()) or not view.last_full_purge or any(view.tasks.all()):
                summaries.append(ScopeSummary(scope, **counts, newest=view.now or None))
    return summaries
