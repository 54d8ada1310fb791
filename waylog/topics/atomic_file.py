"""Writing a file so that it appears whole or not at all, even if the process is killed."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

DRAFT_PREFIX = ".waylog-draft-"
OPEN_FILES = Path("/proc/self/fd")


class DraftFile(NamedTuple):
    """A file that is being written. One without a `path` vanishes with its process."""

    file: BinaryIO
    path: Path | None


@contextmanager
def write_atomically(path: Path, mode: int = 0o666) -> Iterator[DraftFile]:
    """Yield a draft file that replaces `path` once the block has ended and the draft is synced to disk.

    The draft has no name where the file system allows that. Elsewhere a kill leaves a hidden file, which the
    next call for that folder removes.
    """
    _remove_abandoned(path.parent)
    with ExitStack() as stack:
        folder_fd = os.open(path.parent, os.O_RDONLY)
        stack.callback(os.close, folder_fd)
        if unnamed := _open_unnamed(path.parent, mode):
            draft = DraftFile(stack.enter_context(unnamed), None)
        else:
            draft = stack.enter_context(named_draft(path.parent, mode))
        yield draft
        draft.file.flush()
        os.fsync(draft.file.fileno())
        if draft.path:
            draft.path.replace(path)
        else:
            _link(draft.file, path, folder_fd)
        os.fsync(folder_fd)


@contextmanager
def named_draft(folder: Path, mode: int = 0o600) -> Iterator[DraftFile]:
    """Yield a hidden file that is removed when the block ends. Its lock shows that it is in use."""
    path = folder.absolute() / f"{DRAFT_PREFIX}{uuid.uuid4().hex}"
    try:
        with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode), "r+b") as file:
            _lock(file)
            yield DraftFile(file, path)
    finally:
        path.unlink(missing_ok=True)


def _open_unnamed(folder: Path, mode: int) -> BinaryIO | None:
    """Open a file that has no name (`O_TMPFILE`) in the folder, or return None if the system cannot."""
    if hasattr(os, "O_TMPFILE") and OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_RDWR | os.O_TMPFILE, mode), "r+b")
    return None


def _link(file: BinaryIO, path: Path, folder_fd: int) -> None:
    """Give an unnamed file its name. Python follows the link in /proc only if it is given a `dst_dir_fd`."""
    source = OPEN_FILES / str(file.fileno())
    try:
        os.link(source, path.name, dst_dir_fd=folder_fd)
    except FileExistsError:  # Only a rename can replace a file.
        draft = path.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex}")
        _lock(file)
        try:
            os.link(source, draft.name, dst_dir_fd=folder_fd)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _lock(file: BinaryIO) -> None:
    """Lock a draft, to show other processes that it is in use."""
    with suppress(OSError):  # On a file system without locks, no draft is ever taken for abandoned.
        fcntl.flock(file, fcntl.LOCK_EX)


def _remove_abandoned(folder: Path) -> None:
    """Delete the folder's drafts that no process has locked, which killed processes left behind."""
    for path in folder.glob(f"{DRAFT_PREFIX}*"):
        with suppress(OSError), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
