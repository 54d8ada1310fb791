"""The purge of a scope or of its frames, which is the one way to take from the log."""

import logging
import time
import uuid

from waylog.api.handle import ScopeHandle
from waylog.api.results import PurgeResult
from waylog.errors import NotFoundError, RefusedError, UnavailableError, WaylogError
from waylog.queries.milvus import MilvusUnavailable
from waylog.replay.purge import drop_frames, end_offsets, erase_purged, frame_offsets
from waylog.schemas.edits import Purge
from waylog.schemas.fields import MAX_TIME
from waylog.topics.catalogue import Topic
from waylog.topics.sqlite import SqliteLog

logger = logging.getLogger(__name__)


def purge_scope(handle: ScopeHandle, frame_times: tuple[float, float] | None) -> PurgeResult:
    """Purge the frames of a time range, or with None the whole scope. Only SQLite's records are erased."""
    scope, milvus, is_whole = handle.scope, handle.components.milvus, frame_times is None
    span = [min(max(edge, -MAX_TIME), MAX_TIME) for edge in frame_times] if frame_times else None
    feed = handle.feed  # A handle of the past refuses here, before anything is lost.
    if span and isinstance(handle.log, SqliteLog):
        # Frames go before the purge is recorded, as on a full disk nothing can be recorded until they have.
        removed = drop_frames(handle.log, scope, span)
    else:
        removed = len(frame_offsets(handle.visible_log(), scope, span))
    if not removed and not any(next(handle.visible_log().read_scope(topic, scope), None) for topic in Topic):
        raise NotFoundError(f"Scope {scope!r} is empty, so there is nothing to purge.")
    with handle.view() as view:
        if is_whole and (task := view.tasks.open_live_task()):
            raise RefusedError(f"The live task {task.name!r} is open. Cancel it, and then purge.")
    if milvus and is_whole:
        try:
            milvus.forget(scope)
        except MilvusUnavailable as error:
            raise UnavailableError(f"{error} Nothing was purged.") from None
    feed.command(Purge(end_offsets(handle.log, scope), span, time=time.time(), id=uuid.uuid4().hex))
    if not isinstance(handle.log, SqliteLog):
        return PurgeResult(removed, erased=False)
    erase_purged(handle.log, handle.visible_log(), scope, Topic if is_whole else [Topic.FRAMES])
    if is_whole:
        try:
            handle.replica.rebuild(scope)
        except WaylogError as error:
            logger.warning(
                "The log is purged, but the projections' files may still hold the scope. %s", error
            )
    return PurgeResult(removed, erased=True)
