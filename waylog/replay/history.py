"""A scope's inputs as the ledger has them, to be exported or replayed."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from msgspec.structs import replace

from waylog.processors.edit_history import EditHistory
from waylog.processors.follower import read_entry
from waylog.projections.views import (
    CLOCK_LEAD,
    FIRST_CHECKED_RULES,
    NO_RECORDINGS,
    is_far_ahead,
    without_appearance,
)
from waylog.replay.audit import stored_frame
from waylog.schemas.codec import codec
from waylog.schemas.edits import EditOfObjects, Purge
from waylog.schemas.events import (
    ChangeSettings,
    ChooseEmbedder,
    LabelsSeen,
    PoseMeasured,
    RepeatDropped,
    TextEvent,
)
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import CLOCK_EVENTS, SENSOR_EVENTS, Entry, InputEvent, SourceEvent
from waylog.schemas.retention import SetRetention
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import PauseTasks
from waylog.topics.catalogue import Topic
from waylog.topics.log import ReadableLog

AnyEvent = TypeVar("AnyEvent", InputEvent, SourceEvent)
AnyTextEvent = TypeVar("AnyTextEvent", bound=TextEvent)

logger = logging.getLogger(__name__)


def input_history(log: ReadableLog, scope: str) -> Iterator[InputEvent]:
    """Yield a scope's input events in ledger order.

    They have their ids and vectors, so that they fold to the same state and need no model.
    """
    edit_history, refused, has_begun = EditHistory(log, scope), _refused_offsets(log, scope), False
    vectors: dict[str, bytes] = {}
    for record in log.read_scope(Topic.LEDGER, scope):
        event = (entry := read_entry(record)).event
        if entry.defaults and (former := Settings().changed(entry.defaults).non_default()):
            yield ChangeSettings(former, time=0.0, id=short_hash(former))
        if record.offset in refused:
            vectors |= event.vectors if isinstance(event, TextEvent) else {}
            continue
        if vectors and isinstance(event, TextEvent):
            event = _with_vectors(event, vectors)
        if isinstance(event, EditOfObjects):
            event = edit_history.with_basis(event, record.offset)
        if isinstance(event, RepeatDropped | Purge | PauseTasks | SetRetention):
            continue
        if not has_begun and entry.rules_version < FIRST_CHECKED_RULES and is_far_ahead(entry):
            # Earlier rules let a scope begin in the future. So must the scope that takes this history.
            yield ChangeSettings({"clock.lead": event.time}, time=0.0, id=short_hash(event.key, "lift"))
            yield event
            yield ChangeSettings({"clock.lead": CLOCK_LEAD}, time=0.0, id=short_hash(event.key, "restore"))
        else:
            yield event
        has_begun = has_begun or isinstance(event, SENSOR_EVENTS)


def _refused_offsets(log: ReadableLog, scope: str) -> set[int]:
    """Return the offsets of the events that a live task kept out. A replay has no live task to do so."""
    rejects = (codec.fields(record.value) for record in log.read_scope(Topic.REJECTS, scope))
    return {reject["offset"] for reject in rejects if reject["reason"].endswith(NO_RECORDINGS)}


def _with_vectors(event: AnyTextEvent, vectors: dict[str, bytes]) -> AnyTextEvent:
    """Return the event with the vectors of its texts, which are taken out of `vectors`."""
    taken = {text: vectors.pop(text) for text in event.texts if text in vectors}
    return replace(event, vectors=event.vectors | taken)


def with_settings(events: Iterable[InputEvent], settings: Mapping[str, float]) -> Iterator[InputEvent]:
    """Yield the same history as it would be had these settings held throughout."""
    if settings:
        yield ChangeSettings(time=0.0, values=dict(settings))
    for event in events:
        if isinstance(event, ChangeSettings):
            kept = {name: value for name, value in event.values.items() if name not in settings}
            if kept != event.values:
                event = replace(event, values=kept, id=short_hash(event.id, kept))
            if not event.values:
                continue
        yield event


def within_time_range(
    events: Iterable[InputEvent], since: float, until: float, gap: float
) -> Iterator[InputEvent]:
    """Yield what was seen in a time range, the poses that locate it, and the commands given by its end.

    Poses are kept for `gap` seconds on either side.
    """
    now, latest_plausible = -math.inf, max(until, time.time()) + CLOCK_LEAD
    vectors: dict[str, bytes] = {}
    for event in events:
        margin = gap if isinstance(event, PoseMeasured) else 0
        if isinstance(event, CLOCK_EVENTS):
            now = max(now, event.time) if event.time <= latest_plausible else now
            is_kept = since - margin <= event.time <= until + margin
        else:
            is_kept = now <= until or event.time <= until  # An operator's clock need not be the robot's.
        if isinstance(event, TextEvent):  # A text's vector may have come with an event that is left out.
            vectors |= event.vectors
            if is_kept:
                event = _with_vectors(event, vectors)
        if is_kept:
            yield event


def without_vectors(events: Iterable[AnyEvent]) -> Iterator[AnyEvent]:
    """Return the events without their vectors and choice of embedder, so that another can embed them."""
    kept = (event for event in events if not isinstance(event, ChooseEmbedder))
    return (replace(event, vectors={}) if isinstance(event, TextEvent) else event for event in kept)


def offset_before(log: ReadableLog, scope: str, is_past: Callable[[Entry], bool], start: int) -> int:
    """Return the offset of the scope's last ledger record before the first that `is_past`, or else -1.

    The search begins at `start`, before which no record may be past.
    """
    last = -1
    for record in log.read_scope(Topic.LEDGER, scope, start):
        if is_past(read_entry(record)):
            break
        last = record.offset
    return last


def with_frames(
    log: ReadableLog, events: Iterable[InputEvent], *, own_detections: bool, image_model: str | None
) -> Iterator[SourceEvent]:
    """Yield the same history with each stored frame in place of the events that were made of it.

    The events of a frame that has expired are kept. With `own_detections`, a frame keeps the detections that
    it came with. Labels keep their appearance only if it is by `image_model`, as a scope has one model.
    """
    ref, frame, expired = None, None, 0
    for event in events:
        if isinstance(event, LabelsSeen) and event.image_model not in (None, image_model):
            event = without_appearance(event)
        if not ((origin := event.origin) and origin.frame):
            yield event
            continue
        if origin.frame != ref:
            ref = origin.frame
            expired += (frame := stored_frame(log, ref)) is None
            if frame:
                detections = frame.detections if own_detections else None
                unnamed = replace(frame, detector=None, captioner=None, vocabulary=None, image_embedder=None)
                yield replace(unnamed, origin=origin, detections=detections)
        if frame is None:
            yield event
    if expired:
        logger.warning("%d frames have expired. What was made of them before is kept.", expired)
