"""Tasks, and the services that carry them out."""

import threading
import uuid
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from waylog.api import arguments
from waylog.api.memory.handle import Handle
from waylog.api.wiring import ExecutorLike, PathArgument
from waylog.queries.tasks import FactExplanation, TaskOverview, explain_fact, task_overview
from waylog.schemas.task_records import Predicate


class Tasking(Handle):
    def tasks(self) -> TaskOverview:
        """The `tasks`, the `facts`, and the `candidates` that the gates have not let through."""
        with self._view(for_tasks=True) as view:
            return task_overview(view)

    def why(self, fact: str | Sequence[str]) -> FactExplanation:
        """The supports of a fact, down to the observations."""
        with self._view(for_tasks=True) as view:
            return explain_fact(view.facts, arguments.fact(fact))

    def start_task(self, task: Mapping[str, Any] | PathArgument) -> TaskOverview:
        """Start a live task, from a `task` event or a file that holds one."""
        return self._command("task", **arguments.task_fields(task))

    def goto(self, object: str, *, robot: str | None = None) -> TaskOverview:
        """Send a robot to an object's viewpoint, as a live task. When it ends, the task before it goes on."""
        with self._view() as view:
            state = view.map.listed(arguments.id(object)).state
            seen_by = next(view.map.sightings(view.map.named(state.id).number, newest_first=True))
        return self._command(
            "goto",
            task=f"goto-{uuid.uuid4().hex[:8]}",
            robot=robot or seen_by.sighting.robot,
            destination=state.viewpoint,
            target=state.label,
            object=state.id,
        )

    def bind(self, entity: str, object: str | None, *, unique: bool = True) -> TaskOverview:
        """Say that a task's entity is an object of the graph, or with None that it no longer is."""
        return self._command("bind", entity=entity, object=object and arguments.id(object), unique=unique)

    def retry_task(self, task: str, goal: str | None = None) -> TaskOverview:
        """Give the failed goals, or one failed or cancelled goal, fresh attempts."""
        return self._command("retry", task=task, goal=goal)

    def change_task(self, task: str, goals: Mapping[str, str | Sequence[str]]) -> TaskOverview:
        """Give goals, by name, other facts."""
        return self._command(
            "change", task=task, goals=[{"goal": g, "fact": arguments.fact(goals[g])} for g in goals]
        )

    def cancel_task(self, task: str, goal: str | None = None) -> TaskOverview:
        """Cancel a task or one of its goals. A skill under way stays active until the robot has stopped."""
        return self._command("cancel", task=task, goal=goal)

    def resume_task(self, task: str) -> TaskOverview:
        """Make a paused, cancelled or older task the one that its robot works on."""
        return self._command("resume", task=task)

    def predicates(self) -> list[Predicate]:
        with self._view() as view:
            return view.facts.predicates

    def define_predicate(self, name: str, instruction: str, *, kind: str | None = None) -> None:
        """Reword a predicate's instruction, or add a predicate of the kind "hold", "grip" or "state"."""
        self._feed.command(arguments.command("predicate", name=name, instruction=instruction, kind=kind))

    def run(
        self,
        executor: ExecutorLike | None = None,
        *,
        roles: Collection[str] = (),
        robot: str | None = None,
        metrics: str | None = None,
        detector: str | None = None,
        captioner: str | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        """Run the roles, or all that are configured, until `stop` is set.

        The executor gets the scope's live instructions. The other roles serve every scope.
        """
        models = arguments.ingest_options(detector=detector, captioner=captioner)
        self._parts.serve(self.scope, roles, executor, robot, metrics, models, stop or threading.Event())

    def _command(self, type: str, /, **fields: Any) -> TaskOverview:
        self._feed.command(self._with_basis(arguments.command(type, **fields)))
        return self.tasks()
