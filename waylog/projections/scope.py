"""One scope's whole state, and the fold that takes it from one ledger record to the next."""

import hashlib
from itertools import chain

from msgspec import msgpack
from msgspec.structs import replace

from waylog.projections.clocks import Clocks
from waylog.projections.faults import ObservationFault, fault_reason
from waylog.projections.join import Unplaced
from waylog.projections.outputs import Cause, Refused
from waylog.projections.purges import Purges
from waylog.projections.sources import Sources
from waylog.projections.store import Store
from waylog.projections.tasks.fold import TaskState
from waylog.projections.world import Effects, World
from waylog.schemas import edits, events
from waylog.schemas.fields import clipped
from waylog.schemas.ledger import Entry
from waylog.schemas.records import Output, Reject, SettingsChanged
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import PauseTasks


class Projection:
    def __init__(self, store: Store, scope: str) -> None:
        self._store, self._scope, self.purges = store, scope, Purges(store, scope)
        self._open()

    def fold(self, entry: Entry, offset: int) -> list[Output]:
        event, cause = entry.event, Cause(offset, (offset,))
        if isinstance(event, edits.Purge):
            self.purges.add(event, offset)
            self._open()
        self._receive(entry)
        match event:
            case events.RepeatDropped() | edits.Purge():
                return []
            case events.InputRefused():
                return [self._reject(event, event.reason, event.excerpt, cause)]
            case events.LabelsSeen(failure=str(failure)):
                return [self._reject(event, failure, f"frame of {event.source} at {event.time}", cause)]
            case events.ChooseEmbedder():
                return []
            case events.RecordingEnded():
                self.tasks.tasks.end_recording(event.recording)
                return self.world.settle(
                    self.join.end(event.recording, self.settings), offset, self.settings
                ).outputs
            case PauseTasks():
                return self.tasks.pause(event.fault, cause)
        try:
            self.clocks.check(entry, self.settings)
            ledger_time = self.clocks.ledger_time(event, self.settings)
            evidence = self.tasks.admit(event, offset, ledger_time, self.settings)
            self.clocks.advance(event, ledger_time, self.settings)
            if isinstance(event, events.ChangeSettings):
                effects = self._change_settings(event, cause)
            else:
                effects = self.world.fold(entry, offset, self.settings, ledger_time)
            if effects.refusal:
                effects.outputs.append(self._reject(event, effects.refusal, "", cause))
            news = effects.news
            return effects.outputs + self.tasks.fold(
                entry, offset, self.settings, ledger_time, evidence, news
            )
        except Refused as refused:
            self.sources.allow_again(event)
            return [self._reject(event, str(refused), "", cause)]

    def set_aside(self, entry: Entry, offset: int, error: Exception) -> tuple[list[Output], bool]:
        """Record a fault, once the effects of the fold that raised have been dropped.

        Returns the outputs, and whether the fault is this record's. If not, it is that of an observation
        which had been waiting for this record, and this record is still to be folded.
        """
        event, faulty = entry.event, offset
        if isinstance(error, ObservationFault) and error.observation.offset != offset:
            event, faulty = error.observation.event, error.observation.offset
            self.join.discard(error.observation)
        else:
            self._receive(entry)
        self.sources.count_fault()
        cause = Cause(offset, (faulty,))
        reject = self._reject(event, fault_reason(error, faulty), f"{event.type} at {event.time}", cause)
        return [replace(reject, fault=True), *self.tasks.pause(offset, cause)], faulty == offset

    def digest(self) -> str:
        """Covers what is believed. Not the scope's name, offsets, vectors, or what was refused or waits."""
        digest = hashlib.sha256(msgpack.encode(self.settings.unusual(), order="sorted"))
        for row in chain(self.world.contents(), self.tasks.contents()):
            digest.update(msgpack.encode(row))
        return digest.hexdigest()

    def _receive(self, entry: Entry) -> None:
        """Take what the ledger has only in this record, whatever becomes of its event."""
        event = entry.event
        self.sources.advance(event)
        if entry.defaults:
            self._set({**entry.defaults, **(self._given_settings.get() or {})})
        if isinstance(event, events.Worded):
            self.vectors.add(event.vectors)
        elif isinstance(event, events.ChooseEmbedder):
            self.vectors.choose(event)

    def _set(self, values: dict[str, float]) -> None:
        self._given_settings.put((), given := {**(self._given_settings.get() or {}), **values})
        self.settings = Settings().changed(given)

    def _open(self) -> None:
        store, scope = self._store, self._scope
        self.clocks = Clocks(store, scope)
        self.world = world = World(store, scope, self.clocks, self._reject_unplaced)
        self.graph, self.captions, self.vectors, self.join = (
            world.graph,
            world.captions,
            world.vectors,
            world.join,
        )
        self.tasks, self.sources = TaskState(store, scope, self.clocks), Sources(store, scope)
        self._given_settings = store.table(scope, "settings", dict[str, float])
        self.settings = Settings().changed(self._given_settings.get() or {})

    def _change_settings(self, command: events.ChangeSettings, cause: Cause) -> Effects:
        old = self.settings.by_name()
        self._set(command.values)
        new = self.settings.by_name()
        if not (names := [name for name in new if new[name] != old[name]]):
            return Effects()
        before, after = ({name: values[name] for name in names} for values in (old, new))
        placed = self.join.retry(self.settings) if "pose.gap" in names else []
        effects = self.world.settle(placed, cause.offset, self.settings)
        effects.outputs.insert(0, SettingsChanged(before, after, **cause.mutation("settings")))
        return effects

    def _reject_unplaced(self, unplaced: Unplaced, offset: int) -> Reject:
        excerpt, cause = clipped(", ".join(unplaced.event.texts)), Cause(offset, (unplaced.offset,))
        return self._reject(unplaced.event, unplaced.reason, excerpt, cause)

    def _reject(self, event: events.Event, reason: str, excerpt: str, cause: Cause) -> Reject:
        self.sources.reject(event, reason)
        file, line = (event.origin.file, event.origin.line) if event.origin else (None, None)
        return Reject(reason, file, line, excerpt, **cause.output())
