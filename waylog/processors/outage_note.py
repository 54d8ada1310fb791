"""The note by which a perceiver tells other processes of its home why frames wait."""

import logging
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from waylog.schemas.fields import Value
from waylog.topics.atomic_file import write_atomically

logger = logging.getLogger(__name__)


class Outage(Value, frozen=True):
    """Why an endpoint cannot be used, and the Unix time at which the perceiver found that."""

    cause: str
    since: float
    scopes: tuple[str, ...] = ()
    """Those whose frames need the endpoint, and hold up the frames of every other."""


class OutageNote:
    """A file that holds the outage that a perceiver waits on, or waited on when it stopped."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.own: Outage | None = None
        """The outage that this process has noted."""

    def read(self) -> Outage | None:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=Outage)
        except (OSError, msgspec.DecodeError):
            return None

    def report(self, cause: str | None, scopes: tuple[str, ...] = ()) -> None:
        """Note an outage's latest cause, or with None its end. Only its start and its end are logged."""
        if cause is None:
            if self.own:
                logger.info("The endpoint answers again.")
                self.clear()
        elif not self.own or self.own.cause != cause:
            if not self.own:
                logger.warning(
                    "Frames wait for an endpoint, which is tried again. %(cause)s", {"cause": cause}
                )
            self.own = Outage(cause, self.own.since if self.own else time.time(), scopes)
            with suppress(OSError), write_atomically(self._path) as draft:  # The wait needs no note.
                draft.file.write(msgspec.json.encode(self.own))

    def clear(self) -> None:
        self.own = None
        with suppress(OSError):
            self._path.unlink()
