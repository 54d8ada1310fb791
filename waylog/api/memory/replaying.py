"""Folding a history again: in place, into another scope, or into a file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

from waylog.api import arguments
from waylog.api.memory.auditing import Auditing, Status
from waylog.api.wiring import PathArgument
from waylog.connectors.exports.events import write_recording
from waylog.connectors.feed import ProgressCallback
from waylog.connectors.sources import Recording
from waylog.errors import WaylogError
from waylog.models.vision import NO_MODEL
from waylog.replay.diff import DiffSide, ScopeDiff, diff
from waylog.replay.history import (
    input_history,
    with_frames,
    with_settings,
    within_time_range,
    without_vectors,
)
from waylog.replay.scope_join import JoinTarget, check_robots, events_to_join
from waylog.schemas.events import ChooseEmbedder
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import InputEvent
from waylog.schemas.times import TimeArgument


class Replaying(Auditing):
    def rebuild(self) -> Status:
        """Throw the projection away and fold the ledger again. It needs no model and emits nothing."""
        self._check_present("rebuild")
        self._replica.rebuild(self.scope)
        return self.status()

    def replay(
        self,
        into: str,
        settings: Mapping[str, float | str] | None = None,
        *,
        since: TimeArgument | None = None,
        until: TimeArgument | None = None,
        progress: ProgressCallback | None = None,
    ) -> Status:
        """Fold the history, or a time range of it, into a new scope, as if `settings` had always held."""
        into, (embedder, changes) = arguments.scope(into), arguments.settings(settings or {})
        events = self._history("replay")
        if (span := arguments.time_range(since, until)) != (-math.inf, math.inf):
            with self._view() as view:
                events = within_time_range(events, *span, changes.get("pose.gap", view.settings.pose_gap))
        if embedder:
            self._parts.embedder(embedder)(["Refused later, it would leave the default in its place."])
            events = chain([ChooseEmbedder(embedder, time=0.0)], without_vectors(events))
        return self._fill(into, Recording.of(with_settings(events, changes)), progress)

    def join(
        self,
        scope: str,
        origin: str | Sequence[float],
        *,
        robot: str | None = None,
        progress: ProgressCallback | None = None,
    ) -> Status:
        """Add another scope's map to this one. `origin` is where its origin lies here: x, y and yaw."""
        reading = arguments.ingest_options(origin=arguments.planar_pose(origin, "origin"), robot=robot)
        if arguments.scope(scope) == self.scope:
            raise WaylogError("A scope cannot be joined to itself. --scope names the one to be added to.")
        own = JoinTarget.of(input_history(self._readable(), self.scope))
        events = events_to_join(self._history("join", scope), own, reading.robot)
        with self._view() as view:
            check_robots(reading.applied(Recording.of(events)).events, own, view)
        recording = reading.applied(Recording.of(events))
        self._feed.ingest(recording, progress)
        return self.status()

    def diff(self, a: str, b: str) -> ScopeDiff:
        """The objects, facts and repairs by which scope `b` differs from scope `a`."""
        with ExitStack() as stack:
            for scope in (a, b):
                self._history("compare", arguments.scope(scope))
            sides = (DiffSide(scope, stack.enter_context(self._replica.view(scope))) for scope in (a, b))
            return diff(self._readable(a, b), *sides)

    def perceive(
        self,
        into: str,
        *,
        detector: str | None = None,
        captioner: str | None = None,
        progress: ProgressCallback | None = None,
    ) -> Status:
        """As `replay`, but with other models run over the frames that are still stored."""
        into, reading = (
            arguments.scope(into),
            arguments.ingest_options(detector=detector, captioner=captioner),
        )
        past = Recording.of(self._history("perceive"))
        if not any(event.origin and event.origin.frame for event in past.events):
            raise WaylogError(f"Scope {self.scope!r} has no frames, so there is nothing to perceive.")
        own = (reading.detector or "").lower() == NO_MODEL
        events = with_frames(
            self._readable(), islice(self._history("perceive"), past.total), own_detections=own
        )
        recording = Recording(
            short_hash(past.source, "perceive"), events, has_frames=True, needs_detector=True
        )
        self._parts.prepare(recording, reading)
        return self._fill(into, reading.applied(recording), progress)

    def export(self, path: PathArgument) -> int:
        """Write the scope's inputs as a file that `ingest` reads. Returns the number of events."""
        if self._parts.owns(Path(path)):
            raise WaylogError(f"{path} is one of Waylog's own files. Export to another path.")
        return write_recording(Path(path), self._history("export"))

    def _fill(self, scope: str, recording: Recording, progress: ProgressCallback | None) -> Status:
        first = next(input_history(self._readable(scope), scope), None)
        if first and not (first.origin and first.origin.source == recording.source):
            raise WaylogError(f"Scope {scope!r} already holds other records. Choose a new scope.")
        self._parts.feed(scope).ingest(recording, progress)
        return self._status(scope)

    def _check_present(self, purpose: str) -> None:
        if self._is_past:
            raise WaylogError(
                f"`at` and `as_of` are for queries. To {purpose}, use the memory that they were called on."
            )

    def _history(self, purpose: str, scope: str | None = None) -> Iterator[InputEvent]:
        self._check_present(purpose)
        scope = scope or self.scope
        events = input_history(self._readable(scope), scope)
        if (first := next(events, None)) is None:
            raise WaylogError(f"Scope {scope!r} is empty, so there is nothing to {purpose}.")
        return chain([first], events)
