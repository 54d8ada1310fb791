"""A writer's wait for its frames to be perceived, which is neither silent nor endless in an outage."""

import logging
import time

from waylog.errors import UnavailableError
from waylog.processors.outage_note import Outage, OutageNote

QUIET_SECONDS = 120

logger = logging.getLogger(__name__)


class FrameWait:
    """One ingest's or append's watch on the perceiver. It gives up after `limit` seconds of one outage."""

    def __init__(self, note: OutageNote, limit: float) -> None:
        self._note, self._limit = note, limit
        self._folded, self._folded_at = -1, time.monotonic()
        self._outage_since: float | None = None
        self._outage_seen_at = 0.0
        self._has_warned = False

    def check(self, folded: int) -> None:
        """Take the count of folded events, warn once if it stands still, and raise if an outage lasts."""
        now, outage = time.monotonic(), self._note.read()
        if folded != self._folded:
            self._folded, self._folded_at = folded, now
            self._outage_seen_at = now  # The note may be of a perceiver that has stopped.
        if outage is None:
            if now - self._folded_at > QUIET_SECONDS:
                self._warn(f"None was perceived in {QUIET_SECONDS} s: a model is slow, or does not answer.")
        elif outage.since != self._outage_since:
            self._outage_since, self._outage_seen_at = outage.since, now
        elif now - self._outage_seen_at >= self._limit:
            raise UnavailableError(
                f"Stopped waiting after {self._limit:g} s (WAYLOG_ENDPOINT_WAIT). {_explain(outage)}\n"
                "The frames stay on the log, and a later run perceives them. "
                "An ingest goes on where it stopped if it is run again."
            )
        elif not self._note.own and now - self._outage_seen_at >= 1:  # This process's perceiver logs its own.
            self._warn(_explain(outage))

    def _warn(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning("Frames wait for the perceiver. %(cause)s", {"cause": cause})


def _explain(outage: Outage) -> str:
    """Return an outage's cause, and whose frames wait on it, as they may not be the writer's."""
    if not outage.scopes:
        return outage.cause
    scopes = " and ".join(f"scope {scope!r}" for scope in outage.scopes)
    return f"{outage.cause}\nFrames of {scopes} need it, and later frames of any scope wait behind them."
