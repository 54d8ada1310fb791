"""A reader of output topics that passes each record at least once, and remembers its place in the log."""

from collections import defaultdict, deque
from collections.abc import Sequence

from waylog.topics.catalogue import Topic
from waylog.topics.log import CommitBatch, Log, Record


class OutputListener:
    """Records stay `pending` for their partition until they are acknowledged, or the partition is lost."""

    def __init__(self, log: Log, group: str, topics: Sequence[Topic], *, standby: bool) -> None:
        self.pending: defaultdict[int, deque[Record]] = defaultdict(deque)
        self._subscription = log.subscribe(group, topics, self.pending.clear, standby=standby)

    def poll(self) -> dict[int, list[Record]]:
        """What is new in each partition that this member has."""
        arrived = self._subscription.poll(1000)
        for partition, records in arrived.items():
            self.pending[partition] += records
        return arrived

    def acknowledge(self, partition: int, count: int) -> None:
        """The first `count` pending records have been dealt with."""
        done = [self.pending[partition].popleft() for _ in range(count)]
        if done:
            self._subscription.commit(
                {partition: CommitBatch([], {record.topic: record.offset + 1 for record in done})}
            )

    def close(self) -> None:
        self._subscription.close()
