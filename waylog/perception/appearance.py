"""Adds appearance to a frame's labels: it embeds the detections and regions that the budget chooses."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from waylog.models.image_embedding import ImageEmbedder
from waylog.perception.budget import MAX_REGION_METRES, KnownFootprints, choose_crops
from waylog.perception.crops import crop
from waylog.perception.decoded_frame import DecodedFrame
from waylog.projections.views import Footprint, ScopeView
from waylog.schemas.events import Appearance, LabelsSeen, Origin

OpenView = Callable[[str], AbstractContextManager[ScopeView]]
"""A function that opens a view of the scope with a name."""

MAX_UNFOLDED_FRAMES = 1000

logger = logging.getLogger(__name__)


class UnfoldedFrame(NamedTuple):
    """A frame whose crops are on their way to the map."""

    origin: Origin | None
    robot: str
    time: float
    footprints: list[Footprint]

    def is_past(self, view: ScopeView) -> bool:
        """Return whether the fold has read the frame and does not hold it for a pose, as after a reject."""
        if not self.origin or self.origin.number is None:
            return False
        is_read = view.progress(self.origin.source).next_number > self.origin.number
        return is_read and not view.poses.waiting_between(self.robot, self.time, self.time)


class CropEmbedder:
    """The step of a perceiver that embeds crops.

    It learns from the map what has been embedded, so a restart or another robot pays for nothing again. For
    itself it remembers only the frames that the map has yet to take in or reject.
    """

    def __init__(self, open_view: OpenView) -> None:
        self._open_view, self._warn_once = open_view, cache(logger.warning)
        self._unfolded: defaultdict[str, dict[tuple[str, str, str], UnfoldedFrame]] = defaultdict(dict)
        """Those frames, by scope and by the key of their event, oldest first."""

    def __call__(
        self, scope: str, frame: DecodedFrame, event: LabelsSeen, model: ImageEmbedder
    ) -> LabelsSeen:
        """Return the event with the appearances and regions that are worth keeping."""
        unfolded = self._unfolded[scope]
        while event.key in unfolded:  # Its batch was not committed, and is being done again.
            unfolded.popitem()
        with self._open_view(scope) as view:
            if conflict := view.map.crops.conflict(model.name):
                self._warn_once("Frames of scope %r get no appearance: %s.", scope, conflict)
                return event
            done = [
                key for key, old in unfolded.items() if view.map.has_observation(key) or old.is_past(view)
            ]
            for key in [*done, *list(unfolded)[:-MAX_UNFOLDED_FRAMES]]:
                unfolded.pop(key, None)
            footprints = _footprints_around(view, event)
        known = KnownFootprints([*footprints, *(one for old in unfolded.values() for one in old.footprints)])
        if not (chosen := choose_crops(frame, event.labels, known)):
            return event
        vectors = model.embed_pictures(
            [crop(frame.picture, candidate.label.box or ()) for candidate in chosen]
        )
        labels, regions = list(event.labels), []
        for (label, index, footprint, _), vector in zip(chosen, vectors, strict=True):
            embedded = replace(label, appearance=Appearance(vector, footprint.colours, footprint.quality))
            if index is None:
                regions.append(embedded)
            else:
                labels[index] = embedded
        unfolded[event.key] = UnfoldedFrame(
            frame.frame.origin, event.robot, event.time, [candidate.footprint for candidate in chosen]
        )
        return replace(event, labels=tuple(labels), regions=regions or None, image_model=model.name)


def _footprints_around(view: ScopeView, event: LabelsSeen) -> list[Footprint]:
    """Return the footprints of the map's crops that a frame could show again."""
    if event.camera_pose:
        camera = event.camera_pose[:3]
    elif pose := next(filter(None, view.poses.around(event.robot, event.time)), None):
        camera = list(pose.position)
    else:
        return []
    ranges = (
        math.dist(camera, label.position) if label.position else view.settings.graph_range
        for label in event.labels
        if label.position or label.bearing
    )
    return view.map.crops.footprints_near(camera[0], camera[1], max(MAX_REGION_METRES, *ranges, 0) + 1)
