"""A first look at a bag: which of its topics and frames to use."""

import logging
from dataclasses import dataclass, field
from itertools import chain, takewhile

from waylog.connectors.bags.bag import Bag, BagMessage
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.messages import topics
from waylog.connectors.ros2.messages.clock import StampClock
from waylog.connectors.ros2.messages.poses import FrameIds, find_base_frame, find_world_frame
from waylog.connectors.ros2.messages.rig import DEFAULT_BASE_FRAME, SensorRig
from waylog.connectors.ros2.messages.topics import CameraTopics
from waylog.connectors.ros2.messages.transforms import TransformBuffer, normalise_frame_id
from waylog.errors import WaylogError

TF_SAMPLE_SECONDS = 3.0
"""Of tf at each end. A localiser that started late is still there at the end."""

logger = logging.getLogger(__name__)


class FrozenClock(StampClock):
    """For messages that are read out of order, where no jump should be reported."""

    def time(self, stream: str, stamp: float, received: float) -> float:
        return 0.0


@dataclass
class BagSurvey:
    bag: Bag
    reading: IngestOptions
    firsts: dict[str, BagMessage] = field(default_factory=dict, init=False)
    """The first message of each topic that has been looked at."""

    def __post_init__(self) -> None:
        bag, reading = self.bag, self.reading
        self.tf = self._all_named(reading.tf, *topics.TF) or bag.topics(*topics.TF)
        self.static = [topic for topic in self.tf if topic.endswith("_static")]
        self.fixings = [each for each in bag.messages(self.static) if each.content is not None]
        if reading.odometry:
            self.odometry: str | None = self._named(reading.odometry, *topics.POSES)
        else:
            self.odometry = topics.find_odometry(self._samples(topics.ODOMETRY))
        self.cameras = self._cameras()
        self.transforms = self._tree()
        self.frames = self._frames(self.transforms)

    def listing(self) -> str:
        channels = sorted(self.bag.channels.items())
        return "".join(
            f"\n  {topic!r:.200}  {each.type!r:.100}  {each.messages}".replace("'", "")
            for topic, each in channels
        )

    def announce(self) -> None:
        world, base = self.frames
        if world and base:
            links = [link for link, _ in self.transforms.paths(world)[base]]
            used = dict.fromkeys("tf" if link.is_tf else str(self.odometry) for link in links)
            logger.info("Poses: %s in %s, from %s.", base, world, " and ".join(used))
        elif world:
            logger.info(
                "Poses: of the cameras in %s, from tf. --base-frame names the robot's own frame.", world
            )
        for image, info, depth, depth_info in self.cameras:
            parts = {"CameraInfo": info, "depth": depth, "its CameraInfo": depth_info}
            logger.info(
                "Camera: %s%s.", image, "".join(f", {what} {parts[what]}" for what in parts if parts[what])
            )

    def _samples(self, *types: str) -> topics.MessageByTopic:
        found = {topic: first for topic in self.bag.topics(*types) if (first := self.bag.first(topic))}
        self.firsts |= found
        return {topic: first.content for topic, first in found.items()}

    def _named(self, topic: str, *types: str) -> str:
        for known in self.bag.topics(*types):
            if known.strip("/") == topic.strip("/") and (first := self.bag.first(known)):
                self.firsts[known] = first
                return known
        raise WaylogError(f"The bag has no {' or '.join(types)} on {topic}. Its topics are:{self.listing()}")

    def _all_named(self, names: tuple[str, ...], *types: str) -> list[str]:
        """The bag's topics for a repeatable option, each once however often it is named."""
        return list(dict.fromkeys(self._named(name, *types) for name in names))

    def _cameras(self) -> list[CameraTopics]:
        reading = self.reading
        if {topic.lower() for topic in reading.cameras} == {"none"}:
            return []
        pictures, infos = self._samples(*topics.IMAGES), self._samples(topics.CAMERA_INFO)
        cameras = topics.find_cameras(pictures, infos, self._all_named(reading.cameras, *topics.IMAGES))
        if (reading.depth or "").lower() == "none":
            cameras = [each._replace(depth=None, depth_info=None) for each in cameras]
        elif reading.depth:
            depth = self._named(reading.depth, *topics.IMAGES)
            cameras = [
                _single_camera(cameras)._replace(
                    depth=depth, depth_info=topics.find_info(depth, pictures, infos)
                )
            ]
        if reading.camera_info:
            cameras = [
                _single_camera(cameras)._replace(info=self._named(reading.camera_info, topics.CAMERA_INFO))
            ]
        if reading.depth_info:
            cameras = [
                _single_camera(cameras)._replace(
                    depth_info=self._named(reading.depth_info, topics.CAMERA_INFO)
                )
            ]
        # Without the camera's intrinsics, depth says nothing of where a box is.
        return [each if each.info else CameraTopics(each.image) for each in cameras]

    def _tree(self) -> TransformBuffer:
        """Only its shape is used."""
        rig = SensorRig((), FrameIds(None, self.reading.base_frame), self.reading)
        rig.clock = FrozenClock()
        moving = [topic for topic in self.tf if topic not in self.static]
        self.firsts |= {topic: first for topic in moving if (first := self.bag.first(topic))}
        start = min((self.firsts[topic].received for topic in moving if topic in self.firsts), default=0.0)
        head = takewhile(lambda each: each.received <= start + TF_SAMPLE_SECONDS, self.bag.messages(moving))
        for each in chain(
            self.fixings, head, self.bag.messages(moving, since=self.bag.end - TF_SAMPLE_SECONDS)
        ):
            if each.content is not None:
                rig.take_tf(each.content, 0.0, is_static=each.topic in self.static)
        if self.odometry:
            for each in takewhile(
                lambda _: not rig.transforms.has_odometry, self.bag.messages([self.odometry])
            ):
                if each.content is not None:
                    rig.take_pose(each.topic, each.content, 0.0)
        return rig.transforms

    def _frames(self, tree: TransformBuffer) -> FrameIds:
        base, world = (
            name and normalise_frame_id(name) for name in (self.reading.base_frame, self.reading.map_frame)
        )
        for name in filter(None, (base, world)):
            if name not in tree.frames:
                raise WaylogError(
                    f"The bag has no frame {name!r}. Its frames are: {', '.join(tree.frames) or 'none'}."
                )
        if self.odometry and not base:
            base = (
                normalise_frame_id(getattr(self.firsts[self.odometry].content, "child_frame_id", ""))
                or DEFAULT_BASE_FRAME
            )
        base = base or find_base_frame(tree)
        moving = (
            [base]
            if base
            else [normalise_frame_id(self.firsts[c.image].content.header.frame_id) for c in self.cameras]
        )
        if world and not any(frame in tree.paths(world) for frame in moving):
            raise WaylogError(f"tf does not link {world!r} to the robot. Name its frame with --base-frame.")
        return FrameIds(
            world or next(filter(None, (find_world_frame(tree, frame) for frame in moving)), None), base
        )


def _single_camera(cameras: list[CameraTopics]) -> CameraTopics:
    if len(cameras) != 1:
        names = ", ".join(camera.image for camera in cameras) or "none"
        raise WaylogError(
            f"--depth, --camera-info and --depth-info are for one camera. Choose it with --camera: {names}."
        )
    return cameras[0]
