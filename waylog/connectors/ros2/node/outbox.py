"""From the node's callbacks to the spool, which is written and synced in a thread of its own."""

import threading
import uuid
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from waylog.connectors.ros2.node.frame_alignment import LocalisationRun
from waylog.connectors.uplink.spool import Spool
from waylog.errors import WaylogError
from waylog.schemas.events import Origin
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.ledger import SourceEvent
from waylog.topics.catalogue import topic_of
from waylog.topics.log import Interrupted

MAX_QUEUED_FRAMES, MAX_QUEUED_RECORDS = 150, 50_000
"""The limits while the disk stalls. A watched camera gives that many frames in five seconds."""


class Outbox:
    """A bounded queue of events from the node's callbacks, and the worker that writes it to the spool.

    Its events have no numbers. The spool keeps their order, so dropping one leaves no gap to wait out.
    """

    def __init__(self, spool: Spool, scope: str, robot: str) -> None:
        self._spool, self._scope, self._note_name = spool, scope, f"run of {robot!r} in {scope!r}"
        self._origin = Origin(uuid.uuid4().hex, live=True)
        self.run = self._saved_run = spool.noted(self._note_name, LocalisationRun)
        self._changed = threading.Condition()
        self._events: list[SourceEvent] = []
        self._frame_count, self._lost = 0, Counter[str]()

    def put(self, events: Iterable[SourceEvent], run: LocalisationRun | None) -> None:
        """Queue the events and the run to save with them, without blocking. Count any that do not fit."""
        with self._changed:
            for event in events:
                is_frame = isinstance(event, FrameCaptured)
                is_over_frame_limit = is_frame and self._frame_count >= MAX_QUEUED_FRAMES
                if is_over_frame_limit or len(self._events) >= MAX_QUEUED_RECORDS:
                    self._lost[topic_of(type(event)).value] += 1
                else:
                    self._events.append(replace(event, origin=self._origin))
                    self._frame_count += is_frame
                self._changed.notify()
            self.run = run

    def step(self) -> int:
        """Wait briefly for events, write them and the run to the spool, and return their count."""
        with self._changed:
            self._changed.wait_for(lambda: self._events, 0.2)
            events, lost, run = self._events[:], self._lost.copy(), self.run
        if not events:
            return 0
        try:
            with self._spool.log.transaction():
                self._spool.put(self._scope, events, lost)
                if run != self._saved_run:
                    self._spool.note(self._note_name, run)
        except WaylogError as error:  # A full disk may be cleared. Until then the events are held.
            raise Interrupted(str(error)) from error
        with self._changed:
            del self._events[: len(events)]
            self._frame_count -= sum(isinstance(event, FrameCaptured) for event in events)
            self._lost, self._saved_run = self._lost - lost, run
        return len(events)

    def close(self) -> None:
        """Write whatever is still queued."""
        if self._events:
            self.step()
