"""Scenes, on which questions draw: the labels and captions that one robot had at one instant."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from waylog.errors import NotFoundError
from waylog.projections.views import Pose, ScopeView
from waylog.queries.visibility import Visibility
from waylog.schemas.fields import MAX_TIME, Ref
from waylog.schemas.records import Position
from waylog.topics.catalogue import Topic

MemoryMode = Literal["both", "graph", "vector"]
"""What a question may read: "graph" is the objects, and "vector" is the captions."""


@dataclass(frozen=True)
class QueryBounds:
    """The part of a memory that a question may read: objects or captions, and a time range.

    Nothing is later than `now`, so `until` is at most that.
    """

    partition: int
    mode: MemoryMode = "both"
    since: float | None = None
    until: float | None = None
    now: float | None = None
    robot: str | None = None
    """The robot that is asked, and from which "nearest" is measured. It draws on what every robot saw."""

    @property
    def span(self) -> tuple[float, float]:
        """`since` and `until`, with an infinity for an open end."""
        return -math.inf if self.since is None else self.since, math.inf if self.until is None else self.until

    def ref(self, offset: int) -> Ref:
        """Return a reference to the ledger record at an offset, as evidence for an answer."""
        return Ref(Topic.LEDGER.value, self.partition, offset)


class SceneText(NamedTuple):
    """A label or a caption of a scene, with the ledger offset of its event."""

    text: str
    offset: int
    node: int | None = None
    """The node number of a label's object. A caption has none."""


@dataclass
class Scene:
    """The labels and captions that one robot had at one instant, and where it stood."""

    robot: str
    time: float
    position: Position
    labels: list[SceneText] = field(default_factory=list)
    captions: list[SceneText] = field(default_factory=list)

    @property
    def mentions(self) -> list[SceneText]:
        """The labels, and then the captions."""
        return self.labels + self.captions

    @cached_property
    def texts(self) -> set[str]:
        """The distinct texts of the labels and captions."""
        return {mention.text for mention in self.mentions}


def scenes_in(view: ScopeView, bounds: QueryBounds) -> list[Scene]:
    """Return every scene within the bounds, by robot and then by time."""
    scenes: dict[tuple[str, float], Scene] = {}

    def scene(robot: str, time: float, position: Position) -> Scene:
        return scenes.setdefault((robot, time), Scene(robot, time, position))

    if bounds.mode != "vector":
        for observation in Visibility(view.map).observations(bounds.since, bounds.until):
            scene(observation.robot, observation.time, observation.position).labels += [
                SceneText(label, observation.offset, node)
                for label, node in zip(observation.labels, observation.nodes, strict=True)
            ]
    if bounds.mode != "graph":
        for caption, offset in view.captions.rows(bounds.since, bounds.until):
            text = SceneText(caption.text, offset)
            scene(caption.robot, caption.time, caption.position).captions.append(text)
    return [scenes[key] for key in sorted(scenes) if scenes[key].mentions]


def latest_pose(view: ScopeView, bounds: QueryBounds) -> Pose | None:
    """Return the last pose within the bounds of the robot that is asked, or None if it has none there.

    If no robot is named, it is the last to have seen something.
    """
    until = MAX_TIME if bounds.until is None else bounds.until
    robot = bounds.robot or _last_observing_robot(view, until)
    pose, later = view.poses.around(robot, until)
    if bounds.robot and not (pose or later):
        raise NotFoundError(f"The scope has no pose of a robot {robot!r:.60}.")
    return pose if pose and (bounds.since is None or pose.time >= bounds.since) else None


def present_time(view: ScopeView, bounds: QueryBounds, pose: Pose | None) -> float:
    """Return what "now" means: the time that was given, or else the scope's, unless that is out of bounds."""
    if bounds.now is not None:
        return bounds.now
    if bounds.until is None or view.now <= bounds.until:
        return view.now
    span = bounds.since, bounds.until
    observations = view.map.observations(*span, backwards=True) if bounds.mode != "vector" else ()
    rows = view.captions.rows(*span, backwards=True) if bounds.mode != "graph" else ()
    newest = pose, next(iter(observations), None), next((row.caption for row in rows), None)
    return max((record.time for record in newest if record), default=0.0)


def _last_observing_robot(view: ScopeView, until: float) -> str:
    """Return the robot of the last observation up to a time, or else of the last caption, or "robot"."""
    if observation := next(view.map.observations(None, until, backwards=True), None):
        return observation.robot
    return next((row.caption.robot for row in view.captions.rows(None, until, backwards=True)), "robot")
