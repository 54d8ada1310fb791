"""One scope's whole state, and the fold that takes it from one ledger record to the next."""

import hashlib
from itertools import chain

from msgspec import msgpack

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


class Projection:
    def __init__(self, store: Store, scope: str) -> None:
        self._store, self._scope, self.purges = store, scope, Purges(store, scope)
        self._open()

    def fold(self, entry: Entry, offset: int) -> list[Output]:
        event, cause = entry.event, Cause(offset, (offset,))
        if isinstance(event, edits.Purge):
            self.purges.add(event, offset)
            self._open()
        self.sources.advance(event)
        match event:
            case events.RepeatDropped() | edits.Purge():
                return []
            case events.InputRefused():
                return [self._reject(event, event.reason, event.excerpt, cause)]
            case events.LabelsSeen(failure=str(failure)):
                return [self._reject(event, failure, f"frame of {event.source} at {event.time}", cause)]
            case events.ChooseEmbedder():
                self.vectors.choose(event)
                return []
            case events.RecordingEnded():
                self.tasks.tasks.end_recording(event.recording)
                return self.world.settle(
                    self.join.end(event.recording, self.settings), offset, self.settings
                ).outputs
            case events.Worded():
                self.vectors.add(event.vectors)  # The ledger has them only here, whatever comes next.
        try:
            self.tasks.check(event)
            if isinstance(event, events.ChangeSettings):
                effects = self._change_settings(event, cause)
            else:
                effects = self.world.fold(event, offset, self.settings, self.tasks.now)
            return effects.outputs + self.tasks.fold(entry, offset, self.settings, effects.news)
        except Refused as refused:
            self.sources.allow_again(event)
            return [self._reject(event, str(refused), "", cause)]

    def digest(self) -> str:
        """Covers what is believed. Not the scope's name, offsets, vectors, or what was refused or waits."""
        digest = hashlib.sha256(msgpack.encode(self._changed_settings.get() or {}, order="sorted"))
        for row in chain(self.world.contents(), self.tasks.contents()):
            digest.update(msgpack.encode(row))
        return digest.hexdigest()

    def _open(self) -> None:
        store, scope = self._store, self._scope
        self.world = world = World(store, scope, self._reject_unplaced)
        self.graph, self.captions, self.vectors, self.join = (
            world.graph,
            world.captions,
            world.vectors,
            world.join,
        )
        self.tasks, self.sources = TaskState(store, scope), Sources(store, scope)
        self._changed_settings = store.table(scope, "settings", dict[str, float])
        self.settings = Settings().changed(self._changed_settings.get() or {})

    def _change_settings(self, command: events.ChangeSettings, cause: Cause) -> Effects:
        old, defaults = self.settings.by_name(), Settings().by_name()
        self.settings = self.settings.changed(command.values)
        new = self.settings.by_name()
        self._changed_settings.put(
            (), {name: float(new[name]) for name in new if new[name] != defaults[name]}
        )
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
