"""The `waylog` command: a thin shell over `waylog.Memory`."""

from waylog.cli import (  # noqa: F401 (each registers its commands)
    answering,
    asking,
    evaluating,
    reading,
    replaying,
    reviewing,
    robot,
    running,
    serving,
    tasks,
    watching,
    writing,
)
from waylog.cli.shell import main

__all__ = ["main"]
