"""Folding a history again: in place, into another scope, or into a file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

from waylog import arguments
from waylog.connectors.exports import write_recording
from waylog.connectors.feed import OnProgress
from waylog.connectors.sources import Recording
from waylog.errors import WaylogError
from waylog.memory.auditing import Auditing, Status
from waylog.models.vision import NONE
from waylog.replay.diff import Diff, Side, diff
from waylog.replay.history import (
    between,
    history,
    what_if,
    with_frames,
    without_vectors,
)
from waylog.replay.joining import Own, check_robots, joined
from waylog.schemas.events import ChooseEmbedder
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import Input
from waylog.schemas.times import When
from waylog.wiring import Pathlike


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
        since: When | None = None,
        until: When | None = None,
        progress: OnProgress | None = None,
    ) -> Status:
        """Fold the history, or a time range of it, into a new scope, as if `settings` had always held."""
        into, (embedder, changes) = arguments.scope(into), arguments.settings(settings or {})
        events = self._history("replay")
        if (span := arguments.span(since, until)) != (-math.inf, math.inf):
            with self._view() as view:
                events = between(events, *span, changes.get("pose.gap", view.settings.pose_gap))
        if embedder:
            self._parts.embedder(embedder)(["Refused later, it would leave the default in its place."])
            events = chain([ChooseEmbedder(embedder, time=0.0)], without_vectors(events))
        return self._fill(into, Recording.of(what_if(events, changes)), progress)

    def join(
        self,
        scope: str,
        origin: str | Sequence[float],
        *,
        robot: str | None = None,
        progress: OnProgress | None = None,
    ) -> Status:
        """Add another scope's map to this one. `origin` is where its origin lies here: x, y and yaw."""
        reading = arguments.reading(origin=arguments.planar(origin, "origin"), robot=robot)
        if arguments.scope(scope) == self.scope:
            raise WaylogError("A scope cannot be joined to itself. --scope names the one to be added to.")
        own = Own.of(history(self._readable(), self.scope))
        events = joined(self._history("join", scope), own, reading.robot)
        with self._view() as view:
            check_robots(reading.applied(Recording.of(events)).events, own, view)
        recording = reading.applied(Recording.of(events))
        self._feed.ingest(recording, progress)
        return self.status()

    def diff(self, a: str, b: str) -> Diff:
        """The objects, facts and repairs by which scope `b` differs from scope `a`."""
        with ExitStack() as stack:
            for scope in (a, b):
                self._history("compare", arguments.scope(scope))
            sides = (Side(scope, stack.enter_context(self._replica.view(scope))) for scope in (a, b))
            return diff(self._readable(a, b), *sides)

    def perceive(
        self,
        into: str,
        *,
        detector: str | None = None,
        captioner: str | None = None,
        progress: OnProgress | None = None,
    ) -> Status:
        """As `replay`, but with other models run over the frames that are still stored."""
        into, reading = arguments.scope(into), arguments.reading(detector=detector, captioner=captioner)
        past = Recording.of(self._history("perceive"))
        if not any(event.origin and event.origin.frame for event in past.events):
            raise WaylogError(f"Scope {self.scope!r} has no frames, so there is nothing to perceive.")
        own = (reading.detector or "").lower() == NONE
        events = with_frames(
            self._readable(), islice(self._history("perceive"), past.total), own_detections=own
        )
        recording = Recording(
            short_hash(past.source, "perceive"), events, has_frames=True, needs_detector=True
        )
        self._parts.prepare(recording, reading)
        return self._fill(into, reading.applied(recording), progress)

    def export(self, path: Pathlike) -> int:
        """Write the scope's inputs as a file that `ingest` reads. Returns the number of events."""
        if self._parts.owns(Path(path)):
            raise WaylogError(f"{path} is one of Waylog's own files. Export to another path.")
        return write_recording(Path(path), self._history("export"))

    def _fill(self, scope: str, recording: Recording, progress: OnProgress | None) -> Status:
        first = next(history(self._readable(scope), scope), None)
        if first and not (first.origin and first.origin.source == recording.source):
            raise WaylogError(f"Scope {scope!r} already holds other records. Choose a new scope.")
        self._parts.feed(scope).ingest(recording, progress)
        return self._status(scope)

    def _check_present(self, purpose: str) -> None:
        if self._is_past:
            raise WaylogError(
                f"`at` and `as_of` are for queries. To {purpose}, use the memory that they were called on."
            )

    def _history(self, purpose: str, scope: str | None = None) -> Iterator[Input]:
        self._check_present(purpose)
        scope = scope or self.scope
        events = history(self._readable(scope), scope)
        if (first := next(events, None)) is None:
            raise WaylogError(f"Scope {scope!r} is empty, so there is nothing to {purpose}.")
        return chain([first], events)
