"""A consumer of output topics that delivers each record at least once, and keeps its offsets in the log."""

from collections import defaultdict, deque
from collections.abc import Sequence

from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Log, Record


class OutputListener:
    """A member of a consumer group that reads output topics, and commits only what is acknowledged.

    Records stay `pending` for their partition until they are acknowledged, or the partition is lost.
    """

    def __init__(self, log: Log, group: str, topics: Sequence[Topic], *, standby: bool) -> None:
        self.pending: defaultdict[int, deque[Record]] = defaultdict(deque)
        self._subscription = log.subscribe(group, topics, self.pending.clear, standby=standby)

    def poll(self) -> dict[int, list[Record]]:
        """Return the new records of each assigned partition, and add them to `pending`."""
        arrived = self._subscription.poll(1000)
        for partition, records in arrived.items():
            self.pending[partition] += records
        return arrived

    def acknowledge(self, partition: int, count: int) -> None:
        """Commit a partition's first `count` pending records as dealt with."""
        records = [self.pending[partition].popleft() for _ in range(count)]
        if offsets := {record.topic: record.offset + 1 for record in records}:
            self._subscription.commit({partition: CommitBatch([], offsets)})

    def close(self) -> None:
        self._subscription.close()
