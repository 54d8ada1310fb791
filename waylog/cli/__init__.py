"""The `waylog` command: a thin shell over `waylog.Memory`."""

from waylog.cli import asking, reading, writing
from waylog.cli.shell import main

__all__ = ["asking", "main", "reading", "writing"]
