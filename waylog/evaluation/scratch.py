"""The throwaway memories in which evaluations run."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from waylog.api.memory import Memory


@contextmanager
def temporary_memory(scope: str = "clip") -> Iterator[Memory]:
    """Open an empty memory in a temporary folder, whatever log the user has set up."""
    with (
        TemporaryDirectory(prefix="waylog-") as home,
        Memory(home, scope=scope, kafka="", milvus="") as memory,
    ):
        yield memory
