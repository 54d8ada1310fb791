"""The caption index: every caption, at the pose from which it was seen, in order of time."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from waylog.projections.store.tables import Key, TableStore
from waylog.projections.store.text_index import TextIndex, TimedText
from waylog.schemas.events import SceneCaptioned
from waylog.schemas.identity import short_hash
from waylog.schemas.records import Caption, Position


class StoredCaption(NamedTuple):
    """A caption, with the ledger offset that brought it."""

    caption: Caption
    offset: int


class CaptionIndex:
    """The captions of one scope, by time, by number and by meaning."""

    def __init__(self, store: TableStore, scope: str, horizon: float = math.inf) -> None:
        self._captions = store.archive(scope, "captions", StoredCaption)
        self._checksum = store.checksum(scope, "captions", lambda row: row.caption)
        self._keys = store.archive(scope, "captions by number", list[str | float])
        self._histories = store.archive(scope, "caption histories", str)
        self.texts = TextIndex(store, scope, "caption", self._timed_text)
        self.horizon = horizon
        """An index of the past leaves out what is later."""

    def __len__(self) -> int:
        return len(self.texts) - sum(1 for _ in self._hidden())

    def add(self, event: SceneCaptioned, position: Position, yaw: float, offset: int) -> Caption:
        """Store a caption at the pose from which it was seen, and return it."""
        caption = Caption(event.text, event.time, event.robot, position, yaw)
        self._captions.put((event.time, *event.key), StoredCaption(caption, offset))
        self._keys.put((len(self),), [event.time, *event.key])
        self._store_history_hash(len(self), caption)
        self.texts.grow()
        return caption

    def correct(
        self,
        robot: str,
        span: tuple[float, float],
        is_moved: Callable[[float], bool],
        corrected: Callable[[Caption], Caption],
    ) -> Iterator[tuple[Caption, Caption]]:
        """Move a robot's captions by a trajectory correction, and yield each as it was before and after.

        `is_moved` says which times of the `span` it affects, and `corrected` gives a caption's new pose.
        """
        to_find = sum(caption.robot == robot and is_moved(caption.time) for caption in self.between(*span))
        first, keys = len(self), list[Key]()
        while to_find:
            keys.append(key := tuple(self._keys[(first := first - 1),]))
            to_find -= key[2] == robot and is_moved(float(key[0]))
        for number, key in enumerate(reversed(keys), first):
            if key[2] == robot and is_moved(float(key[0])):
                before, offset = self._captions[key]
                self._captions.put(key, StoredCaption(after := corrected(before), offset))
                yield before, after
            self._store_history_hash(number, self.by_number(number))

    def by_number(self, number: int) -> Caption:
        """Return the caption with this number.

        Captions are numbered from 0 as they are added, so that another index can tell which it lacks.
        """
        return self._captions[tuple(self._keys[number,])].caption

    def history_hash(self, number: int) -> str:
        """Return a hash of every caption up to this one, by which another index can tell it has the same."""
        return self._histories[number,]

    def between(self, since: float | None, until: float | None) -> Iterator[Caption]:
        """Yield the captions in a time range, oldest first. None leaves that end open."""
        return (row.caption for row in self.rows(since, until))

    def rows(
        self, since: float | None, until: float | None, *, backwards: bool = False
    ) -> Iterator[StoredCaption]:
        """Yield the captions in a time range with their offsets, up to the horizon."""
        last = self.horizon if until is None else min(until, self.horizon)
        return self._captions.scan(() if since is None else (since,), (last,), reverse=backwards)

    def contents(self) -> Iterator[object]:
        """Yield every caption, for the full hash."""
        return self.between(None, None)

    def checksum(self) -> bytes:
        """Return the checksum of the captions up to the horizon."""
        return self._checksum(self._hidden())

    def _hidden(self) -> Iterable[StoredCaption]:
        """Return the captions beyond the horizon."""
        later = math.nextafter(self.horizon, math.inf)
        return () if later == math.inf else self._captions.scan((later,), ())

    def _timed_text(self, number: int) -> TimedText:
        """Return the text and time of the caption with this number, for the text index."""
        caption = self.by_number(number)
        return TimedText(caption.text, caption.time)

    def _store_history_hash(self, number: int, caption: Caption) -> None:
        """Store the hash of this caption together with the hash of all before it."""
        self._histories.put((number,), short_hash(self._histories.get(number - 1), caption))
