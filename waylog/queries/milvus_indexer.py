"""The worker that keeps Milvus filled, beside the projector and never in its way."""

import logging
import time

from waylog.processors.listener import OutputListener
from waylog.queries.milvus import MilvusIndex, MilvusUnavailable
from waylog.replay.replica import Replica
from waylog.schemas.codec import codec
from waylog.schemas.records import CaptionChanged
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log

FILL_INTERVAL_SECONDS = 1.0
MAX_PENDING_RECORDS = 50_000

logger = logging.getLogger(__name__)


class MilvusIndexer:
    """A worker that adds new captions to Milvus as the projector announces them.

    Mutations only say which scopes have new captions. The captions come from the fold of the ledger.
    """

    def __init__(self, log: Log, replica: Replica, milvus: MilvusIndex) -> None:
        self._replica, self._milvus = replica, milvus
        self._listener = OutputListener(log, "indexer", [Topic.MUTATIONS], standby=False)
        self._next_fill, self._is_down = 0.0, False

    def step(self) -> int:
        """Poll for mutations, fill Milvus if that is due, and return how many records arrived."""
        is_full = sum(map(len, self._listener.pending.values())) > MAX_PENDING_RECORDS
        arrived = 0 if is_full else sum(map(len, self._listener.poll().values()))
        if time.monotonic() >= self._next_fill or (is_full and not self._is_down):
            try:
                self._fill()
                self._is_down = False
            except MilvusUnavailable as error:
                if not self._is_down:
                    logger.warning("%s It will be filled when it is back.", error)
                self._is_down = True
            self._next_fill = time.monotonic() + FILL_INTERVAL_SECONDS
        return arrived

    def close(self) -> None:
        self._listener.close()

    def _fill(self) -> None:
        """Bring Milvus up to date for each scope with pending caption mutations, and acknowledge them."""
        for partition, records in self._listener.pending.items():
            for scope in {record.scope for record in records if codec.has_type(record.value, CaptionChanged)}:
                with self._replica.view(scope) as view:
                    self._milvus.catch_up(scope, view)
            self._listener.acknowledge(partition, len(records))
