"""One scope's whole state, and the fold that takes it from one ledger record to the next."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import assert_never

from msgspec import msgpack

from waylog.projections.captions import Captions
from waylog.projections.graph.rule import fold_frame
from waylog.projections.graph.tables import Graph
from waylog.projections.join import Placed, PoseJoin, Unplaced
from waylog.projections.sources import Sources
from waylog.projections.store import Store
from waylog.projections.vectors import Vectors
from waylog.schemas import events
from waylog.schemas.records import CaptionChanged, Entry, ObjectChanged, Output, Reject, SettingsChanged
from waylog.schemas.settings import Settings

RULES_VERSION = 1
"""Raise it with any change to what a fold computes or how it is stored. Older stores are then refolded."""


class Projection:
    def __init__(self, store: Store, scope: str) -> None:
        self.graph = Graph(store, scope)
        self.captions = Captions(store, scope)
        self.vectors = Vectors(store, scope)
        self.join = PoseJoin(store, scope)
        self.sources = Sources(store, scope)
        self._changed_settings = store.table(scope, "settings", dict[str, float])
        self._rejects = store.table(scope, "reject count", int)
        self.settings = Settings().changed(self._changed_settings.get() or {})

    @property
    def rejects(self) -> int:
        return self._rejects.get() or 0

    def fold(self, entry: Entry, offset: int) -> list[Output]:
        event = entry.event
        self.sources.advance(event)
        match event:
            case events.PoseMeasured():
                return self._settle(self.join.add_pose(event, offset, self.settings), offset)
            case events.LabelsSeen() | events.SceneCaptioned():
                self.vectors.add(event.vectors)
                return self._settle(self.join.observe(event, offset, self.settings), offset)
            case events.RecordingEnded():
                return self._settle(self.join.end(event.recording, self.settings), offset)
            case events.ChangeSettings():
                return self._change_settings(event, offset)
            case events.InputRefused():
                return [self._reject(event, event.reason, event.excerpt, offset, cause=offset)]
            case events.RepeatDropped():
                return []
        assert_never(event)

    def digest(self) -> str:
        """Covers what is believed. Not the scope's name, offsets, vectors, or what was refused or waits."""
        digest = hashlib.sha256(msgpack.encode(self._changed_settings.get() or {}, order="sorted"))
        for part in (self.join.trajectories, self.graph, self.captions):
            for row in part.contents():
                digest.update(msgpack.encode(row))
        return digest.hexdigest()

    def _settle(self, outcomes: Sequence[Placed | Unplaced], offset: int) -> list[Output]:
        outputs: list[Output] = []
        for outcome in outcomes:
            if isinstance(outcome, Placed):
                outputs += self._remember(outcome, offset)
            else:
                excerpt = ", ".join(outcome.event.texts)[:200]
                outputs.append(self._reject(outcome.event, outcome.reason, excerpt, offset, outcome.offset))
        return outputs

    def _remember(self, placed: Placed, offset: int) -> Iterator[Output]:
        event, pose, causes = placed
        if isinstance(event, events.SceneCaptioned):
            yield CaptionChanged(
                None,
                self.captions.add(event, pose),
                rule="caption.add",
                rules_version=RULES_VERSION,
                offset=offset,
                causes=causes,
            )
            return
        for before, after, sighting in fold_frame(self.graph, self.vectors, event, pose, self.settings):
            yield ObjectChanged(
                before.state if before else None,
                after.state,
                sighting,
                rule="graph.refresh" if before else "graph.create",
                rules_version=RULES_VERSION,
                offset=offset,
                causes=causes,
            )

    def _change_settings(self, command: events.ChangeSettings, offset: int) -> list[Output]:
        old, defaults = self.settings.by_name(), Settings().by_name()
        self.settings = self.settings.changed(command.values)
        new = self.settings.by_name()
        self._changed_settings.put(
            (), {name: value for name, value in new.items() if value != defaults[name]}
        )
        if not (names := [name for name in new if new[name] != old[name]]):
            return []
        before, after = ({name: values[name] for name in names} for values in (old, new))
        return [
            SettingsChanged(
                before, after, rule="settings", rules_version=RULES_VERSION, offset=offset, causes=(offset,)
            )
        ]

    def _reject(self, event: events.Event, reason: str, excerpt: str, offset: int, cause: int) -> Reject:
        self._rejects.put((), self.rejects + 1)
        self.sources.count_reject(event)
        file, line = (event.origin.file, event.origin.line) if event.origin else (None, None)
        return Reject(reason, file, line, excerpt, offset=offset, causes=(cause,))
