"""The perceiver on Kafka: a Faust agent, stepped like any other worker.

Faust acknowledges a message whose handler raises, and its transactions do not cover what is sent. So the
agent acknowledges by hand, and only after the outputs are committed through Waylog's own log.
"""

import asyncio
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from waylog.models.outages import WaitAbandoned
from waylog.processors.counters import Counters
from waylog.processors.perceiver import BATCH_FRAMES, Perceiver
from waylog.topics.catalogue import Topic
from waylog.topics.kafka.faust_app import make_app
from waylog.topics.kafka.log import KafkaLog
from waylog.topics.log import CommitBatch, Interrupted, Record

STEP_SECONDS = 0.2
STOP_SECONDS = 6
GROUP_CHECK_SECONDS = 60
"""After a fatal group error Faust can stay alive outside the group. An empty group gives that away."""


class FaustPerceiver:
    """The worker that runs the perceiver on Kafka, as a Faust agent on an event loop of its own."""

    def __init__(self, log: KafkaLog, perceiver: Perceiver, counters: Counters, *, standby: bool) -> None:
        self._log, self._perceiver, self._counters, self._standby = log, perceiver, counters, standby
        self._folder, self._loop = tempfile.TemporaryDirectory(prefix="waylog-"), asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        self._app: Any = None
        self._starting: asyncio.Task[None] | None = None
        self._failure: BaseException | None = None
        self._finished_frames, self._group_checked_at = 0, time.monotonic()

    def step(self) -> int:
        """Run the event loop for `STEP_SECONDS`, and return how many frames were finished meanwhile."""
        if self._app is None and not (self._standby and self._log.has_members(self._perceiver.role)):
            self._start()
        self._loop.run_until_complete(asyncio.sleep(STEP_SECONDS))
        if self._failure:
            raise self._failure
        if self._starting:
            self._check_health(self._starting)
        finished, self._finished_frames = self._finished_frames, 0
        return finished

    def close(self) -> None:
        """Stop the Faust app, waiting at most `STOP_SECONDS`, and cancel whatever is left."""
        self._perceiver.interrupt()
        if self._app:
            stopping = self._loop.create_task(self._app.stop())
            self._loop.run_until_complete(asyncio.wait([stopping], timeout=STOP_SECONDS))
        for task in (remaining := asyncio.all_tasks(self._loop)):
            task.cancel()
        if remaining:
            self._loop.run_until_complete(asyncio.wait(remaining, timeout=1))
        self._loop.close()
        self._folder.cleanup()

    def _start(self) -> None:
        """Build the Faust app with its agent on `frames`, and schedule its start."""
        config = self._log.config
        self._app = app = make_app(config, self._perceiver.role, self._folder.name, backlog=2 * BATCH_FRAMES)
        frames = app.topic(
            f"{config.prefix}.{Topic.FRAMES}", key_serializer="raw", value_serializer="raw", allow_empty=True
        )
        app.agent(frames, name=self._perceiver.role)(self._agent)
        self._starting, self._group_checked_at = self._loop.create_task(app.start()), time.monotonic()

    async def _agent(self, stream: Any) -> None:
        """Perceive the stream's frames in batches, and acknowledge each batch once it is written."""
        async for events in stream.noack_take(BATCH_FRAMES, within=0.05):
            if self._failure:
                continue
            messages = [event.message for event in events]
            records = [Record.keyed(Topic.FRAMES, m.partition, m.offset, m.key, m.value) for m in messages]
            try:
                await asyncio.to_thread(self._perceive_batch, records)
            except (Exception, WaitAbandoned) as error:
                self._failure = error
            else:
                for event in events:
                    await stream.ack(event)
                self._finished_frames += len(events)

    def _perceive_batch(self, records: Sequence[Record]) -> None:
        """Perceive a batch of frames, and append the outputs to the log."""
        batch = CommitBatch(self._perceiver.process(records), {})
        with self._counters.count_commit(self._perceiver.role, [records], [batch]):
            self._log.append(batch.outputs)

    def _check_health(self, starting: "asyncio.Task[None]") -> None:
        """Raise `Interrupted` if Faust has stopped, or has dropped out of its consumer group."""
        cause = starting.exception() if starting.done() else None
        if cause or self._app.crashed or self._app.should_stop:
            reason = self._log.config.redacted(repr(cause or self._app.crash_reason))
            raise Interrupted(f"Faust stopped: {reason}")
        if time.monotonic() > self._group_checked_at + GROUP_CHECK_SECONDS:
            self._group_checked_at = time.monotonic()
            if not self._log.has_members(self._perceiver.role):
                raise Interrupted("Faust has dropped out of its group.")
