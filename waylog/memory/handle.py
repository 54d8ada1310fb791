"""What every part of the API stands on: one scope of one log, now or in the past."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache, partial
from typing import Self

from msgspec.structs import replace

from waylog import arguments
from waylog.connectors.feed import Feed
from waylog.errors import WaylogError
from waylog.models.embedding import DEFAULT, Embedder
from waylog.models.remembering import Remembering
from waylog.projections.views import Refused, ScopeView
from waylog.recall.milvus import Milvus
from waylog.replay.history import is_far_ahead, offset_before
from waylog.replay.purging import Unpurged
from waylog.schemas.edits import EditOfObjects
from waylog.schemas.ledger import TIMED, Entry, Input
from waylog.schemas.times import When, to_iso
from waylog.topics.catalogue import Topic
from waylog.wiring import Parts, Pathlike, option

LIMIT = 10
UNIX_TIMES = range(10**9, 10**10)


@contextmanager
def _refusals() -> Iterator[None]:
    """What the fold would refuse of an event, said to a caller."""
    try:
        yield
    except Refused as refused:
        text = str(refused)
        raise WaylogError(f"{text[0].upper()}{text[1:]}.") from None


def _is_after(time: float, entry: Entry) -> bool:
    is_believable = not is_far_ahead(entry) or entry.received < time
    return isinstance(entry.event, TIMED) and entry.event.time > time and is_believable


class Handle:
    def __init__(
        self,
        home: Pathlike | None = None,
        *,
        scope: str | None = None,
        kafka: str | None = None,
        topic_prefix: str | None = None,
        kafka_config: Pathlike | Mapping[str, str] | None = None,
        milvus: str | None = None,
        batch_size: int | None = None,
    ) -> None:
        self.scope = arguments.scope(option(scope, "SCOPE", "default"))
        self._parts = Parts(home, kafka, topic_prefix, kafka_config, milvus, batch_size)
        self._log, self._replica = self._parts.log, self._parts.replica
        self._present_feed = self._parts.feed(self.scope)
        self._remembering = lru_cache(maxsize=1)(Remembering)
        self._as_of: int | None = None
        self._at: float | None = None

    def close(self) -> None:
        if not self._is_past:
            self._parts.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def at(self, time: When) -> Self:
        """For queries of the world as it was at a time, by all that is known."""
        past = copy.copy(self)
        past._at = arguments.time(time)
        return past

    def as_of(self, offset: int | str | datetime) -> Self:
        """For queries of what was believed after a ledger offset, or at a time of receipt."""
        past = copy.copy(self)
        if (digits := str(offset).strip()).isdecimal():
            past._as_of = min(int(digits.lstrip("0")[:20] or 0), 2**62)
            if past._as_of in UNIX_TIMES and past._as_of >= self._log.end(
                Topic.LEDGER, self._log.partition_of(self.scope)
            ):
                raise WaylogError(
                    f"The ledger has no offset {digits}. If that is a time, give it to --as-of "
                    f"as {to_iso(past._as_of)}, or use --at."
                )
        else:
            moment = arguments.receipt(offset)
            past._as_of = offset_before(self._readable(), self.scope, lambda entry: entry.received > moment)
        with self._replica.view(self.scope) as view:
            if (purged := view.last_full_purge) and 0 <= past._as_of < purged.offset:
                raise WaylogError(
                    f"The scope was purged at offset {purged.offset}, so nothing before that is known."
                )
        return past

    @property
    def _is_past(self) -> bool:
        return self._as_of is not None or self._at is not None

    @property
    def _feed(self) -> Feed:
        if self._is_past:
            raise WaylogError(
                "The past cannot be changed. Write through the memory that `at` or `as_of` was called on."
            )
        return self._present_feed

    @property
    def _milvus(self) -> Milvus | None:
        return None if self._is_past else self._parts.milvus

    @contextmanager
    def _view(self, *, for_tasks: bool = False) -> Iterator[ScopeView]:
        """Task state has no time but the ledger's, so at a time it is what was believed then."""
        offset, time = self._as_of, self._at
        if for_tasks and time is not None:
            then = offset_before(self._readable(), self.scope, partial(_is_after, time))
            offset, time = then if offset is None else min(offset, then), None
        if offset is None:
            opened = self._replica.view(self.scope, at=time)
        else:
            opened = self._replica.view_as_of(self.scope, offset, at=time)
        with opened as view, _refusals():
            yield view

    def _with_basis(self, command: Input) -> Input:
        """Add to an edit the sightings that its objects have now, which are what the person sees."""
        if not isinstance(command, EditOfObjects):
            return command
        with self._view() as view:
            return replace(command, basis=view.map.edit_basis(command.ids))

    def _readable(self, *scopes: str) -> Unpurged:
        return Unpurged(self._log, self._replica, self.scope, *scopes)

    def _embedder(self, view: ScopeView) -> Embedder:
        model = chosen.model if (chosen := view.embedder) else DEFAULT
        return self._remembering(self._parts.embedder(model))
