"""The colour tracker, which needs no model, and tells look-alikes apart by their motion."""

from collections.abc import Mapping
from math import dist, hypot

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colours import MIN_TOLERANCE, BackgroundModel, Colour, TrackingImage
from waylog.perception.tracking.lookalikes import LookalikeGroup, is_similar_size
from waylog.perception.tracking.silhouette import TrackEstimate

VIVID_CHROMA = 20.0
"""The distance from grey, in Lab space, from which a colour is a thing's mark and not the lighting's."""


class ColourTracker:
    """A tracker of things that each have one colour which their background lacks."""

    def __init__(self) -> None:
        self._groups: list[LookalikeGroup] = []
        self._background = BackgroundModel()
        self._time: float | None = None
        self._scale = 1.0

    def follow(self, image: TrackingImage, time: float) -> None:
        seconds = 0.0 if self._time is None else time - self._time
        foreground = self._background.foreground(image, seconds)
        for group in self._groups:
            group.follow(image, foreground, seconds)
        self._time, self._scale = time, image.scale

    def start(self, image: TrackingImage, boxes: Mapping[str, Rect]) -> dict[str, str]:
        failures: dict[str, str] = {}
        for _, group in _by_colour(image, boxes):
            try:
                self._groups.append(LookalikeGroup(image, group))
            except ValueError as error:
                failures |= dict.fromkeys(group, str(error))
        return failures

    def estimates(self) -> dict[str, TrackEstimate]:
        return {name: found for group in self._groups for name, found in group.estimates(self._scale).items()}


def lookalikes_among(image: TrackingImage, boxes: Mapping[str, Rect]) -> set[str]:
    """Return the names of the boxed things that share their size and a vivid colour with another."""
    return {
        name
        for colour, group in _by_colour(image, boxes)
        if hypot(*colour[1:]) > VIVID_CHROMA
        for name, box in group.items()
        if any(other != name and is_similar_size(box, group[other]) for other in group)
    }


def _by_colour(image: TrackingImage, boxes: Mapping[str, Rect]) -> list[tuple[Colour, dict[str, Rect]]]:
    """Group things by colour, each with its box scaled to the tracking image."""
    groups: list[tuple[Colour, dict[str, Rect]]] = []
    for name, given in boxes.items():
        colour = image.colour_in(box := given.scaled(image.scale))
        same = (group for first, group in groups if dist(colour, first) < 2 * MIN_TOLERANCE)
        if group := next(same, None):
            group[name] = box
        else:
            groups.append((colour, {name: box}))
    return groups
