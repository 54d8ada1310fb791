"""The `waylog` command: a thin shell over `waylog.Memory`."""

from waylog.cli import answering, asking, evaluating, reading, running, tasks, writing
from waylog.cli.shell import main

__all__ = ["answering", "asking", "evaluating", "main", "reading", "running", "tasks", "writing"]
