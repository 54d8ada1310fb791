"""Putting events on the log, and waiting until they are folded."""

from collections import Counter
from collections.abc import Callable, Sequence
from threading import Lock

from waylog.connectors.sources import LiveSource, Recording, append
from waylog.errors import WaylogError
from waylog.processors.workers import Workers
from waylog.projections.outputs import Refused
from waylog.projections.scope import Projection
from waylog.projections.sources import Progress
from waylog.replay.replica import Replica
from waylog.schemas.events import InputRefused, RecordingEnded
from waylog.schemas.fields import Value
from waylog.schemas.ledger import Input
from waylog.topics.catalogue import topic_of
from waylog.topics.log import Log, Message

OnProgress = Callable[[int, int], None]
"""Called with the number of records folded so far, and their total."""


class Ingested(Value, frozen=True):
    appended: dict[str, int]
    rejected: int
    repeats: int


class Receipt(Value, frozen=True):
    """For a source's first `total` events."""

    source: str
    total: int

    def is_folded(self, projection: Projection) -> bool:
        return projection.sources[self.source].next_number >= self.total


class Feed:
    """For one scope. `standbys` makes the processors that run during a wait if nobody else runs them."""

    def __init__(self, log: Log, replica: Replica, scope: str, standbys: Callable[[], Workers]) -> None:
        self._log, self._replica, self._scope, self._standbys = log, replica, scope, standbys
        self._live, self._appending = LiveSource(), Lock()

    def ingest(self, recording: Recording, progress: OnProgress | None) -> Ingested:
        with self._replica.view(self._scope) as projection:
            done = projection.sources[recording.source].next_number
            events = list(recording.numbered(projection.sources.may_come_again))
            try:
                projection.tasks.check_recording(events[0])
            except Refused as error:
                raise WaylogError(f"Nothing was ingested: {error}.") from None
        append(self._log, self._scope, events[done:])
        folded = self._await(Receipt(recording.source, len(events)), progress)
        appended = Counter[str]()
        for number, event in enumerate(events):
            if not isinstance(event, InputRefused | RecordingEnded):
                appended[topic_of(type(event)).value] += number >= done
        return Ingested(dict(appended), folded.rejected, folded.repeats)

    def append(self, events: Sequence[Input], *, wait: bool) -> Receipt:
        with self._appending:
            live, self._live = self._live, LiveSource()  # Put back only if the append succeeds.
            self._log.send([Message.of(self._scope, event) for event in live.numbered(events)])
            self._live, receipt = live, Receipt(live.source, live.next_number)
        if wait:
            self._await(receipt, None)
        return receipt

    def command(self, event: Input) -> None:
        """Append one live event and wait for it. If it is rejected, raise with the reason."""
        source = LiveSource()
        self._log.send([Message.of(self._scope, each) for each in source.numbered([event])])
        if reason := self._await(Receipt(source.source, 1), None).last_reason:
            raise WaylogError(f"Refused: {reason}")

    def _await(self, receipt: Receipt, progress: OnProgress | None) -> Progress:
        with self._standbys() as workers:
            while True:
                workers.wait_for_lull(1.0)
                with self._replica.view(self._scope) as projection:
                    folded, is_done = projection.sources[receipt.source], receipt.is_folded(projection)
                if progress:
                    progress(folded.next_number, receipt.total)
                if is_done:
                    return folded
