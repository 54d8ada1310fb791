"""A scope's inputs as the ledger has them, to be exported or replayed."""

import logging
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from waylog.processors.follower import read_entry
from waylog.replay.audit import stored_frame
from waylog.schemas.events import ChangeSettings, RepeatDropped
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import Input, Sent
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log

logger = logging.getLogger(__name__)


def history(log: Log, scope: str) -> Iterator[Input]:
    """In ledger order, with their ids and vectors, so that they fold to the same state and need no model."""
    events = (read_entry(record).event for record in log.read_scope(Topic.LEDGER, scope))
    return (event for event in events if not isinstance(event, RepeatDropped))


def what_if(events: Iterable[Input], settings: Mapping[str, float]) -> Iterator[Input]:
    """The same history, had these settings held throughout."""
    if settings:
        yield ChangeSettings(time=0.0, values=dict(settings))
    for event in events:
        if isinstance(event, ChangeSettings):
            kept = {name: value for name, value in event.values.items() if name not in settings}
            event = (
                replace(event, values=kept, id=short_hash(event.id, kept)) if kept != event.values else event
            )
            if not event.values:
                continue
        yield event


def with_frames(log: Log, events: Iterable[Input], *, own_detections: bool) -> Iterator[Sent]:
    """The same history with each stored frame in the place of what was made of it."""
    ref, frame, expired = None, None, 0
    for event in events:
        if not (event.origin and event.origin.frame):
            yield event
            continue
        if event.origin.frame != ref:
            ref = event.origin.frame
            expired += (frame := stored_frame(log, ref)) is None
            if frame:
                detections = frame.detections if own_detections else None
                yield replace(
                    frame, origin=event.origin, detections=detections, detector=None, captioner=None
                )
        if frame is None:
            yield event
    if expired:
        logger.warning("%d frames have expired. What was made of them before is kept.", expired)
