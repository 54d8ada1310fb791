"""Adding to the log, and the one way to take from it."""

import logging
import uuid
from collections.abc import Mapping
from pathlib import Path
from time import time
from typing import Any

from waylog.api import arguments
from waylog.api.memory.handle import Handle
from waylog.api.wiring import PathArgument
from waylog.connectors.feed import IngestResult, ProgressCallback
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.task_recording import open_for_task, options_for_task
from waylog.errors import WaylogError
from waylog.models.embedding import DEFAULT_EMBEDDER
from waylog.queries.milvus import MilvusUnavailable
from waylog.replay.purge import end_offsets, erase_purged
from waylog.schemas.edits import Purge
from waylog.schemas.fields import MAX_TIME, Value
from waylog.schemas.times import TimeArgument
from waylog.topics.catalogue import Topic
from waylog.topics.sqlite import SqliteLog

logger = logging.getLogger(__name__)


class PurgeResult(Value, frozen=True):
    frames: int
    erased: bool
    """False on Kafka, where the records are hidden and remain."""


class Writing(Handle):
    def ingest(
        self,
        path: PathArgument,
        *,
        task: PathArgument | None = None,
        progress: ProgressCallback | None = None,
        **options: Any,
    ) -> IngestResult:
        """Add a recording, and return once queries see it. Doing so again, or after a crash, is safe.

        The options are those of `waylog ingest`, as in `every=0` or `pose=(1, 2, 0)`.
        """
        reading = arguments.ingest_options(**options)
        if task is None:
            opened = open_recording(Path(path), reading)
        else:
            start = arguments.recorded_task(task, reading.robot)
            opened = open_for_task(Path(path), reading := options_for_task(reading, start), start)
        with opened as recording:
            if recording.lacks_poses:
                with self._view() as view:
                    if not any(view.poses.around(reading.robot or "robot", 0)):
                        raise WaylogError(recording.lacks_poses)
                logger.warning("The recording has no poses, so its frames take those that the scope has.")
            self._parts.prepare(recording, reading)
            return self._feed.ingest(recording, progress)

    def append(self, *events: Mapping[str, Any], wait: bool = True) -> None:
        """Add live events, each as a line of JSON Lines has it: all of them, or none if one is invalid.

        They are durable on return. With `wait`, they have also been folded.
        An unknown field is ignored, and named in a warning the first time.
        """
        unknown: set[str] = set()
        parsed = [arguments.live_event(event, unknown) for event in events]
        self._feed.field_warnings.warn("Appended events", unknown)
        self._feed.append(parsed, wait=wait)

    def settings(self, changes: Mapping[str, float | str] | None = None) -> dict[str, float | str]:
        """Every setting of the scope. Changes apply from now on; `replay` applies them to the past."""
        embedder, values = arguments.settings(changes or {})
        if embedder:
            self._feed.command(arguments.command("embedder", model=embedder))
        if values:
            self._feed.command(arguments.command("settings", values=values))
        with self._view() as view:
            chosen = view.embedder
            return {**view.settings.by_name(), "embedder": chosen.model if chosen else DEFAULT_EMBEDDER}

    def purge(
        self, *, frames: bool = False, since: TimeArgument | None = None, until: TimeArgument | None = None
    ) -> PurgeResult:
        """Remove the scope for good, or only its `frames`, within a time range if one is given."""
        if not frames and (since, until) != (None, None):
            raise WaylogError("Only frames can be purged by time: add --frames.")
        span = (
            [min(max(each, -MAX_TIME), MAX_TIME) for each in arguments.time_range(since, until)]
            if frames
            else None
        )
        if not any(next(self._readable().read_scope(topic, self.scope), None) for topic in Topic):
            raise WaylogError(f"Scope {self.scope!r} is empty, so there is nothing to purge.")
        with self._view() as view:
            if not frames and (task := view.tasks.open_live_task()):
                raise WaylogError(f"The live task {task.name!r} is open. Cancel it, and then purge.")
        if self._milvus and not frames:
            try:
                self._milvus.forget(self.scope)
            except MilvusUnavailable as error:
                raise WaylogError(f"{error} Nothing was purged.") from None
        before = self._held()
        self._feed.command(Purge(end_offsets(self._log, self.scope), span, time=time(), id=uuid.uuid4().hex))
        gone = max(0, before - self._held())
        if not isinstance(self._log, SqliteLog):
            return PurgeResult(gone, erased=False)
        erase_purged(self._log, self._readable(), self.scope)
        if not frames:
            try:
                self._replica.rebuild(self.scope)
            except WaylogError as error:
                logger.warning(
                    "The log is purged, but the projections' files may still hold the scope. %s", error
                )
        return PurgeResult(gone, erased=True)

    def _held(self) -> int:
        return sum(1 for _ in self._readable().read_scope(Topic.FRAMES, self.scope))
