"""What the viewer's crops, search box and list of changes need beyond the Python API."""

import math
from collections import Counter
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict

from waylog.api import arguments, pictures
from waylog.api.viewer import ViewerBackend
from waylog.errors import NotFoundError
from waylog.projections.views import ScopeView
from waylog.queries.change_frames import Shot, position_of, shots_of
from waylog.queries.object_history import MapChange, changes_among
from waylog.queries.questions.form import is_question
from waylog.queries.questions.vocabulary import Vocabulary
from waylog.queries.text_match import validate_query
from waylog.queries.visibility import Visibility
from waylog.replay.audit import audit
from waylog.topics.catalogue import Topic

THUMBNAIL_PIXELS = 320


class PictureViews:
    """The reads of one memory that only the viewer makes."""

    def __init__(self, backend: ViewerBackend) -> None:
        self._handle, self._chart = backend.memory._handle, backend.chart

    def thumbnail(self, id: str, at: str | None) -> bytes | None:
        """Return a small JPEG of an object's best crop up to a time, or None if it has none."""
        with suppress(NotFoundError):
            return pictures.best_crop(self._handle, id, arguments.time_range(None, at)[1], THUMBNAIL_PIXELS)
        return None

    def is_question(self, text: str) -> bool:
        """Return whether a text is put as a question, and not as a name."""
        with self._handle.view() as view:
            return is_question(validate_query(text), Vocabulary(view, is_word=lambda word: True))

    def changes(
        self, since: str, at: str | None, kind: str | None, page: slice, *, all: bool
    ) -> dict[str, Any]:
        """Return the number of changes of each kind, and a page of them, newest first, with their frames."""
        first, handle = (
            arguments.time(since),
            self._handle if at is None else self._handle.at(arguments.time(at)),
        )
        numbers = self._chart(None, cached=False).objects.unsettled_at(first)
        with handle.view() as view:
            count = view.map.node_count()  # The scope may have been purged meanwhile.
            nodes = (view.map.node(number) for number in numbers if number < count)
            changes = changes_among(
                view.map, filter(Visibility(view.map, all=all).shows, nodes), first, math.inf
            )
            listed = [change for change in reversed(changes) if kind in (None, change.change)][page]
            described = [_with_shots(view, change) for change in listed]
        for change in described:
            change |= {side: self._with_frame(change[side]) for side in ("before", "after")}
        return {"counts": Counter(change.change for change in changes), "changes": described}

    def _with_frame(self, shot: Shot | None) -> dict[str, Any] | None:
        """Return a shot with whether its frame is stored or has expired, or None in that if it had none."""
        if shot is None:
            return None
        try:
            frame = audit(self._handle.visible_log(), self._handle.scope, Topic.LEDGER, shot.offset).frame
        except NotFoundError:
            frame = "expired"
        return {**asdict(shot), "frame": frame}


def _with_shots(view: ScopeView, change: MapChange) -> dict[str, Any]:
    before, after = shots_of(view, change)
    state = Visibility(view.map).state(view.map.named(change.object.id))
    return {
        **asdict(change),
        "object": state,
        "position": position_of(view, change),
        "before": before,
        "after": after,
    }
