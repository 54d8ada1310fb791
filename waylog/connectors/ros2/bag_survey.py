"""A first pass over a bag, to choose which of its topics and coordinate frames to use."""

import logging
from dataclasses import dataclass, field
from itertools import chain, takewhile

from waylog.connectors.bags.bag import Bag, BagMessage
from waylog.connectors.choices import log_choices
from waylog.connectors.files.options import IngestOptions
from waylog.connectors.ros2.bag_cameras import BagCameras
from waylog.connectors.ros2.bag_topics import find_topic
from waylog.connectors.ros2.messages import topics
from waylog.connectors.ros2.messages.clock import StampClock
from waylog.connectors.ros2.messages.frame_ids import child_frame_of, normalise_frame_id
from waylog.connectors.ros2.messages.poses import FrameIds, find_base_frame, find_world_frame
from waylog.connectors.ros2.messages.rig import DEFAULT_BASE_FRAME, SensorRig
from waylog.connectors.ros2.messages.transforms import TransformBuffer
from waylog.errors import InvalidInputError, NotFoundError

TF_SAMPLE_SECONDS = 3.0
"""How much of tf is read at each end of the bag. A localiser that started late is still there at the end."""

logger = logging.getLogger(__name__)


class FrozenClock(StampClock):
    """A clock that is always at zero, for messages read out of order, where no jump should be reported."""

    def time(self, stream: str, stamp: float, received: float) -> float:
        return 0.0


@dataclass
class BagSurvey:
    """The choice of a bag's cameras, odometry, tf topics and coordinate frames, from a sample of it."""

    bag: Bag
    options: IngestOptions
    first_messages: dict[str, BagMessage] = field(default_factory=dict, init=False)
    """The first message of each topic that has been sampled."""

    def __post_init__(self) -> None:
        bag, options = self.bag, self.options
        self.tf = self._find_topics(options.tf, *topics.TF) or bag.topics(*topics.TF)
        self.static = [topic for topic in self.tf if topic.endswith("_static")]
        static_messages = bag.messages(self.static)
        self.static_messages = [message for message in static_messages if message.content is not None]
        if options.odometry:
            self.odometry: str | None = self._find_topic(options.odometry, *topics.POSES)
        else:
            self.odometry = topics.find_odometry(self._samples(topics.ODOMETRY))
        self.cameras = BagCameras(bag, options)
        self.transforms = self._sample_tf_tree()
        self.frames = self._choose_frame_ids(self.transforms)

    def log_choices(self) -> None:
        """Log where the poses come from, and which topics each camera uses."""
        world, base = self.frames
        if world and base:
            links = [link for link, _ in self.transforms.paths(world)[base]]
            used = dict.fromkeys("tf" if link.is_tf else str(self.odometry) for link in links)
            logger.info("Poses: %s in %s, from %s.", base, world, " and ".join(used))
        elif world:
            logger.info(
                "Poses: of the cameras in %s, from tf. --base-frame names the robot's own frame.", world
            )
        log_choices(self.cameras.choices)

    def _samples(self, *types: str) -> topics.MessageByTopic:
        """Return the first message of each topic of these types."""
        found = {topic: first for topic in self.bag.topics(*types) if (first := self.bag.first(topic))}
        self.first_messages |= found
        return {topic: first.content for topic, first in found.items()}

    def _find_topic(self, topic: str, *types: str) -> str:
        """Return the bag's spelling of a topic that the user named. It must be of one of these types."""
        known = find_topic(self.bag, topic, *types)
        if first := self.bag.first(known):
            self.first_messages[known] = first
        return known

    def _find_topics(self, names: tuple[str, ...], *types: str) -> list[str]:
        """Return the bag's topics for a repeatable option, each once however often it is named."""
        return list(dict.fromkeys(self._find_topic(name, *types) for name in names))

    def _sample_tf_tree(self) -> TransformBuffer:
        """Return the tf tree, from a sample at each end of the bag. Only its shape is used."""
        rig = SensorRig((), FrameIds(None, self.options.base_frame), self.options)
        rig.clock = FrozenClock()
        moving = [topic for topic in self.tf if topic not in self.static]
        firsts = {topic: first for topic in moving if (first := self.bag.first(topic))}
        self.first_messages |= firsts
        head_end = min((first.received for first in firsts.values()), default=0.0) + TF_SAMPLE_SECONDS
        head = takewhile(lambda message: message.received <= head_end, self.bag.messages(moving))
        tail = self.bag.messages(moving, since=self.bag.end - TF_SAMPLE_SECONDS)
        for message in chain(self.static_messages, head, tail):
            if message.content is not None:
                rig.take_tf(message.content, 0.0, is_static=message.topic in self.static)
        if self.odometry:
            poses = self.bag.messages([self.odometry])
            for message in takewhile(lambda _: not rig.transforms.has_odometry, poses):
                if message.content is not None:
                    rig.take_pose(message.topic, message.content, 0.0)
        return rig.transforms

    def _choose_frame_ids(self, tree: TransformBuffer) -> FrameIds:
        """Return the world and base coordinate frames: those that the options name, or else the likeliest."""
        names = self.options.base_frame, self.options.map_frame
        base, world = (name and normalise_frame_id(name) for name in names)
        for name in filter(None, (base, world)):
            if name not in tree.frames:
                known = ", ".join(tree.frames) or "none"
                raise NotFoundError(f"The bag has no frame {name!r}. Its frames are: {known}.")
        if self.odometry and not base:
            base = child_frame_of(self.first_messages[self.odometry].content) or DEFAULT_BASE_FRAME
        base = base or find_base_frame(tree)
        moving = [base] if base else self.cameras.frame_ids
        if world and not any(frame in tree.paths(world) for frame in moving):
            raise InvalidInputError(
                f"tf does not link {world!r} to the robot. Name its frame with --base-frame."
            )
        worlds = (find_world_frame(tree, frame) for frame in moving)
        return FrameIds(world or next(filter(None, worlds), None), base)
