"""Adding to the log."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from waylog import arguments
from waylog.connectors.feed import Ingested, OnProgress
from waylog.connectors.recordings import read_recording
from waylog.connectors.sources import Recording
from waylog.memory.handle import Handle
from waylog.wiring import Pathlike


class Writing(Handle):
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
