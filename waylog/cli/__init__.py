"""The `waylog` command: a thin shell over `waylog.Memory`."""

from waylog.cli import (  # noqa: F401 (each registers its commands)
    edits,
    evaluations,
    ingest,
    questions,
    records,
    replay,
    ros,
    searches,
    service,
    tasks,
    viewer,
    watches,
)
from waylog.cli.shell import main

__all__ = ["main"]
