"""The fold of one scope: the table from event type to handler, and the order in which handlers run."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic, TypeVar

from msgspec import msgpack
from msgspec.structs import replace

from waylog.projections.alerts.fold import AlertProjection
from waylog.projections.chronicle import Chronicle
from waylog.projections.clocks import Clocks
from waylog.projections.faults import RETRYABLE_ERRORS, ObservationFault, fault_reason
from waylog.projections.map.fold import MapProjection
from waylog.projections.map.graph import ObjectGraph
from waylog.projections.map.past import PastGraph
from waylog.projections.map.task_lookup import TaskLookup
from waylog.projections.outputs import Cause, EventRefused, UnknownName
from waylog.projections.purges import PurgeTable
from waylog.projections.retention.fold import RetentionProjection
from waylog.projections.sources import SourceTable
from waylog.projections.step import Step
from waylog.projections.store.tables import TableStore
from waylog.projections.store.vectors import VectorTable
from waylog.projections.tasks import commands
from waylog.projections.tasks.entities import Evidence
from waylog.projections.tasks.fold import TaskProjection, accept_evidence, arrive, take_tracks
from waylog.projections.tasks.planner import Planner
from waylog.projections.timeline import Timeline
from waylog.schemas import alerts, edits, events, task_events, watches
from waylog.schemas.floor_plans import SetFloorPlan
from waylog.schemas.ledger import Entry
from waylog.schemas.records import Output, SettingsChanged
from waylog.schemas.retention import SetRetention
from waylog.schemas.settings import Settings

E = TypeVar("E", bound=events.Event)


class Projection:
    """All that is known of one scope: its map, captions, tasks, alerts, settings and clocks."""

    def __init__(self, store: TableStore, scope: str, time: float | None = None) -> None:
        self._store, self._scope, self.purges = store, scope, PurgeTable(store, scope)
        self._time = time
        self._open_tables()

    def at(self, time: float) -> "Projection":
        """Return the scope with its map as it was at a time. That is only to be read, until the next fold."""
        return Projection(self._store, self._scope, time)

    def fold(self, entry: Entry, offset: int) -> list[Output]:
        """Apply one ledger record, and return what it emits. Every record takes these steps, in order:

        1. Keep what only this record has, such as vectors. A bookkeeping record ends here.
        2. Check the event against the clocks and the tasks. Up to here a refusal has changed nothing.
        3. Move the clocks on, and change the settings.
        4. Fold the map and the captions.
        5. Fold the tasks, which are told what has become of the objects that they are bound to.
        6. Fold the alerts, which are told which objects have changed.
        7. Note the record in the chronicle, and thin what has grown old. A bookkeeping record does so too.
        """
        event = entry.event
        has_failed = isinstance(event, events.LabelsSeen) and event.failure is not None
        handlers = FAILED_PERCEPTION if has_failed else HANDLERS[type(event)]
        self._keep_record_data(entry, offset)
        step = Step(entry, offset, Cause(offset, (offset,)), self.settings)
        if handlers.bookkeeping:
            handlers.bookkeeping(self, event, step)
            return self._close(step)
        try:
            self.clocks.check(entry, self.settings)
            step.ledger_time = self.clocks.ledger_time(event, self.settings)
            if event.recording:
                self.tasks.check_recording()
            evidence = handlers.admit(self.tasks, event, step) if handlers.admit else None
            self.clocks.advance(event, step.ledger_time, self.settings)
            if handlers.settings:
                handlers.settings(self, event, step)
            if handlers.map:
                handlers.map(self.map, event, step)
            self.tasks.fold(step, handlers.tasks, evidence)
            if handlers.alerts:
                handlers.alerts(self.alerts, event, step)
            self.alerts.fold(step)
        except EventRefused as refused:
            self.sources.allow_resend(event)
            is_unknown = isinstance(refused, UnknownName)
            return [self.sources.reject(event, str(refused), "", step.cause, unknown_name=is_unknown)]
        except (*RETRYABLE_ERRORS, ObservationFault):
            raise
        except Exception as error:
            if step.updated_by:  # Otherwise it would go on waiting, and cost every later pose.
                raise ObservationFault(step.updated_by) from error
            raise
        return self._close(step)

    def set_aside(self, entry: Entry, offset: int, error: Exception) -> tuple[list[Output], bool]:
        """Reject a record whose fold raised, and pause the live tasks.

        Call it once the effects of that fold have been dropped. Returns the outputs, and whether the fault is
        this record's. If not, it is that of an observation which had been waiting for this record, and this
        record is still to be folded.
        """
        event, faulty_offset = entry.event, offset
        if isinstance(error, ObservationFault) and error.observation.offset != offset:
            event, faulty_offset = error.observation.event, error.observation.offset
            self.map.pose_join.discard(error.observation)
        else:
            self._keep_record_data(entry, offset)
        self.sources.count_fault()
        cause = Cause(offset, (faulty_offset,))
        reason, excerpt = fault_reason(error, faulty_offset), f"{event.type} at {event.time}"
        reject = replace(self.sources.reject(event, reason, excerpt, cause), fault=True)
        self.chronicle.add(entry.event, paused := self.tasks.pause(offset, cause))
        return [reject, *paused], faulty_offset == offset

    def digest(self) -> str:
        """Return a SHA-256 hash of the scope's settings, map, tasks and alerts, to compare two folds by.

        It leaves out the scope's name, offsets, vectors and rejects.
        """
        digest = hashlib.sha256(msgpack.encode(self.settings.non_default(), order="sorted"))
        for row in chain(self.map.contents(), self.tasks.contents(), self.alerts.contents()):
            digest.update(msgpack.encode(row))
        return digest.hexdigest()

    def full_hash(self) -> str:
        """Return a hash of the digest and of every pose, sighting and caption. It reads them all."""
        digest = hashlib.sha256(self.digest().encode())
        for row in self.map.history():
            digest.update(msgpack.encode(row))
        return digest.hexdigest()

    def _close(self, step: Step) -> list[Output]:
        """Take the last step of a record's fold, and return what it emits."""
        self.chronicle.add(step.entry.event, step.outputs)
        self.retention.fold(step)
        return step.outputs

    def _open_tables(self) -> None:
        """Bind every part of the projection to its tables, at the start or after a purge."""
        store, scope, time = self._store, self._scope, self._time
        self.clocks, self.sources = Clocks(store, scope), SourceTable(store, scope)
        self.vectors, self.timeline = VectorTable(store, scope), Timeline(store, scope)
        self._given_settings = store.table(scope, "settings", dict[str, float])
        self.settings = Settings().changed(self._given_settings.get() or {})
        graph = ObjectGraph(store, scope) if time is None else PastGraph(store, scope, time, self.settings)
        self.map = MapProjection(store, scope, self.clocks, self.sources, graph)
        self.tasks = TaskProjection(store, scope, self.clocks, TaskLookup(self.map, self.vectors.synonyms))
        self.alerts = AlertProjection(store, scope, self.map.lookup)
        self.chronicle = Chronicle(store, scope)
        self.retention = RetentionProjection(store, scope, self.clocks, self.map, self.tasks.entities)

    def _keep_record_data(self, entry: Entry, offset: int) -> None:
        """Store a record's progress, times, default settings and vectors, even if its event is refused."""
        event = entry.event
        self.sources.advance(event)
        self.timeline.add(entry, offset)
        if entry.defaults:
            self._store_settings({**entry.defaults, **(self._given_settings.get() or {})})
        if isinstance(event, events.TextEvent):
            self.vectors.add(event.vectors)

    def _store_settings(self, values: dict[str, float]) -> None:
        """Add values to the settings that were given, and put them in force."""
        self._given_settings.put((), given := {**(self._given_settings.get() or {}), **values})
        self.settings = Settings().changed(given)

    def _change_settings(self, command: events.ChangeSettings, step: Step) -> None:
        """Apply a change of settings, and emit the values that differ."""
        old = self.settings.by_name()
        self._store_settings(command.values)
        step.settings, new = self.settings, self.settings.by_name()
        if names := [name for name in new if new[name] != old[name]]:
            before, after = ({name: values[name] for name in names} for values in (old, new))
            step.outputs.append(SettingsChanged(before, after, **step.cause.mutation("settings")))
        if "pose.gap" in names:
            self.map.retry_waiting(step)

    def _purge(self, purge: edits.Purge, step: Step) -> None:
        """Record a purge, which empties the scope unless it is of camera frames only."""
        self.purges.add(purge, step.offset)
        self._open_tables()
        # The purge may have wiped it, and its sender is waiting for it.
        self._keep_record_data(step.entry, step.offset)

    def _reject_input(self, event: events.InputRefused, step: Step) -> None:
        """Emit a reject for input that was refused before it reached the ledger."""
        step.outputs.append(self.sources.reject(event, event.reason, event.excerpt, step.cause))

    def _reject_frame(self, event: events.LabelsSeen, step: Step) -> None:
        """Emit a reject for a camera frame that could not be perceived."""
        excerpt = f"frame of {event.source} at {event.time}"
        step.outputs.append(self.sources.reject(event, event.failure or "", excerpt, step.cause))

    def _end_recording(self, event: events.RecordingEnded, step: Step) -> None:
        """Tell the tasks and the map that a recording will bring no more events."""
        self.tasks.end_recording(event, step)
        self.map.end_recording(event, step)
        self.alerts.fold(step)

    def _pause_tasks(self, event: task_events.PauseTasks, step: Step) -> None:
        """Pause the live tasks, for a fault that the ledger has recorded."""
        step.outputs += self.tasks.pause(event.fault, step.cause)


@dataclass(frozen=True, slots=True)
class Handlers(Generic[E]):
    """What each step of `Projection.fold` does with one type of event. Most types need only one."""

    event: type[E]
    bookkeeping: Callable[[Projection, E, Step], None] | None = None
    """For a record that is no evidence. It moves no clock, and no other handler runs."""
    admit: Callable[[TaskProjection, E, Step], Evidence | None] | None = None
    """May refuse the event. Returns the evidence for a fact, if the event completes some."""
    settings: Callable[[Projection, E, Step], None] | None = None
    map: Callable[[MapProjection, E, Step], None] | None = None
    tasks: Callable[[Planner, E], None] | None = None
    alerts: Callable[[AlertProjection, E, Step], None] | None = None


_TABLE: list[Handlers[Any]] = [
    # What robots sense
    Handlers(events.PoseMeasured, map=MapProjection.add_pose, tasks=arrive),
    Handlers(events.LabelsSeen, map=MapProjection.observe),
    Handlers(events.SceneCaptioned, map=MapProjection.observe),
    Handlers(events.MapNamed, map=MapProjection.name_coordinate_frame),
    Handlers(task_events.RelationObserved, admit=TaskProjection.admit_relation, tasks=accept_evidence),
    Handlers(watches.TracksSeen, tasks=take_tracks),
    # What executors report
    Handlers(task_events.SkillReported, admit=TaskProjection.admit_report, tasks=Planner.report),
    Handlers(task_events.TimePassed),
    # Edits of the map
    Handlers(edits.ConfirmObject, map=MapProjection.edit),
    Handlers(edits.RelabelObject, map=MapProjection.edit),
    Handlers(edits.ReportMissing, map=MapProjection.edit),
    Handlers(edits.RetractObject, map=MapProjection.edit),
    Handlers(edits.MergeObjects, map=MapProjection.edit),
    Handlers(edits.SplitObject, map=MapProjection.edit),
    Handlers(edits.UndoEdit, map=MapProjection.edit),
    Handlers(edits.BindEntity, admit=TaskProjection.admit_binding, map=MapProjection.edit),
    Handlers(edits.NamePlace, map=MapProjection.name_place, alerts=AlertProjection.redraw),
    Handlers(SetFloorPlan, map=MapProjection.set_floor_plan),
    Handlers(edits.IgnoreKinds, map=MapProjection.ignore),
    Handlers(edits.DeclareSynonyms, map=MapProjection.declare_synonyms, alerts=AlertProjection.reword),
    Handlers(edits.CorrectTrajectory, map=MapProjection.correct_trajectory),
    # Commands for tasks
    Handlers(task_events.StartTask, tasks=commands.start),
    Handlers(task_events.GoTo, tasks=commands.go_to),
    Handlers(task_events.WatchTask, tasks=commands.watch),
    Handlers(task_events.ChangeGoals, tasks=commands.change),
    Handlers(task_events.RetryGoals, tasks=commands.retry),
    Handlers(task_events.CancelTask, tasks=commands.cancel),
    Handlers(task_events.ResumeTask, tasks=commands.resume),
    Handlers(task_events.DefinePredicate, tasks=commands.define_predicate),
    # Alerts
    Handlers(alerts.SetAlert, alerts=AlertProjection.set_rule),
    # The scope itself
    Handlers(events.ChangeSettings, settings=Projection._change_settings),
    Handlers(
        events.ChooseEmbedder, bookkeeping=lambda projection, event, _: projection.vectors.choose(event)
    ),
    Handlers(events.RecordingEnded, bookkeeping=Projection._end_recording),
    Handlers(events.InputRefused, bookkeeping=Projection._reject_input),
    Handlers(events.RepeatDropped, bookkeeping=lambda *_: None),
    Handlers(task_events.PauseTasks, bookkeeping=Projection._pause_tasks),
    Handlers(SetRetention, bookkeeping=lambda *_: None),
    Handlers(edits.Purge, bookkeeping=Projection._purge),
]
HANDLERS = {handlers.event: handlers for handlers in _TABLE}
FAILED_PERCEPTION: Handlers[Any] = Handlers(events.LabelsSeen, bookkeeping=Projection._reject_frame)
"""For a `labels` event that only says why a camera frame could not be perceived."""
