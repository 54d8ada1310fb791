"""Adding to the log."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from waylog import arguments
from waylog.connectors.feed import Ingested, OnProgress
from waylog.connectors.formats import open_recording
from waylog.errors import WaylogError
from waylog.memory.handle import Handle
from waylog.wiring import Pathlike

logger = logging.getLogger(__name__)


class Writing(Handle):
    def ingest(self, path: Pathlike, *, progress: OnProgress | None = None, **options: Any) -> Ingested:
        """Add a recording, and return once queries see it. Doing so again, or after a crash, is safe.

        The options are those of `waylog ingest`, as in `every=0` or `pose=(1, 2, 0)`.
        """
        reading = arguments.reading(**options)
        with open_recording(Path(path), reading) as recording:
            if recording.lacks_poses:
                with self._view() as projection:
                    if not any(projection.join.trajectories.around(reading.robot or "robot", 0)):
                        raise WaylogError(recording.lacks_poses)
                logger.warning("The recording has no poses, so its frames take those that the scope has.")
            self._parts.prepare(recording, reading)
            return self._feed.ingest(recording, progress)

    def append(self, *events: Mapping[str, Any], wait: bool = True) -> None:
        """Add live events, each as a line of JSON Lines has it: all of them, or none if one is invalid.

        They are durable on return. With `wait`, they have also been folded.
        """
        self._feed.append([arguments.live_event(event) for event in events], wait=wait)

    def settings(self, changes: Mapping[str, float | str] | None = None) -> dict[str, float]:
        """Every threshold of the scope. Changes apply from now on; `replay` applies them to the past."""
        if changes:
            self._feed.command(arguments.command("settings", values=arguments.settings(changes)))
        with self._view() as projection:
            return projection.settings.by_name()
