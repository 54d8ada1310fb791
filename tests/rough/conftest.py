"""Commands run under the kernel's own limits."""

import pytest

from tests.support import frame, pose

SEEN = [*frame(1, 1, 2, "cup"), *frame(2, 20, 2, "sofa")]
PLACED = [pose(time, time) for time in range(10, 15)]
"""No words, so no model is loaded."""


def capped(then="from waylog.cli import main; main()", **limits):
    """A `program` for `Place.start`. The limits are named as in `resource`."""
    calls = (f"resource.setrlimit(resource.RLIMIT_{name}, ({n}, {n}))" for name, n in limits.items())
    return "-B", "-c", "; ".join(["import resource", *calls, then])


def complaint(process, status=1):
    """What a command that fails has to say, which is never a traceback."""
    output, errors = process.communicate(timeout=300)
    assert (process.returncode, output, "Traceback" in errors) == (status, "", False), errors
    return errors


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def healthy(local):
    """The status of a home that holds two objects, and that nothing has open."""
    with local.memory() as memory:
        memory.ingest(local.file(SEEN))
        return memory.status()
