"""The errors that Waylog raises. A program can tell the four kinds apart by their classes."""

from collections.abc import Iterator
from contextlib import contextmanager


class WaylogError(Exception):
    """The base of every error that a user can put right. The message names the cause, and the fix if any."""


class NotFoundError(WaylogError):
    """Something that was named does not exist, such as an object, a place, a task, an offset or a file."""


class InvalidInputError(WaylogError):
    """An argument, an event or a file is malformed or past a limit. It would fail in any memory."""


class RefusedError(WaylogError):
    """A valid request conflicts with the memory's state, such as an undo that a later edit rules out."""


class UnavailableError(WaylogError):
    """Something that the request needs cannot be used, such as a broker, a model, a disk or an extra."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn an ImportError into a message that names the extra to install."""
    try:
        yield
    except ImportError as error:
        raise UnavailableError(
            f'{purpose} needs the {extra} extra ({error}). In a clone of Waylog: pip install ".[{extra}]"'
        ) from None
