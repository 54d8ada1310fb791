"""Which of a running robot's coordinate frames to use, and when that is decided."""

import logging
import math
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from waylog.connectors.files.options import PlanarPose
from waylog.connectors.ros2.messages import poses
from waylog.connectors.ros2.messages.frame_ids import child_frame_of, is_map_frame, normalise_frame_id
from waylog.connectors.ros2.messages.localiser import Localiser, is_estimate
from waylog.connectors.ros2.messages.odometry_reset import OdometryResetDetector
from waylog.connectors.ros2.messages.poses import FrameIds
from waylog.connectors.ros2.messages.rig import DEFAULT_BASE_FRAME, SensorRig
from waylog.connectors.ros2.messages.topics import find_odometry
from waylog.connectors.ros2.node.frame_alignment import FrameAlignment
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.connectors.ros2.node.timestamps import ReceiptTime, TimestampEstimator
from waylog.schemas.events import refusal
from waylog.schemas.ledger import SourceEvent

LOCALISER_WAIT_SECONDS = 1.5
"""How long to wait after the first odometry for a running localiser to be heard."""
SCOPE_FRAME_WAIT_SECONDS = 10.0
"""How long to wait for the log to give the scope's coordinate frame. tf's history must outlast it."""

logger = logging.getLogger(__name__)


class PoseSourceSelector:
    """The chooser of a running robot's odometry topic, and of its world and base coordinate frames.

    The choice stands for as long as its poses fit the scope.
    """

    def __init__(self, rig: SensorRig, alignment: FrameAlignment, parameters: NodeParameters) -> None:
        self.rig, self.alignment, self.timestamps = rig, alignment, TimestampEstimator()
        self._parameters, self._localiser = parameters, Localiser(rig)
        self._samples: dict[str, Any] = {}
        self._odometry: str | None = None
        self._reported_problem: str | None = None

    def take_pose(self, topic: str, message: Any, receipt: ReceiptTime) -> None:
        """Take an odometry or pose message, and pass it to the rig if its topic is the chosen one."""
        if topic not in self._samples:
            self._samples[topic] = message
            if not (self._odometry and self.alignment.run):
                self._odometry = find_odometry(self._samples)
        if topic == self._odometry:
            take = self._localiser.take if is_estimate(message) else self.rig.take_pose
            take(topic, message, receipt.received)
            self._on_transform(receipt)

    def hold_pose(self, topic: str, receipt: ReceiptTime) -> None:
        """Keep the pose known while a localiser's topic is silent. That must still have a publisher."""
        if topic == self._odometry and is_estimate(self._samples[topic]):
            self._localiser.hold(topic, receipt.received)
            self._on_transform(receipt)

    def take_tf(self, topic: str, message: Any, receipt: ReceiptTime, *, is_static: bool) -> None:
        """Pass a TFMessage to the rig."""
        self.rig.take_tf(message, receipt.received, is_static=is_static)
        self._on_transform(receipt)

    def set_origin(self, origin: PlanarPose) -> None:
        """Set where the robot's zero lies in the scope, and forget any reset of odometry."""
        self.alignment.set_origin(origin)
        self.rig.reset_detector = OdometryResetDetector()

    def is_settled(self, receipt: ReceiptTime) -> bool:
        """Return whether events may be released, and begin a run once the world frame can be chosen.

        On odometry alone, it first waits a while for a localiser, and for the scope's coordinate frame.
        """
        world, base = self.rig.frames
        if self._parameters.pose or (world and base and self.rig.transforms.newest(world, base) == math.inf):
            self.timestamps.add(receipt.arrived, self.rig.clock.now(receipt.received))  # It is bolted down.
        if not world or (self.alignment.run and self.alignment.run.frame == world):
            return True
        if not (arrivals := self.timestamps.new_arrivals):
            return False
        anchored = poses.has_persistent_origin(world, self._parameters.map_frame)
        waited = max(receipt.arrived - arrivals[0].arrived, arrivals[-1].time - arrivals[0].time)
        if not (anchored or self._parameters.map_frame or waited >= LOCALISER_WAIT_SECONDS):
            return False
        if not (anchored or self.alignment.has_scope_answered or waited >= SCOPE_FRAME_WAIT_SECONDS):
            return False
        if first := next(filter(None, (self.rig.pose(arrival.time) for arrival in arrivals)), None):
            self.alignment.begin(world, first, is_anchored=anchored)
            self.rig.reset_detector = OdometryResetDetector()
            logger.info("Poses: %s in %s.", base, world)
        else:
            arrivals.clear()
        return first is not None

    def align(self, event: SourceEvent) -> Iterator[SourceEvent]:
        """Yield the event in the scope's coordinate frame, after checking for a reset of odometry."""
        self._notice_reset()
        return self.alignment.align(event)

    def problem_events(self, time: float) -> Iterator[SourceEvent]:
        """Yield a refusal when positions stop fitting the scope, and log when they stop or start again."""
        self._notice_reset()
        if (problem := self.alignment.problem) != self._reported_problem:
            self._reported_problem = problem
            if problem:
                logger.warning("Nothing that needs a position is being recorded. %s", problem)
                yield replace(refusal(problem), time=time)
            else:
                logger.info("Positions are being recorded again.")

    def diagnosis(self) -> str | None:
        """Return a warning about the coordinate frames, such as why tf gives no poses, or None.

        It says nothing if no messages have come.
        """
        (world, base), tree, wanted = self.rig.frames, self.rig.transforms, self._parameters.map_frame
        is_on_odometry = world and not (is_map_frame(world) or wanted)
        if is_on_odometry and base and is_map_frame(poses.find_world_frame(tree, base) or ""):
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
        """Tell the alignment of a reset of odometry that the rig has detected."""
        run = self.alignment.run
        if run and not run.has_reset and (last := self.rig.reset_detector.lost_at):
            self.alignment.reset(last)

    def _on_transform(self, receipt: ReceiptTime) -> None:
        """Choose the coordinate frames again if that is still open, and note the arrival of a new pose."""
        if not self._parameters.pose and (not self.alignment.run or self._reported_problem):
            self.rig.frames = self._choose_frame_ids()
        world, base = self.rig.frames
        if world and base and math.isfinite(newest := self.rig.transforms.newest(world, base)):
            self.timestamps.add(receipt.arrived, newest)

    def _choose_frame_ids(self) -> FrameIds:
        """Return the world and base coordinate frames: those in the parameters, or else the likeliest."""
        tree, parameters = self.rig.transforms, self._parameters
        base = normalise_frame_id(parameters.base_frame or "") or None
        if self._odometry and not base:
            base = child_frame_of(self._samples[self._odometry]) or poses.find_base_frame(tree)
            base = base or DEFAULT_BASE_FRAME
        if not (base := base or poses.find_base_frame(tree)):
            return FrameIds(None, None)
        wanted = parameters.map_frame
        world = normalise_frame_id(wanted) if wanted else poses.find_world_frame(tree, base)
        return FrameIds(world if world in tree.paths(base) else None, base)
