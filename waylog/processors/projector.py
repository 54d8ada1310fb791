"""The projector, which folds the ledger into each scope's projection and writes what the fold emits."""

import logging
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from waylog.processors.alert_timer import AlertTimer
from waylog.processors.edit_history import EditHistory
from waylog.processors.expiry import ExpirySchedule
from waylog.processors.follower import LedgerFollower, with_entries
from waylog.projections.faults import RETRYABLE_ERRORS, fault_reason
from waylog.projections.fold import Projection
from waylog.projections.outputs import RULES_VERSION
from waylog.projections.store.snapshots import Snapshot, SnapshotWriter
from waylog.projections.store.tables import BatchWriter
from waylog.projections.views import RetentionView, ScopeView
from waylog.schemas.codec import codec
from waylog.schemas.edits import EditOfObjects
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import Entry
from waylog.schemas.records import Output, Reject
from waylog.schemas.task_events import PauseTasks
from waylog.topics.catalogue import OUTPUTS, Topic
from waylog.topics.log import CommitBatch, Interrupted, Log, Offsets, OutgoingRecord, Record

SNAPSHOT_REACH = 20_000
"""A rebuild takes snapshots within this many records of its end."""

logger = logging.getLogger(__name__)


class Projector(LedgerFollower):
    """The processor that folds a ledger partition into maps and tasks, and emits what changed."""

    role = "projector"
    inputs = (Topic.LEDGER,)
    _unsaved: list[tuple[str, Entry, int]]
    """The scope, entry and offset of each record that has been folded since the store's last savepoint."""
    _snapshots: SnapshotWriter | None

    @staticmethod
    def offset_after_last_output(log: Log, partition: int) -> int:
        """Return the ledger offset after the last record that gave an output, or 0 if none did.

        Kafka forgets an idle group's offsets. To start from 0 then would repeat every instruction.
        """
        newest = (log.last(topic, partition) for topic in OUTPUTS)
        return max((codec.fields(record.value)["offset"] + 1 for record in newest if record), default=0)

    def projection(self, scope: str) -> Projection:
        """Return a scope's projection, opening it on first use."""
        if scope not in self._projections:
            self._projections[scope] = Projection(self.store, scope)
        return self._projections[scope]

    def view(self, scope: str, at: float | None = None) -> ScopeView:
        """Return a read-only view of a scope, with its map as it was at a time if one is given."""
        projection = self.projection(scope)
        return ScopeView(projection if at is None else projection.at(at))

    def before(self, stop: int) -> "Projector":
        """Return a reader of the newest snapshot that lacks the ledger from `stop` on, or an empty one."""
        snapshot = Snapshot.before(self._rocks_store, stop) if self._rocks_store else None
        return Projector(self.log, self.partition, snapshot)

    def fold(self, scope: str, entry: Entry, offset: int) -> list[Output]:
        """Fold one ledger entry, and return its outputs. If that raises, set it aside with a reject."""
        if entry.rules_version != RULES_VERSION and isinstance(entry.event, EditOfObjects):
            history = self._edit_histories.setdefault(scope, EditHistory(self.log, scope))
            entry = replace(entry, event=history.with_basis(entry.event, offset, unless_rules=RULES_VERSION))
        outputs: list[Output] = []
        while True:
            try:
                outputs += self.projection(scope).fold(entry, offset)
            except RETRYABLE_ERRORS:
                raise
            except Exception as error:
                logger.debug("The fold of ledger offset %d raised.", offset, exc_info=True)
                self._drop_last_fold()
                fault, is_done = self.projection(scope).set_aside(entry, offset, error)
                self.store.savepoint()
                outputs += fault
                if is_done:
                    return outputs
            else:
                self._unsaved.append((scope, entry, offset))
                return outputs

    def recover(self) -> Offsets:
        """Fold silently up to the group's committed offset, and return that offset to read from."""
        committed = self.log.committed(self.role, self.inputs, self.partition)
        resume = (
            committed[Topic.LEDGER] if committed else self.offset_after_last_output(self.log, self.partition)
        )
        self.catch_up(resume)
        # Offsets that were forgotten are committed again at once, or the whole ledger would show as lag.
        self._to_commit: Offsets = {Topic.LEDGER: resume} if resume and not committed else {}
        return {Topic.LEDGER: resume}

    def process(self, records: Sequence[Record]) -> CommitBatch:
        """Fold ledger records in memory, and return their encoded outputs with the offset to commit."""
        outgoing: list[OutgoingRecord] = []
        faults = 0
        for record, entry in with_entries(records):
            for output in self.fold(record.scope, entry, record.offset):
                try:
                    outgoing.append(OutgoingRecord.of(record.scope, output))
                except Exception as error:  # Replicas encode nothing, so the fold stands.
                    reason = fault_reason(error, record.offset)
                    output = Reject(
                        reason, None, None, "", offset=record.offset, causes=(record.offset,), fault=True
                    )
                    outgoing.append(OutgoingRecord.of(record.scope, output))
                if isinstance(output, Reject) and output.fault:
                    faults += 1
                    outgoing += self._report_fault(record, entry, output)
        offsets, self._to_commit = self._to_commit, {}
        if ticks := list(self._alert_timer.ticks(self.store, self.projection)):
            outgoing += ticks
            offsets = offsets or {Topic.LEDGER: self.next_offset}  # A batch without offsets is not committed.
        return CommitBatch(outgoing, {Topic.LEDGER: records[-1].offset + 1} if records else offsets, faults)

    def save(self, read: Sequence[Record], written: Sequence[Record]) -> None:
        """Write the state to the store, with its checkpoint after the last ledger record that was read."""
        if read:
            self._flush(read[-1])
            self._expiry.step(read)

    def _report_fault(self, record: Record, entry: Entry, fault: Reject) -> list[OutgoingRecord]:
        """Log a fault, and return the command that pauses the scope's tasks, if it has any.

        The pause goes on the ledger, where it holds even when the fold is mended.
        """
        logger.error("In scope %(scope)r, %(reason)s.", {"scope": record.scope, "reason": fault.reason})
        if isinstance(entry.event, PauseTasks) or not self.projection(record.scope).tasks.tasks.any():
            return []
        pause = PauseTasks(record.offset, time=entry.received, id=short_hash(record.offset, fault.causes))
        return [OutgoingRecord.of(record.scope, pause)]

    def _drop_last_fold(self) -> None:
        """Undo a fold that raised: roll back to the savepoint, and refold what had succeeded since."""
        self.store.roll_back()
        self._open_tables()
        unsaved, self._unsaved = self._unsaved, []
        try:
            for scope, entry, offset in unsaved:
                self.projection(scope).fold(entry, offset)
        except RETRYABLE_ERRORS:
            raise
        except Exception as error:
            raise Interrupted(f"A record raised only when it was folded again: {error!r:.300}") from error

    def _flush(self, last: Record, ahead: int = 0) -> None:
        super()._flush(last, ahead)
        self._unsaved = []

    def _batch_writer(self, ahead: int) -> BatchWriter | None:
        """Return the writer that keeps snapshots. Those far from the end of a rebuild would not last."""
        assert self._rocks_store is not None
        self._snapshots = self._snapshots or SnapshotWriter(self._rocks_store)
        return partial(self._snapshots.write, start=self.next_offset, is_kept=ahead < SNAPSHOT_REACH)

    def _load(self) -> None:
        """Start from the stored state, and drop whatever was folded only in memory."""
        super()._load()
        self._to_commit = {}
        self._unsaved = []
        self._snapshots = None
        self._alert_timer = AlertTimer()
        self._expiry = ExpirySchedule(self.log, lambda scope: RetentionView(self.projection(scope).retention))
        self._edit_histories: dict[str, EditHistory] = {}

    def _open_tables(self) -> None:
        super()._open_tables()
        self._projections: dict[str, Projection] = {}
