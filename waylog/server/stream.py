"""Mutations and repairs as server-sent events.

Each reader pulls from the log at its own pace, so nothing is queued for a slow one and nobody waits for it.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from threading import Event

import msgspec
from fastapi.concurrency import run_in_threadpool

from waylog.memory.viewing import Cursor, Viewing

POLL_SECONDS = 0.1
QUIET_SECONDS = 10


async def events(viewing: Viewing, cursor: Cursor, stopping: Event, *, follow: bool) -> AsyncIterator[bytes]:
    """`folded` says that the reader is up to date. It also keeps a quiet connection open."""
    reported, spoke = None, time.monotonic()
    while not stopping.is_set():
        folded = await run_in_threadpool(viewing.folded)
        if folded != reported or time.monotonic() > spoke + QUIET_SECONDS:
            while not stopping.is_set() and (records := await run_in_threadpool(viewing.following, cursor)):
                chunk = b""
                for record in records:
                    cursor = cursor._replace(**{record.topic: record.offset + 1})
                    chunk += _event(record.topic.removesuffix("s"), cursor, record)
                yield chunk
            yield _event("folded", cursor, {"ledger": folded})
            reported, spoke = folded, time.monotonic()
        if not follow:
            return
        await asyncio.sleep(POLL_SECONDS)


def _event(name: str, cursor: Cursor, data: object) -> bytes:
    return b"event: %s\nid: %d-%d\ndata: %s\n\n" % (name.encode(), *cursor, msgspec.json.encode(data))
