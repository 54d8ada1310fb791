"""Turns inputs into the ledger: validated, in each source's order, without repeats, with their vectors.

The ledger is also this processor's changelog, so everything that it remembers is a fold of its own output.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from waylog.models.embedding import Embedders
from waylog.processors import embedding
from waylog.processors.follower import Follower
from waylog.processors.holding import GAP_SECONDS, Held
from waylog.processors.intake import Arrival, take_in
from waylog.projections.disk import Disk
from waylog.projections.outputs import RULES_VERSION
from waylog.projections.purges import Purges
from waylog.projections.sources import Sources
from waylog.projections.store import Table
from waylog.schemas.edits import Purge
from waylog.schemas.events import ChooseEmbedder, Event, Origin, RepeatDropped, Worded, refusal
from waylog.schemas.fields import Ref
from waylog.schemas.identity import content_hash, short_hash
from waylog.schemas.ledger import Entry, Input
from waylog.topics.catalogue import INPUTS, Topic
from waylog.topics.log import Log, Message, Offsets, Record, Work

Sequenced = tuple[str, Entry, str]
"""A scope, an entry for its ledger, and the model that is to embed the entry."""


class Sequencer(Follower):
    role = "sequencer"
    inputs = INPUTS

    def __init__(
        self,
        log: Log,
        partition: int,
        disk: Disk,
        embedders: Embedders,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(log, partition, disk)
        self._embedders, self._clock = embedders, clock
        self._held: defaultdict[tuple[str, str], Held] = defaultdict(Held)
        self._read: dict[Topic, int] = {}
        self._horizon: Offsets = {}

    def fold(self, scope: str, entry: Entry, offset: int) -> None:
        self._note(scope, entry.event)

    def recover(self) -> Offsets:
        # In this order: once the offsets are known, the last owner can commit nothing more.
        offsets = self.log.committed(self.role, self.inputs, self.partition)
        self.catch_up(self.log.settled_end(Topic.LEDGER, self.partition))
        self._read = dict(offsets)
        return offsets

    def process(self, records: Sequence[Record]) -> Work:
        now = self._clock()
        entries: list[Sequenced] = []
        for record in records:
            self._read[record.topic] = record.offset + 1
            entries += self._arrive(take_in(record, self.log), now)
        if any(held.timed_out(now) for held in self._held.values()) and self._has_read_everything():
            entries += self._time_out(now)
        if not self._held:
            self._horizon = {}
        if not (records or entries):
            return Work([], {})
        return Work(
            [Message.of(*each) for each in embedding.embedded(entries, self._embedders)], self._offsets()
        )

    def save(self, read: Sequence[Record], written: Sequence[Record]) -> None:
        if written:
            self._flush(written[-1])

    def _arrive(self, arrival: Arrival, now: float) -> Iterator[Sequenced]:
        origin = arrival.event.origin
        if (purged := Purges(self.store, arrival.scope).of_scope) and (
            purged.covers(origin.frame if origin and origin.frame and not origin.recording else arrival.input)
        ):
            return iter(())  # Inputs are read again when Kafka has forgotten the offsets.
        if origin is None or origin.number is None:
            return self._admit(arrival, now, in_turn=False)
        self._held[arrival.scope, origin.source].add((origin.number, origin.part), arrival, now)
        return self._release(arrival.scope, origin.source, now)

    def _release(self, scope: str, source: str, now: float) -> Iterator[Sequenced]:
        held, sources = self._held[scope, source], Sources(self.store, scope)
        while held and held.lowest <= (expected := sources[source].expected):
            in_turn = held.lowest == expected
            yield from self._admit(held.pop(), now, in_turn)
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

    def _time_out(self, now: float) -> Iterator[Sequenced]:
        for (scope, source), held in list(self._held.items()):
            while held and held.timed_out(now):
                first, (number, part) = Sources(self.store, scope)[source].next_number, held.lowest
                last = number if part else number - 1
                origin = Origin(source, last, part=part - 1, parts=part + 1) if part else Origin(source, last)
                reason = f"numbers {first} to {last} of source {source!r} did not come in {GAP_SECONDS:g} s"
                event = replace(refusal(reason), id=short_hash(reason, part), origin=origin)
                yield self._enter(scope, event, None, now)
                yield from self._release(scope, source, now)

    def _admit(self, arrival: Arrival, now: float, in_turn: bool) -> Iterator[Sequenced]:
        scope = arrival.scope
        event: Input | RepeatDropped = arrival.event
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
            event = embedding.vetted(self.store, scope, event, self._embedders)
        elif isinstance(event, Worded):
            event = embedding.with_new_texts(self.store, scope, event)
        yield self._enter(scope, event, arrival.input, now)

    def _enter(self, scope: str, event: Input | RepeatDropped, input: Ref | None, now: float) -> Sequenced:
        self._note(scope, event)
        if isinstance(event, Purge) and event.frames is None:
            for key in [key for key in self._held if key[0] == scope]:
                del self._held[key]
        return scope, Entry(event, input, now, RULES_VERSION), embedding.model_of(self.store, scope)

    def _note(self, scope: str, event: Event) -> None:
        if isinstance(event, Purge):
            Purges(self.store, scope).add(event, 0)
        embedding.note(self.store, scope, event)
        Sources(self.store, scope).advance(event)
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
