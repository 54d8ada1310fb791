"""The sequencer, which turns inputs into the ledger.

The ledger is also this processor's changelog, so everything that it remembers is a fold of its own output.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from waylog.models.embedding import DEFAULT_EMBEDDER, EmbedderLookup
from waylog.processors import embedding
from waylog.processors.deferred_inputs import DeferredInputs, placeholder, scopes_with_deferred_inputs
from waylog.processors.follower import LedgerFollower
from waylog.processors.reorder_buffer import GAP_TIMEOUT_SECONDS, ReorderBuffer
from waylog.processors.validation import ValidatedInput, refusal_for_fault, validate_input
from waylog.projections.faults import RETRYABLE_ERRORS
from waylog.projections.outputs import RULES_VERSION
from waylog.projections.purges import PurgeTable
from waylog.projections.sources import SourceTable
from waylog.projections.store.rocksdb import RocksStore
from waylog.projections.store.tables import Table
from waylog.schemas import events
from waylog.schemas.edits import Purge
from waylog.schemas.fields import Ref
from waylog.schemas.identity import content_hash, is_perceived, short_hash
from waylog.schemas.ledger import Entry, InputEvent
from waylog.schemas.settings import Settings
from waylog.topics.catalogue import INPUTS, Topic
from waylog.topics.log import CommitBatch, Log, Offsets, OutgoingRecord, Record

SequencedEntry = tuple[str, Entry, str]
"""A scope, an entry for its ledger, and the model that is to embed the entry."""

RESUME_BATCH_SIZE = 5000
"""The most inputs of one scope that a batch admits after they have waited for its embedder."""
MAX_PARTS = 2**53
DEFAULT_SETTINGS = Settings().by_name()
DEFAULT_NAMES = frozenset(DEFAULT_SETTINGS)


class RecordFaults(Exception):
    """The exception that carries a batch's unexpected errors, by the input that caused each."""

    def __init__(self, errors: dict[Ref, Exception]) -> None:
        self.errors = errors


class Sequencer(LedgerFollower):
    """The processor that writes the ledger: inputs validated, ordered, deduplicated and embedded.

    A source's numbered events enter in the order of their numbers. One that is early is held in a
    `ReorderBuffer`.
    """

    role = "sequencer"
    inputs = INPUTS

    def __init__(
        self,
        log: Log,
        partition: int,
        rocks_store: RocksStore,
        embedders: EmbedderLookup,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(log, partition, rocks_store)
        self._embedders, self._clock = embedders, clock
        self._held: defaultdict[tuple[str, str], ReorderBuffer] = defaultdict(ReorderBuffer)
        """The inputs that came early, by scope and source."""
        self._read_offsets: dict[Topic, int] = {}
        self._ends_to_reach: Offsets = {}
        """Where each input topic ended when a gap was first due to time out."""
        self._probes = embedding.EmbedderProbes(embedders, clock)
        self._faults: dict[Ref, Exception] = {}
        """The inputs that have raised. Each is refused when its batch is done again."""
        self._released: list[ValidatedInput] = []
        """What this batch has taken out of `_held`."""

    def fold(self, scope: str, entry: Entry, offset: int) -> None:
        """Update the state from an entry that is on the ledger already, as recovery does."""
        self._fold_event(scope, entry.event, entry.input)
        if entry.defaults:
            self._fold_defaults(scope, entry.defaults)

    def recover(self) -> Offsets:
        """Fold the ledger to its end, and return the input offsets that the group has committed."""
        # In this order: once the offsets are known, the last owner can commit nothing more.
        offsets = self.log.committed(self.role, self.inputs, self.partition)
        self.catch_up(self.log.settled_end(Topic.LEDGER, self.partition))
        self._read_offsets = dict(offsets)
        return offsets

    def process(self, records: Sequence[Record]) -> CommitBatch:
        """Turn input records into encoded ledger entries, and return them with the offsets to commit.

        If a record raises, the batch is discarded and done again with a refusal instead of that record.
        """
        now = self._clock()
        arrivals = [validate_input(record, self.log) for record in records]
        self._read_offsets |= {record.topic: record.offset + 1 for record in records}
        while True:
            self._released = []
            try:
                outgoing = self._encode(self._sequence(arrivals, now))
            except RecordFaults as faults:
                if faults.errors.keys() <= self._faults.keys():
                    raise next(iter(faults.errors.values())) from None  # Not even a refusal gets through.
                self._faults |= faults.errors
                self._discard_batch(arrivals, now)
            else:
                return CommitBatch(outgoing, self._offsets_to_commit() if records or outgoing else {})

    def save(self, read: Sequence[Record], written: Sequence[Record]) -> None:
        """Write the state to the store, with its checkpoint after the last ledger record that was written."""
        if written:
            self._flush(written[-1])
        if not self._held:
            self._faults.clear()

    def _sequence(self, arrivals: Sequence[ValidatedInput], now: float) -> list[SequencedEntry]:
        """Return a batch's entries in ledger order: deferred inputs, new arrivals, then timed-out gaps."""
        entries = list(self._resume_deferred(now))
        for arrival in arrivals:
            entries += self._receive(arrival, now)
        if any(held.timed_out(now) for held in self._held.values()) and self._has_read_everything():
            entries += self._time_out_gaps(now)
        if not self._held:
            self._ends_to_reach = {}
        return entries

    def _encode(self, entries: Sequence[SequencedEntry]) -> list[OutgoingRecord]:
        """Embed and encode the entries. If that fails, try each alone to find those at fault."""
        try:
            embedded = embedding.embed_entries(entries, self._embedders)
            return [OutgoingRecord.handed_over(scope, entry) for scope, entry in embedded]
        except RETRYABLE_ERRORS:
            raise
        except Exception as error:
            if len(entries) > 1:
                return self._encode_singly(entries)
            [(_, entry, model)] = entries
            if embedding.needs_model(entry.event):
                self._embedders(model)([embedding.PROBE_TEXT])  # If this raises too, the model is at fault.
            if entry.input is None:
                raise
            raise RecordFaults({entry.input: error}) from error

    def _encode_singly(self, entries: Sequence[SequencedEntry]) -> list[OutgoingRecord]:
        """Embed and encode the entries one at a time, and raise one `RecordFaults` for all that fail."""
        outgoing: list[OutgoingRecord] = []
        errors: dict[Ref, Exception] = {}
        for entry in entries:
            try:
                outgoing += self._encode([entry])
            except RecordFaults as faults:
                errors |= faults.errors
        if errors:
            raise RecordFaults(errors)
        return outgoing

    def _discard_batch(self, arrivals: Sequence[ValidatedInput], now: float) -> None:
        """Go back to the stored state, and hold again what was held before these arrivals."""
        self._load()
        taken, batch = self._released, {arrival.input for arrival in arrivals}
        for held in self._held.values():
            while held:
                taken.append(held.pop())
        self._held.clear()
        for arrival in taken:
            if arrival.input not in batch and (origin := arrival.event.origin) and origin.number is not None:
                self._held[arrival.scope, origin.source].add((origin.number, origin.part), arrival, now)

    def _resume_deferred(self, now: float) -> Iterator[SequencedEntry]:
        """Yield the entries of the inputs that waited for an embedder that works again."""
        for scope in scopes_with_deferred_inputs(self.store):
            if self._probes.problem(embedding.current_choice(self.store, scope)):
                continue
            for ref in list(islice(DeferredInputs(self.store, scope), RESUME_BATCH_SIZE)):
                if record := self.log.at(Topic(ref.topic), ref.partition, ref.offset):
                    arrival = validate_input(record, self.log)
                else:
                    reason = f"offset {ref.offset} of {ref.topic} expired as it waited for the embedder"
                    refused = replace(events.refusal(reason), id=short_hash(reason))
                    arrival = ValidatedInput(scope, refused, ref)
                yield from self._admit(arrival, now, in_turn=True)

    def _receive(self, arrival: ValidatedInput, now: float) -> Iterator[SequencedEntry]:
        """Take in one input, and yield the entries that can now enter. An early input is held."""
        origin = arrival.event.origin
        if (purged := PurgeTable(self.store, arrival.scope).last_full_purge) and (
            purged.covers(origin.frame if origin and origin.frame and not origin.recording else arrival.input)
        ):
            return iter(())  # Inputs are read again when Kafka has forgotten the offsets.
        if origin is None or origin.number is None:
            return iter(self._admit(arrival, now, in_turn=False))
        self._held[arrival.scope, origin.source].add((origin.number, origin.part), arrival, now)
        return self._release(arrival.scope, origin.source, now)

    def _release(self, scope: str, source: str, now: float) -> Iterator[SequencedEntry]:
        """Yield the entries of a source's held inputs, up to the next gap in its numbers."""
        held, sources = self._held[scope, source], SourceTable(self.store, scope)
        while held and held.lowest <= (expected := sources.progress(source).expected):
            in_turn = held.lowest == expected
            self._released.append(arrival := held.pop())
            yield from self._admit(arrival, now, in_turn)
        if not held:
            self._held.pop((scope, source), None)

    def _has_read_everything(self) -> bool:
        """Return whether every input topic has been read to its end, so that a gap may time out.

        Until then, a missing number may only be further down a topic, or behind an open transaction.
        """
        if not self._ends_to_reach:
            self._ends_to_reach = {
                topic: self.log.settled_end(topic, self.partition) for topic in self.inputs
            }
        for topic, end in self._ends_to_reach.items():
            if next(self.log.read(topic, self.partition, self._read_offsets.get(topic, 0), end), None):
                return False
        self._ends_to_reach = {}
        return True

    def _time_out_gaps(self, now: float) -> Iterator[SequencedEntry]:
        """Yield a refusal for each gap that has timed out, and then the entries that it held up."""
        for (scope, source), held in list(self._held.items()):
            while held and held.timed_out(now):
                first = SourceTable(self.store, scope).progress(source).next_number
                number, part = held.lowest
                last = number if part else number - 1
                parts = min(part + 1, MAX_PARTS)  # Any more, and the ledger could not be read.
                origin = events.Origin(source, last, part=max(part - 1, 0), parts=parts)
                reason = (
                    f"numbers {first} to {last} of source {source!r} "
                    f"did not come in {GAP_TIMEOUT_SECONDS:g} s"
                )
                event = replace(events.refusal(reason), id=short_hash(reason, part), origin=origin)
                yield self._make_entry(scope, event, None, now)
                yield from self._release(scope, source, now)

    def _admit(self, arrival: ValidatedInput, now: float, in_turn: bool) -> list[SequencedEntry]:
        """Return the entries that one input gives, or raise `RecordFaults` on an unexpected error.

        An input that raised on an earlier try is replaced by a refusal.
        """
        if fault := self._faults.get(arrival.input):
            arrival = arrival._replace(event=refusal_for_fault(fault, arrival.input, arrival.event.origin))
        try:
            return list(self._entries_for(arrival, now, in_turn))
        except RETRYABLE_ERRORS:
            raise
        except Exception as error:
            raise RecordFaults({arrival.input: error}) from error

    def _entries_for(self, arrival: ValidatedInput, now: float, in_turn: bool) -> Iterator[SequencedEntry]:
        """Yield the entries for one input, after the checks for a duplicate and on its embedder.

        `in_turn` says that the input has the very number that its source is due to send. Such a duplicate
        gives a `RepeatDropped`, which uses the number up. Any other duplicate gives nothing.
        """
        scope = arrival.scope
        event: InputEvent | events.RepeatDropped = arrival.event
        hashes = self._content_hashes(scope)
        # A model that sees a frame twice need not say the same, and its first answer stands.
        known_hash = None if is_perceived(event) else hashes.get(*event.key)
        if known_hash and known_hash != (new_hash := content_hash(event)):
            reason = f"the id {event.id!r} already belongs to a different {event.type} event"
            event = replace(events.refusal(reason), id=short_hash(event.key, new_hash), origin=event.origin)
        if hashes.get(*event.key):
            if not in_turn:
                return
            event = events.RepeatDropped(time=event.time, robot=event.robot, id=event.id, origin=event.origin)
        if isinstance(event, events.ChooseEmbedder):
            event = embedding.validate_choice(self.store, scope, event, self._probes)
        elif isinstance(event, events.RecordingEnded) and event.recording:
            yield from self._fall_back(scope, now, event.recording)
        elif isinstance(event, events.TextEvent):
            sent, event = event, embedding.with_new_texts(self.store, scope, event)
            if embedding.needs_model(event) and (fallback := self._fall_back(scope, now)):
                yield from fallback
                event = embedding.with_new_texts(self.store, scope, sent)
            if cause := self._reason_to_defer(scope, event, arrival.input):
                if arrival.input in DeferredInputs(self.store, scope):
                    return  # It was read again after a restart.
                model = embedding.current_choice(self.store, scope).model
                event = placeholder(event, arrival.input, model, cause)
        yield self._make_entry(scope, event, arrival.input, now)

    def _fall_back(self, scope: str, now: float, ending_recording: str | None = None) -> list[SequencedEntry]:
        """Return the entries that take a scope back to an earlier embedder, if its choice does not work."""
        fallback = embedding.fallback_events(self.store, scope, self._probes, ending_recording)
        return [self._make_entry(scope, event, None, now) for event in fallback]

    def _reason_to_defer(self, scope: str, event: events.TextEvent, input_ref: Ref) -> str | None:
        """Return why an event must wait for its scope's embedder, or None if it need not.

        A recording's observations and edits keep their order, as an edit may be about labels that wait.
        """
        if (choice := embedding.current_choice(self.store, scope)).model == DEFAULT_EMBEDDER:
            return None
        if embedding.needs_model(event) and (problem := self._probes.problem(choice)):
            return problem
        deferred = DeferredInputs(self.store, scope)
        if deferred.has_part_of(event.recording) and input_ref != next(iter(deferred)):
            return "Earlier words of its recording wait."
        return None

    def _make_entry(
        self, scope: str, event: InputEvent | events.RepeatDropped, input_ref: Ref | None, now: float
    ) -> SequencedEntry:
        """Fold an event into the sequencer's state, and return its ledger entry."""
        self._fold_event(scope, event, input_ref)
        if isinstance(event, Purge) and event.frames is None:
            for key in [key for key in self._held if key[0] == scope]:
                del self._held[key]
        entry = Entry(event, input_ref, now, RULES_VERSION, self._fold_defaults(scope, DEFAULT_SETTINGS))
        return scope, entry, embedding.current_choice(self.store, scope).model

    def _fold_defaults(self, scope: str, defaults: dict[str, float]) -> dict[str, float]:
        """Remember that the scope's ledger has these default settings, and return those that are new."""
        table = self.store.table(scope, "recorded defaults", frozenset[str])
        if (recorded := table.get() or frozenset()) >= DEFAULT_NAMES:
            return {}
        table.put((), recorded.union(defaults))
        return {name: value for name, value in defaults.items() if name not in recorded}

    def _fold_event(self, scope: str, event: events.Event, input_ref: Ref | None) -> None:
        """Fold a ledger event into the purges, the embedder's state, the sources and the content hashes."""
        if isinstance(event, Purge):
            PurgeTable(self.store, scope).add(event, 0)
        embedding.fold_embedder_state(self.store, scope, event)
        if input_ref and (
            isinstance(event, events.InputRefused) or scope in scopes_with_deferred_inputs(self.store)
        ):
            DeferredInputs(self.store, scope).fold(event, input_ref)
        SourceTable(self.store, scope).advance(event)
        if not isinstance(event, events.RepeatDropped):
            self._content_hashes(scope).put(event.key, content_hash(event))

    def _offsets_to_commit(self) -> Offsets:
        """Return the input offsets to commit, which never pass an input that is still held.

        What is read again after a restart is dropped as a duplicate.
        """
        offsets = dict(self._read_offsets)
        for held in self._held.values():
            for ref in held.inputs():
                offsets[Topic(ref.topic)] = min(offsets[Topic(ref.topic)], ref.offset)
        return offsets

    def _content_hashes(self, scope: str) -> Table[str]:
        """Return the table of each ledger event's content hash by its key, which finds duplicates."""
        return self.store.archive(scope, "contents by id", str)
