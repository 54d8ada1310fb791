"""One scope's whole state, and the fold that takes it from one ledger record to the next."""

import hashlib
from collections.abc import Iterator, Sequence

from msgspec import msgpack

from waylog.projections.anchor import Anchor
from waylog.projections.captions import Captions
from waylog.projections.graph.rule import fold_frame
from waylog.projections.graph.tables import Graph
from waylog.projections.join import Placed, PoseJoin, Unplaced
from waylog.projections.outputs import Cause, Refused
from waylog.projections.sources import Sources
from waylog.projections.store import Store
from waylog.projections.tasks.fold import TaskState
from waylog.projections.trajectory import Pose
from waylog.projections.vectors import Vectors
from waylog.schemas import events
from waylog.schemas.fields import clipped
from waylog.schemas.ledger import Entry
from waylog.schemas.records import CaptionChanged, ObjectChanged, Output, Reject, SettingsChanged
from waylog.schemas.settings import Settings


class Projection:
    def __init__(self, store: Store, scope: str) -> None:
        self.graph = Graph(store, scope)
        self.captions = Captions(store, scope)
        self.tasks = TaskState(store, scope)
        self.vectors = Vectors(store, scope)
        self.join = PoseJoin(store, scope)
        self.anchor = Anchor(store, scope)
        self.sources = Sources(store, scope)
        self._changed_settings = store.table(scope, "settings", dict[str, float])
        self.settings = Settings().changed(self._changed_settings.get() or {})

    def fold(self, entry: Entry, offset: int) -> list[Output]:
        event, cause = entry.event, Cause(offset, (offset,))
        self.sources.advance(event)
        match event:
            case events.RepeatDropped():
                return []
            case events.InputRefused():
                return [self._reject(event, event.reason, event.excerpt, cause)]
            case events.LabelsSeen(failure=str(failure)):
                return [self._reject(event, failure, f"frame of {event.source} at {event.time}", cause)]
            case events.RecordingEnded():
                self.tasks.tasks.end_recording(event.recording)
                return self._settle(self.join.end(event.recording, self.settings), offset)
            case events.Observation():
                self.vectors.add(event.vectors)  # The ledger has them only here, whatever comes next.
        try:
            if event.recording:
                self.tasks.check_recording()
            return self._fold_map(event, cause) + self.tasks.fold(entry, offset, self.settings)
        except Refused as refused:
            self.sources.allow_again(event)
            return [self._reject(event, str(refused), "", cause)]

    def digest(self) -> str:
        """Covers what is believed. Not the scope's name, offsets, vectors, or what was refused or waits."""
        digest = hashlib.sha256(msgpack.encode(self._changed_settings.get() or {}, order="sorted"))
        for part in (self.join.trajectories, self.graph, self.captions, self.tasks):
            for row in part.contents():
                digest.update(msgpack.encode(row))
        return digest.hexdigest()

    def _fold_map(self, event: events.Event, cause: Cause) -> list[Output]:
        match event:
            case events.MapNamed():
                self.anchor.name(event)
            case events.PoseMeasured():
                self.anchor.default()
                return self._settle(self.join.add_pose(event, cause.offset, self.settings), cause.offset)
            case events.LabelsSeen(labels=(), frame=str(), camera_pose=None):
                pass  # Nothing was seen, so a missing pose loses nothing.
            case events.LabelsSeen() | events.SceneCaptioned():
                return self._settle(self.join.observe(event, cause.offset, self.settings), cause.offset)
            case events.ChangeSettings():
                return self._change_settings(event, cause)
        return []

    def _settle(self, outcomes: Sequence[Placed | Unplaced], offset: int) -> list[Output]:
        outputs: list[Output] = []
        for outcome in outcomes:
            if isinstance(outcome, Placed):
                outputs += self._remember(outcome.event, outcome.pose, Cause(offset, outcome.causes))
            else:
                excerpt, cause = ", ".join(outcome.event.texts), Cause(offset, (outcome.offset,))
                outputs.append(self._reject(outcome.event, outcome.reason, clipped(excerpt), cause))
        return outputs

    def _remember(
        self, event: events.LabelsSeen | events.SceneCaptioned, pose: Pose, cause: Cause
    ) -> Iterator[Output]:
        self.anchor.default()
        offset = cause.causes[0]
        if isinstance(event, events.SceneCaptioned):
            yield CaptionChanged(
                None, self.captions.add(event, pose, offset), **cause.mutation("caption.add")
            )
            return
        for before, after, sighting in fold_frame(
            self.graph, self.vectors, event, pose, self.settings, offset
        ):
            rule = "graph.refresh" if before else "graph.create"
            yield ObjectChanged(
                before.state if before else None, after.state, sighting, **cause.mutation(rule)
            )

    def _change_settings(self, command: events.ChangeSettings, cause: Cause) -> list[Output]:
        old, defaults = self.settings.by_name(), Settings().by_name()
        self.settings = self.settings.changed(command.values)
        new = self.settings.by_name()
        self._changed_settings.put(
            (), {name: float(new[name]) for name in new if new[name] != defaults[name]}
        )
        if not (names := [name for name in new if new[name] != old[name]]):
            return []
        before, after = ({name: values[name] for name in names} for values in (old, new))
        placed = self.join.retry(self.settings) if "pose.gap" in names else []
        return [
            SettingsChanged(before, after, **cause.mutation("settings")),
            *self._settle(placed, cause.offset),
        ]

    def _reject(self, event: events.Event, reason: str, excerpt: str, cause: Cause) -> Reject:
        self.sources.reject(event, reason)
        file, line = (event.origin.file, event.origin.line) if event.origin else (None, None)
        return Reject(reason, file, line, excerpt, **cause.output())
