"""Reading the log itself, and folding it again."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

from waylog import arguments
from waylog.connectors.exports import write_recording
from waylog.connectors.feed import OnProgress
from waylog.connectors.sources import Recording
from waylog.errors import WaylogError
from waylog.memory.handle import Handle
from waylog.models.vision import NONE
from waylog.processors.perceiver import Perceiver
from waylog.processors.tally import lag
from waylog.replay.audit import Audit, Logged, audit, logged, records_of, stored_frame
from waylog.replay.history import history, what_if, with_frames
from waylog.schemas.fields import Ref, Value
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import Input
from waylog.topics.catalogue import Topic
from waylog.wiring import PROCESSORS, Pathlike


class Status(Value, frozen=True):
    objects: int
    captions: int
    rejects: int
    waiting: int
    digest: str
    frame: str | None


class Auditing(Handle):
    def status(self) -> Status:
        return self._status(self.scope)

    def lag(self, scope: str | None = None) -> dict[str, int]:
        """For each processor, the records of the scope's partition that it has yet to commit."""
        partition = self._log.partition_of(arguments.scope(scope or self.scope))
        lags = {kind.role: lag(self._log, kind, partition) for kind in PROCESSORS}
        if framed := [n for n in range(self._log.partitions) if self._log.end(Topic.FRAMES, n)]:
            lags[Perceiver.role] = sum(lag(self._log, Perceiver, n) for n in framed)
        return lags

    def log(self, topic: str, *, start: int = 0) -> Iterator[Logged]:
        """The scope's records of one topic, from the offset `start`."""
        return map(logged, records_of(self._log, self.scope, Topic.named(topic), max(start, 0)))

    def audit(self, offset: int, *, topic: str = "mutations") -> Audit:
        """A record, and the chain of records that caused it, back to the inputs."""
        return audit(self._log, self.scope, Topic.named(topic), offset)

    def frame(self, offset: int, *, topic: str = "mutations") -> bytes:
        """The frame that a record was made of, as a JPEG with the sighting's box drawn."""
        from waylog.perception.pictures import marked

        found = self.audit(offset, topic=topic)
        refs = (
            Ref(link.topic, link.partition, link.offset) for link in found.chain if link.topic == Topic.FRAMES
        )
        if (frame := stored_frame(self._log, next(refs, None))) is None:
            why = "has expired, was purged, or is on another log" if found.frame else None
            raise WaylogError(f"Its frame {why}." if why else "That record was not made of a frame.")
        try:
            return marked(frame.image, found.chain[0].value.get("sighting", {}).get("box"))
        except ValueError as error:
            raise WaylogError(f"Its frame cannot be shown: {error}.") from None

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
        recording = Recording.of(what_if(self._history("replay"), changes))
        return self._fill(into, recording, progress)

    def perceive(
        self,
        into: str,
        *,
        detector: str | None = None,
        captioner: str | None = None,
        progress: OnProgress | None = None,
    ) -> Status:
        """As `replay`, but with other models run over the frames that are still stored."""
        into, reading = arguments.scope(into), arguments.reading(detector=detector, captioner=captioner)
        past = Recording.of(self._history("perceive"))
        if not any(event.origin and event.origin.frame for event in past.events):
            raise WaylogError(f"Scope {self.scope!r} has no frames, so there is nothing to perceive.")
        own = (reading.detector or "").lower() == NONE
        events = with_frames(self._log, islice(self._history("perceive"), past.total), own_detections=own)
        recording = Recording(
            short_hash(past.source, "perceive"), events, has_frames=True, needs_detector=True
        )
        self._parts.prepare(recording, reading)
        return self._fill(into, reading.applied(recording), progress)

    def export(self, path: Pathlike) -> int:
        """Write the scope's inputs as a file that `ingest` reads. Returns the number of events."""
        if self._parts.owns(Path(path)):
            raise WaylogError(f"{path} is one of Waylog's own files. Export to another path.")
        return write_recording(Path(path), self._history("export"))

    def _fill(self, scope: str, recording: Recording, progress: OnProgress | None) -> Status:
        first = next(history(self._log, scope), None)
        if first and not (first.origin and first.origin.source == recording.source):
            raise WaylogError(f"Scope {scope!r} already holds other records. Choose a new scope.")
        self._parts.feed(scope).ingest(recording, progress)
        return self._status(scope)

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
                view.world.anchor.frame.name if view.world.anchor.frame else None,
            )
