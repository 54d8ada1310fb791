"""Which of Waylog's errors a failure to read or write a file amounts to."""

import errno

from waylog.errors import InvalidInputError, NotFoundError, UnavailableError, WaylogError


def file_error(cause: Exception, message: str) -> WaylogError:
    """Return the error for a file that does not exist, cannot be accessed, or has malformed content."""
    if isinstance(cause, FileNotFoundError | NotADirectoryError):
        return NotFoundError(message)
    # Malformed content can raise OSError too: from gzip with no errno, or from a seek to a wild offset.
    if isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL):
        return UnavailableError(message)
    return InvalidInputError(message)
