"""Folds the ledger into each scope's projection, and writes what the fold emits."""

from collections.abc import Sequence

from waylog.processors.follower import Follower, read_entry
from waylog.processors.snapshots import Snapshots
from waylog.projections.scope import Projection
from waylog.schemas.codec import codec
from waylog.schemas.ledger import Entry
from waylog.schemas.records import Output
from waylog.topics.catalogue import OUTPUTS, Topic
from waylog.topics.log import Log, Message, Offsets, Record, Work


class Projector(Follower):
    role = "projector"
    inputs = (Topic.LEDGER,)

    @staticmethod
    def after_last_output(log: Log, partition: int) -> int:
        """Kafka forgets an idle group's offsets. To start from 0 then would repeat every instruction."""
        newest = (log.last(topic, partition) for topic in OUTPUTS)
        return max((codec.fields(record.value)["offset"] + 1 for record in newest if record), default=0)

    def projection(self, scope: str) -> Projection:
        if scope not in self._projections:
            self._projections[scope] = Projection(self.store, scope)
        return self._projections[scope]

    def fold(self, scope: str, entry: Entry, offset: int) -> list[Output]:
        return self.projection(scope).fold(entry, offset)

    def recover(self) -> Offsets:
        committed = self.log.committed(self.role, self.inputs, self.partition)
        resume = committed[Topic.LEDGER] if committed else self.after_last_output(self.log, self.partition)
        self.catch_up(resume)
        # Offsets that were forgotten are committed again at once, or the whole ledger would show as lag.
        self._to_commit: Offsets = {Topic.LEDGER: resume} if resume and not committed else {}
        return {Topic.LEDGER: resume}

    def process(self, records: Sequence[Record]) -> Work:
        outputs = [
            Message.of(record.scope, output)
            for record in records
            for output in self.fold(record.scope, read_entry(record), record.offset)
        ]
        offsets, self._to_commit = self._to_commit, {}
        return Work(outputs, {Topic.LEDGER: records[-1].offset + 1} if records else offsets)

    def save(self, read: Sequence[Record], written: Sequence[Record]) -> None:
        if read:
            self._flush(read[-1])

    def _flush(self, last: Record) -> None:
        was = self.next_offset
        super()._flush(last)
        if self._disk:
            Snapshots(self._disk.path).take_if_due(self._disk, was, self.next_offset)

    def _load(self) -> None:
        super()._load()
        self._projections: dict[str, Projection] = {}
        self._to_commit = {}
