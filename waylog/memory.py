"""The Python API."""

import math
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import Any, Self

from waylog import arguments
from waylog.connectors.feed import Ingested, OnProgress
from waylog.connectors.recordings import read_recording, read_task, write_recording
from waylog.connectors.sources import Recording
from waylog.errors import WaylogError
from waylog.processors.tally import lag
from waylog.projections.scope import Projection
from waylog.recall.captions import CaptionSearch, FoundCaptions
from waylog.recall.objects import Found, by_label, by_position, by_time, everything
from waylog.recall.tasks import Overview, Why, overview, why
from waylog.replay.audit import Audit, Logged, audit, logged, records_of
from waylog.replay.history import history, what_if
from waylog.schemas.fields import Value
from waylog.schemas.ledger import Input
from waylog.schemas.records import ObjectState
from waylog.schemas.task_records import Predicate
from waylog.schemas.times import When
from waylog.topics.catalogue import Topic
from waylog.wiring import PROCESSORS, ExecutorLike, Parts, Pathlike, option

LIMIT = 10


class Status(Value, frozen=True):
    objects: int
    captions: int
    rejects: int
    waiting: int
    digest: str


class Memory:
    """One scope of one log. Arguments that are left out come from the `WAYLOG_*` environment variables."""

    def __init__(
        self,
        home: Pathlike | None = None,
        *,
        scope: str | None = None,
        kafka: str | None = None,
        topic_prefix: str | None = None,
        kafka_config: Pathlike | Mapping[str, str] | None = None,
        milvus: str | None = None,
        batch_size: int | None = None,
    ) -> None:
        self.scope = arguments.scope(option(scope, "SCOPE", "default"))
        self._parts = Parts(home, kafka, topic_prefix, kafka_config, milvus, batch_size)
        self._log, self._replica = self._parts.log, self._parts.replica
        self._feed = self._parts.feed(self.scope)

    def close(self) -> None:
        self._parts.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Writing

    def ingest(self, path: Pathlike, *, progress: OnProgress | None = None) -> Ingested:
        """Add a recording, and return once queries see it. Doing so again, or after a crash, is safe."""
        return self._feed.ingest(Recording(read_recording(Path(path))), progress)

    def append(self, *events: Mapping[str, Any], wait: bool = True) -> None:
        """Add live events, each as a line of JSON Lines has it: all of them, or none if one is invalid.

        They are durable on return. With `wait`, they have also been folded.
        """
        self._feed.append([arguments.event(event) for event in events], wait=wait)

    def settings(self, changes: Mapping[str, float | str] | None = None) -> dict[str, float]:
        """Every threshold of the scope. Changes apply from now on; `replay` applies them to the past."""
        if changes:
            self._feed.command(arguments.command("settings", values=arguments.settings(changes)))
        with self._view() as projection:
            return projection.settings.by_name()

    # Asking

    def status(self) -> Status:
        return self._status(self.scope)

    def lag(self, scope: str | None = None) -> dict[str, int]:
        """For each processor, the records of the scope's partition that it has yet to commit."""
        partition = self._log.partition_of(arguments.scope(scope or self.scope))
        return {kind.role: lag(self._log, kind, partition) for kind in PROCESSORS}

    def objects(self) -> list[ObjectState]:
        """Every object, the most often seen first."""
        with self._view() as projection:
            return everything(projection.graph)

    def find(self, text: str, *, limit: int = LIMIT) -> Found:
        """The `objects` that were seen as `text`, and apart from them the merely `similar`."""
        with self._view() as projection:
            return by_label(projection, text, self._parts.embed, arguments.count(limit))

    def near(self, x: float, y: float, *, radius: float = math.inf, limit: int = LIMIT) -> list[ObjectState]:
        """The objects nearest to a point of the floor plan."""
        with self._view() as projection:
            point, radius = arguments.point((x, y)), arguments.radius(radius)
            return by_position(projection.graph, *point, arguments.count(limit), radius)

    def when(self, time: When, *, limit: int = LIMIT) -> list[ObjectState]:
        """The objects that were seen nearest to a time."""
        with self._view() as projection:
            return by_time(projection.graph, arguments.time(time), arguments.count(limit))

    def captions(
        self,
        text: str | None = None,
        *,
        near: tuple[float, float] | None = None,
        radius: float | None = None,
        time: When | None = None,
        since: When | None = None,
        until: When | None = None,
        robot: str | None = None,
        limit: int = LIMIT,
    ) -> FoundCaptions:
        """The `captions` that pass every filter, ranked by the first of `text`, `near` and `time` given."""
        query = arguments.caption_query(text, near, radius, time, since, until, robot)
        search = CaptionSearch(self.scope, self._parts.embed, self._parts.milvus)
        with self._view() as projection:
            return search(projection, query, arguments.count(limit))

    # Tasks

    def tasks(self) -> Overview:
        """The `tasks`, the `facts`, and the `candidates` that the gates have not let through."""
        with self._view() as projection:
            return overview(projection.tasks)

    def why(self, fact: str | Sequence[str]) -> Why:
        """The supports of a fact, down to the observations."""
        with self._view() as projection:
            return why(projection.tasks.things, arguments.fact(fact))

    def start_task(self, task: Mapping[str, Any] | Pathlike) -> Overview:
        """Start a live task, from a `task` event or a file that holds one."""
        written = task if isinstance(task, Mapping) else read_task(Path(task))
        fields = {str(name).strip().lower(): value for name, value in written.items()}
        if str(fields.pop("type", "task")).lower() != "task":
            raise WaylogError("Only an event of the type `task` can be started.")
        return self._command("task", **fields)

    def retry_task(self, task: str, goal: str | None = None) -> Overview:
        """Give the failed goals, or one failed or cancelled goal, fresh attempts."""
        return self._command("retry", task=task, goal=goal)

    def change_task(self, task: str, goals: Mapping[str, str | Sequence[str]]) -> Overview:
        """Give goals, by name, other facts."""
        return self._command(
            "change", task=task, goals=[{"goal": g, "fact": arguments.fact(goals[g])} for g in goals]
        )

    def cancel_task(self, task: str, goal: str | None = None) -> Overview:
        """Cancel a task or one of its goals. A skill under way stays active until the robot has stopped."""
        return self._command("cancel", task=task, goal=goal)

    def resume_task(self, task: str) -> Overview:
        """Make a paused, cancelled or older task the one that its robot works on."""
        return self._command("resume", task=task)

    def predicates(self) -> list[Predicate]:
        with self._view() as projection:
            return list(projection.tasks.things.predicates.by_name.values())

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
        stop: threading.Event | None = None,
    ) -> None:
        """Run the roles, or all that are configured, until `stop` is set.

        The executor gets the scope's live instructions. The other roles serve every scope.
        """
        self._parts.serve(self.scope, roles, executor, robot, metrics, stop or threading.Event())

    # Reading the log

    def log(self, topic: str, *, start: int = 0) -> Iterator[Logged]:
        """The scope's records of one topic, from the offset `start`."""
        return map(logged, records_of(self._log, self.scope, Topic.named(topic), max(start, 0)))

    def audit(self, offset: int, *, topic: str = "mutations") -> Audit:
        """A record, and the chain of records that caused it, back to the inputs."""
        return audit(self._log, self.scope, Topic.named(topic), offset)

    def rebuild(self) -> Status:
        """Throw the projection away and fold the ledger again. It needs no model and emits nothing."""
        self._replica.rebuild(self.scope)
        return self.status()

    def replay(
        self,
        into: str,
        settings: Mapping[str, float | str] | None = None,
        *,
        progress: OnProgress | None = None,
    ) -> Status:
        """Fold this scope's history into a new scope, as if `settings` had held throughout."""
        into, changes = arguments.scope(into), arguments.settings(settings or {})
        recording = Recording(what_if(self._history("replay"), changes))
        first = next(history(self._log, into), None)
        if first and not (first.origin and first.origin.source == recording.source):
            raise WaylogError(f"Scope {into!r} already holds other records. Replay into a new scope.")
        self._parts.feed(into).ingest(recording, progress)
        return self._status(into)

    def export(self, path: Pathlike) -> int:
        """Write the scope's inputs as a file that `ingest` reads. Returns the number of events."""
        if self._parts.owns(Path(path)):
            raise WaylogError(f"{path} is one of Waylog's own files. Export to another path.")
        return write_recording(Path(path), self._history("export"))

    def _view(self) -> AbstractContextManager[Projection]:
        return self._replica.view(self.scope)

    def _history(self, purpose: str) -> Iterator[Input]:
        events = history(self._log, self.scope)
        if (first := next(events, None)) is None:
            raise WaylogError(f"Scope {self.scope!r} is empty, so there is nothing to {purpose}.")
        return chain([first], events)

    def _status(self, scope: str) -> Status:
        with self._replica.view(scope) as view:
            return Status(
                len(view.graph),
                len(view.captions),
                view.sources.rejects,
                len(view.join.waiting),
                view.digest(),
            )

    def _command(self, type: str, /, **fields: Any) -> Overview:
        self._feed.command(arguments.command(type, **fields))
        return self.tasks()
