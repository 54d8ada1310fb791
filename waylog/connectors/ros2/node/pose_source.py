"""Which of a running robot's frames to use, and when that is decided."""

import logging
import math
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from waylog.connectors.files.options import PlanarPose
from waylog.connectors.ros2.messages.odometry_reset import OdometryResetDetector
from waylog.connectors.ros2.messages.poses import (
    FrameIds,
    find_base_frame,
    find_world_frame,
    has_persistent_origin,
)
from waylog.connectors.ros2.messages.rig import DEFAULT_BASE_FRAME, SensorRig
from waylog.connectors.ros2.messages.topics import find_odometry
from waylog.connectors.ros2.messages.transforms import is_map_frame, normalise_frame_id
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.connectors.ros2.node.timestamps import ReceiptTime, TimestampEstimator
from waylog.schemas.events import refusal
from waylog.schemas.ledger import SourceEvent

LOCALISER_WAIT_SECONDS = 1.5
"""From the first odometry, for a running localiser to be heard."""
SCOPE_FRAME_WAIT_SECONDS = 10.0
"""The same for the log to tell whether the scope has a frame already. tf's history must outlast it."""

logger = logging.getLogger(__name__)


class PoseSourceSelector:
    """The choice stands for as long as its poses fit the scope."""

    def __init__(self, rig: SensorRig, footing: FrameAlignment, parameters: NodeParameters) -> None:
        self.rig, self.footing, self.moments = rig, footing, TimestampEstimator()
        self._parameters = parameters
        self._samples: dict[str, Any] = {}
        self._odometry: str | None = None
        self._reported: str | None = None

    def take_pose(self, topic: str, message: Any, heard: ReceiptTime) -> None:
        if topic not in self._samples:
            self._samples[topic] = message
            if not (self._odometry and self.footing.run):
                self._odometry = find_odometry(self._samples)
        if topic == self._odometry:
            self.rig.take_pose(topic, message, heard.received)
            self._moved(heard)

    def take_tf(self, topic: str, message: Any, heard: ReceiptTime, *, is_static: bool) -> None:
        self.rig.take_tf(message, heard.received, is_static=is_static)
        self._moved(heard)

    def set_origin(self, origin: PlanarPose) -> None:
        self.footing.set_origin(origin)
        self.rig.odometer = OdometryResetDetector()

    def is_settled(self, heard: ReceiptTime) -> bool:
        world, base = self.rig.frames
        if self._parameters.pose or (world and base and self.rig.transforms.newest(world, base) == math.inf):
            self.moments.add(heard.arrived, self.rig.clock.now(heard.received))  # It is bolted down.
        if not world or (self.footing.run and self.footing.run.frame == world):
            return True
        unseen, anchored = self.moments.unseen, has_persistent_origin(world, self._parameters.map_frame)
        if not unseen:
            return False
        waited = max(heard.arrived - unseen[0].arrived, unseen[-1].time - unseen[0].time)
        if not (anchored or self._parameters.map_frame or waited >= LOCALISER_WAIT_SECONDS):
            return False
        if not (anchored or self.footing.is_told or waited >= SCOPE_FRAME_WAIT_SECONDS):
            return False
        if first := next(filter(None, (self.rig.pose(each.time) for each in unseen)), None):
            self.footing.begin(world, first, is_anchored=anchored)
            self.rig.odometer = OdometryResetDetector()
            logger.info("Poses: %s in %s.", base, world)
        else:
            unseen.clear()
        return first is not None

    def placed(self, event: SourceEvent) -> Iterator[SourceEvent]:
        self._notice_reset()
        return self.footing.placed(event)

    def news(self, time: float) -> Iterator[SourceEvent]:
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
        if (
            world
            and base
            and not is_map_frame(world)
            and not wanted
            and is_map_frame(find_world_frame(tree, base) or "")
        ):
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

    def _moved(self, heard: ReceiptTime) -> None:
        if not self._parameters.pose and (not self.footing.run or self._reported):
            self.rig.frames = self._frames()
        world, base = self.rig.frames
        if world and base and math.isfinite(newest := self.rig.transforms.newest(world, base)):
            self.moments.add(heard.arrived, newest)

    def _frames(self) -> FrameIds:
        tree, parameters = self.rig.transforms, self._parameters
        base = normalise_frame_id(parameters.base_frame or "") or None
        if self._odometry and not base:
            base = (
                normalise_frame_id(getattr(self._samples[self._odometry], "child_frame_id", ""))
                or DEFAULT_BASE_FRAME
            )
        if not (base := base or find_base_frame(tree)):
            return FrameIds(None, None)
        world = (
            normalise_frame_id(parameters.map_frame) if parameters.map_frame else find_world_frame(tree, base)
        )
        return FrameIds(world if world in tree.paths(base) else None, base)
