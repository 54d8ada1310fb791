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
"""While the disk stalls. A watched camera gives that many frames in five seconds."""


class Outbox:
    """Its events have no numbers. The spool keeps their order, so dropping one leaves no gap to wait out."""

    def __init__(self, spool: Spool, scope: str, robot: str) -> None:
        self._spool, self._scope, self._name = spool, scope, f"run of {robot!r} in {scope!r}"
        self._origin = Origin(uuid.uuid4().hex, live=True)
        self.run = self._noted = spool.noted(self._name, LocalisationRun)
        self._changed = threading.Condition()
        self._events: list[SourceEvent] = []
        self._frames, self._lost = 0, Counter[str]()

    def put(self, events: Iterable[SourceEvent], run: LocalisationRun | None) -> None:
        with self._changed:
            for event in events:
                is_frame = isinstance(event, FrameCaptured)
                if len(self._events) >= MAX_QUEUED_RECORDS or (
                    is_frame and self._frames >= MAX_QUEUED_FRAMES
                ):
                    self._lost[topic_of(type(event)).value] += 1
                else:
                    self._events.append(replace(event, origin=self._origin))
                    self._frames += is_frame
                self._changed.notify()
            self.run = run

    def step(self) -> int:
        with self._changed:
            self._changed.wait_for(lambda: self._events, 0.2)
            events, lost, run = self._events[:], self._lost.copy(), self.run
        if not events:
            return 0
        try:
            with self._spool.log.transaction():
                self._spool.put(self._scope, events, lost)
                if run != self._noted:
                    self._spool.note(self._name, run)
        except WaylogError as error:  # A full disk may be cleared. Until then the events are held.
            raise Interrupted(str(error)) from error
        with self._changed:
            del self._events[: len(events)]
            self._frames -= sum(isinstance(event, FrameCaptured) for event in events)
            self._lost, self._noted = self._lost - lost, run
        return len(events)

    def close(self) -> None:
        if self._events:
            self.step()
