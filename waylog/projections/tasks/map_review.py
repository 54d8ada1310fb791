"""Bringing tasks up to date with the map: changes of bound objects, choices of objects, and evidence."""

from collections.abc import Iterable

from waylog.projections.outputs import Cause
from waylog.projections.tasks.choice import choose_objects
from waylog.projections.tasks.grounding import FactGrounding
from waylog.projections.tasks.map_evidence import MapEvidence
from waylog.projections.tasks.planner import Planner
from waylog.projections.tasks.tasks import Task


class MapReview:
    """All that one ledger record's fold of the tasks takes from the map."""

    def __init__(self, planner: Planner, present: float) -> None:
        self._planner, self._present, self._applied = planner, present, 0
        revision, tasks, map, step = planner.revision, planner.tasks, planner.map, planner.step
        self._grounding = FactGrounding(revision, map, list(tasks.robots), step)
        self._evidence = MapEvidence(revision, tasks, map, step)

    def apply_updates(self) -> None:
        """Withdraw the facts that are undermined by the changes of bound objects since the last call."""
        updates = self._planner.step.binding_updates
        for update in updates[self._applied :]:
            self._grounding.apply(update, self._present)
        self._applied = len(updates)

    def review(self, tasks: Iterable[Task]) -> bool:
        """Choose objects and read the evidence for those of the tasks that are in force.

        It opens every task that a change so far bears on, and returns whether this call has made one.
        """
        planner = self._planner
        tasks = [task for task in tasks if task.follows_facts or task.status == "watching"]
        tasks = [task for task in tasks if planner.tasks.is_current(task)]
        chosen = [task for task in tasks if choose_objects(planner, task)]
        self.apply_updates()
        if shown := self._evidence.apply(tasks):
            planner.cause = Cause(planner.cause.offset, tuple(dict.fromkeys((*shown, *planner.cause.causes))))
        is_revised = self._evidence.apply_bans(tasks, max(self._present, 0.0))
        self._open_affected()
        return bool(chosen or shown or is_revised)

    def _open_affected(self) -> None:
        """Open the tasks whose plans may have changed. A mere sighting can only reword a queued repair."""
        planner, updates = self._planner, self._planner.step.binding_updates
        changed = {after.fact[1] for _, after in planner.revision.changes()} | planner.revision.new_places
        changed |= {update.entity for update in updates if update.kind != "seen"}
        affected = {task.name for task in planner.tasks.naming(changed)}
        for task in planner.tasks.naming(changed | {update.entity for update in updates}):
            if task.name in affected or any(skill.repair for skill in task.queue):
                planner.open(task)
