"""Turns inputs into the ledger: validated, in each source's order, without repeats, with their vectors.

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
from waylog.processors.validation import RETRYABLE_ERRORS, ValidatedInput, refusal_for_fault, validate_input
from waylog.projections.outputs import RULES_VERSION
from waylog.projections.purges import PurgeTable
from waylog.projections.sources import SourceTable
from waylog.projections.store.rocksdb import RocksStore
from waylog.projections.store.tables import Table
from waylog.schemas.edits import Purge
from waylog.schemas.events import (
    ChooseEmbedder,
    Event,
    InputRefused,
    Origin,
    RecordingEnded,
    RepeatDropped,
    TextEvent,
    refusal,
)
from waylog.schemas.fields import Ref
from waylog.schemas.identity import content_hash, short_hash
from waylog.schemas.ledger import Entry, InputEvent
from waylog.schemas.settings import Settings
from waylog.topics.catalogue import INPUTS, Topic
from waylog.topics.log import CommitBatch, Log, Offsets, OutgoingRecord, Record

SequencedEntry = tuple[str, Entry, str]
"""A scope, an entry for its ledger, and the model that is to embed the entry."""

RESUME_BATCH_SIZE = 5000
"""Of a scope's inputs that waited for its embedder."""
MAX_PARTS = 2**53
DEFAULT_SETTINGS = Settings().by_name()
DEFAULT_NAMES = frozenset(DEFAULT_SETTINGS)


class RecordFaults(Exception):
    """Unexpected errors, by the input that caused each."""

    def __init__(self, errors: dict[Ref, Exception]) -> None:
        self.errors = errors


class Sequencer(LedgerFollower):
    role = "sequencer"
    inputs = INPUTS

    def __init__(
        self,
        log: Log,
        partition: int,
        disk: RocksStore,
        embedders: EmbedderLookup,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(log, partition, disk)
        self._embedders, self._clock = embedders, clock
        self._held: defaultdict[tuple[str, str], ReorderBuffer] = defaultdict(ReorderBuffer)
        self._read: dict[Topic, int] = {}
        self._horizon: Offsets = {}
        self._probes = embedding.EmbedderProbes(embedders, clock)
        self._faults: dict[Ref, Exception] = {}
        self._released: list[ValidatedInput] = []
        """What this batch has taken out of `_held`."""

    def fold(self, scope: str, entry: Entry, offset: int) -> None:
        self._note(scope, entry.event, entry.input)
        if entry.defaults:
            self._note_defaults(scope, entry.defaults)

    def recover(self) -> Offsets:
        # In this order: once the offsets are known, the last owner can commit nothing more.
        offsets = self.log.committed(self.role, self.inputs, self.partition)
        self.catch_up(self.log.settled_end(Topic.LEDGER, self.partition))
        self._read = dict(offsets)
        return offsets

    def process(self, records: Sequence[Record]) -> CommitBatch:
        """If a record raises, the batch is discarded and done again with a refusal in its place."""
        now = self._clock()
        arrivals = [validate_input(record, self.log) for record in records]
        self._read |= {record.topic: record.offset + 1 for record in records}
        while True:
            self._released = []
            try:
                messages = self._messages(self._sequence(arrivals, now))
            except RecordFaults as faults:
                if faults.errors.keys() <= self._faults.keys():
                    raise next(iter(faults.errors.values())) from None  # Not even a refusal gets through.
                self._faults |= faults.errors
                self._discard_batch(arrivals, now)
            else:
                return CommitBatch(messages, self._offsets()) if records or messages else CommitBatch([], {})

    def save(self, read: Sequence[Record], written: Sequence[Record]) -> None:
        if written:
            self._flush(written[-1])
        if not self._held:
            self._faults.clear()

    def _sequence(self, arrivals: Sequence[ValidatedInput], now: float) -> list[SequencedEntry]:
        entries = list(self._resume_waiting(now))
        for arrival in arrivals:
            entries += self._arrive(arrival, now)
        if any(held.timed_out(now) for held in self._held.values()) and self._has_read_everything():
            entries += self._time_out(now)
        if not self._held:
            self._horizon = {}
        return entries

    def _messages(self, entries: Sequence[SequencedEntry]) -> list[OutgoingRecord]:
        """Embed and encode the entries. If that fails, try each alone to find those at fault."""
        try:
            return [
                OutgoingRecord.of(*embedded) for embedded in embedding.embed_entries(entries, self._embedders)
            ]
        except RETRYABLE_ERRORS:
            raise
        except Exception as error:
            if len(entries) > 1:
                return self._messages_singly(entries)
            [(_, entry, model)] = entries
            if embedding.needs_model(entry.event):
                self._embedders(model)([embedding.PROBE_TEXT])  # If this raises too, the model is at fault.
            if entry.input is None:
                raise
            raise RecordFaults({entry.input: error}) from error

    def _messages_singly(self, entries: Sequence[SequencedEntry]) -> list[OutgoingRecord]:
        messages: list[OutgoingRecord] = []
        errors: dict[Ref, Exception] = {}
        for entry in entries:
            try:
                messages += self._messages([entry])
            except RecordFaults as faults:
                errors |= faults.errors
        if errors:
            raise RecordFaults(errors)
        return messages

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

    def _resume_waiting(self, now: float) -> Iterator[SequencedEntry]:
        """Admit the inputs that waited for an embedder that works again."""
        for scope in scopes_with_deferred_inputs(self.store):
            if self._probes.problem(embedding.current_choice(self.store, scope)):
                continue
            for input in list(islice(DeferredInputs(self.store, scope), RESUME_BATCH_SIZE)):
                if record := self.log.at(Topic(input.topic), input.partition, input.offset):
                    arrival = validate_input(record, self.log)
                else:
                    reason = f"offset {input.offset} of {input.topic} expired as it waited for the embedder"
                    arrival = ValidatedInput(scope, replace(refusal(reason), id=short_hash(reason)), input)
                yield from self._admit(arrival, now, in_turn=True)

    def _arrive(self, arrival: ValidatedInput, now: float) -> Iterator[SequencedEntry]:
        origin = arrival.event.origin
        if (purged := PurgeTable(self.store, arrival.scope).of_scope) and (
            purged.covers(origin.frame if origin and origin.frame and not origin.recording else arrival.input)
        ):
            return iter(())  # Inputs are read again when Kafka has forgotten the offsets.
        if origin is None or origin.number is None:
            return iter(self._admit(arrival, now, in_turn=False))
        self._held[arrival.scope, origin.source].add((origin.number, origin.part), arrival, now)
        return self._release(arrival.scope, origin.source, now)

    def _release(self, scope: str, source: str, now: float) -> Iterator[SequencedEntry]:
        held, sources = self._held[scope, source], SourceTable(self.store, scope)
        while held and held.lowest <= (expected := sources.progress(source).expected):
            in_turn = held.lowest == expected
            self._released.append(arrival := held.pop())
            yield from self._admit(arrival, now, in_turn)
        if not held:
            self._held.pop((scope, source), None)

    def _has_read_everything(self) -> bool:
        """Until then, a missing number may only be further down a topic, or behind an open transaction."""
        self._horizon = self._horizon or {t: self.log.settled_end(t, self.partition) for t in self.inputs}
        for topic, end in self._horizon.items():
            if next(self.log.read(topic, self.partition, self._read.get(topic, 0), end), None):
                return False
        self._horizon = {}
        return True

    def _time_out(self, now: float) -> Iterator[SequencedEntry]:
        for (scope, source), held in list(self._held.items()):
            while held and held.timed_out(now):
                first, (number, part) = (
                    SourceTable(self.store, scope).progress(source).next_number,
                    held.lowest,
                )
                last = number if part else number - 1
                parts = min(part + 1, MAX_PARTS)  # Any more, and the ledger could not be read.
                origin = Origin(source, last, part=part - 1, parts=parts) if part else Origin(source, last)
                reason = (
                    f"numbers {first} to {last} of source {source!r} "
                    f"did not come in {GAP_TIMEOUT_SECONDS:g} s"
                )
                event = replace(refusal(reason), id=short_hash(reason, part), origin=origin)
                yield self._enter(scope, event, None, now)
                yield from self._release(scope, source, now)

    def _admit(self, arrival: ValidatedInput, now: float, in_turn: bool) -> list[SequencedEntry]:
        if earlier := self._faults.get(arrival.input):
            arrival = arrival._replace(event=refusal_for_fault(earlier, arrival.input, arrival.event.origin))
        try:
            return list(self._entries(arrival, now, in_turn))
        except RETRYABLE_ERRORS:
            raise
        except Exception as error:
            raise RecordFaults({arrival.input: error}) from error

    def _entries(self, arrival: ValidatedInput, now: float, in_turn: bool) -> Iterator[SequencedEntry]:
        scope = arrival.scope
        event: InputEvent | RepeatDropped = arrival.event
        contents = self._contents(scope)
        # A model that sees a frame twice need not say the same, and its first word stands.
        earlier = None if event.origin and event.origin.frame else contents.get(*event.key)
        if earlier and earlier != (content := content_hash(event)):
            reason = f"the id {event.id!r} already belongs to a different {event.type} event"
            event = replace(refusal(reason), id=short_hash(event.key, content), origin=event.origin)
        if contents.get(*event.key):
            if not in_turn:
                return
            event = RepeatDropped(time=event.time, robot=event.robot, id=event.id, origin=event.origin)
        if isinstance(event, ChooseEmbedder):
            event = embedding.validate_choice(self.store, scope, event, self._probes)
        elif isinstance(event, RecordingEnded) and event.recording:
            yield from self._fall_back(scope, now, event.recording)
        elif isinstance(event, TextEvent):
            sent, event = event, embedding.with_new_texts(self.store, scope, event)
            if embedding.needs_model(event) and (undone := self._fall_back(scope, now)):
                yield from undone
                event = embedding.with_new_texts(self.store, scope, sent)
            if cause := self._cause_to_wait(scope, event, arrival.input):
                if arrival.input in DeferredInputs(self.store, scope):
                    return  # It was read again after a restart.
                event = placeholder(
                    event, arrival.input, embedding.current_choice(self.store, scope).model, cause
                )
        yield self._enter(scope, event, arrival.input, now)

    def _fall_back(self, scope: str, now: float, ending: str | None = None) -> list[SequencedEntry]:
        events = embedding.fallback_events(self.store, scope, self._probes, ending)
        return [self._enter(scope, event, None, now) for event in events]

    def _cause_to_wait(self, scope: str, event: TextEvent, input: Ref) -> str | None:
        """A recording's words and edits keep their order, as an edit may be about words that wait."""
        if (choice := embedding.current_choice(self.store, scope)).model == DEFAULT_EMBEDDER:
            return None
        if embedding.needs_model(event) and (problem := self._probes.problem(choice)):
            return problem
        waiting = DeferredInputs(self.store, scope)
        if waiting.has_part_of(event.recording) and input != next(iter(waiting)):
            return "Earlier words of its recording wait."
        return None

    def _enter(
        self, scope: str, event: InputEvent | RepeatDropped, input: Ref | None, now: float
    ) -> SequencedEntry:
        self._note(scope, event, input)
        if isinstance(event, Purge) and event.frames is None:
            for key in [key for key in self._held if key[0] == scope]:
                del self._held[key]
        entry = Entry(event, input, now, RULES_VERSION, self._note_defaults(scope, DEFAULT_SETTINGS))
        return scope, entry, embedding.current_choice(self.store, scope).model

    def _note_defaults(self, scope: str, defaults: dict[str, float]) -> dict[str, float]:
        """Remember that the scope's ledger has these defaults. Returns those that it did not have before."""
        table = self.store.table(scope, "recorded defaults", frozenset[str])
        if (recorded := table.get() or frozenset()) >= DEFAULT_NAMES:
            return {}
        table.put((), recorded.union(defaults))
        return {name: value for name, value in defaults.items() if name not in recorded}

    def _note(self, scope: str, event: Event, input: Ref | None) -> None:
        if isinstance(event, Purge):
            PurgeTable(self.store, scope).add(event, 0)
        embedding.fold_embedder_state(self.store, scope, event)
        if input and (isinstance(event, InputRefused) or scope in scopes_with_deferred_inputs(self.store)):
            DeferredInputs(self.store, scope).note(event, input)
        SourceTable(self.store, scope).advance(event)
        if not isinstance(event, RepeatDropped):
            self._contents(scope).put(event.key, content_hash(event))

    def _offsets(self) -> Offsets:
        """Never past an input that is still held. What is read again after a restart is a repeat."""
        offsets = dict(self._read)
        for held in self._held.values():
            for ref in held.inputs():
                offsets[Topic(ref.topic)] = min(offsets[Topic(ref.topic)], ref.offset)
        return offsets

    def _contents(self, scope: str) -> Table[str]:
        return self.store.archive(scope, "contents by id", str)
