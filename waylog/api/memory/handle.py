"""What every part of the API stands on: one scope of one log, now or in the past."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache, partial
from typing import Self

from msgspec.structs import replace

from waylog.api import arguments
from waylog.api.wiring import Components, PathArgument, option_or_env
from waylog.connectors.feed import EventFeed
from waylog.errors import WaylogError
from waylog.models.embedding import DEFAULT_EMBEDDER, Embedder
from waylog.models.embedding_cache import CachingEmbedder
from waylog.projections.views import EventRefused, ScopeView
from waylog.queries.milvus import MilvusIndex
from waylog.replay.history import is_far_ahead, offset_before
from waylog.replay.purge import PurgeFilteredLog
from waylog.schemas.edits import EditOfObjects
from waylog.schemas.ledger import CLOCK_EVENTS, Entry, InputEvent
from waylog.schemas.times import TimeArgument, to_iso
from waylog.topics.catalogue import Topic

DEFAULT_LIMIT = 10
UNIX_TIMES = range(10**9, 10**10)


@contextmanager
def _translate_refusals() -> Iterator[None]:
    """What the fold would refuse of an event, said to a caller."""
    try:
        yield
    except EventRefused as refused:
        text = str(refused)
        raise WaylogError(f"{text[0].upper()}{text[1:]}.") from None


def _is_after(time: float, entry: Entry) -> bool:
    is_believable = not is_far_ahead(entry) or entry.received < time
    return isinstance(entry.event, CLOCK_EVENTS) and entry.event.time > time and is_believable


class Handle:
    def __init__(
        self,
        home: PathArgument | None = None,
        *,
        scope: str | None = None,
        kafka: str | None = None,
        topic_prefix: str | None = None,
        kafka_config: PathArgument | Mapping[str, str] | None = None,
        milvus: str | None = None,
        batch_size: int | None = None,
    ) -> None:
        self.scope = arguments.scope(option_or_env(scope, "SCOPE", "default"))
        self._parts = Components(home, kafka, topic_prefix, kafka_config, milvus, batch_size)
        self._log, self._replica = self._parts.log, self._parts.replica
        self._present_feed = self._parts.feed(self.scope)
        self._remembering = lru_cache(maxsize=1)(CachingEmbedder)
        self._as_of: int | None = None
        self._at: float | None = None

    def close(self) -> None:
        if not self._is_past:
            self._parts.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def at(self, time: TimeArgument) -> Self:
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
            moment = arguments.receipt_time(offset)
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
    def _feed(self) -> EventFeed:
        if self._is_past:
            raise WaylogError(
                "The past cannot be changed. Write through the memory that `at` or `as_of` was called on."
            )
        return self._present_feed

    @property
    def _milvus(self) -> MilvusIndex | None:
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
        with opened as view, _translate_refusals():
            yield view

    def _with_basis(self, command: InputEvent) -> InputEvent:
        """Add to an edit the sightings that its objects have now, which are what the person sees."""
        if not isinstance(command, EditOfObjects):
            return command
        with self._view() as view:
            return replace(command, basis=view.map.edit_basis(command.ids))

    def _readable(self, *scopes: str) -> PurgeFilteredLog:
        return PurgeFilteredLog(self._log, self._replica, self.scope, *scopes)

    def _embedder(self, view: ScopeView) -> Embedder:
        model = chosen.model if (chosen := view.embedder) else DEFAULT_EMBEDDER
        return self._remembering(self._parts.embedder(model))
