"""The caption index: every caption, at the pose from which it was seen, in order of time."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from waylog.projections.store.tables import TableStore
from waylog.projections.store.text_index import TextIndex, TimedText
from waylog.schemas.events import SceneCaptioned
from waylog.schemas.identity import short_hash
from waylog.schemas.records import Caption, Position


class StoredCaption(NamedTuple):
    caption: Caption
    offset: int


class CaptionIndex:
    def __init__(self, store: TableStore, scope: str) -> None:
        self._captions = store.archive(scope, "captions", StoredCaption)
        self._keys = store.archive(scope, "captions by number", list[str | float])
        self._histories = store.archive(scope, "caption histories", str)
        self.texts = TextIndex(store, scope, "caption", self._timed)
        self.horizon = math.inf
        """A reader may set it, to leave out what is later."""

    def __len__(self) -> int:
        return len(self.texts) if self.horizon == math.inf else sum(1 for _ in self.rows(None, None))

    def add(self, event: SceneCaptioned, position: Position, yaw: float, offset: int) -> Caption:
        caption = Caption(event.text, event.time, event.robot, position, yaw)
        self._captions.put((event.time, *event.key), StoredCaption(caption, offset))
        self._keys.put((len(self),), [event.time, *event.key])
        self._chain(len(self), caption)
        self.texts.grow()
        return caption

    def correct(
        self, robot: str, moves: Callable[[float], bool], moved: Callable[[Caption], Caption]
    ) -> Iterator[tuple[Caption, Caption]]:
        """Move a robot's captions of the times that a correction `moves`. Yields each before and after."""
        has_moved = False
        for number, key in enumerate(map(tuple, list(self._keys.scan()))):
            if key[2] == robot and moves(float(key[0])):
                before, offset = self._captions[key]
                self._captions.put(key, StoredCaption(after := moved(before), offset))
                has_moved = True
                yield before, after
            if has_moved:
                self._chain(number, self.numbered(number))

    def numbered(self, number: int) -> Caption:
        """Captions are numbered from 0 as they are added, so that another index can tell which it lacks."""
        return self._captions[tuple(self._keys[number,])].caption

    def history(self, number: int) -> str:
        """A hash of every caption up to this one, so that another index can tell that it has the same."""
        return self._histories[number,]

    def between(self, since: float | None, until: float | None) -> Iterator[Caption]:
        return (row.caption for row in self.rows(since, until))

    def rows(
        self, since: float | None, until: float | None, *, backwards: bool = False
    ) -> Iterator[StoredCaption]:
        last = self.horizon if until is None else min(until, self.horizon)
        return self._captions.scan(() if since is None else (since,), (last,), reverse=backwards)

    def contents(self) -> Iterator[object]:
        return self.between(None, None)

    def _timed(self, number: int) -> TimedText:
        caption = self.numbered(number)
        return TimedText(caption.text, caption.time)

    def _chain(self, number: int, caption: Caption) -> None:
        self._histories.put((number,), short_hash(self._histories.get(number - 1), caption))
