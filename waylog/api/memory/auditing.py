"""Reading, checking and copying the log itself."""

from collections.abc import Iterator
from pathlib import Path

from waylog.api import arguments
from waylog.api.memory.handle import Handle
from waylog.api.wiring import PROCESSORS, PathArgument
from waylog.errors import WaylogError
from waylog.processors.counters import lag
from waylog.processors.perceiver import Perceiver
from waylog.replay.audit import AuditTrail, DecodedRecord, audit, decode_record, scope_records, stored_frame
from waylog.replay.verification import VerifyResult, verify
from waylog.schemas.fields import Ref, Value
from waylog.topics.catalogue import Topic
from waylog.topics.sqlite import SqliteLog


class Status(Value, frozen=True):
    objects: int
    captions: int
    rejects: int
    waiting: int
    digest: str
    frame: str | None
    faults: int
    """Ledger records that were set aside because a fold raised. They count as rejects too."""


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

    def log(self, topic: str, *, start: int = 0) -> Iterator[DecodedRecord]:
        """The scope's records of one topic, from the offset `start`."""
        return map(
            decode_record, scope_records(self._readable(), self.scope, Topic.named(topic), max(start, 0))
        )

    def audit(self, offset: int, *, topic: str = "mutations") -> AuditTrail:
        """A record, and the chain of records that caused it, back to the inputs."""
        return audit(self._readable(), self.scope, Topic.named(topic), arguments.offset(offset))

    def frame(self, offset: int, *, topic: str = "mutations") -> bytes:
        """The frame that a record was made of, as a JPEG with the sighting's box drawn."""
        from waylog.perception.pictures import draw_box

        found = self.audit(offset, topic=topic)
        refs = (
            Ref(link.topic, link.partition, link.offset) for link in found.chain if link.topic == Topic.FRAMES
        )
        if (frame := stored_frame(self._readable(), next(refs, None))) is None:
            why = "has expired, was purged, or is on another log" if found.frame else None
            raise WaylogError(f"Its frame {why}." if why else "That record was not made of a frame.")
        try:
            return draw_box(frame.image, (found.chain[0].value.get("sighting") or {}).get("box"))
        except ValueError as error:
            raise WaylogError(f"Its frame cannot be shown: {error}.") from None

    def verify(self) -> VerifyResult:
        """Check the log's file, and the projection against a fresh fold of the ledger. Raises at a fault."""
        self._log.check()
        self._replica.catch_up(self.scope)
        return verify(self._log, self._parts.home, self.scope)

    def backup(self, folder: PathArgument) -> None:
        """Make a new home with every scope's log as it is now. Others may go on writing meanwhile."""
        if not isinstance(self._log, SqliteLog):
            raise WaylogError("On Kafka the brokers hold the log. `waylog export` saves a scope to a file.")
        self._log.copy_to(Path(folder).expanduser() / self._log.path.name)

    def _status(self, scope: str) -> Status:
        with self._view() if scope == self.scope else self._replica.view(scope) as view:
            frame = view.map.coordinate_frame()
            return Status(**view.counts(), digest=view.digest(), frame=frame.name if frame else None)
