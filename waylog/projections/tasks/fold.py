"""The fold of task state: evidence revises facts at once, and the planner then answers to the facts."""

import math
from collections.abc import Iterator, Sequence

from waylog.projections.bindings import News, binding_table
from waylog.projections.clocks import Clocks
from waylog.projections.outputs import Cause, Refused
from waylog.projections.store import Store
from waylog.projections.tasks import commands, cues, errands, gate, watching
from waylog.projections.tasks.grounding import Grounding
from waylog.projections.tasks.journal import Journal, plan_state
from waylog.projections.tasks.planner import Planner
from waylog.projections.tasks.revision import Revision
from waylog.projections.tasks.tasks import Tasks
from waylog.projections.tasks.things import Evidence, Things
from waylog.projections.trajectory import Trajectories
from waylog.schemas import task_events as events
from waylog.schemas.edits import BindEntity
from waylog.schemas.events import Event, PoseMeasured
from waylog.schemas.ledger import Entry
from waylog.schemas.records import Output
from waylog.schemas.settings import Settings
from waylog.schemas.task_records import Bound, FactChanged, FactState, PredicateChanged
from waylog.schemas.watches import TracksSeen

NO_RECORDINGS = "and a recording must not move its robot; cancel the task, or use another scope"
"""How the reason ends when a live task keeps a recording out. `history` knows stored rejects by it."""


class TaskState:
    def __init__(self, store: Store, scope: str, clocks: Clocks) -> None:
        self.things, self.tasks = Things(store, scope), Tasks(store, scope)
        self._trajectories = Trajectories(store, scope)
        self.clocks = clocks
        self._bindings = binding_table(store, scope)

    @property
    def bindings(self) -> list[Bound]:
        return [binding.bound for _, binding in sorted((self._bindings.get() or {}).items())]

    def admit(self, event: Event, offset: int, ledger_time: float, settings: Settings) -> Evidence | None:
        """Refuse an event before it changes the map or a clock. Returns the evidence that it completes."""
        if event.recording:
            self.check_recording()
        if isinstance(event, BindEntity) and event.entity not in self.things:
            raise Refused(f"unknown entity {event.entity!r}; start the task that names it first")
        if isinstance(event, events.SkillReported):
            self.tasks[event.task].goal(event.goal)
        if isinstance(event, events.RelationObserved):
            return gate.admit(self.things, event, offset, ledger_time, settings)
        return None

    def check_recording(self) -> None:
        if task := self.tasks.open_live():
            raise Refused(f"the live task {task.name!r} is open, {NO_RECORDINGS}")

    def pause(self, fault: int, cause: Cause) -> list[Output]:
        """Pause the live tasks that were last started or resumed by the ledger offset of a fault.

        The planner takes no part in this, as the fault may be the planner's.
        """
        journal = Journal(self.tasks, cause)
        for task in self.tasks.current():
            is_over = task.errand and not errands.is_under_way(task)
            if task.live and task.status == "open" and task.resumed_at <= fault and not is_over:
                journal.open(task, "task.pause").settling = None
                task.status = "paused"
                task.reason = "a record that may have been evidence was set aside after a fault"
        return journal.outputs()

    def fold(
        self,
        entry: Entry,
        offset: int,
        settings: Settings,
        ledger_time: float,
        evidence: Evidence | None,
        news: Sequence[News],
    ) -> list[Output]:
        """Takes every event, since any of them may be the one by which a deadline passes."""
        event = entry.event
        reached = errands.reached_by(self.tasks, event, settings) if isinstance(event, PoseMeasured) else None
        if not (isinstance(event, events.TaskEvent) or news or reached or self.tasks.due(self.clocks)):
            return []

        grounds = tuple(dict.fromkeys(n for each in news if each.kind != "seen" for n in each.causes))
        cause = Cause(offset, evidence.offsets if evidence else grounds or (offset,))
        revision = Revision(self.things, evidence.since if evidence else -math.inf)
        planner = Planner(
            self.things, self.tasks, self._trajectories, settings, cause, self.clocks, entry.received
        )
        outputs: list[Output] = []
        for each in news:
            Grounding(self.things, self._trajectories, list(self.tasks.robots), settings).take(
                each, revision, self.clocks.present
            )
        match event:
            case events.RelationObserved() if evidence:
                revision.accept(evidence)
                if cues.is_news(evidence, revision.changes()):
                    commands.take_cue(planner, revision, evidence.fact)
            case TracksSeen():
                for task in (task for task in self.tasks.current() if event.watch in task.watches):
                    planner.open(task)
                    watching.take_tracks(self.things, revision, task, event, ledger_time)
            case events.WatchTask():
                commands.watch(planner, event)
            case PoseMeasured() if reached:
                planner.open(reached)
                reached.goals[errands.GOAL].status = "satisfied"
            case events.GoTo():
                commands.go_to(planner, event, entry.rules_version)
            case events.SkillReported():
                planner.report(event)
            case events.StartTask():
                commands.start(planner, revision, event, entry.rules_version)
            case events.ResumeTask():
                commands.resume(planner, event, entry.rules_version)
            case events.RetryGoals():
                commands.retry(planner, event)
            case events.ChangeGoals():
                commands.change(planner, revision, event)
            case events.CancelTask():
                commands.cancel(planner, event)
            case events.DefinePredicate():
                outputs.append(
                    PredicateChanged(*self.things.predicates.define(event), **cause.mutation("predicate"))
                )
                for robot in self.tasks.robots.values():
                    planner.open(self.tasks[robot.task])

        changes = list(revision.changes())
        outputs += [
            FactChanged(before, after, **cause.mutation(_rule(before, after))) for before, after in changes
        ]
        touched = {after.fact[1] for _, after in changes} | {each.entity for each in news}
        for task in self.tasks.watching(touched | revision.new_places):
            planner.open(task)
        return outputs + planner.finish()

    def contents(self) -> Iterator[object]:
        yield from self.things.predicates.defined
        for thing in self.things:
            yield thing.name, thing.is_place
            for belief in thing.beliefs:
                yield (
                    belief.state,
                    (belief.support.time, belief.support.confidence) if belief.active else None,
                )
        for task in self.tasks:
            yield plan_state(task, self.tasks.robots[task.robot]), task.goals
            yield from task.tracks.values()


def _rule(before: FactState | None, after: FactState) -> str:
    if after.status != "active":
        return f"fact.{after.status}" if before else "fact.late"
    if after.observed and not (before and before.observed):
        return "fact.observed"
    return "fact.derived" if after.derived and not (before and before.derived) else "fact.support_lost"
