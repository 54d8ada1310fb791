"""Keeps Milvus filled, beside the projector and never in its way."""

import logging
import time

from waylog.processors.listener import OutputListener
from waylog.queries.milvus import MilvusIndex, MilvusUnavailable
from waylog.replay.replica import Replica
from waylog.schemas.codec import codec
from waylog.schemas.records import CaptionChanged
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log

ROUND_SECONDS = 1.0
MAX_PENDING = 50_000

logger = logging.getLogger(__name__)


class MilvusIndexer:
    """Mutations only say which scopes have new captions. The captions come from the fold of the ledger."""

    def __init__(self, log: Log, replica: Replica, milvus: MilvusIndex) -> None:
        self._replica, self._milvus = replica, milvus
        self._listener = OutputListener(log, "indexer", [Topic.MUTATIONS], standby=False)
        self._next_round, self._is_down = 0.0, False

    def step(self) -> int:
        is_full = sum(map(len, self._listener.pending.values())) > MAX_PENDING
        arrived = 0 if is_full else sum(map(len, self._listener.poll().values()))
        if time.monotonic() >= self._next_round or (is_full and not self._is_down):
            try:
                self._fill()
                self._is_down = False
            except MilvusUnavailable as error:
                if not self._is_down:
                    logger.warning("%s It will be filled when it is back.", error)
                self._is_down = True
            self._next_round = time.monotonic() + ROUND_SECONDS
        return arrived

    def close(self) -> None:
        self._listener.close()

    def _fill(self) -> None:
        for partition, records in self._listener.pending.items():
            for scope in {record.scope for record in records if codec.has_type(record.value, CaptionChanged)}:
                with self._replica.view(scope) as projection:
                    self._milvus.catch_up(scope, projection)
            self._listener.acknowledge(partition, len(records))
