"""Which of a running robot's frames to use, and when that is decided."""

import logging
import math
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from waylog.connectors.live.footing import Footing
from waylog.connectors.live.moments import Heard, Moments
from waylog.connectors.live.parameters import Parameters
from waylog.connectors.reading import Planar
from waylog.connectors.ros.odometer import Odometer
from waylog.connectors.ros.poses import Frames, find_base, find_world, is_anchored
from waylog.connectors.ros.rig import UNNAMED_BASE, Rig
from waylog.connectors.ros.topics import find_odometry
from waylog.connectors.ros.transforms import frame_name, is_map
from waylog.schemas.events import refusal
from waylog.schemas.ledger import Sent

SETTLE_SECONDS = 1.5
"""From the first odometry, for a running localiser to be heard."""
ASK_SECONDS = 10.0
"""The same for the log to tell whether the scope has a frame already. tf's history must outlast it."""

logger = logging.getLogger(__name__)


class Locator:
    """The choice stands for as long as its poses fit the scope."""

    def __init__(self, rig: Rig, footing: Footing, parameters: Parameters) -> None:
        self.rig, self.footing, self.moments = rig, footing, Moments()
        self._parameters = parameters
        self._samples: dict[str, Any] = {}
        self._odometry: str | None = None
        self._reported: str | None = None

    def take_pose(self, topic: str, message: Any, heard: Heard) -> None:
        if topic not in self._samples:
            self._samples[topic] = message
            if not (self._odometry and self.footing.run):
                self._odometry = find_odometry(self._samples)
        if topic == self._odometry:
            self.rig.take_pose(topic, message, heard.received)
            self._moved(heard)

    def take_tf(self, topic: str, message: Any, heard: Heard, *, is_static: bool) -> None:
        self.rig.take_tf(message, heard.received, is_static=is_static)
        self._moved(heard)

    def set_origin(self, origin: Planar) -> None:
        self.footing.set_origin(origin)
        self.rig.odometer = Odometer()

    def is_settled(self, heard: Heard) -> bool:
        world, base = self.rig.frames
        if self._parameters.pose or (world and base and self.rig.transforms.newest(world, base) == math.inf):
            self.moments.add(heard.arrived, self.rig.clock.now(heard.received))  # It is bolted down.
        if not world or (self.footing.run and self.footing.run.frame == world):
            return True
        unseen, anchored = self.moments.unseen, is_anchored(world, self._parameters.map_frame)
        if not unseen:
            return False
        waited = max(heard.arrived - unseen[0].arrived, unseen[-1].time - unseen[0].time)
        if not (anchored or self._parameters.map_frame or waited >= SETTLE_SECONDS):
            return False
        if not (anchored or self.footing.is_told or waited >= ASK_SECONDS):
            return False
        if first := next(filter(None, (self.rig.pose(each.time) for each in unseen)), None):
            self.footing.begin(world, first, is_anchored=anchored)
            self.rig.odometer = Odometer()
            logger.info("Poses: %s in %s.", base, world)
        else:
            unseen.clear()
        return first is not None

    def placed(self, event: Sent) -> Iterator[Sent]:
        self._notice_reset()
        return self.footing.placed(event)

    def news(self, time: float) -> Iterator[Sent]:
        self._notice_reset()
        if (problem := self.footing.problem) != self._reported:
            self._reported = problem
            if problem:
                logger.warning("Nothing that needs a position is being recorded. %s", problem)
                yield replace(refusal(problem), time=time)
            else:
                logger.info("Positions are being recorded again.")

    def diagnosis(self) -> str | None:
        """Why there are no poses, if that is not for want of messages."""
        (world, base), tree, wanted = self.rig.frames, self.rig.transforms, self._parameters.map_frame
        if world and base and not is_map(world) and not wanted and is_map(find_world(tree, base) or ""):
            return (
                f"A map frame has appeared, but this scope was begun in {world!r}, which will not outlast a "
                "reboot. Restart with a new --scope, and set `map_frame` so that the node waits for the map."
            )
        if world or self._parameters.pose or not tree.frames:
            return None
        frames = f"The frames are: {', '.join(tree.frames):.500}."
        if not base or base not in tree.frames:
            return f"There are no poses until `base_frame` says which frame is the robot. {frames}"
        if wanted:
            return (
                f"There are no poses, as tf does not link {wanted!r} to {base!r}. Is the localiser "
                f"running, and has it been given an initial pose? {frames}"
            )
        return f"There are no poses, as nothing moves {base!r} in tf. Is odometry running? {frames}"

    def _notice_reset(self) -> None:
        if (last := self.rig.odometer.lost_at) and self.footing.run and not self.footing.run.has_reset:
            self.footing.reset(last)

    def _moved(self, heard: Heard) -> None:
        if not self._parameters.pose and (not self.footing.run or self._reported):
            self.rig.frames = self._frames()
        world, base = self.rig.frames
        if world and base and math.isfinite(newest := self.rig.transforms.newest(world, base)):
            self.moments.add(heard.arrived, newest)

    def _frames(self) -> Frames:
        tree, parameters = self.rig.transforms, self._parameters
        base = frame_name(parameters.base_frame or "") or None
        if self._odometry and not base:
            base = frame_name(getattr(self._samples[self._odometry], "child_frame_id", "")) or UNNAMED_BASE
        if not (base := base or find_base(tree)):
            return Frames(None, None)
        world = frame_name(parameters.map_frame) if parameters.map_frame else find_world(tree, base)
        return Frames(world if world in tree.paths(base) else None, base)
