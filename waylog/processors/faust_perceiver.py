"""The perceiver on Kafka: a Faust agent, stepped like any other worker.

Faust acknowledges a message whose handler raises, and its transactions do not cover what is sent. So the
agent acknowledges by hand, and only after the outputs are committed through Waylog's own log.
"""

import asyncio
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from waylog.processors.counters import Counters
from waylog.processors.perceiver import BATCH, Perceiver
from waylog.topics.catalogue import Topic
from waylog.topics.kafka.faust_app import make_app
from waylog.topics.kafka.log import KafkaLog
from waylog.topics.log import CommitBatch, Interrupted, Record

STEP_SECONDS = 0.2
STOP_SECONDS = 6
GROUP_CHECK_SECONDS = 60
"""After a fatal group error Faust can stay alive outside the group. An empty group gives that away."""


class FaustPerceiver:
    def __init__(self, log: KafkaLog, perceiver: Perceiver, tally: Counters, *, standby: bool) -> None:
        self._log, self._perceiver, self._tally, self._standby = log, perceiver, tally, standby
        self._folder, self._loop = tempfile.TemporaryDirectory(prefix="waylog-"), asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        self._app: Any = None
        self._starting: asyncio.Task[None] | None = None
        self._failure: BaseException | None = None
        self._done, self._checked = 0, time.monotonic()

    def step(self) -> int:
        if self._app is None and not (self._standby and self._log.has_members(self._perceiver.role)):
            self._start()
        self._loop.run_until_complete(asyncio.sleep(STEP_SECONDS))
        if self._failure:
            raise self._failure
        if self._starting:
            self._check_health(self._starting)
        done, self._done = self._done, 0
        return done

    def close(self) -> None:
        if self._app:
            self._loop.run_until_complete(
                asyncio.wait([self._loop.create_task(self._app.stop())], timeout=STOP_SECONDS)
            )
        for task in (remaining := asyncio.all_tasks(self._loop)):
            task.cancel()
        if remaining:
            self._loop.run_until_complete(asyncio.wait(remaining, timeout=1))
        self._loop.close()
        self._folder.cleanup()

    def _start(self) -> None:
        config = self._log.config
        self._app = app = make_app(config, self._perceiver.role, self._folder.name, backlog=2 * BATCH)
        frames = app.topic(
            f"{config.prefix}.{Topic.FRAMES}", key_serializer="raw", value_serializer="raw", allow_empty=True
        )
        app.agent(frames, name=self._perceiver.role)(self._agent)
        self._starting, self._checked = self._loop.create_task(app.start()), time.monotonic()

    async def _agent(self, stream: Any) -> None:
        async for events in stream.noack_take(BATCH, within=0.05):
            if self._failure:
                continue
            messages = [event.message for event in events]
            records = [Record.keyed(Topic.FRAMES, m.partition, m.offset, m.key, m.value) for m in messages]
            try:
                await asyncio.to_thread(self._handle, records)
            except Exception as error:
                self._failure = error
            else:
                for event in events:
                    await stream.ack(event)
                self._done += len(events)

    def _handle(self, records: Sequence[Record]) -> None:
        work = CommitBatch(self._perceiver.process(records), {})
        with self._tally.commit(self._perceiver.role, [records], [work]):
            self._log.append(work.outputs)

    def _check_health(self, starting: "asyncio.Task[None]") -> None:
        cause = starting.exception() if starting.done() else None
        if cause or self._app.crashed or self._app.should_stop:
            raise Interrupted(
                f"Faust stopped: {self._log.config.redacted(repr(cause or self._app.crash_reason))}"
            )
        if time.monotonic() > self._checked + GROUP_CHECK_SECONDS:
            self._checked = time.monotonic()
            if not self._log.has_members(self._perceiver.role):
                raise Interrupted("Faust has dropped out of its group.")
