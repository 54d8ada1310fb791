"""What a question may draw on: each robot's labels and captions, joined by the instant."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from waylog.errors import WaylogError
from waylog.projections.views import Pose, ScopeView
from waylog.schemas.fields import MAX_TIME, Ref
from waylog.schemas.records import Position
from waylog.topics.catalogue import Topic

MemoryMode = Literal["both", "graph", "vector"]


@dataclass(frozen=True)
class QueryBounds:
    """Which part of which memory is in reach. Nothing is later than `now`, so `until` is at most that."""

    partition: int
    mode: MemoryMode = "both"
    since: float | None = None
    until: float | None = None
    now: float | None = None
    robot: str | None = None
    """The one that is asked, and from which "nearest" is measured. It draws on what every robot saw."""

    @property
    def span(self) -> tuple[float, float]:
        return -math.inf if self.since is None else self.since, math.inf if self.until is None else self.until

    def ref(self, offset: int) -> Ref:
        return Ref(Topic.LEDGER.value, self.partition, offset)


class SceneText(NamedTuple):
    text: str
    offset: int
    node: int | None = None
    """Of a label. A caption has none."""


@dataclass
class Scene:
    robot: str
    time: float
    position: Position
    labels: list[SceneText] = field(default_factory=list)
    captions: list[SceneText] = field(default_factory=list)

    @property
    def mentions(self) -> list[SceneText]:
        return self.labels + self.captions

    @cached_property
    def texts(self) -> set[str]:
        return {mention.text for mention in self.mentions}


def scenes_in(view: ScopeView, bounds: QueryBounds) -> list[Scene]:
    """By robot, and then by time."""
    scenes: dict[tuple[str, float], Scene] = {}

    def scene(robot: str, time: float, position: Position) -> Scene:
        return scenes.setdefault((robot, time), Scene(robot, time, position))

    if bounds.mode != "vector":
        for glimpse in view.map.observations(bounds.since, bounds.until):
            scene(glimpse.robot, glimpse.time, glimpse.position).labels += [
                SceneText(label, glimpse.offset, node)
                for label, node in zip(glimpse.labels, glimpse.nodes, strict=True)
            ]
    if bounds.mode != "graph":
        for caption, offset in view.captions.rows(bounds.since, bounds.until):
            scene(caption.robot, caption.time, caption.position).captions.append(
                SceneText(caption.text, offset)
            )
    return [scenes[key] for key in sorted(scenes) if scenes[key].mentions]


def latest_pose(view: ScopeView, bounds: QueryBounds) -> Pose | None:
    """Of the robot that is asked. If none is named, that is the last to have seen something."""
    until = MAX_TIME if bounds.until is None else bounds.until
    robot = bounds.robot or _last_observing_robot(view, until)
    pose, later = view.poses.around(robot, until)
    if bounds.robot and not (pose or later):
        raise WaylogError(f"The scope has no pose of a robot {robot!r:.60}.")
    return pose if pose and (bounds.since is None or pose.time >= bounds.since) else None


def present_time(view: ScopeView, bounds: QueryBounds, pose: Pose | None) -> float:
    """Return what "now" means: the time that was given, or else the scope's, unless that is out of bounds."""
    if bounds.now is not None:
        return bounds.now
    if bounds.until is None or view.now <= bounds.until:
        return view.now
    span = bounds.since, bounds.until
    glimpses = view.map.observations(*span, backwards=True) if bounds.mode != "vector" else ()
    rows = view.captions.rows(*span, backwards=True) if bounds.mode != "graph" else ()
    newest = pose, next(iter(glimpses), None), next((row.caption for row in rows), None)
    return max((each.time for each in newest if each), default=0.0)


def _last_observing_robot(view: ScopeView, until: float) -> str:
    if glimpse := next(view.map.observations(None, until, backwards=True), None):
        return glimpse.robot
    return next((row.caption.robot for row in view.captions.rows(None, until, backwards=True)), "robot")
