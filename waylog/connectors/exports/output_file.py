"""Opening a file that a user named, so that a failed write leaves what was there."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from waylog.connectors.files.errors import file_error
from waylog.topics.atomic_file import write_atomically


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once it is whole, with the old one's permissions.

    A link is followed. A pipe or a device, such as /dev/stdout, is written directly.
    """
    try:
        target, exists = Path(os.path.realpath(path)), path.exists()
        if target.is_symlink() or (exists and not target.is_file()):  # Only a loop stays a link.
            with path.open("wb") as file:
                yield file
            return
        if exists and not os.access(target, os.W_OK):  # A rename would not ask.
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        mode = target.stat().st_mode & 0o777 if exists else 0o666
        with write_atomically(target, mode) as draft:
            if exists:
                with suppress(OSError):  # FAT has no permissions.
                    os.fchmod(draft.file.fileno(), mode)
            yield draft.file
    except OSError as error:
        raise file_error(error, f"Cannot write {path}: {error.strerror}.") from error
