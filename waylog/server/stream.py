"""Mutations, repairs and alerts as server-sent events.

Each reader pulls from the log at its own pace, so nothing is queued for a slow one and nobody waits for it.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from threading import Event

import msgspec
from fastapi.concurrency import run_in_threadpool

from waylog.api.viewer import StreamCursor, ViewerBackend
from waylog.errors import WaylogError

POLL_SECONDS = 0.1
SETTLE_SECONDS = 1
"""On Kafka a commit's offsets can show a moment before its records do."""
KEEPALIVE_SECONDS = 10

logger = logging.getLogger(__name__)


async def events(
    backend: ViewerBackend, cursor: StreamCursor, stopping: Event, *, follow: bool
) -> AsyncIterator[bytes]:
    """Yield the outputs after a cursor, and with `follow` those still to come.

    The event `folded` says that the reader is up to date. It also keeps a quiet connection open.
    """
    reported, reported_at = None, time.monotonic()
    try:
        while not stopping.is_set():
            folded, silence = await run_in_threadpool(backend.folded_offset), time.monotonic() - reported_at
            is_due = folded != reported or silence > KEEPALIVE_SECONDS
            while (is_due or silence < SETTLE_SECONDS) and (
                steps := await run_in_threadpool(backend.outputs_after, cursor)
            ):
                cursor, _ = steps[-1]
                yield b"".join(
                    _event(record.topic.removesuffix("s"), after, record) for after, record in steps if record
                )
            if is_due:
                yield _event("folded", cursor, {"ledger": folded})
                reported, reported_at = folded, time.monotonic()
            if not follow:
                return
            await asyncio.sleep(POLL_SECONDS)
    except WaylogError as error:
        logger.warning("A stream was ended, for its reader to resume. %(cause)s", {"cause": str(error)})


def _event(name: str, cursor: StreamCursor, data: object) -> bytes:
    """Encode one server-sent event, with the cursor as its id."""
    return b"event: %s\nid: %s\ndata: %s\n\n" % (name.encode(), cursor.id.encode(), msgspec.json.encode(data))
