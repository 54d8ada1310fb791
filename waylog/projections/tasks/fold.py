"""The fold of task state: evidence revises facts at once, and the planner then answers to the facts."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import DecodeError

from waylog.projections.clocks import Clocks
from waylog.projections.outputs import Cause, EventRefused, UnknownName
from waylog.projections.step import Step
from waylog.projections.store.tables import TableStore
from waylog.projections.task_map import TaskMap
from waylog.projections.tasks import commands, cues, doubts, gate, navigation, watches
from waylog.projections.tasks.admission import admit_task
from waylog.projections.tasks.entities import EntityTable, Evidence
from waylog.projections.tasks.journal import TaskJournal
from waylog.projections.tasks.map_review import MapReview
from waylog.projections.tasks.planner import Planner
from waylog.projections.tasks.revision import BeliefRevision
from waylog.projections.tasks.tasks import DESCRIBED, Doubt, Task, TaskTable
from waylog.schemas import task_events as events
from waylog.schemas.edits import BindEntity, NamePlace
from waylog.schemas.events import PoseMeasured, RecordingEnded
from waylog.schemas.records import Output
from waylog.schemas.task_records import FactChanged, FactState
from waylog.schemas.watches import TracksSeen

NO_RECORDINGS = "and a recording must not move its robot; cancel the task, or use another scope"
"""How the reason ends when a live task keeps a recording out. `history` knows stored rejects by it."""


class TaskProjection:
    """The tasks of one scope, and the facts that their goals rest on."""

    def __init__(self, store: TableStore, scope: str, clocks: Clocks, map: TaskMap) -> None:
        self.entities, self.tasks = EntityTable(store, scope), TaskTable(store, scope)
        self._clocks, self._map = clocks, map

    def admit_relation(self, event: events.RelationObserved, step: Step) -> Evidence | None:
        """Put an observation through the evidence gates, and return the evidence that it completes."""
        observed = gate.observation_of(self.entities, event, step.offset, step.ledger_time)
        return gate.admit(self.entities, observed, step.settings, is_careful=event.careful)

    def admit_report(self, report: events.SkillReported, step: Step) -> None:
        """Refuse a report about a task or a goal that does not exist."""
        self.tasks[report.task].goal(report.goal)

    def admit_binding(self, command: BindEntity, step: Step) -> None:
        """Refuse to bind an entity that no task has named."""
        if command.entity not in self.entities:
            raise UnknownName(f"unknown entity {command.entity!r}; start the task that names it first")

    def check_task(self, command: events.StartTask) -> None:
        """Refuse a task that could not be started, whatever its name."""
        now = self._clocks.task_time(command.robot)
        admit_task(self.entities, self._map, command, now, is_free=lambda name: True)

    def check_recording(self) -> None:
        """Refuse recorded input while a live task is open, since it could move a real robot."""
        if task := self.tasks.open_live_task():
            raise EventRefused(f"the live task {task.name!r} is open, {NO_RECORDINGS}")

    def pause(self, fault: int, cause: Cause) -> list[Output]:
        """Pause the live tasks that were last started or resumed by the ledger offset of a fault.

        The planner takes no part in this, as the fault may be the planner's.
        """
        journal = TaskJournal(self.tasks, cause)
        with suppress(DecodeError):  # If the tasks' rows are faulty, no executor can read them either.
            for doubt in self.tasks.doubts():  # Believing it may be the fault.
                journal.open(self.tasks[doubt.task]).doubts = []
            for task in self.tasks.current():
                if task.status not in ("open", "scheduled") or task.resumed_at > fault:
                    continue
                journal.open(task).alarms.pop(task.name, None)
                if not task.live:  # Its deadline may be the fault, which every later record would meet.
                    journal.open(task).settling = None
                elif not task.drive or navigation.is_under_way(task):
                    journal.open(task, "task.pause").settling = None
                    task.status = "paused"
                    task.reason = "a record that may have been evidence was set aside after a fault"
        return journal.outputs()

    def end_recording(self, event: RecordingEnded, step: Step) -> None:
        """Note that a recording will bring no more, and so believe what it has left in doubt."""
        self.tasks.end_recording(event.recording)
        if event.recording and any(doubt.recording == event.recording for doubt in self.tasks.doubts()):
            self.fold(step, _end_doubts, None)

    def fold(
        self, step: Step, handler: Callable[[Planner, Any], None] | None, evidence: Evidence | None
    ) -> None:
        """Apply the map's changes and the event, and bring goals, queues and robots in line with the facts.

        It takes every event, since any of them may be the one by which a deadline passes.
        """
        event, updates = step.entry.event, step.binding_updates
        if not (self._bears_on_tasks(step) or self.tasks.due(self._clocks)):
            return

        offsets = (
            offset
            for update in updates
            if update.kind not in ("bound", "chosen", "seen")
            for offset in update.causes
        )
        causes = evidence.offsets if evidence else tuple(dict.fromkeys(offsets))
        cause = Cause(step.offset, causes or (step.offset,))
        revision = BeliefRevision(self.entities, evidence)
        planner = Planner(revision, self.tasks, self._map, self._clocks, step, cause)
        map_review = MapReview(planner, self._clocks.present)
        map_review.apply_updates()
        if handler:
            handler(planner, event)
        _believe(planner, doubts.release(planner, lambda doubt: _is_due(planner, doubt)))
        map_review.review(self._to_review(planner))
        planned = planner.finish(map_review.review)
        for before, after in revision.changes():
            step.outputs.append(
                FactChanged(before, after, **planner.cause.mutation(_fact_rule(before, after)))
            )
        step.outputs += planned

    def _bears_on_tasks(self, step: Step) -> bool:
        """Return whether a record may change a fact or a task, other than by letting time pass."""
        event, tasks = step.entry.event, self.tasks
        if step.binding_updates or isinstance(event, events.TaskEvent | RecordingEnded):
            return True
        if not tasks.any():
            return False
        if isinstance(event, PoseMeasured) and (
            tasks.naming([event.robot]) or navigation.task_reached_by(tasks, event, step.settings)
        ):
            return True
        if isinstance(event, NamePlace):
            return bool(tasks.current())
        return bool(step.changed_objects and tasks.naming([DESCRIBED]))

    def _to_review(self, planner: Planner) -> list[Task]:
        """Return the tasks for which the map may have news: those at work, and those that it touches."""
        step = planner.step
        entities = [step.entry.event.robot, *(update.entity for update in step.binding_updates)]
        if step.changed_objects or isinstance(step.entry.event, NamePlace):
            entities.append(DESCRIBED)
        names = [robot.task for robot in self.tasks.robots.values()]
        names += [task.name for task in (*planner.opened(), *self.tasks.naming(entities))]
        return [self.tasks[name] for name in dict.fromkeys(names)]

    def contents(self) -> Iterator[object]:
        """Yield the rows that the digest covers."""
        yield from self.entities.predicates.defined
        for entity in self.entities:
            yield entity.name, entity.is_place
            for belief in entity.beliefs:
                support = (belief.support.time, belief.support.confidence) if belief.active else None
                yield belief.state, support
        for task in self.tasks:
            yield task.plan(self.tasks.robots[task.robot]), task.goals
            yield from task.tracks.values()


def accept_evidence(planner: Planner, event: events.RelationObserved) -> None:
    """Revise the beliefs by an observation that has passed the gates. It may also be a cue for a task."""
    if evidence := doubts.weigh(planner, event):
        _believe(planner, [evidence])


def _end_doubts(planner: Planner, event: RecordingEnded) -> None:
    _believe(planner, doubts.release(planner, lambda doubt: doubt.recording == event.recording))


def _is_due(planner: Planner, doubt: Doubt) -> bool:
    return doubt.due <= planner.now(planner.tasks[doubt.task].robot)


def _believe(planner: Planner, accepted: list[Evidence]) -> None:
    """Revise the beliefs by each piece of evidence, and give the tasks those that are cues."""
    for evidence in accepted:
        planner.revision.accept(evidence)
        if cues.is_cue(evidence, planner.revision.changes()):
            commands.apply_cue(planner, evidence.fact)


def take_tracks(planner: Planner, event: TracksSeen) -> None:
    """Give a camera's tracks to the tasks that watch through it."""
    for task in planner.tasks.current():
        if event.watch in task.watches:
            planner.open(task)
            watches.apply_tracks(planner.revision, task, event, planner.step.ledger_time)


def arrive(planner: Planner, pose: PoseMeasured) -> None:
    """Satisfy the goal of the robot's drive, if this pose is at its destination."""
    if task := navigation.task_reached_by(planner.tasks, pose, planner.step.settings):
        planner.open(task)
        task.goals[navigation.ARRIVAL_GOAL].status = "satisfied"


def _fact_rule(before: FactState | None, after: FactState) -> str:
    """Return the name of the rule that a mutation gives for this change of a belief."""
    if after.status != "active":
        return f"fact.{after.status}" if before else "fact.late"
    if after.observed and not (before and before.observed):
        return "fact.observed"
    return "fact.derived" if after.derived and not (before and before.derived) else "fact.support_lost"
