"""The one error that users meet."""

from collections.abc import Iterator
from contextlib import contextmanager


class WaylogError(Exception):
    """Something a user can put right. The message names the cause and, where there is one, the fix."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Round the imports of what the base install lacks."""
    try:
        yield
    except ImportError as error:
        raise WaylogError(
            f'{purpose} needs the {extra} extra ({error}). In a clone of Waylog: pip install ".[{extra}]"'
        ) from None
