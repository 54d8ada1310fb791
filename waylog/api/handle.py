"""The handle through which every part of the API reads and writes one scope, in the present or the past."""

import copy
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, cast

from msgspec.structs import replace
from typing_extensions import Self

from waylog.api import arguments
from waylog.api.results import Status
from waylog.api.wiring import Components
from waylog.connectors.feed import EventFeed
from waylog.connectors.sources import LiveSource
from waylog.errors import NotFoundError, RefusedError
from waylog.models.embedding import DEFAULT_EMBEDDER, Embedder
from waylog.models.embedding_cache import CachingEmbedder
from waylog.processors.rebuild_progress import Rebuilding, RebuildProgress
from waylog.projections.views import EventRefused, ScopeView, TimeMark, UnknownName, is_after
from waylog.queries.captions import CaptionSearch
from waylog.queries.find import ObjectFinder
from waylog.queries.object_ids import full_id
from waylog.queries.visibility import shown_counts
from waylog.replay.history import offset_before
from waylog.replay.purge import PurgeFilteredLog
from waylog.schemas.edits import EditOfObjects
from waylog.schemas.ledger import Entry, InputEvent
from waylog.schemas.times import to_iso
from waylog.topics.catalogue import Topic

UNIX_TIMES = range(10**9, 10**10)
"""The numbers that are more likely a time than a ledger offset."""
STATUS_PATIENCE_SECONDS = 0.4

logger = logging.getLogger(__name__)


class ScopeHandle:
    """One scope of an open log, with the time or ledger offset at which it is read."""

    def __init__(self, components: Components, scope: str) -> None:
        self.components, self.scope = components, scope
        self.log, self.replica, self.config = components.log, components.replica, components.config
        self.time: float | None = None
        self.offset: int | None = None
        self._feed = components.feed(scope)
        self._caching_embedder = lru_cache(maxsize=1)(CachingEmbedder)

    def of_scope(self, scope: str) -> Self:
        """Return a handle of another scope, which is read at the same time or offset."""
        other = type(self)(self.components, scope)
        other.time, other.offset = self.time, self.offset
        return other

    def at(self, time: float) -> Self:
        """Return a handle that reads the world as it was at a time."""
        past = copy.copy(self)
        past.time = time
        return past

    def as_of(self, offset: int | str | datetime) -> Self:
        """Return a handle that reads what was believed after a ledger offset, or at a time of receipt."""
        past = copy.copy(self)
        if (digits := str(offset).strip()).isdecimal():
            past.offset = min(int(digits.lstrip("0")[:20] or 0), 2**62)
            if past.offset in UNIX_TIMES and past.offset >= self.log.end(Topic.LEDGER, self.partition):
                raise NotFoundError(
                    f"The ledger has no offset {digits}. If that is a time, give it to --as-of "
                    f"as {to_iso(past.offset)}, or use --at."
                )
        else:
            received = arguments.receipt_time(offset)
            past.offset = self._offset_before(
                lambda entry: entry.received > received, lambda mark: mark.received > received
            )
        with self.replica.view(self.scope) as view:
            if (purge := view.last_full_purge) and 0 <= past.offset < purge.offset:
                raise NotFoundError(
                    f"The scope was purged at offset {purge.offset}, so nothing before that is known."
                )
        return past

    @property
    def partition(self) -> int:
        return self.log.partition_of(self.scope)

    @property
    def is_past(self) -> bool:
        return self.offset is not None or self.time is not None

    @property
    def feed(self) -> EventFeed:
        """The writer of the scope's events. A handle of the past refuses to give it."""
        if self.is_past:
            raise RefusedError(
                "The past cannot be changed. Write through the memory that `at` or `as_of` was called on."
            )
        return self._feed

    def check_present(self, purpose: str) -> None:
        """Refuse work that a handle of the past cannot do. `purpose` is the verb for the message."""
        if self.is_past:
            raise RefusedError(
                f"`at` and `as_of` are for queries. To {purpose}, use the memory that they were called on."
            )

    @contextmanager
    def view(self, *, for_tasks: bool = False) -> Iterator[ScopeView]:
        """Open a read-only view of the scope, and turn the fold's refusals into the API's errors.

        Task state has no time but the ledger's, so `for_tasks` reads a time as what was believed then.
        """
        offset, time = self.offset, self.time
        if for_tasks and time is not None:
            then = self._offset_before(partial(is_after, time), partial(TimeMark.may_be_after, time=time))
            offset, time = then if offset is None else min(offset, then), None
        if offset is None:
            opened = self.replica.view(self.scope, at=time)
        else:
            opened = self.replica.view_as_of(self.scope, offset, at=time)
        with opened as view, _refusals_as_errors():
            if time is not None:
                warn_if_thinned(
                    view, time, "counts and last sightings at that time may be too low or too early"
                )
            yield view

    @contextmanager
    def view_after(self, event: InputEvent) -> Iterator[ScopeView]:
        """Open a view of the scope as it would be after a live event, which is not written."""
        [live] = LiveSource().numbered([event])
        with _refusals_as_errors(), self.replica.view_after(self.scope, cast(InputEvent, live)) as view:
            yield view

    def visible_log(self, *other_scopes: str) -> PurgeFilteredLog:
        """Return the log without the records that were purged from this scope, or from the others named."""
        return PurgeFilteredLog(self.log, self.replica, self.scope, *other_scopes)

    def command(self, type: str, /, **fields: Any) -> InputEvent:
        """Append an operator's command, wait until it is folded, and return it.

        An edit is logged with its objects' full ids, and with the sightings that the person sees.
        """
        feed, command = self.feed, arguments.command(type, **fields)
        if isinstance(command, EditOfObjects):
            with self.view() as view:
                command = command.with_object_ids(partial(full_id, view.map))
                command = replace(command, basis=view.map.edit_basis(command.ids))
        feed.command(command)
        return command

    def status(self, scope: str) -> Status:
        """Return the status of this scope, or of another one in the same log."""
        with self.view() if scope == self.scope else self.replica.view(scope) as view:
            return _status(view)

    def status_at_once(self) -> tuple[Status, RebuildProgress | None]:
        """Return the scope's status. During another's rebuild it is of what is folded, with the progress."""
        try:
            with self.replica.view(self.scope, patience=STATUS_PATIENCE_SECONDS) as view:
                present = None if self.is_past else _status(view)
        except Rebuilding as rebuilding:
            with self.replica.view_so_far(self.scope) as view:
                return _status(view), rebuilding.progress
        return present or self.status(self.scope), None

    def compact_if_thinned(self, *, in_full: bool = False) -> None:
        """Give back the room of the sightings that have expired, if the scope has an age for them."""
        with self.view() as view:
            is_thinned = (
                "sightings" in view.retention.ages() and view.retention.old_until("sightings") is not None
            )
        if is_thinned:
            self.replica.compact(self.scope, in_full=in_full)

    def embedder(self, view: ScopeView) -> Embedder:
        """Return the scope's sentence model, behind a cache of the texts that it has embedded."""
        return self._caching_embedder(self.components.embedder(embedder_name(view)))

    def finder(self, view: ScopeView) -> ObjectFinder:
        """Return the search of the scope's objects, by label and by appearance."""
        return ObjectFinder(view, self.partition, self.embedder(view), self.components.image_embedder)

    def caption_search(self, view: ScopeView) -> CaptionSearch:
        """Return a search of the scope's captions. It uses Milvus only for the present."""
        return CaptionSearch(
            self.scope, self.embedder(view), None if self.is_past else self.components.milvus
        )

    def _offset_before(
        self, is_past: Callable[[Entry], bool], may_be_past: Callable[[TimeMark], bool]
    ) -> int:
        """Return the offset of the scope's last ledger record before the first that `is_past`, or else -1."""
        with self.replica.view(self.scope) as view:
            start = view.last_offset_before(may_be_past)
        return offset_before(self.visible_log(), self.scope, is_past, start)


@contextmanager
def _refusals_as_errors() -> Iterator[None]:
    try:
        yield
    except EventRefused as refused:
        kind, text = NotFoundError if isinstance(refused, UnknownName) else RefusedError, str(refused)
        raise kind(f"{text[0].upper()}{text[1:]}.") from None


def warn_if_thinned(view: ScopeView, since: float, consequence: str) -> None:
    """Log a warning if retention has dropped sightings from a time or later."""
    if (until := view.retention.old_until("sightings")) is not None and since <= until:
        logger.warning("Routine sightings up to %s have expired, so %s.", to_iso(until), consequence)


def _status(view: ScopeView) -> Status:
    """Return the counts and the digest of a view."""
    frame = view.map.coordinate_frame()
    return Status(**shown_counts(view), digest=view.digest(), frame=frame.name if frame else None)


def embedder_name(view: ScopeView) -> str:
    """Return the name of the sentence model that a scope uses."""
    return view.embedder.model if view.embedder else DEFAULT_EMBEDDER
