"""The throwaway memories in which evaluations run."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from tempfile import TemporaryDirectory
from typing import Any

from waylog.api.config import Config, read_config
from waylog.api.memory import Memory

_config: ContextVar[Config | None] = ContextVar("config", default=None)


@contextmanager
def configured(config: Config) -> Iterator[None]:
    """Give the evaluations in the block a command's options, in place of the usual file's."""
    token = _config.set(config)
    try:
        yield
    finally:
        _config.reset(token)


def evaluation_config() -> Config:
    """Return the user's options, without those about their own log and recordings."""
    return read_config(_config.get()).with_flags(kafka="", milvus="", snapshots="").without("ingest.")


@contextmanager
def temporary_memory(scope: str = "clip", *, is_generated: bool = False) -> Iterator[Memory]:
    """Open an empty memory in a temporary folder, whatever log the user has set up.

    Generated frames show nobody, so the privacy options do not hold for them.
    """
    options: dict[str, Any] = {"store_frames": True, "blank": "none"} if is_generated else {}
    options["config"] = evaluation_config()
    with TemporaryDirectory(prefix="waylog-") as home, Memory(home, scope=scope, **options) as memory:
        yield memory
