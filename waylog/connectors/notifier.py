"""The worker that hands the records of an output topic to a receiver that may be down."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable

from waylog.processors.listener import OutputListener
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log, Record

RETRY_SECONDS = 2.0
COMMIT_SECONDS = 0.5
"""A backlog is acknowledged this often, so that a slow receiver delays neither a poll nor a stop."""

logger = logging.getLogger(__name__)


class Unreachable(Exception):
    """The error for a receiver that did not take what it was sent, and is to be tried again."""


class Notifier(ABC):
    """A worker that delivers a topic's records in order, each at least once. One in a group is active."""

    outage_message: str
    """What is logged, once, when the receiver stops taking records."""

    def __init__(self, log: Log, group: str, topic: Topic) -> None:
        self._listener = OutputListener(log, group, [topic], standby=True)
        self._retry_at = 0.0

    @abstractmethod
    def deliver(self, record: Record) -> None:
        """Hand a record over if it is for the receiver. Raise `Unreachable` to be given it again."""

    def step(self) -> int:
        """Deliver the pending records in order, and return how many were dealt with."""
        self._listener.poll()
        handled = 0
        for partition, records in self._listener.pending.items():
            if records and time.monotonic() >= self._retry_at:
                count = self._deliver_some(records)
                self._listener.acknowledge(partition, count)
                handled += count
        return handled

    def close(self) -> None:
        self._listener.close()

    def _deliver_some(self, records: Iterable[Record]) -> int:
        """Deliver records until one fails or it is time to commit, and return how many were dealt with."""
        count, commit_at = 0, time.monotonic() + COMMIT_SECONDS
        try:
            for record in records:
                self.deliver(record)
                count, self._retry_at = count + 1, 0.0
                if time.monotonic() >= commit_at:
                    break
        except Unreachable as error:
            if not self._retry_at:
                logger.warning("%s %s", self.outage_message, error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
        return count
