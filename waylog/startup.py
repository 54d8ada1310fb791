"""Settings for the whole process, which are made only if that process is the `waylog` command.

A program that imports Waylog keeps its own.
"""

import gc
import os
import sys
from pathlib import Path

YOUNG_OBJECTS = 100_000
"""How many objects are made, and not freed, between two collections of cycles. Python's default is 700."""


def is_command() -> bool:
    """Return whether this process was started as `waylog`, or as `python -m waylog`."""
    program, *arguments = sys.argv or [""]
    if program == "-m":  # So it reads while Python imports the package.
        return sys.orig_argv[-len(arguments) - 1 :][0] == "waylog"
    return Path(program).stem == "waylog" and Path(program).suffix != ".py"


if is_command():
    # OpenBLAS starts a thread for each core as numpy is imported, and each would spin for 0.1 s.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # A fold keeps many rows and makes almost no cycles, so frequent collections find nothing.
    gc.set_threshold(YOUNG_OBJECTS)
