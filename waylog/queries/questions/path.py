"""The robot's own path: its visits, its whereabouts at a time, and how far it has driven."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise, product

from waylog.projections.views import Pose
from waylog.queries.questions.things import Setting, Tense, Thing
from waylog.schemas.records import Position

MAX_POSE_GAP_SECONDS = 300.0
"""A robot that sends no pose for longer was off, or was carried. That time is spent nowhere."""
CELL_METRES = 2.0


class RobotPath:
    """The poses of the robot that a question is put to."""

    def __init__(self, setting: Setting) -> None:
        self._poses, self._setting = setting.view.poses, setting
        self._robot = setting.pose.robot if setting.pose else setting.bounds.robot or "robot"

    def at(self, tense: Tense) -> Thing | None:
        """Return the robot at the tense's moment, or else at its last pose in the span."""
        if tense.moment is None:
            return next(self._between(tense, backwards=True), None)
        around = self._poses.around(self._robot, tense.moment)
        if not (poses := [pose for pose in around if pose and pose.time <= self._setting.bounds.span[1]]):
            return None
        nearest = min(poses, key=lambda pose: abs(pose.time - (tense.moment or 0)))
        return _thing(nearest).doubting(
            None if tense.holds(nearest.time) else "No pose is known for that time"
        )

    def visits(
        self, tense: Tense, name_of: Callable[[Thing], str | None], *, backwards: bool = False
    ) -> Iterator[Thing]:
        """Yield each run of poses to which `name_of` gives one name, with that name as its text."""
        visit: Thing | None = None
        for here in self._between(tense, backwards=backwards):
            name = name_of(here)
            gap = min(abs(here.first - visit.first), abs(here.first - visit.last)) if visit else 0
            if visit and (name != visit.text or gap > MAX_POSE_GAP_SECONDS):
                yield visit
                visit = None
            if visit:
                first, last = min(visit.first, here.first), max(visit.last, here.last)
                visit = replace(visit, first=first, last=last, offsets=(visit.offsets[0], *here.offsets[-1:]))
            elif name is not None:
                visit = replace(here, text=name)
        if visit:
            yield visit

    def place_name(self, pose: Thing) -> str | None:
        """Return the names of the places that a pose is in, if any."""
        return ", ".join(self._setting.place_names_of(pose)) or None

    def length(self, tense: Tense) -> float:
        """Return the metres that the robot drove in the span."""
        steps = pairwise(self._between(tense))
        return sum(
            math.dist(a.position[:2], b.position[:2])
            for a, b in steps
            if b.last - a.last <= MAX_POSE_GAP_SECONDS
        )

    def last_look(self, tense: Tense, is_there: Callable[[Thing], bool]) -> Thing | None:
        """Return the last pose of any robot in the span that passes a test, or None."""
        robots = dict.fromkeys([self._robot, *self._poses.robots()])
        looks = (
            next(filter(is_there, self._between(tense, robot, backwards=True)), None) for robot in robots
        )
        return max(filter(None, looks), key=lambda look: look.last, default=None)

    def has_been_in(self, place: Thing, tense: Tense) -> bool:
        """Return whether this robot stood in a place in the span."""
        return any(map(place.surrounds, self._between(tense, backwards=True)))

    def first_time_near(self, point: Position) -> float:
        """Return when any robot first stood within a few metres of a point, or infinity."""
        column, row = _cell(point)
        cells = product((column - 1, column, column + 1), (row - 1, row, row + 1))
        return min(self._first_times.get(cell, math.inf) for cell in cells)

    @cached_property
    def _first_times(self) -> dict[tuple[int, int], float]:
        times: dict[tuple[int, int], float] = {}
        for pose in self._poses.all():
            cell = _cell(pose.position)
            times[cell] = min(pose.time, times.get(cell, math.inf))
        return times

    def _between(self, tense: Tense, robot: str | None = None, *, backwards: bool = False) -> Iterator[Thing]:
        """Yield a robot's poses in a span. In a scope of camera poses alone, each frame stands for one."""
        if any(self._poses.robots()):
            return map(
                _thing,
                self._poses.between(robot or self._robot, tense.since, tense.until, backwards=backwards),
            )
        bounds = tense.narrowed(self._setting.bounds)
        return (
            Thing(
                one.robot, one.position, "observer", one.position, one.time, one.time, offsets=(one.offset,)
            )
            for one in self._setting.graph.observations(bounds.since, bounds.until, backwards=backwards)
        )


def _thing(pose: Pose) -> Thing:
    return Thing(
        pose.robot, pose.position, "observer", pose.position, pose.time, pose.time, offsets=pose.causes
    )


def _cell(point: Position) -> tuple[int, int]:
    return math.floor(point[0] / CELL_METRES), math.floor(point[1] / CELL_METRES)
