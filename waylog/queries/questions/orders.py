"""Whether a thing was seen, or a place visited, before or after an occasion."""

from dataclasses import replace
from functools import cache

from waylog.queries.questions.object_things import ObjectThings
from waylog.queries.questions.path import RobotPath
from waylog.queries.questions.things import Setting, Span, Tense, Thing

INSTANT = 1e-6


class OrderTests:
    """The tests of order for one question. A thing is as early as its first sighting in the period."""

    def __init__(self, setting: Setting, objects: ObjectThings, path: RobotPath) -> None:
        self._setting, self._objects, self._path = setting, objects, path
        self._adjacent_time = cache(self._find_adjacent_time)

    def holds(self, test: str, thing: Thing, occasion: Span, tense: Tense, *, is_visit: bool) -> bool | None:
        """Return whether a thing has an order to an occasion. After a visit means after its end."""
        start, end = occasion
        if test.startswith("just"):
            times = {stored.sighting.time for stored in self._objects.sightings(thing)}
            adjacent = self._adjacent_time(test, occasion, tense, thing.is_sighting)
            return adjacent in (times or {thing.first, thing.last})
        if test == "before":
            return thing.first < start
        edge = end if is_visit else start
        if thing.first > edge:
            return True
        return None if thing.first < edge and thing.last > end else False

    def _find_adjacent_time(self, test: str, occasion: Span, tense: Tense, of_frames: bool) -> float | None:
        """Return the time of the last frame, or visit, before an occasion, or of the first after it."""
        is_before, (start, end) = test == "just before", occasion
        span = replace(tense, until=start - INSTANT) if is_before else replace(tense, since=end + INSTANT)
        if not of_frames:
            visits = self._path.visits(span, self._path.place_name, backwards=is_before)
            return next((visit.last if is_before else visit.first for visit in visits), None)
        bounds = span.narrowed(self._setting.bounds)
        frames = self._setting.visibility.observations(bounds.since, bounds.until, backwards=is_before)
        return next((frame.time for frame in frames), None)
