"""Reading the log itself, and folding it again."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

from waylog import arguments
from waylog.connectors.feed import OnProgress
from waylog.connectors.recordings import write_recording
from waylog.connectors.sources import Recording
from waylog.errors import WaylogError
from waylog.memory.handle import Handle
from waylog.processors.tally import lag
from waylog.replay.audit import Audit, Logged, audit, logged, records_of
from waylog.replay.history import history, what_if
from waylog.schemas.fields import Value
from waylog.schemas.ledger import Input
from waylog.topics.catalogue import Topic
from waylog.wiring import PROCESSORS, Pathlike


class Status(Value, frozen=True):
    objects: int
    captions: int
    rejects: int
    waiting: int
    digest: str


class Auditing(Handle):
    def status(self) -> Status:
        return self._status(self.scope)

    def lag(self, scope: str | None = None) -> dict[str, int]:
        """For each processor, the records of the scope's partition that it has yet to commit."""
        partition = self._log.partition_of(arguments.scope(scope or self.scope))
        return {kind.role: lag(self._log, kind, partition) for kind in PROCESSORS}

    def log(self, topic: str, *, start: int = 0) -> Iterator[Logged]:
        """The scope's records of one topic, from the offset `start`."""
        return map(logged, records_of(self._log, self.scope, Topic.named(topic), max(start, 0)))

    def audit(self, offset: int, *, topic: str = "mutations") -> Audit:
        """A record, and the chain of records that caused it, back to the inputs."""
        return audit(self._log, self.scope, Topic.named(topic), offset)

    def rebuild(self) -> Status:
        """Throw the projection away and fold the ledger again. It needs no model and emits nothing."""
        self._replica.rebuild(self.scope)
        return self.status()

    def replay(
        self,
        into: str,
        settings: Mapping[str, float | str] | None = None,
        *,
        progress: OnProgress | None = None,
    ) -> Status:
        """Fold this scope's history into a new scope, as if `settings` had held throughout."""
        into, changes = arguments.scope(into), arguments.settings(settings or {})
        recording = Recording(what_if(self._history("replay"), changes))
        first = next(history(self._log, into), None)
        if first and not (first.origin and first.origin.source == recording.source):
            raise WaylogError(f"Scope {into!r} already holds other records. Replay into a new scope.")
        self._parts.feed(into).ingest(recording, progress)
        return self._status(into)

    def export(self, path: Pathlike) -> int:
        """Write the scope's inputs as a file that `ingest` reads. Returns the number of events."""
        if self._parts.owns(Path(path)):
            raise WaylogError(f"{path} is one of Waylog's own files. Export to another path.")
        return write_recording(Path(path), self._history("export"))

    def _history(self, purpose: str) -> Iterator[Input]:
        events = history(self._log, self.scope)
        if (first := next(events, None)) is None:
            raise WaylogError(f"Scope {self.scope!r} is empty, so there is nothing to {purpose}.")
        return chain([first], events)

    def _status(self, scope: str) -> Status:
        with self._replica.view(scope) as view:
            return Status(
                len(view.graph),
                len(view.captions),
                view.sources.rejects,
                len(view.join.waiting),
                view.digest(),
            )
