"""The `waylog` command: a thin shell over `waylog.Memory`. Importing a module registers its commands."""

from waylog.cli import (  # noqa: F401
    alerts,
    download,
    edits,
    evaluations,
    exports,
    floor_plans,
    ingest,
    question_scores,
    questions,
    records,
    replay,
    retention,
    ros,
    searches,
    service,
    tasks,
)
from waylog.cli.shell import main

__all__ = ["main"]
