"""An outbox whose frames wait in memory for the privacy screen, so that its models hold up no pose."""

import logging
import time
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from waylog.connectors.ros2.node.frame_alignment import LocalisationRun
from waylog.connectors.ros2.node.outbox import MAX_QUEUED_FRAMES, Outbox
from waylog.connectors.uplink.spool import REPORT_SECONDS, Spool
from waylog.errors import WaylogError
from waylog.processors.privacy import FrameScreen
from waylog.schemas.events import refusal
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.ledger import SourceEvent
from waylog.topics.log import Interrupted

logger = logging.getLogger(__name__)


class ScreenedOutbox(Outbox):
    """An outbox that queues a frame for the spool only after a `FrameScreener` has screened it."""

    def __init__(self, spool: Spool, scope: str, robot: str, screen: FrameScreen) -> None:
        super().__init__(spool, scope, robot)
        self._screen, self._unscreened = screen, deque[FrameCaptured](maxlen=MAX_QUEUED_FRAMES)
        self._dropped, self._report_at = 0, 0.0

    def put(self, events: Iterable[SourceEvent], run: LocalisationRun | None) -> None:
        """Queue frames for the screen, dropping the oldest if it is too slow, and all else for the spool."""
        others: list[SourceEvent] = []
        with self._changed:
            for event in events:
                if isinstance(event, FrameCaptured):
                    self._dropped += len(self._unscreened) == MAX_QUEUED_FRAMES
                    self._unscreened.append(event)
                else:
                    others.append(event)
            super().put(self._screen(self._scope, others), run)
            if self._dropped and time.monotonic() >= self._report_at:
                self._report_dropped("the models could not keep up")

    def screen_next(self) -> int:
        """Screen the oldest frame, queue what may be stored of it, and return how many frames that was."""
        with self._changed:
            if not self._unscreened:
                return 0
            frame = self._unscreened.popleft()
        try:
            passed = self._screen(self._scope, [frame])
        except WaylogError as error:
            with self._changed:
                self._dropped += 1
            raise Interrupted(str(error)) from error
        with self._changed:
            super().put(passed, self.run)
        return 1

    def drop_unscreened(self) -> None:
        """Drop the frames that still wait, and report them."""
        with self._changed:
            self._dropped += len(self._unscreened)
            self._unscreened.clear()
            if self._dropped:
                self._report_dropped("the node stopped, or a model cannot be used")

    def _report_dropped(self, cause: str) -> None:
        reason = f"{self._dropped} frames were dropped before they were blanked or perceived: {cause}"
        logger.warning("%s.", reason)
        self._dropped, self._report_at = 0, time.monotonic() + REPORT_SECONDS
        super().put([replace(refusal(reason), time=time.time())], self.run)


class FrameScreener(NamedTuple):
    """The worker that screens an outbox's frames."""

    outbox: ScreenedOutbox

    def step(self) -> int:
        return self.outbox.screen_next()

    def close(self) -> None:
        self.outbox.drop_unscreened()
